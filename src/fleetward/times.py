"""Instants and durations. Inside the server both are whole microseconds, instants since 1970 in UTC."""

import re
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from fleetward.errors import Invalid

MILLISECOND = 1_000
SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

Clock = Callable[[], int]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UNITS = {"w": 7 * DAY, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND, "ms": MILLISECOND}
_PART = re.compile(r"(\d{1,12}(?:\.\d+)?)\s*(ms|[wdhms])\s*")
_OFFSET = re.compile(r"(?:UTC|GMT)?([-+])(0?\d|1[0-4])(?::?([0-5]\d))?")


def now() -> int:
    return time.time_ns() // 1_000


def from_datetime(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1)


def to_datetime(instant: int) -> datetime:
    return _EPOCH + timedelta(microseconds=instant)


def parse_zone(name: str) -> tzinfo:
    """A zone's name, or an offset such as `+10:00` for a clock that never changes. Arrow takes its `str`."""
    if fixed := _OFFSET.fullmatch(name):
        sign, hours, minutes = fixed[1], int(fixed[2]), int(fixed[3] or 0)
        offset = timedelta(hours=hours, minutes=minutes)
        return timezone(offset if sign == "+" else -offset, f"{sign}{hours:02}:{minutes:02}")
    if name.upper() == "UTC":
        return UTC
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise Invalid(f"{name!r} is not a time zone; use one such as Europe/Berlin, UTC or +10:00") from None


def parse_instant(text: str, zone: tzinfo | None = None) -> int:
    """Reads ISO 8601. A time without an offset is in `zone`, or in UTC."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise Invalid(f"{text!r} is not an ISO 8601 time, such as 2026-03-04T12:00:00Z") from None
    return from_datetime(moment if moment.tzinfo else moment.replace(tzinfo=zone or UTC))


@lru_cache(1024)  # the rows of a page share few instants
def format_instant(instant: int) -> str:
    return to_datetime(instant).isoformat().replace("+00:00", "Z")


def parse_duration(value: str | float) -> int:
    """Reads seconds, or text such as `90s`, `5m` or `1h30m`."""
    text = str(value).strip()
    if _PART.sub("", text) == "" and text:
        seconds = sum(float(amount) * _UNITS[unit] for amount, unit in _PART.findall(text)) / SECOND
    else:
        try:
            seconds = float(text)
        except ValueError:
            seconds = -1
    if not 0 <= seconds <= 100 * 365 * DAY / SECOND:
        raise Invalid(f"{value!r} is not a duration; use seconds, or text such as 90s, 5m, 1h30m or 7d")
    return round(seconds * SECOND)


def format_duration(duration: int) -> str:
    parts = []
    for unit in "dhm":
        count, duration = divmod(duration, _UNITS[unit])
        if count:
            parts.append(f"{count}{unit}")
    if duration or not parts:
        parts.append(f"{duration / SECOND:f}".rstrip("0").rstrip(".") + "s")
    return "".join(parts)


def not_before(earlier: int, now: int) -> int:
    """Hides the clock's small steps back, but follows one that was far ahead and has been corrected."""
    return earlier if now < earlier < now + MINUTE else now
