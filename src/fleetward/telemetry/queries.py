"""What users ask of history, as they write it."""

import re
from datetime import tzinfo
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field

from fleetward import times
from fleetward.errors import Invalid
from fleetward.fleet import Selection
from fleetward.telemetry.buckets import Step
from fleetward.telemetry.cells import Aggregate
from fleetward.telemetry.tiers import BEGINNING, END
from fleetward.values import Value

_SINCE = {"today": "1d", "week": "1w", "month": "1mo", "year": "1y"}
_RELATIVE = re.compile(r"now(?:-(.+))?")
_MILLISECONDS = re.compile(r"(\d{11,14}|-\d{1,14}|0)(\.\d+)?")
_OTHER_UNIT = re.compile(r"\d{9,}(\.\d+)?")
# An unescaped `+` in a URL arrives as a space.
_LOST_PLUS = re.compile(r"(T[\d:.]+) (\d\d:?\d\d)$")


def _listed(given: Any) -> Any:
    return [given] if isinstance(given, str) else given


def _split(given: Any) -> Any:
    given = _listed(given)
    if not isinstance(given, list | tuple):
        return given
    return list(dict.fromkeys(name.strip() for each in given for name in str(each).split(",")))


Several = Annotated[list[str], BeforeValidator(_listed)]
Moment = Annotated[
    str, BeforeValidator(lambda given: str(given) if isinstance(given, int | float) else given)
]


class Devices(Value):
    """Which devices: all that any of these name."""

    model_config = ConfigDict(validate_by_name=True)

    device: Several = Field([], description="A device's name. May be repeated.")
    group: Several = Field([], description="A group's name. May be repeated.")
    query: str | None = Field(None, description="A fleet query. `*` is every device.")

    @property
    def names_any(self) -> bool:
        return bool(self.device or self.group or self.query is not None)


class Scope(Devices):
    start: Moment | None = Field(
        None,
        alias="from",
        description="Inclusive. ISO 8601, epoch milliseconds, `now-1h`, `today`, `week`, `month` or `year`.",
    )
    end: Moment | None = Field(None, alias="to", description="Exclusive.")
    tz: str = Field("UTC", description="The zone of buckets, and of times without an offset.")

    def range(self, now: int) -> tuple[int, int]:
        zone = times.parse_zone(self.tz)
        start = BEGINNING if self.start is None else _instant(self.start, zone, now)
        end = END if self.end is None else _instant(self.end, zone, now)
        if start > end:
            raise Invalid(f"`from` ({self.start}) is after `to` ({self.end})")
        return start, end

    @property
    def slides(self) -> bool:
        return self.start is not None and _RELATIVE.fullmatch(self.start) is not None


class ReadingScope(Scope):
    metric: Several = Field([], description="By default, all.")


class SeriesParameters(Scope):
    metric: Several = Field(min_length=1, max_length=100)
    every: str = Field(
        "auto", description="`raw`, `auto`, `all`, or a step such as `30s`, `5m`, `1h`, `1d`, `1w`, `1mo`."
    )
    points: int = Field(1000, ge=1, le=100_000, description="The most buckets that `every=auto` makes.")
    agg: Annotated[list[Aggregate], BeforeValidator(_split)] = Field(
        [], description="By default `avg`; with `every=auto`, also `min` and `max`."
    )
    by: str | None = Field(
        None,
        description="`device` (the default for named devices), `group`, `type`, `attributes.X`, `none`.",
    )
    top: int | None = Field(
        None, ge=1, le=10_000, description="Keeps so many series, ranked by the first metric and aggregate."
    )
    order: Literal["highest", "lowest"] = "highest"
    limit: int | None = Field(
        None, ge=1, le=100_000, description="With `every=raw`, keeps so many of the newest readings."
    )

    @property
    def apart_by(self) -> str | None:
        if self.by:
            return None if self.by == "none" else self.by
        return "device" if self.top or (self.device and not self.group and self.query is None) else None


class SeriesQuery(SeriesParameters):
    selection: Selection | None = Field(None, description="In place of `device`, `group` and `query`.")


def _instant(text: str, zone: tzinfo, now: int) -> int:
    if text in _SINCE:
        return Step.parse(_SINCE[text]).floor(now, zone)
    if relative := _RELATIVE.fullmatch(text):
        instant = now - times.parse_duration(relative[1] or 0)
    elif _MILLISECONDS.fullmatch(text):
        instant = round(float(text) * times.MILLISECOND)
    elif _OTHER_UNIT.fullmatch(text):
        raise Invalid(f"{text} does not look like epoch milliseconds; is it in seconds, or a finer unit?")
    else:
        instant = times.parse_instant(_LOST_PLUS.sub(r"\1+\2", text), zone)
    return min(max(instant, BEGINNING), END)
