"""A server that starts quickly, seals and compacts all the time, and can kill itself inside chosen work."""

import multiprocessing
import os
import pkgutil
import random
import signal
import sys
import threading
import time
from contextlib import suppress

import httpx

from fleetward.cli import main
from tests.support import ServerProcess, until

#: The function that does each kind of work.
WORK = {
    "sealing": "fleetward.telemetry.partition:Partition._with_readings",
    "roll-up": "fleetward.telemetry.upkeep:Upkeep._refresh",
    "compaction": "fleetward.telemetry.upkeep:merge",
    "listing": "fleetward.telemetry.listing:Listing.save",
    "trimming": "fleetward.storage.file_log:FileLog.trim",
    "backup": "fleetward.operations.backup:_pieces",
    "migration": "alembic.command:upgrade",
}
_HASTE = {
    "fleetward.telemetry.upkeep:TAIL_ROWS": 40,
    "fleetward.monitoring.live.pipeline:CHECKPOINT_INTERVALS": (0.3, 0.3),
}


def replace(name, value):
    module, _, path = name.partition(":")
    owner, _, attribute = path.rpartition(".")
    setattr(pkgutil.resolve_name(f"{module}:{owner}"), attribute, value)


def die_during(name, seed, armed):
    """Once `armed` is set, a call of the function ends in SIGKILL: at a random moment, or as it returns."""
    rng, work = random.Random(seed), pkgutil.resolve_name(name)

    def doomed(*arguments, **options):
        if not armed():
            return work(*arguments, **options)
        threading.Timer(rng.expovariate(50), os.kill, (os.getpid(), signal.SIGKILL)).start()
        try:
            return work(*arguments, **options)
        finally:
            if rng.random() < 0.3:
                os.kill(os.getpid(), signal.SIGKILL)

    replace(name, doomed)


def _end_with_parent():
    multiprocessing.parent_process().join()
    os._exit(1)


def _run(arguments, environment, hasty, work, seed, armed):
    sys.argv = ["fleetward", *map(str, arguments)]
    os.environ.update(environment)
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    threading.Thread(target=_end_with_parent, daemon=True).start()
    for name, value in _HASTE.items() if hasty else ():
        replace(name, value)
    if work:
        die_during(WORK[work], seed, lambda: armed.value)
    main()


def fork(arguments, environment, hasty=False, work=None, seed=0, armed=True):
    """Runs `fleetward` in a fork of a process that has done the imports and loaded the kernels."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.faults.warmed"])
    flag = context.RawValue("b", armed)
    process = context.Process(
        target=_run, args=(arguments, environment, hasty, work, seed, flag), daemon=True
    )
    process.start()
    return process, flag


class ForkedServer(ServerProcess):
    hasty = False

    def launch(self, **doom):
        arguments = self._command[self._command.index("serve") :]
        self.process, self.armed = fork(arguments, self._env, self.hasty, **doom)

    def start(self, work=None, seed=0):
        """With `work`, it dies in that work once `armed.value` has been set."""
        self.launch(work=work, seed=seed, armed=False)
        with self.http() as http:
            until(lambda: self._ready(http), timeout=180)

    def _ready(self, http):
        assert self.process.is_alive(), "the server ended at start-up"
        with suppress(httpx.TransportError):
            return http.get("/healthz").is_success

    def kill_after(self, seconds):
        time.sleep(seconds)
        self.kill()

    def kill(self):
        self.process.kill()
        self.process.join()

    stop = kill


class HastyServer(ForkedServer):
    hasty = True
