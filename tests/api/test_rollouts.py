import httpx
import pytest

from fleetward.errors import Conflict, Forbidden
from tests.support import until

REBOOT = {"operation": "reboot"}


def test_a_release_goes_in_waves_past_an_exclusion_and_is_rolled_back(any_server, tmp_path):
    def install(name):
        """Plays each device once, and gives what each one downloaded."""
        got = {}
        for device in devices:
            if offer := client.rollouts.next_update(device):
                client.rollouts.report(device, name, "in_progress")
                got[device] = httpx.get(offer["document"]["artifact"]["url"]).text
                client.rollouts.report(device, name, "succeeded")
        return got

    with any_server.client() as client:
        devices = [f"d{number}" for number in range(6)]
        client.devices.seed("d", 5)
        for version in ("1.0", "2.0"):
            (tmp_path / version).write_text(version)
            client.artifacts.upload(tmp_path / version, version)
        client.rollouts.set_baseline("firmware:1.0", "*")
        selection, waves = {"query": "*", "exclude": ["d0", "d5"]}, [{"count": 1}, {}]
        client.rollouts.create("fw", selection, artifact="firmware:2.0", waves=waves, continuous=True)
        client.devices.add("d5")

        assert install("fw") == {"d1": "2.0"}
        client.gates.override("fw", "seen on site")
        until(lambda: client.rollouts.get("fw")["counts"]["queued"] == 3)
        assert install("fw") == dict.fromkeys(["d2", "d3", "d4"], "2.0")

        client.rollouts.roll_back("fw")
        until(lambda: client.rollouts.get("fw-rollback")["counts"]["queued"] == 4)
        assert install("fw-rollback") == dict.fromkeys(devices[1:5], "1.0")
        assert client.rollouts.get("fw-rollback")["status"] == "completed"


def test_an_edit_is_refused_if_someone_else_changed_what_it_read(client, tmp_path):
    (tmp_path / "fw.bin").write_text("fw")
    client.artifacts.upload(tmp_path / "fw.bin")
    client.artifacts.edit("fw.bin", version="1", was={"version": None, "device_types": []})
    with pytest.raises(Conflict, match="someone else"):
        client.artifacts.edit("fw.bin", version="2", was={"version": None})

    edit = {"device_type": "pump", "watch": ["heat:higher"], "was": []}
    client.connection.call("PUT", "/watched-metrics", json=edit)
    with pytest.raises(Conflict, match="someone else"):
        client.connection.call("PUT", "/watched-metrics", json=edit)
    client.connection.call("PUT", "/watched-metrics", json=edit | {"watch": [], "was": ["heat:higher"]})
    assert client.gates.watched() == []


def test_a_device_token_acts_for_its_own_executions_alone(server, client):
    client.devices.seed("d", 2)
    client.rollouts.create("r", "*", document=REBOOT)
    with server.client(client.devices.issue_token("d0")) as device:
        assert device.rollouts.next_update("d0")["document"] == REBOOT
        assert device.rollouts.report("d0", "r", "succeeded")["status"] == "succeeded"
        for forbidden in (
            lambda: device.rollouts.next_update("d1"),
            lambda: device.rollouts.report("d1", "r", "failed"),
            lambda: device.rollouts.cancel("r"),
            lambda: device.rollouts.get("r"),
        ):
            with pytest.raises(Forbidden):
                forbidden()


def test_more_devices_than_fit_a_commit_or_a_page_are_all_released_and_listed(client):
    client.devices.seed("d", 2500)
    client.rollouts.create("r", "*", document=REBOOT)
    assert any(not rollout["waiting"] for rollout in client.rollouts.follow("r", timeout=60))
    assert [each["device"] for each in client.rollouts.executions("r")] == [f"d{n}" for n in range(2500)]
    assert client.rollouts.timeline("r")["reached"]["queued"][-1] == 2500


BAD_REQUESTS = [
    ("POST", "/rollouts", '{"name": "x", "selection": "*", "document": {"a": "\\ud800"}}'),
    ("POST", "/rollouts", '{"name": "x", "selection": "*", "document": {"a": NaN}}'),
    ("POST", "/rollouts", '{"name": "x", "selection": "*", "document": {}, "labels": {"a": "\\ud800"}}'),
    ("POST", "/rollouts", '{"name": "x", "selection": "*", "document": {}, "schedule": {"end": 1e30}}'),
    (
        "POST",
        "/rollouts",
        '{"name": "x", "selection": "*", "document": {}, "schedule": {"start": 999999999999999999999}}',
    ),
    ("POST", "/rollouts", '{"name": "x", "selection": "*", "document": {}, "waves": [{}, {"count": 1}]}'),
    ("POST", "/rollouts", '{"name": "x", "selection": "*", "template": "none"}'),
    ("POST", "/rollouts", '{"name": "x", "selection": "*"}'),
    ("POST", "/rollouts/r/pause", '{"reason": "\\u0000"}'),
    ("POST", "/rollouts/r/include", '{"devices": ["a/b"]}'),
    ("POST", "/rollouts/r/approve", "{}"),
    ("POST", "/rollouts/r/roll-back", "{}"),
    ("POST", "/devices/d0/updates/r", '{"status": "failed", "details": {"reason": "\\ud800"}}'),
    ("GET", "/rollouts/%00", None),
    ("GET", "/rollouts/r/executions?after=999", None),
]


def test_bad_input_is_refused_and_leaves_the_rest_readable(server, client):
    client.devices.seed("d", 1)
    client.rollouts.create("r", "*", document=REBOOT)
    for method, path, body in BAD_REQUESTS:
        with server.http() as http:
            answer = http.request(
                method, f"/api/v1{path}", content=body, headers={"Content-Type": "application/json"}
            )
        assert 400 <= answer.status_code < 500 and answer.json()["error"]["message"], (path, body)
        assert [each["status"] for each in client.rollouts.list()] == ["running"]
        assert [each["status"] for each in client.rollouts.executions("r")] == ["queued"]
