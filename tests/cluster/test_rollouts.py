"""Rollouts whose operators and devices reach different nodes."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest

from fleetward.errors import NotFound
from fleetward.fleet import Fleet
from fleetward.rollouts import Rollouts
from fleetward.rollouts.gates import Gates
from fleetward.storage import Storage
from tests.aws.clients import aws_client, fails_with
from tests.aws.test_job_topics import QOS, REBOOT, WAIT, connected
from tests.cluster.rig import settle
from tests.support import until


@pytest.fixture
def clients(nodes):
    with nodes[0].client() as one, nodes[1].client() as other:
        yield one, other


def upload(client, folder, name, size=1000):
    (folder / name).write_bytes(content := os.urandom(size))
    return client.artifacts.upload(folder / name)["sha256"], content


def lose_bus_messages(monkeypatch, node):
    """What the node publishes to the others is dropped. Calls between nodes still work."""
    monkeypatch.setattr(node[Storage].bus, "tell_others", lambda *_: None)


def test_a_device_is_told_once_and_with_its_own_nodes_link_even_if_the_bus_loses_messages(
    nodes, clients, tmp_path, monkeypatch
):
    operator, _ = clients
    operator.devices.add("told")
    sha256, content = upload(operator, tmp_path, "told.bin", 700_000)
    with connected(nodes[1], "told") as thing:
        thing.listen()
        lose_bus_messages(monkeypatch, nodes[0])
        operator.rollouts.create("told", {"device": "told"}, artifact=sha256, all_at_once=True)
        (first, _), (second, message) = thing.next(), thing.next()
        assert (first, second) == ("notify", "notify-next")
        url = message["execution"]["jobDocument"]["artifact"]["url"]
        assert url.startswith(nodes[1].url)
        for link in (url, url, url.replace(nodes[1].url, nodes[0].url)):
            assert httpx.get(link).content == content
            assert httpx.get(link, headers={"Range": "bytes=5-"}).content == content[5:]
        until(lambda: list((nodes[1][Storage].folder / "cache").rglob("artifacts/*")))
        assert httpx.get(url).content == content
        operator.rollouts.cancel("told")
        assert [thing.next(), thing.next()] == [("notify", {"jobs": {}}), ("notify-next", {})]
        assert thing.ask("get")[0] == "accepted"  # and nothing came twice before it


def test_a_node_that_hears_late_does_not_pass_on_a_withdrawn_offer(nodes, clients, monkeypatch):
    operator, _ = clients
    operator.devices.add("late")
    notices = nodes[1][Rollouts]._notices
    with connected(nodes[1], "late") as thing:
        thing.listen()
        with monkeypatch.context() as stalled:
            stalled.setattr(notices, "wake", lambda: None)
            operator.rollouts.create("late", {"device": "late"}, document=REBOOT, continuous=True)
            assert operator.rollouts.get("late")["counts"]["queued"] == 1
            operator.rollouts.exclude("late", ["late"])
        notices.wake()
        assert [thing.next(), thing.next()] == [("notify", {"jobs": {}}), ("notify-next", {})]


def test_an_exclusion_on_one_node_shuts_every_door_of_the_other(nodes, clients, tmp_path, monkeypatch):
    operator, other = clients
    operator.devices.seed(
        "door", 1500
    )  # more than a commit follows, so only the check at each door stops them
    operator.lists.save("doors", ["nobody"])
    sha256, _ = upload(operator, tmp_path, "door.swu")
    selection = {"query": "thingName:door*", "exclude": "doors"}
    operator.rollouts.create("door", selection, artifact=sha256, all_at_once=True)
    until(lambda: other.rollouts.get("door")["counts"]["queued"] == 1500)
    url = other.rollouts.next_update("door0")["document"]["artifact"]["url"]
    gateway_token = {"Authorization": f"GatewayToken {nodes[1].key}"}

    def poll(name):
        return httpx.get(f"{nodes[1].url}/t/controller/v1/{name}", headers=gateway_token).json()["_links"]

    assert "deploymentBase" in poll("door1") and httpx.head(url).status_code == 200
    for node in nodes:
        monkeypatch.setattr(node[Rollouts].upkeep, "tend", lambda *_, **__: False)
    lose_bus_messages(monkeypatch, nodes[0])
    operator.lists.add("doors", [f"door{number}" for number in range(1500)])

    assert httpx.get(url).status_code == 403
    assert "deploymentBase" not in poll("door1")
    assert other.rollouts.next_update("door2") is None
    assert "execution" not in aws_client(nodes[1], "iot-jobs-data").start_next_pending_job_execution(
        thingName="door3"
    )
    with connected(nodes[1], "door4") as thing:
        assert thing.ask("start-next") == ("accepted", {})
    assert other.rollouts.get("door")["counts"]["removed"] == 5
    operator.rollouts.delete("door", force=True)


def test_a_cap_holds_for_devices_that_ask_both_nodes_at_once(clients):
    clients[0].devices.seed("cap", 30)
    clients[0].rollouts.create("cap", "thingName:cap*", document=REBOOT, max_in_progress=4)
    with ThreadPoolExecutor(6) as pool:
        offers = list(pool.map(lambda n: clients[n % 2].rollouts.next_update(f"cap{n}"), range(30)))
    assert len(list(filter(None, offers))) == clients[1].rollouts.get("cap")["counts"]["queued"] == 4


def test_a_wave_draws_devices_that_only_listen_on_any_node(nodes, clients):
    clients[0].devices.seed("ear", 40)
    with connected(nodes[0], "ear0") as one, connected(nodes[1], "ear1") as other:
        one.listen()
        other.listen()
        clients[0].rollouts.create("ear", "thingName:ear*", document=REBOOT, waves=[{"count": 2}])
        assert [thing.next()[0] for thing in (one, other)] == ["notify", "notify"]


def test_a_name_or_a_file_that_is_used_again_on_one_node_is_new_on_the_other(clients, tmp_path):
    one, other = clients
    one.devices.add("again")
    (tmp_path / "again.bin").write_text("again")
    for version in ("1", "2"):
        sha256 = one.artifacts.upload(tmp_path / "again.bin", version)["sha256"]
        one.rollouts.create(
            "again", {"device": "again"}, artifact=sha256, document={"v": version}, all_at_once=True
        )
        document = other.rollouts.next_update("again")["document"]
        assert (document["v"], document["artifact"]["version"]) == (version, version)
        one.rollouts.delete("again", force=True)
        one.artifacts.delete(sha256)
        with pytest.raises(NotFound):
            other.artifacts.get(sha256)
    assert one.artifacts.signing_keys() == other.artifacts.signing_keys()


def test_events_and_shadow_changes_reach_a_subscriber_on_another_node_once(nodes, clients):
    switches = {"THING": {"Enabled": True}, "JOB": {"Enabled": True}}
    aws_client(nodes[1], "iot").update_event_configurations(eventConfigurations=switches)
    with connected(nodes[1], "watcher") as watcher:
        for topic in ("$aws/events/thing/#", "$aws/events/job/#", "$aws/things/news/shadow/update/delta"):
            watcher.connection.subscribe(topic, QOS)[0].result(WAIT)
        clients[0].devices.add("news")
        aws_client(nodes[0], "iot-data").update_thing_shadow(
            thingName="news", payload=json.dumps({"state": {"desired": {"speed": 1}}})
        )
        clients[0].rollouts.create("news", {"device": "news"}, document=REBOOT)
        clients[0].rollouts.cancel("news")
        clients[0].devices.delete("news")
        assert [watcher.inbox.get(timeout=WAIT)[0] for _ in range(4)] == [
            "$aws/events/thing/news/created",
            "$aws/things/news/shadow/update/delta",
            "$aws/events/job/news/canceled",
            "$aws/events/thing/news/deleted",
        ]


def test_a_job_document_and_a_registration_file_are_read_from_s3(nodes, minio, monkeypatch):
    store = minio.client()
    template = {
        "Parameters": {"Name": {"Type": "String"}},
        "Resources": {"thing": {"Type": "AWS::IoT::Thing", "Properties": {"ThingName": {"Ref": "Name"}}}},
    }
    store.put_object(Bucket=minio.bucket, Key="job 1.json", Body=json.dumps(REBOOT).encode("utf-8-sig"))
    store.put_object(
        Bucket=minio.bucket, Key="things", Body="".join(f'{{"Name": "bulk{n}"}}\n' for n in range(60))
    )
    follower = next(node for node in nodes if not node[Storage].leads())
    monkeypatch.setattr(follower.settings, "s3_endpoint", minio.endpoint)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", minio.key)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", minio.secret)
    iot = aws_client(follower, "iot")

    task = iot.start_thing_registration_task(
        templateBody=json.dumps(template),
        inputFileBucket=minio.bucket,
        inputFileKey="things",
        roleArn="arn:aws:iam::000000000000:role/any",
    )["taskId"]
    until(lambda: iot.describe_thing_registration_task(taskId=task)["status"] == "Completed")
    assert iot.describe_thing_registration_task(taskId=task)["successCount"] == 60

    source, targets = (
        f"https://{minio.bucket}.s3.amazonaws.com/job%201.json",
        [iot.describe_thing(thingName="bulk7")["thingArn"]],
    )
    iot.create_job(jobId="sourced", targets=targets, documentSource=source)
    assert iot.describe_job(jobId="sourced")["documentSource"] == source
    started = aws_client(nodes[0], "iot-jobs-data").start_next_pending_job_execution(thingName="bulk7")
    assert json.loads(started["execution"]["jobDocument"]) == REBOOT
    with fails_with("InvalidRequestException", "NoSuchKey"):
        iot.create_job(jobId="unsourced", targets=targets, documentSource=f"s3://{minio.bucket}/missing")


def test_the_next_coordinator_keeps_the_pace_and_the_record_of_connections(cluster):
    first = cluster.thread()
    settle(first[Storage])
    with first.client() as client:
        client.devices.seed("d", 1000)
        first[Fleet].presence.report("d0", True)
        client.rollouts.next_update("d1")
        client.rollouts.create("paced", "*", document=REBOOT, rate={"per_minute": 600})
    second = cluster.thread()
    contacts, since = second[Gates]._witness.contacts, first[Gates]._witness.contacts.since
    until(lambda: contacts.since == since)
    devices = np.array([1, 2, 3], np.uint32)
    assert contacts.contact(devices).connected.tolist() == [True, False, False]
    with first.client() as client:
        client.rollouts.next_update("d2")
    until(lambda: contacts.contact(devices).last.all())

    first.stop()
    settle(second[Storage])
    with second.client() as client:
        before = client.rollouts.get("paced")["counts"]["queued"]
        until(lambda: client.rollouts.get("paced")["counts"]["queued"] >= min(before + 10, 1000))
    released = second[Rollouts].reports.executions("paced", limit=2000, replaced=True)
    assert len({each.device for each in released}) == len(released)
    times = np.sort([each.queued_at for each in released]) / 1e6
    ahead = np.arange(len(times)) - 10 * times
    assert (
        ahead - np.minimum.accumulate(ahead)
    ).max() <= 11  # over any stretch: the rate and a second's worth
    until(lambda: contacts.contact(devices).cut_off[0])
