"""`fleetward aws rollout` on a model of AWS, beside waiting for a static group to fill."""

from benchmarks.harness import publish
from fleetward.aws_account import Account, Plan, Rollout
from fleetward.fleet import Selection
from tests.aws_account.simulation import SimulatedAws, per_minute, simulate

THINGS, EXCLUDED = 100_000, 300

METHOD = f"""
`python -m benchmarks.aws_rollout`. **A simulation, not a measurement of AWS.** The command's own code runs
on a simulated clock against a model of an account with {THINGS:,} things, of which {EXCLUDED} are excluded.
The model has AWS's default quotas, with 1,000 executions a minute. It assumes that the index is built, that
a call takes 40 to 160 ms, and that a marker reaches its group after 1 to 3 s; the first execution moves
with that lag. Minutes are counted from every whole second. AWS may or may not pace things that join a
running job, so the slowest minute is for a job that does, and the fastest for one that does not.
"""


def measure(way, throttling):
    aws = SimulatedAws(THINGS, throttling)
    excluded = aws.names[:: THINGS // EXCLUDED][:EXCLUDED]
    plan = Plan("fw", Selection(query="thingName:thing*", exclude=excluded), {"operation": "reboot"}, way=way)
    simulate(Rollout(Account(aws.send), plan, lambda _: None).run())
    assert aws.joined_at.keys() == set(aws.names) - set(excluded)
    paced = aws.executions()
    return [
        f"{paced[0]:,.1f} s",
        f"{min(per_minute(paced)):,}",
        f"{max(per_minute(aws.executions(paced=False))):,}",
        f"{paced[-1] / 60:.1f} min",
    ]


if __name__ == "__main__":
    publish(
        "Rollouts on AWS, simulated",
        METHOD,
        ["Way", "First execution", "Slowest minute", "Fastest minute", "Last execution"],
        [
            ["Markers", *measure("shadow", 0)],
            ["Markers, with 2% of all calls throttled", *measure("shadow", 0.02)],
            ["A static group, filled first (`--snapshot`)", *measure("snapshot", 0)],
        ],
    )
