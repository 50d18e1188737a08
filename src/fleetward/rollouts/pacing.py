"""How fast a rollout goes, and when its failures stop it.

The only state of the pace is the time up to which its allowance is spent. That is committed with each
release, so a restart can neither repeat an allowance nor save one up.
"""

import math
from collections.abc import Iterable
from fractions import Fraction

from fleetward.rollouts.plan import Abort, Rate, Retry
from fleetward.rollouts.states import Status
from fleetward.rollouts.values import Counts
from fleetward.times import MINUTE, SECOND

#: An idle rollout may release this much of its rate at once, rounded up.
BURST = SECOND
_FASTEST = 1e9


def per_minute(rate: Rate, counts: Counts) -> float | None:
    if (growth := rate.growth) is None:
        return rate.per_minute
    steps = max(
        counts.released // growth.every_released if growth.every_released else 0,
        counts.succeeded // growth.every_succeeded if growth.every_succeeded else 0,
    )
    steps = min(steps, math.ceil(math.log(_FASTEST / growth.start, growth.factor)))
    return min(growth.start * growth.factor**steps, rate.per_minute or _FASTEST)


def allowance(rate: float, spent_until: int, now: int) -> int:
    """How many devices may be released at `now`."""
    return max(0, math.floor((now - _unspent_from(rate, spent_until, now)) * rate / MINUTE))


def spend(rate: float, spent_until: int, now: int, devices: int) -> int:
    return _unspent_from(rate, spent_until, now) + math.ceil(devices * MINUTE / rate)


def _unspent_from(rate: float, spent_until: int, now: int) -> int:
    return max(spent_until, now - BURST - math.ceil(MINUTE / rate) + 1)


def abort_reason(criteria: Iterable[Abort], counts: Counts) -> str | None:
    for criterion in criteria:
        failures = counts.failures if criterion.on == "any" else getattr(counts, criterion.on)
        enough = counts.finished >= criterion.after
        if enough and 100 * failures >= Fraction(str(criterion.percent)) * counts.finished:
            outcome = "did not succeed" if criterion.on == "any" else criterion.on.replace("_", " ")
            return (
                f"{failures:,} of {counts.finished:,} finished devices {outcome}; "
                f"the abort criterion is {criterion.percent:g}%"
            )
    return None


def earns_retry(retries: Iterable[Retry], status: Status, failed: int, timed_out: int) -> bool:
    """`failed` and `timed_out` count the device's earlier attempts."""
    used = {"failed": failed, "timed_out": timed_out, "any": failed + timed_out}
    return status in (Status.FAILED, Status.TIMED_OUT) and any(
        retry.on in (status, "any") and used[retry.on] < retry.times for retry in retries
    )
