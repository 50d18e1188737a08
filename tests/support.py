"""Servers and clocks for tests and benchmarks."""

import asyncio
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path

import httpx
import psycopg
import uvloop

from fleetward import Client, times
from fleetward.server import Server
from fleetward.settings import Settings

KEY_ID, KEY_SECRET = "TESTADMIN", "test-secret-0123456789"
KEY = f"{KEY_ID}:{KEY_SECRET}"
POSTGRES_USER = "postgres" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root


def until(condition, timeout=60, every=0.02):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still {value!r} after {timeout} s"
        time.sleep(every)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def until_listening(process, port):
    def listens():
        assert process.poll() is None, f"{process.args[0]} ended at start-up"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    until(listens, timeout=120)


class ManualClock:
    def __init__(self, now=1_780_000_000 * times.SECOND):
        self.now = now

    def __call__(self):
        return self.now

    def advance(self, microseconds):
        self.now += microseconds


class Reachable:
    key, key_id, key_secret, host = KEY, KEY_ID, KEY_SECRET, "127.0.0.1"

    @property
    def url(self):
        return f"http://{self.host}:{self.http_port}"

    @property
    def environment(self):
        """For commands that should reach this server."""
        return {**os.environ, "FLEETWARD_URL": self.url, "FLEETWARD_KEY": self.key}

    def client(self, key=None):
        return Client(self.url, self.key if key is None else key)

    def http(self, key=None):
        key = self.key if key is None else key
        return httpx.Client(
            base_url=self.url, headers={"Authorization": f"Bearer {key}"}, timeout=120, verify=False
        )

    def restart(self):
        self.stop()
        self.start()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()


class ServerThread(Reachable):
    """A real server in this process. `server[Fleet]` is one of its parts."""

    def __init__(self, folder, clock=times.now, **settings):
        self.folder, self._clock = folder, clock
        self.settings = Settings(
            **{"data": folder, "http_port": 0, "mqtt_port": 0, "admin_key": KEY, **settings}
        )

    def __getitem__(self, kind):
        return self.server[kind]

    def start(self):
        self.server, ready = Server(self.settings, self._clock), Future()

        async def main():
            try:
                async with self.server.running():
                    self.loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
                    ready.set_result(None)
                    await self._stop.wait()
            except Exception as error:
                if ready.done():
                    raise
                ready.set_exception(error)

        self._thread = threading.Thread(target=lambda: uvloop.run(main()), daemon=True)
        self._thread.start()
        ready.result()
        self.http_port, self.mqtt_port = self.settings.http_port, self.settings.mqtt_port

    def stop(self):
        if self._thread.is_alive():
            self.loop.call_soon_threadsafe(self._stop.set)
            self._thread.join()


class ServerProcess(Reachable):
    """`fleetward serve` as a child process, which keeps its ports over `kill()` and `start()`."""

    def __init__(self, folder, *options, env=None, prefix=(), key=KEY):
        self.key = key
        self.folder, self.http_port, self.mqtt_port = folder, free_port(), free_port()
        self._command = [*prefix, sys.executable, "-m", "fleetward", "serve", "--data", str(folder), *options]
        self._command += ["--http-port", str(self.http_port), "--mqtt-port", str(self.mqtt_port)]
        self._env = {**os.environ, "FLEETWARD_ADMIN_KEY": key, "FLEETWARD_MQTTS_PORT": "0", **(env or {})}

    def start(self):
        self.process = subprocess.Popen(self._command, env=self._env, stdout=subprocess.DEVNULL)
        with self.http() as http:
            until(lambda: self._ready(http), timeout=180)

    def _ready(self, http):
        assert self.process.poll() is None, "the server ended at start-up"
        try:
            return http.get("/healthz").status_code == 200
        except httpx.TransportError:
            return False

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        try:
            self.process.wait(60)
        finally:
            self.kill()


def new_database(postgres):
    """The URL of an empty database in that server."""
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(f"{postgres}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{postgres}/{name}"


def postgres_program(name):
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    assert found, "the tests need PostgreSQL's server programs; scripts/install-engines installs them"
    return Path(found).resolve().parent / name


@contextmanager
def postgres_server(*options):
    """Runs a PostgreSQL of its own on loopback, and gives its URL without a database name."""
    port, user = free_port(), POSTGRES_USER
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [postgres_program(program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync")
        run(
            "pg_ctl",
            "-l",
            f"{folder}/log",
            "-o",
            " ".join([f"-h 127.0.0.1 -p {port} -k {folder} -N 300", *options]),
            "start",
        )
        try:
            yield f"postgresql://postgres@127.0.0.1:{port}"
        finally:
            run("pg_ctl", "-m", "immediate", "stop")
