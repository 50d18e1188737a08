"""The commands, through the proxy. A `flaw` is one of those in AWS's own sample of this technique."""

import asyncio
import json
import shlex
from contextlib import closing
from pathlib import Path

import pytest

from fleetward.aws_account import Account, Connection, Plan, Rollout
from fleetward.fleet import Selection
from tests.support import until


def write(name, *lines):
    Path(name).write_text("\n".join(lines) + "\n")
    return name


def test_flaw_1_only_the_marker_admits_and_an_excluded_thing_is_never_marked(aws):
    aws.add("a", "b", "c", site="north")
    aws.add("grouped", "listed", "other")
    aws.client.groups.create("parent")
    aws.client.groups.create("child", parent="parent")
    aws.client.groups.add("child", {"include": ["grouped", "b"]})
    lists = ("--include", write("in.txt", "listed", "b"), "--exclude", write("out.txt", "b"))
    done = aws.rollout("fw", "--query", "attributes.site:north", "--group", "parent", *lists)
    assert done.code == 0, done.err
    assert "Selected 4 things, after excluding 1" in done.out
    assert aws.reaches("fw", "a", "c", "grouped", "listed")
    assert "b" not in aws.proxy.things_of("UpdateThingShadow")
    [marker] = aws.client.shadows.get("a")["reported"]
    assert aws.client.groups.get("fleetward-fw")["query"] == f"shadow.reported.{marker}:marked"


def test_flaw_2_things_that_register_late_are_admitted_unless_excluded(aws):
    aws.add("pump-1")
    aws.add("spare")
    selection = Selection(
        query="thingName:pump* OR attributes.fit:yes", include=["valve"], exclude=["pump-2"]
    )
    plan = Plan("fw", selection, {"a": 1}, continuous=True, per_minute=60_000, poll=0.2)
    told = []

    def register():
        until(lambda: any("Watching" in line for line in told))
        assert "valve" not in aws.proxy.things_of("UpdateThingShadow")
        aws.add("pump-2", "PUMP_02", "pump-3", "valve")
        aws.client.devices.update("spare", attributes={"fit": "yes"})
        assert aws.reaches("fw", "pump-1", "pump-3", "PUMP_02", "valve", "spare")

    async def run():
        with closing(Connection(None, None, aws.proxy.url)) as connection:
            running = asyncio.create_task(Rollout(Account(connection.send), plan, told.append).run())
            await asyncio.to_thread(register)
            assert not running.done()
            running.cancel()

    asyncio.run(run())
    assert "pump-2" not in aws.proxy.things_of("UpdateThingShadow")


def test_flaw_3_unregistered_names_are_reported_and_stop_nothing(aws):
    aws.add("a", "b", "c")
    lists = (
        "--include",
        write("in.txt", "a", "ghost", "b", "c"),
        "--exclude",
        write("out.txt", "phantom", "c"),
    )
    done = aws.rollout("fw", *lists, "--snapshot")
    assert done.code == 0, done.err
    assert "1 of 4 not registered: ghost" in done.out and "1 of 2 not registered: phantom" in done.out
    assert aws.reaches("fw", "a", "b")
    assert aws.iot.describe_job(jobId="fw")["job"]["targetSelection"] == "SNAPSHOT"
    assert aws.index()["thingIndexingMode"] == "OFF"
    assert "Admitted 2 of 2" in aws.rollout("fw", *lists, "--snapshot").out


def test_flaw_4_a_list_excludes_the_same_things_however_it_was_saved(aws):
    aws.add("pump-1", "pump-2", "pump-3")
    for content in (
        b"pump-1\npump-2",
        b"pump-1\r\npump-2\r\n",
        b"\xef\xbb\xbfthingName,note\r\npump-1,x\r\npump-2,y\r\n",
        "pump-1\npump-2\n".encode("utf-16"),
    ):
        Path("out.csv").write_bytes(content)
        found = json.loads(
            aws.rollout("fw", "--query", "*", "--exclude", "out.csv", "--dry-run", "--json").out
        )
        assert (found["count"], found["excluded"]) == (1, 2)


def test_flaw_6_each_rollout_has_its_own_marker(aws):
    aws.add("a", "b", "c", site="north")
    assert aws.rollout("one", "--include", write("one.txt", "a", "b")).code == 0
    assert aws.rollout("two", "--include", write("two.txt", "b", "c")).code == 0
    assert aws.rollout("three", "--include", "two.txt", "--marker", "attribute").code == 0
    assert aws.reaches("one", "a", "b") and aws.reaches("two", "b", "c") and aws.reaches("three", "b", "c")
    rows = json.loads(aws.run("status", "--json").out)
    assert [(row["name"], row["queued"]) for row in rows] == [("one", 2), ("three", 2), ("two", 2)]
    assert aws.run("cleanup", "three", "--force", "--yes").code == 0
    assert aws.client.devices.get("b")["attributes"] == {"site": "north"}


def test_flaw_7_the_job_has_guards_and_errors_fail_the_command(aws):
    aws.add("a", "b", "c")
    aws.proxy.refuse = lambda operation, _: operation == "UpdateThingShadow" and (403, "ForbiddenException")
    denied = aws.rollout("fw", "--query", "*")
    assert denied.code == 1 and "UpdateThingShadow failed with ForbiddenException" in denied.err
    job = aws.iot.describe_job(jobId="fw")["job"]
    assert job["abortConfig"]["criteriaList"][0]["thresholdPercentage"] == 20
    assert job["timeoutConfig"] == {"inProgressTimeoutInMinutes": 1440}
    assert job["jobExecutionsRetryConfig"]["criteriaList"] == [{"failureType": "ALL", "numberOfRetries": 1}]

    aws.proxy.refuse = lambda _, labels: (
        labels.get("thingName") == "b" and (413, "RequestEntityTooLargeException")
    )
    partly = aws.rollout("fw", "--query", "*", "--json")
    assert partly.code == 1 and list(json.loads(partly.out)["failed"]) == ["b"]
    assert aws.reaches("fw", "a", "c")

    # A device that has finished and then wiped its shadow must not get the job again.
    aws.devices.update_job_execution(jobId="fw", thingName="a", status="SUCCEEDED")
    aws.client.shadows.delete("a")
    aws.proxy.refuse = lambda *_: None
    resumed = json.loads(aws.rollout("fw", "--query", "*", "--json").out)
    assert (resumed["admitted"], resumed["admitted_before"]) == (1, 2)
    assert aws.reaches("fw", "a", "b", "c")

    changed = aws.rollout("fw", "--query", "*", "--exclude", write("out.txt", "c"))
    assert changed.code == 1 and "started with another --exclude" in changed.err


def test_a_throttled_rollout_reaches_every_page_of_things(aws):
    aws.client.devices.seed("pump-", 110)
    aws.proxy.throttle.quotas["UpdateThingShadow"] = 40
    assert aws.rollout("fw", "--query", "thingName:pump*").code == 0
    assert aws.reaches("fw", *(f"pump-{number}" for number in range(110)))
    assert len(aws.proxy.things_of("UpdateThingShadow")) == 110


def test_what_is_doubtful_or_wrong_is_refused_before_a_job_or_its_group_is_made(aws):
    aws.add("pump-007", "pump-8")
    aws.iot.create_job(
        jobId="theirs", targets=[aws.iot.describe_thing(thingName="pump-8")["thingArn"]], document="{}"
    )
    aws.client.groups.create("fleetward-taken")
    everything = ("--query", "*")
    for name, options, message in (
        ("fw", (*everything, "--exclude", write("near.txt", "PUMP_7")), "'PUMP_7' for 'pump-007'"),
        ("fw", (*everything, "--exclude", write("empty.txt", "thingName")), "the exclude list is empty"),
        ("fw", (*everything, "--exclude", "missing"), "there is no file missing"),
        ("fw", ("--query", "thingName:valve*"), "no thing is selected"),
        ("fw", ("--query", "thingName:("), "InvalidQueryException"),
        ("fw", ("--query", " "), "the query is empty"),
        ("fw", ("--group", "nope"), "no thing group 'nope'"),
        ("fw", (*everything, "--snapshot", "--continuous"), "not both"),
        ("fw", (*everything, "--artifact", "job.json"), "copy it to S3"),
        ("fw", (*everything, "--artifact", "s3://firmware/2.bin"), "--role-arn"),
        ("fw.2", everything, "cannot be an AWS job id"),
        ("theirs", everything, "did not make"),
        ("taken", everything, "left alone"),
    ):
        refused = aws.rollout(name, *options)
        assert refused.code == 1 and message in refused.err, refused
    assert aws.run("cleanup", "theirs", "--force", "--yes").code == 1
    assert aws.run("cleanup").code == 0
    assert aws.groups() == ["fleetward-taken"] and aws.index()["thingIndexingMode"] == "OFF"
    assert aws.rollout("fw", *everything, "--exclude", "near.txt", "--accept-doubtful-exclusions").code == 0
    assert aws.reaches("fw", "pump-007", "pump-8")


@pytest.mark.parametrize("way", [(), ("--snapshot",)])
def test_a_dry_run_changes_nothing_and_its_policy_covers_every_call(aws, way):
    aws.add("a", "b", site="north")
    query = ("--query", "attributes.site:north", *way)
    assert "cannot be counted" in aws.rollout("fw", *query, "--dry-run").out
    shown = aws.rollout("fw", "--query", "*", *way, "--dry-run").out
    assert "2, after excluding 0" in shown and "about $0.01" in shown
    policy = json.loads(shown[shown.index("{") :])
    assert all(operation.startswith(("Get", "List", "Describe")) for operation, _ in aws.proxy.log)
    assert aws.rollout("fw", *query).code == aws.run("cleanup", "fw", "--force", "--yes").code == 0
    allowed = {action for statement in policy["Statement"] for action in statement["Action"]}
    assert {f"iot:{operation}" for operation, _ in aws.proxy.log} <= allowed


def test_cleanup_removes_only_ours_and_restores_the_index_after_the_last_user(aws):
    before = {
        "thingIndexingMode": "REGISTRY",
        "thingConnectivityIndexingMode": "STATUS",
        "customFields": [{"name": "attributes.rev", "type": "Number"}],
    }
    aws.iot.update_indexing_configuration(thingIndexingConfiguration=before)
    aws.add("a")
    aws.client.shadows.update("a", {"reported": {"version": 1}})
    assert aws.rollout("one", "--query", "*").code == aws.rollout("two", "--query", "*").code == 0
    assert aws.index() == before | {"thingIndexingMode": "REGISTRY_AND_SHADOW"}
    assert aws.reaches("one", "a") and aws.reaches("two", "a")
    assert "pass --force" in aws.run("cleanup", "one", "--yes").err
    aws.devices.update_job_execution(jobId="one", thingName="a", status="SUCCEEDED")
    assert "--yes" in aws.run("cleanup", "one").err
    assert "Left indexing on for the dynamic group fleetward-two" in aws.run("cleanup", "one", "--yes").out
    assert json.loads(aws.run("status", "two", "--json").out)["queued"] == 1
    assert "Set indexing back to REGISTRY" in aws.run("cleanup", "two", "--force", "--yes").out
    assert (aws.index(), aws.groups(), aws.iot.list_jobs()["jobs"]) == (before, [], [])
    assert aws.client.shadows.get("a")["reported"] == {"version": 1}


def test_cleanup_keeps_index_settings_that_someone_changed_since(aws):
    aws.add("a")
    assert aws.rollout("fw", "--query", "*").code == 0
    theirs = {"thingIndexingMode": "REGISTRY_AND_SHADOW", "thingConnectivityIndexingMode": "STATUS"}
    aws.iot.update_indexing_configuration(thingIndexingConfiguration=theirs)
    assert "someone has changed them" in aws.run("cleanup", "fw", "--force", "--yes").out
    assert (aws.index(), aws.groups()) == (theirs, [])


def test_the_guide_works_word_for_word(aws, monkeypatch, local_cli):
    guide = (Path(__file__).parents[2] / "docs" / "aws-account.md").read_text()
    steps = guide.partition("## A first rollout")[2].partition("\n## ")[0]
    commands = [shlex.split(line) for line in steps.splitlines() if line.startswith("    ")]
    monkeypatch.setenv("AWS_ENDPOINT_URL", aws.proxy.url)
    aws.add("demo-real")
    for command in commands:
        if command[0] == "echo":
            Path(command[3]).write_text(command[1] + "\n")
            continue
        done = local_cli(*command[1:])
        assert done.code == 0, (command, done)
        aws.proxy.settle()
        if "rollout" in command and "--dry-run" not in command:
            assert aws.reaches("reboot", *(f"demo-{number}" for number in range(20) if number != 7))
    assert len(commands) == 8
    assert [device["name"] for device in aws.client.selections.devices("*")] == ["demo-real"]
    assert (aws.groups(), aws.index()["thingIndexingMode"]) == ([], "OFF")
