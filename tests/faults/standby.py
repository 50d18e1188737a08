"""Two PostgreSQL servers on loopback: a primary, and a standby without which it acknowledges nothing."""

import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import psycopg

from tests.support import POSTGRES_USER, free_port, postgres_program, until


class PostgresPair(ExitStack):
    def __enter__(self):
        self._folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        if POSTGRES_USER:
            shutil.chown(self._folder, POSTGRES_USER)
        self.ports = self._primary, self._standby = free_port(), free_port()
        for port in self.ports:
            self.callback(self._run, port, "pg_ctl", "-m", "immediate", "stop", check=False)
        self._run(self._primary, "initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync")
        self._start(self._primary)
        self.add_standby()
        return self

    def url(self, ports=None):
        """`ports` are those of relays."""
        hosts = ",".join(f"127.0.0.1:{port}" for port in ports or self.ports)
        return f"postgresql://postgres@{hosts}/postgres?target_session_attrs=read-write"

    def add_standby(self):
        shutil.rmtree(self._folder / str(self._standby), ignore_errors=True)
        source = ["-h", "127.0.0.1", "-p", str(self._primary), "-U", "postgres"]
        self._run(self._standby, "pg_basebackup", *source, "-R", "--checkpoint=fast", "--no-sync")
        self._start(self._standby)
        self._ask("ALTER SYSTEM SET synchronous_standby_names = '*'")
        self._ask("SELECT pg_reload_conf()")
        until(lambda: self._ask("SELECT FROM pg_stat_replication WHERE sync_state = 'sync'").rowcount)

    def fail_over(self):
        """The primary crashes. The new one acknowledges by itself until `add_standby`."""
        self._run(self._primary, "pg_ctl", "-m", "immediate", "stop")
        self._primary, self._standby = self._standby, self._primary
        self._ask("ALTER SYSTEM SET synchronous_standby_names = ''")
        self._ask("SELECT pg_reload_conf()")
        self._run(self._primary, "pg_ctl", "promote")

    def _start(self, port):
        options = f"-h 127.0.0.1 -p {port} -k {self._folder} -N 200"
        self._run(port, "pg_ctl", "-l", f"{self._folder}/{port}.log", "-o", options, "start")

    def _ask(self, statement):
        with psycopg.connect(host="127.0.0.1", port=self._primary, user="postgres", autocommit=True) as db:
            return db.execute(statement)

    def _run(self, port, program, *arguments, check=True):
        command = [postgres_program(program), "-D", self._folder / str(port), *arguments]
        subprocess.run(command, user=POSTGRES_USER, cwd=self._folder, check=check, capture_output=True)
