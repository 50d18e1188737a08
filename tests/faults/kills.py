"""Kills a server again and again while a ledger's senders use it."""

import random
import shutil
import signal
from collections import Counter
from contextlib import suppress

from fleetward.errors import FleetwardError
from tests.faults.forked import WORK, HastyServer, fork
from tests.faults.ledger import Ledger
from tests.support import until

AT_RANDOM = "a random moment"
POINTS = (*[AT_RANDOM] * 3, *WORK)
#: Seconds for which a doomed server may live without meeting its work.
PATIENCE = 20


class Run:
    def __init__(self, folder, seed):
        self._folder, self._rng = folder, random.Random(seed)
        self._backed_up = []
        self.server, self.kills = HastyServer(folder / "data"), Counter()

    def __enter__(self):
        self._kill_first_start(self.server)
        self.server.start()
        self.ledger = Ledger(self.server)
        self.ledger.settle()
        self.server.kill()
        self.kills[AT_RANDOM] += 1
        return self

    def __exit__(self, *_):
        self.server.kill()

    def kill_at(self, point):
        if point == "migration":
            with_nothing = HastyServer(self._folder / f"new-{self.kills.total()}")
            self._kill_first_start(with_nothing)
            with with_nothing, with_nothing.client() as client:
                assert client.devices.add("first")["name"] == "first"
            shutil.rmtree(with_nothing.folder)
            return
        server = self.server
        server.start(point if point in WORK else None, self._rng.random())
        before = self.ledger.counts()
        with self.ledger.sending():
            until(lambda: self.ledger.counts() != before)
            if point == AT_RANDOM:
                server.kill_after(self._rng.uniform(0, 0.6))
            else:
                if point == "backup":
                    self._back_up()
                server.armed.value = True
                if point == "backup":
                    with suppress(FleetwardError):
                        self._back_up()
                server.process.join(PATIENCE)
                point = AT_RANDOM if server.process.is_alive() else point
                server.kill()
        assert server.process.exitcode == -signal.SIGKILL
        self.kills[point] += 1

    def check(self):
        """Also restores the newest backup, which must hold all that was acknowledged before it began."""
        with self.server:
            self.ledger.check(self.server)
        if self._backed_up:
            restored = HastyServer(self._folder / "restored")
            restoring, _ = fork(["restore", self._folder / "backups", "--data", restored.folder], {})
            restoring.join(600)
            assert restoring.exitcode == 0
            with restored, restored.client() as client:
                for sender in self._backed_up:
                    sender.check(restored, client, exact=False)
            shutil.rmtree(restored.folder)

    def _back_up(self):
        known = self.ledger.copy()
        with self.server.client() as client:
            assert not client.backups.take(self._folder / "backups", 2)["problems"]
        self._backed_up = known

    def _kill_first_start(self, server):
        server.launch(work="migration", seed=self._rng.random())
        server.process.join(180)
        assert server.process.exitcode == -signal.SIGKILL
        self.kills["migration"] += 1
