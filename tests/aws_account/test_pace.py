"""Rollouts under a simulated clock."""

import asyncio
from itertools import chain

import pytest

from fleetward.aws_account import Account, Plan, Rollout, read_quotas
from fleetward.aws_account.account import Refused
from fleetward.errors import Conflict, Invalid
from fleetward.fleet import Selection
from tests.aws_account.simulation import SimulatedAws, per_minute, simulate


def roll(aws, exclude=None, **options):
    plan = Plan(
        "fw", Selection(query="thingName:thing*", exclude=exclude), {"operation": "reboot"}, **options
    )
    return Rollout(Account(aws.send), plan, lambda _: None).run()


def marks(aws):
    return sorted(chain(*aws.marked_at.values()))


@pytest.mark.parametrize("throttling", [0, 0.05])
def test_the_job_starts_at_once_and_holds_its_rate_but_never_exceeds_it(throttling):
    aws = SimulatedAws(3000, throttling)
    simulate(roll(aws))
    assert aws.executions()[0] < 10
    assert min(per_minute(aws.executions())) >= 950 * (1 - throttling)
    assert max(per_minute(marks(aws))) <= 1003
    assert not aws.throttle.throttled


def test_flaw_5_a_rollout_that_takes_hours_runs_to_its_end():
    aws = SimulatedAws(1200)
    outcome = simulate(roll(aws, per_minute=10))
    assert outcome.admitted == len(marks(aws)) == len(aws.joined_at) == 1200
    assert marks(aws)[-1] == pytest.approx(2 * 3600, abs=10)


def test_a_quota_that_is_lower_than_we_think_is_found_by_backing_off():
    aws = SimulatedAws(1500)
    aws.throttle.quotas["AddThingToThingGroup"] = 10
    simulate(roll(aws, way="snapshot"))
    assert len(aws.joined_at) == 1500
    assert aws.job_at < 1.3 * 150
    assert aws.throttle.throttled["AddThingToThingGroup"] < 0.2 * 1500


def test_an_outage_is_not_followed_by_a_burst():
    aws = SimulatedAws(3000)

    async def run():
        loop = asyncio.get_running_loop()
        loop.call_later(30, setattr, aws, "throttling", 1)
        loop.call_later(90, setattr, aws, "throttling", 0)
        await roll(aws)

    simulate(run())
    times = marks(aws)
    assert len(times) == 3000
    assert min(later - earlier for earlier, later in zip(times, times[20:], strict=False)) > 1


def test_a_killed_run_resumes_and_marks_again_only_what_the_index_had_not_seen():
    aws = SimulatedAws(2000)

    async def run():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(roll(aws), 60)
        return await roll(aws)

    outcome = simulate(run())
    assert outcome.admitted + outcome.admitted_before == len(aws.joined_at) == 2000
    assert len(marks(aws)) < 2060
    assert (aws.throttle.calls["CreateJob"], len(aws.groups)) == (1, 1)


def test_marking_stops_when_the_job_aborts():
    aws = SimulatedAws(2000)

    async def run():
        asyncio.get_running_loop().call_later(
            20, lambda: aws.job.update(status="CANCELED", comment="too many failed")
        )
        await roll(aws)

    with pytest.raises(Conflict, match=r"canceled \(too many failed\)"):
        simulate(run())
    assert marks(aws)[-1] < 26


def test_a_near_miss_that_is_found_after_the_start_is_held_back():
    aws = SimulatedAws(5000)
    outcome = simulate(roll(aws, exclude=["THING_04999", "thing-7"], per_minute=60_000))
    assert [(miss.listed, miss.device) for miss in outcome.held_back] == [("THING_04999", "thing-4999")]
    assert set(aws.names) - set(aws.marked_at) == {"thing-4999", "thing-7"}


def test_an_endpoint_that_never_answers_is_given_up_on_soon():
    attempts = []

    async def send(operation, _):
        attempts.append(operation)
        raise Refused(operation, "no answer", 0, "refused")

    with pytest.raises(Refused, match="no answer"):
        simulate(Account(send).call("DescribeJob"))
    assert len(attempts) == 3


@pytest.mark.parametrize("option", ["CreateThings=5", "CreateThing", "CreateThing=0", "CreateThing=nan"])
def test_a_bad_quota_is_named(option):
    with pytest.raises(Invalid, match=option):
        read_quotas([option])
