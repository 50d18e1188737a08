import hashlib
import os

import httpx
import pytest

from tests.support import ServerThread, until


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ServerThread(tmp_path_factory.mktemp("server")) as running:
        yield running


class Controller:
    def __init__(self, server, client, folder):
        self.client, self.folder, self.name = client, folder, folder.name
        token = client.devices.add(self.name, attributes={"site": "north"})["token"]
        self.url = f"{server.url}/DEFAULT/controller/v1/{self.name}"
        self.http = httpx.Client(headers={"Authorization": f"TargetToken {token}"}, verify=False)

    def links(self):
        return {
            name: link["href"]
            for name, link in self.http.get(self.url).raise_for_status().json()["_links"].items()
        }

    def offer(self, rollout=None, **plan):
        """Returns the action's URL."""
        self.content = os.urandom(5000)
        (self.folder / "image 1.2.swu").write_bytes(self.content)
        sha256 = self.client.artifacts.upload(self.folder / "image 1.2.swu")["sha256"]
        plan = {"artifact": sha256, "all_at_once": True} | plan
        self.client.rollouts.create(rollout or self.name, selection={"device": self.name}, **plan)
        return until(lambda: self.links().get("deploymentBase")) if not rollout else None

    def artifact(self, action):
        return self.http.get(action).json()["deployment"]["chunks"][0]["artifacts"][0]

    def tell(self, action, execution, finished="none", details=()):
        status = {"execution": execution, "result": {"finished": finished}, "details": list(details)}
        return self.http.post(
            f"{action}/feedback", json={"id": 1, "time": "20260101T000000", "status": status}
        ).status_code

    def execution(self):
        return next(self.client.rollouts.executions_of(self.name))


@pytest.fixture
def device(server, client, tmp_path_factory):
    return Controller(server, client, tmp_path_factory.mktemp("controller"))


def test_an_update_from_poll_to_success(device):
    action = device.offer()
    deployment = device.http.get(action).json()
    artifact = device.artifact(action)
    assert deployment["id"] == str(device.execution()["id"])
    assert deployment["deployment"]["chunks"][0]["version"] == "1.2"
    assert artifact["hashes"] == {
        name: hashlib.new(name, device.content).hexdigest() for name in ("sha1", "md5", "sha256")
    }
    url = artifact["_links"]["download-http"]["href"]
    assert device.http.head(url).headers["content-length"] == "5000"
    assert device.execution()["status"] == "queued"

    assert httpx.get(url, headers={"Range": "bytes=4000-"}).content == device.content[4000:]
    assert device.http.get(artifact["_links"]["md5sum-http"]["href"]).text.startswith(
        artifact["hashes"]["md5"]
    )
    assert device.execution()["status"] == "in_progress"
    assert device.links()["deploymentBase"] == action
    assert device.tell(action, "closed", "success") == 200
    assert device.execution()["status"] == "succeeded"
    assert "deploymentBase" not in device.links()
    assert device.tell(action, "closed", "success") == 410
    assert device.tell(f"{action}0000", "closed", "success") == 404


def test_success_for_an_update_that_was_never_fetched_does_not_count(device):
    action = device.offer()
    assert device.tell(action, "closed", "success") == 200
    assert device.execution()["status"] == "queued"


def test_a_failure_keeps_its_reason_even_with_a_raw_line_end(device):
    body = b'{"status": {"execution": "closed", "result": {"finished": "failure"}, "details": ["no\nspace"]}}'
    assert device.http.post(f"{device.offer()}/feedback", content=body).status_code == 200
    assert (device.execution()["status"], device.execution()["reason"]) == ("failed", "no space")


def test_a_started_update_that_is_canceled_is_called_off_before_the_next_is_offered(device, client):
    action = device.offer()
    url = device.artifact(action)["_links"]["download"]["href"]
    device.tell(action, "proceeding")
    client.rollouts.cancel(device.name, force=True)
    device.offer(f"{device.name}-next")
    cancel = device.links()["cancelAction"]
    assert "deploymentBase" not in device.links()
    assert device.http.get(cancel).json()["cancelAction"]["stopId"] == action.rpartition("/")[2]
    assert device.http.get(url).status_code == 410
    assert device.tell(cancel, "closed", "success") == 200
    assert until(lambda: device.links().get("deploymentBase")) != action


@pytest.mark.parametrize("stop", ["pause", "exclude"])
def test_a_link_is_of_no_use_once_the_device_is_held_back(device, client, stop):
    url = device.artifact(device.offer())["_links"]["download"]["href"]
    client.rollouts.pause(device.name) if stop == "pause" else client.rollouts.exclude(
        device.name, [device.name]
    )
    assert "deploymentBase" not in device.links()
    assert httpx.get(url).status_code in (404, 410)


def test_a_device_removes_only_the_attributes_that_it_reported(device, client):
    def report(data, **mode):
        assert (
            device.http.put(f"{device.url}/configData", json={"data": data, "status": {}, **mode}).status_code
            == 200
        )
        return client.devices.get(device.name)["attributes"]

    assert "configData" in device.links()
    assert report({"board": "a", "rev": "1"}) == {"site": "north", "board": "a", "rev": "1"}
    assert "configData" not in device.links()
    assert report({"rev": "2"}, mode="replace") == {"site": "north", "rev": "2"}
    assert report({"rev": "", "site": ""}, mode="remove") == {"site": "north"}


def test_a_gateway_token_registers_a_device_and_a_target_token_acts_for_one_alone(device, server, client):
    other = f"{server.url}/any-tenant/controller/v1/newcomer"
    url = device.artifact(device.offer())["_links"]["download"]["href"]
    assert httpx.get(other).status_code == 401
    assert httpx.get(url.partition("?")[0]).status_code == 401
    assert device.http.get(other).status_code == 403
    answer = httpx.get(other, headers={"Authorization": f"GatewayToken {server.key}"})
    assert answer.json()["config"]["polling"]["sleep"] == "00:05:00"
    assert client.devices.get("newcomer")["name"] == "newcomer"
    assert httpx.get(url.replace(device.name, "newcomer", 1)).status_code == 403


@pytest.mark.parametrize(
    ("body", "status"),
    [(b"", 400), (b"[" * 100_000, 400), (b'{"status": {"execution": "dancing"}}', 400), (b" " * 2**21, 413)],
    ids=["empty", "deep", "unknown", "large"],
)
def test_bad_feedback_is_refused_and_changes_nothing(device, body, status):
    assert device.http.post(f"{device.offer()}/feedback", content=body).status_code == status
    assert device.execution()["status"] == "queued"
