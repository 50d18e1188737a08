"""AWS's limits on calls a second, and keeping to them."""

import asyncio
import math
from collections.abc import Iterable

from fleetward.errors import Invalid

JOB_EXECUTIONS_PER_MINUTE = 1000

#: Calls a second, for every operation that is used. Where AWS has given two defaults, this is the lower.
QUOTAS: dict[str, float] = {
    "AddThingToThingGroup": 60,
    "CancelJob": 10,
    "CreateDynamicThingGroup": 5,
    "CreateJob": 10,
    "CreateThing": 15,
    "CreateThingGroup": 25,
    "DeleteDynamicThingGroup": 5,
    "DeleteJob": 10,
    "DeleteThing": 15,
    "DeleteThingGroup": 15,
    "DeleteThingShadow": 4000,
    "DescribeCertificate": 10,
    "DescribeIndex": 10,
    "DescribeJob": 10,
    "DescribeThing": 350,
    "DescribeThingGroup": 100,
    "GetIndexingConfiguration": 20,
    "GetThingShadow": 4000,
    "ListCertificates": 10,
    "ListFleetMetrics": 10,
    "ListJobExecutionsForJob": 10,
    "ListNamedShadowsForThing": 4000,
    "ListPrincipalThings": 10,
    "ListThingGroups": 10,
    "ListThingTypes": 10,
    "ListThings": 10,
    "ListThingsInThingGroup": 25,
    "SearchIndex": 15,
    "UpdateIndexingConfiguration": 1,
    "UpdateThing": 10,
    "UpdateThingShadow": 4000,
}

#: A sleep ends a little late. Without making up this many seconds, a fast pace would fall short.
_CATCH_UP = 0.02


def read_quotas(options: Iterable[str]) -> dict[str, float]:
    """The defaults, changed by options such as `CreateThing=100`."""
    quotas = dict(QUOTAS)
    for option in options:
        operation, _, number = option.partition("=")
        if operation not in QUOTAS:
            raise Invalid(f"--quota {option}: name one of {', '.join(QUOTAS)}")
        try:
            quotas[operation] = float(number)
        except ValueError:
            quotas[operation] = math.nan
        if not 0 < quotas[operation] < math.inf:
            raise Invalid(f"--quota {option}: give the calls a second, as in {operation}=100")
    return quotas


class Pace:
    """Gives turns evenly, in order of arrival. Time that nobody used is not saved up for a burst."""

    def __init__(self, per_second: float) -> None:
        self._most = self._rate = per_second
        self._next = self._slowed_at = -math.inf
        self._queue = asyncio.Lock()

    async def turn(self) -> float:
        """Returns the time of the turn."""
        clock = asyncio.get_running_loop().time
        async with self._queue:
            if (early := self._next - clock()) > 0:
                await asyncio.sleep(early)
            self._next = max(self._next, clock() - _CATCH_UP) + 1 / self._rate
            return clock()

    def slow_down(self, turn: float) -> None:
        """Calls that were in flight together, and were throttled together, count once."""
        if turn > self._slowed_at:
            self._slowed_at = asyncio.get_running_loop().time()
            self._rate = max(self._rate * 0.7, min(self._most, 1))

    def speed_up(self) -> None:
        self._rate = min(self._rate * 1.03, self._most)
