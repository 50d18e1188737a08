"""AWS's job topics, over real sockets, with AWS's own device SDK."""

import json
import queue
from contextlib import contextmanager
from itertools import product

import pytest
from awscrt import mqtt
from awsiot import iotjobs

from fleetward.aws import job_topics
from fleetward.mqtt.topics import FilterTree

WAIT = 30
QOS = mqtt.QoS.AT_LEAST_ONCE
REBOOT = {"operation": "reboot"}


class Thing:
    """Keeps every message that reaches its connection, subscribed or not."""

    def __init__(self, connection, name):
        self.connection, self.name, self.inbox = connection, name, queue.Queue()
        self.jobs = iotjobs.IotJobsClient(connection)
        self.prefix = f"$aws/things/{name}/jobs/"

    def hear(self, topic, payload, **_):
        self.inbox.put((topic.removeprefix(self.prefix), json.loads(payload)))

    def listen(self):
        for topic in ("notify", "notify-next"):
            self.connection.subscribe(self.prefix + topic, QOS)[0].result(WAIT)

    def next(self):
        topic, message = self.inbox.get(timeout=WAIT)
        assert 10**9 < message.pop("timestamp") < 10**10
        return topic, message

    def ask(self, topic, payload=b"", **fields):
        self.connection.publish(self.prefix + topic, json.dumps(fields) if fields else payload, QOS)
        reply_topic, reply = self.next()
        assert reply_topic.rpartition("/")[0] == topic
        return reply_topic.rpartition("/")[2], reply


@contextmanager
def connected(server, name, clean_session=True):
    connection = mqtt.Connection(
        mqtt.Client(),
        server.host,
        server.mqtt_port,
        name,
        clean_session,
        username=server.key_id,
        password=server.key_secret,
    )
    thing = Thing(connection, name)
    connection.on_message(thing.hear)
    connection.connect().result(WAIT)
    try:
        yield thing
    finally:
        connection.disconnect().result(WAIT)


@pytest.fixture
def thing(server, client):
    client.devices.add("pump")
    with connected(server, "pump") as thing:
        yield thing


def test_the_sdk_is_told_of_a_job_starts_it_and_finishes_it(thing, client):
    events, pump = queue.Queue(), {"thing_name": "pump"}
    for subscribe, request in [
        (
            thing.jobs.subscribe_to_next_job_execution_changed_events,
            iotjobs.NextJobExecutionChangedSubscriptionRequest(**pump),
        ),
        (
            thing.jobs.subscribe_to_start_next_pending_job_execution_accepted,
            iotjobs.StartNextPendingJobExecutionSubscriptionRequest(**pump),
        ),
        (
            thing.jobs.subscribe_to_get_pending_job_executions_accepted,
            iotjobs.GetPendingJobExecutionsSubscriptionRequest(**pump),
        ),
        (
            thing.jobs.subscribe_to_update_job_execution_accepted,
            iotjobs.UpdateJobExecutionSubscriptionRequest(job_id="+", **pump),
        ),
    ]:
        subscribe(request, QOS, events.put)[0].result(WAIT)

    client.rollouts.create("fw", "*", document=REBOOT, timeout="1h")
    told = events.get(timeout=WAIT).execution
    assert (told.job_id, told.status, told.job_document, told.version_number) == ("fw", "QUEUED", REBOOT, 1)

    start = iotjobs.StartNextPendingJobExecutionRequest(
        client_token="t", status_details={"step": "1"}, **pump
    )
    thing.jobs.publish_start_next_pending_job_execution(start, QOS)
    started = events.get(timeout=WAIT)
    assert (started.client_token, started.execution.status) == ("t", "IN_PROGRESS")
    assert started.execution.started_at >= started.execution.queued_at

    thing.jobs.publish_get_pending_job_executions(iotjobs.GetPendingJobExecutionsRequest(**pump), QOS)
    pending = events.get(timeout=WAIT)
    assert ([job.job_id for job in pending.in_progress_jobs], pending.queued_jobs) == (["fw"], [])

    update = iotjobs.UpdateJobExecutionRequest(
        job_id="fw", status="SUCCEEDED", expected_version=2, include_job_execution_state=True, **pump
    )
    thing.jobs.publish_update_job_execution(update, QOS)
    state = events.get(timeout=WAIT).execution_state
    assert (state.status, state.status_details, state.version_number) == ("SUCCEEDED", {"step": "1"}, 3)
    assert events.get(timeout=WAIT).execution is None
    assert client.rollouts.get("fw")["status"] == "completed"


def test_an_idle_device_is_answered_at_once_and_without_a_subscription(thing):
    assert thing.ask("$next/get", clientToken="x") == ("accepted", {"clientToken": "x"})
    assert thing.ask("start-next") == ("accepted", {})
    assert thing.ask("get") == ("accepted", {"inProgressJobs": [], "queuedJobs": []})


def test_notify_next_fires_only_when_the_head_changes(thing, client):
    thing.listen()
    client.rollouts.create("a", "*", document=REBOOT)
    assert [thing.next()[0], thing.next()[0]] == ["notify", "notify-next"]
    thing.ask("start-next")
    client.rollouts.create("b", "*", document=REBOOT)
    topic, message = thing.next()
    listed = {status: [job["jobId"] for job in jobs] for status, jobs in message["jobs"].items()}
    assert (topic, listed) == ("notify", {"IN_PROGRESS": ["a"], "QUEUED": ["b"]})
    assert thing.ask("a/update", status="FAILED") == ("accepted", {})
    assert [thing.next()[0], thing.next()[1]["execution"]["jobId"]] == ["notify", "b"]
    client.rollouts.cancel("b")
    assert [thing.next(), thing.next()] == [("notify", {"jobs": {}}), ("notify-next", {})]


def test_each_bad_request_is_rejected_with_aws_code(thing, client):
    client.rollouts.create("a", "*", document=REBOOT)

    def code(topic, payload=b"", **fields):
        outcome, reply = thing.ask(topic, payload, **fields)
        assert outcome == "rejected" and reply["message"]
        assert reply.get("clientToken") == fields.get("clientToken")
        return reply["code"], reply.get("executionState", {}).get("status")

    assert code("get", b"{nope") == ("InvalidJson", None)
    assert code("a/update", b'{"status": "\xff"}') == ("InvalidJson", None)
    assert code("a/fetch") == ("InvalidTopic", None)
    assert code("a/update", clientToken="t") == ("InvalidRequest", None)
    assert code("a/update", status="DONE") == ("InvalidRequest", None)
    assert code("a/update", status="FAILED", statusDetails={"log": "x" * 20_000}) == ("InvalidRequest", None)
    assert code("other/get") == ("ResourceNotFound", None)
    assert code("a/update", status="CANCELED") == ("InvalidStateTransition", "QUEUED")
    assert code("a/update", status="SUCCEEDED", expectedVersion="9") == ("VersionMismatch", "QUEUED")
    assert thing.ask("a/update", status="SUCCEEDED", expectedVersion="1", includeJobDocument=True)[1] == {
        "jobDocument": REBOOT
    }
    assert code("a/update", status="FAILED") == ("InvalidStateTransition", "SUCCEEDED")
    assert code("a/get") == ("TerminalStateReached", None)


def test_an_excluded_name_that_registers_while_connected_and_asking_never_sees_the_rollout(server, client):
    client.rollouts.create("a", {"query": "*", "exclude": ["late"]}, document=REBOOT, continuous=True)
    with connected(server, "late") as late:
        late.listen()
        assert late.ask("$next/get") == ("accepted", {})
        client.devices.add("late")
        assert late.ask("start-next") == ("accepted", {})
        assert late.ask("a/get")[1]["code"] == "ResourceNotFound"
        client.rollouts.create("b", "*", document=REBOOT)
        assert [job["jobId"] for job in late.next()[1]["jobs"]["QUEUED"]] == ["b"]


def test_a_device_that_reboots_halfway_finishes_after_the_server_has_too(server, client):
    client.devices.add("pump")
    client.rollouts.create("a", "*", document=REBOOT)
    with connected(server, "pump") as pump:
        started = pump.ask("start-next", statusDetails={"step": "flash"})
    server.restart()
    with connected(server, "pump") as pump:
        assert pump.ask("$next/get") == started
        assert pump.ask("a/update", status="SUCCEEDED")[0] == "accepted"


def test_a_wave_draws_a_device_that_is_listening(thing, client):
    client.devices.add("away")
    thing.listen()
    client.rollouts.create("a", "*", document=REBOOT, waves=[{"count": 1, "soak": "1h"}])
    assert thing.next()[0] == "notify"
    assert [each["device"] for each in client.rollouts.executions("a")] == ["pump"]


def test_a_resumed_session_hears_what_is_pending_now_and_nothing_withdrawn(server, client):
    client.devices.add("pump")
    with connected(server, "pump", clean_session=False) as pump:
        pump.listen()
    client.rollouts.create("withdrawn", "*", document=REBOOT)
    client.rollouts.exclude("withdrawn", ["pump"])
    client.rollouts.create("due", "*", document=REBOOT)
    with connected(server, "pump", clean_session=False) as pump:
        assert [pump.next()[0], pump.next()[1]["execution"]["jobId"]] == ["notify", "due"]


def test_job_events_follow_once_they_are_turned_on(thing, client, iot):
    iot.update_event_configurations(
        eventConfigurations={"JOB": {"Enabled": True}, "JOB_EXECUTION": {"Enabled": True}}
    )
    for family in ("job", "jobExecution"):
        thing.connection.subscribe(f"$aws/events/{family}/#", QOS)[0].result(WAIT)
    client.rollouts.create("a", "*", document=REBOOT)
    client.rollouts.report("pump", "a", "failed", details={"code": "7"})
    client.rollouts.delete("a")
    events = [thing.next() for _ in range(4)]
    assert [topic.removeprefix("$aws/events/") for topic, _ in events] == [
        "jobExecution/a/failed",
        "job/a/completed",
        "job/a/deletion_in_progress",
        "job/a/deleted",
    ]
    assert events[0][1]["statusDetails"] == {"code": "7"}


def test_every_filter_that_matches_a_notification_counts_as_listening():
    words = [
        ["$aws"],
        ["things", "events"],
        ["pump"],
        ["jobs", "shadow"],
        ["notify", "notify-next", "get"],
        ["a"],
    ]
    stems = {levels[:depth] for levels in product(*([*each, "+"] for each in words)) for depth in range(7)}
    for topic_filter in {"/".join(stem + end) for stem in stems for end in [(), ("#",)]}:
        tree, topic = FilterTree(), "$aws/things/pump/jobs/notify"
        tree.setdefault(topic_filter, True)
        heard = bool(tree.match(topic) or tree.match(f"{topic}-next"))
        assert bool(job_topics._LISTENING.fullmatch(topic_filter)) == heard, topic_filter
