"""The unit of a backtest's work, which runs on a local thread or a Dask worker alike.

A leg takes a course as far as it gets in a short time. So progress shows, a cancellation takes hold, derived
readings never pile up, and a worker's death costs one leg.
"""

import time
from typing import NamedTuple

from fleetward.monitoring.backtests.tally import Tally
from fleetward.monitoring.course import Course
from fleetward.readings import Readings
from fleetward.telemetry import Excerpt

_ROWS_IN_A_LOAD = 2_000_000


class Leg(NamedTuple):
    course: Course
    history: list[Excerpt]
    tally: Tally
    seconds: float
    keeps_readings: bool


class LegResult(NamedTuple):
    rest: Course | None
    tally: Tally
    derived: list[Readings]


def run_leg(leg: Leg) -> LegResult:
    course, tally = leg.course, leg.tally
    derived: list[Readings] = []
    rows, deadline = 0, None
    for stretch in course.run(leg.history):
        readings = tally.add(stretch).readings
        if leg.keeps_readings and len(readings):
            derived.append(readings)
            rows += len(readings)
        # The time to load the models does not count, so that a slow start leaves time for the work.
        deadline = deadline or time.monotonic() + leg.seconds
        if stretch.reached < course.end - 1 and (time.monotonic() >= deadline or rows >= _ROWS_IN_A_LOAD):
            return LegResult(course.after(stretch), tally, derived)
    tally.finish()
    return LegResult(None, tally, derived)
