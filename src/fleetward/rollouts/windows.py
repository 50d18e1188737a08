"""Maintenance windows. They follow the wall clock of their zone, also on the nights that it changes."""

import re
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Annotated, Any, Self

from cronsim import CronSim, CronSimError
from pydantic import Field, model_validator

from fleetward import times
from fleetward.errors import Invalid
from fleetward.values import Seconds, Value

_SPOKEN = re.compile(
    r"(?:([a-z,-]+) +)?([01]?\d|2[0-3]):([0-5]\d) ?- ?([01]?\d|2[0-4]):([0-5]\d)(?: +(\S+))?", re.I
)


class Window(Value):
    """Also read from text such as `Mon-Fri 22:00-04:00 Europe/Berlin`: the days are those it opens on."""

    opens: Annotated[str, Field(max_length=200)] = Field(description="A cron expression of five fields.")
    duration: Annotated[Seconds, Field(ge=60, le=7 * 86_400)]
    timezone: str = "UTC"

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        if not isinstance(given, str):
            return given
        match = _SPOKEN.fullmatch(given.strip())
        if not match or not match[6]:
            raise ValueError(f"{given!r} is not a window; write it like 'Mon-Fri 22:00-04:00 Europe/Berlin'")
        hour, minute, last_hour, last_minute = map(int, match.groups()[1:5])
        minutes = ((last_hour - hour) * 60 + last_minute - minute) % 1440 or 1440
        days = re.sub(r"(?i)-sun\b", "-7", match[1] or "*")
        return {"opens": f"{minute} {hour} * * {days}", "duration": minutes * 60, "timezone": match[6]}

    @model_validator(mode="after")
    def _can_open(self) -> Self:
        if len(self.opens.split()) != 5:
            raise ValueError(f"{self.opens!r} must have five fields: minute, hour, day, month and weekday")
        try:
            if self.opens_after(0) is None:
                raise ValueError(f"{self.opens!r} never comes round")
        except CronSimError as error:
            raise ValueError(f"{self.opens!r} is not a cron expression: {error}") from None
        except Invalid as error:
            raise ValueError(error.message) from None
        return self

    def is_open(self, now: int) -> bool:
        return _is_open(self, now - now % times.MINUTE)

    def opens_after(self, now: int) -> int | None:
        opening = next(CronSim(self.opens, self.wall_clock(now)), None)
        return (
            times.from_datetime(opening.replace(tzinfo=times.parse_zone(self.timezone))) if opening else None
        )

    def wall_clock(self, now: int) -> datetime:
        return times.to_datetime(now).astimezone(times.parse_zone(self.timezone)).replace(tzinfo=None)


@lru_cache(maxsize=1024)
def _is_open(window: Window, minute: int) -> bool:
    wall = window.wall_clock(minute)
    opening = next(CronSim(window.opens, wall - timedelta(seconds=window.duration)), None)
    return opening is not None and opening <= wall
