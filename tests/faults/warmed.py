"""Importing this serves a little of everything once, so that a fork has nothing left to import or compile."""

import gc
import os
import tempfile
from pathlib import Path

import tests.faults.forked  # noqa: F401
from fleetward.telemetry import Telemetry
from tests.faults.ledger import Ledger
from tests.support import ServerThread

os.environ.setdefault("FLEETWARD_MQTTS_PORT", "0")
with tempfile.TemporaryDirectory() as folder, ServerThread(Path(folder)) as server:
    ledger = Ledger(server)
    ledger.settle()
    server[Telemetry].flush()
    while server[Telemetry].tidy():
        pass
    ledger.check(server)
del server, ledger
gc.collect()
gc.freeze()
