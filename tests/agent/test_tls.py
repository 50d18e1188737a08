import json
import socket
from contextlib import closing

import pytest

from fleetward import Client
from tests.agent.conftest import Device
from tests.support import ServerThread, until


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    with ServerThread(tmp_path_factory.mktemp("server"), https=True) as running:
        yield running


@pytest.fixture
def device(secure, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("FLEETWARD_CA", str(secure.folder / "authority.pem"))
    folder = tmp_path_factory.mktemp("d")
    with Client(secure.settings.local_url, secure.key) as client:
        yield Device(secure, client, folder.name, folder)


@pytest.mark.parametrize("credential", ["token", "certificate"])
def test_an_update_and_readings_go_over_tls(secure, device, local_cli, monkeypatch, credential):
    settings = {"tls": True, "port": secure.settings.mqtts_port, "ca": secure.folder / "authority.pem"}
    if credential == "certificate":
        monkeypatch.setenv("FLEETWARD_URL", secure.settings.local_url)
        monkeypatch.setenv("FLEETWARD_KEY", secure.key)
        bundle = device.folder / "bundle"
        assert local_cli("credentials", "issue", device.name, "--bundle", bundle).code == 0
        settings |= {
            "token": None,
            "certificate": bundle / "certificate.pem",
            "private_key": bundle / "private.key",
        }
    device.hook("install", 'cp "$1" installed')
    device.offer(content := credential.encode() * 10_000)
    with device.running(**settings), closing(socket.socket(socket.AF_UNIX)) as local:
        assert device.outcome() == ("succeeded", None)
        local.connect(str(device.folder / "state/telemetry.sock"))
        local.sendall(
            b"\n".join(json.dumps(line).encode() for line in ({"now": 1}, {"then": 2, "age": 600})) + b"\n"
        )
        until(lambda: len(device.client.telemetry.latest(device=device.name)) == 2, every=0.2)
    times = {each["metric"]: each["time"] for each in device.client.telemetry.latest(device=device.name)}
    assert times["now"] - times["then"] == pytest.approx(600_000, abs=60_000)
    assert (device.folder / "installed").read_bytes() == content


def test_a_server_that_is_not_trusted_is_named_as_the_cause(secure, device, caplog):
    with device.running(tls=True, port=secure.settings.mqtts_port):
        until(lambda: "certificate verify failed" in caplog.text)
    assert "check FLEETWARD_AGENT_CA" in caplog.text
    assert device.client.devices.get(device.name)["connection"]["at"] is None
