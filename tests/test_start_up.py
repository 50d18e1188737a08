import subprocess
import sys

from tests.support import ServerProcess


def libraries_of(process):
    with open(f"/proc/{process.pid}/maps") as maps:
        return maps.read()


def test_a_server_loads_numba_only_for_its_first_reading(tmp_path):
    with ServerProcess(tmp_path) as server, server.client() as client, server.http() as http:
        client.devices.add("pump")
        assert "llvmlite" not in libraries_of(server.process)
        http.post("/api/v1/telemetry", json={"device": "pump", "flow": 0.1234567890123456789})
        assert [each["value"] for each in client.telemetry.latest(device="pump")] == [0.1234567890123456789]
        assert "llvmlite" in libraries_of(server.process)


def test_help_lists_every_group_and_loads_no_large_library():
    command = [sys.executable, "-X", "importtime", "-m", "fleetward", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "Roll updates out to devices." in done.stdout
    assert "typer" in loaded and not {"rich.console", "httpx", "numpy", "pydantic", "sqlalchemy"} & loaded
