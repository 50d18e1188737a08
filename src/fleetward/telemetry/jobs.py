"""What any node may ask of a partition's leader."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from fleetward.telemetry import erasing
from fleetward.telemetry.aggregation import aggregate
from fleetward.telemetry.cells import AGGREGATES
from fleetward.telemetry.leaders import Led
from fleetward.telemetry.runs import Run
from fleetward.telemetry.sources import Erasure, Wanted
from fleetward.telemetry.tiers import Tier
from fleetward.times import HOUR

Result = TypeVar("Result")


def look(led: Led, read: Callable[..., Result], *given: Any) -> Result:
    return read(led.partition.view(), *given)


def load(led: Led, run: Run) -> None:
    led.partition.flush(run)
    led.upkeep.keep_up()


def check_erasure(led: Led, erasure: Erasure) -> None:
    erasing.check(led.partition.manifest, erasure)


def erase(led: Led, erasure: Erasure) -> None:
    led.partition.erase(erasure)


def flush(led: Led) -> None:
    led.partition.flush()


def flush_if_older(led: Led, instant: int) -> None:
    led.partition.flush_if_older(instant)


def is_busy(led: Led) -> bool:
    return led.upkeep.is_busy()


def is_erasing(led: Led) -> bool:
    return bool(led.partition.manifest[Tier.RAW].erasures)


def warm_up(led: Led) -> bool:
    """Asks a little of each tier, if there is anything, so that the first query finds its loops loaded."""
    if devices := led.partition.manifest.devices_with_latest[:1]:
        view = led.partition.view()
        latest = view.latest(Wanted(devices))
        for end in latest.columns["time"][:1].tolist():
            edges = np.array([Tier.HOUR.floor(end) - HOUR, end + 1])
            aggregate(view, Wanted.covering(latest.keys[:1]), np.zeros(1, np.int64), edges, AGGREGATES)
    return bool(devices)
