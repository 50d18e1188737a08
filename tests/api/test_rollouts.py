import pytest

from fleetward.errors import Forbidden

REBOOT = {"operation": "reboot"}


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
