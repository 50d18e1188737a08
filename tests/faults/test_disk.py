"""While the disk fails, the server refuses senders and still answers. Afterwards it goes on by itself."""

import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from fleetward.errors import Unavailable
from tests.faults.forked import HastyServer
from tests.faults.ledger import Ledger
from tests.support import until


@contextmanager
def no_file_grows(server):
    process = psutil.Process(server.process.pid)
    before = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (0, before[1]))
    yield
    process.rlimit(psutil.RLIMIT_FSIZE, before)


def all_traced(threads):
    with suppress(OSError):  # a thread may end meanwhile
        return all("TracerPid:\t0" not in each.read_text() for each in threads.glob("*/status"))


@contextmanager
def failing(server, calls, error):
    threads = Path(f"/proc/{server.process.pid}/task")
    command = [
        "strace",
        "-fqq",
        "-o",
        "/dev/null",
        "-e",
        f"trace={calls}",
        "-e",
        f"inject={calls}:error={error}",
    ]
    with subprocess.Popen([*command, "-p", str(server.process.pid)]) as tracer:
        try:
            until(lambda: all_traced(threads))
            yield
        finally:
            tracer.terminate()


def test_a_full_disk_and_a_failed_sync_acknowledge_nothing_and_lose_nothing(tmp_path):
    with HastyServer(tmp_path) as server, server.client() as client:
        ledger = Ledger(server)
        ledger.settle()
        for fault in (
            no_file_grows(server),
            failing(server, "pwrite64", "ENOSPC"),
            failing(server, "fsync,fdatasync", "EIO"),
        ):
            with ledger.sending(), fault:
                time.sleep(0.3)
                with pytest.raises(Unavailable, match=r"cannot store readings.*disk"):
                    client.connection.call(
                        "POST", "/telemetry", json={"device": "pump-1", "heat": 1, "ts": 10**12}
                    )
                with pytest.raises(Unavailable, match=r"cannot write.*disk"):
                    client.devices.add("refused")
                assert client.telemetry.latest(device="meter")
            ledger.settle()
        assert client.devices.search("refused")["total"] == 0
        ledger.check(server)
        server.restart()
        ledger.check(server)
