"""What the readers make of messages: records and their values, by name, and what is wrong with them."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fleetward import times
from fleetward.errors import FleetwardError, Invalid
from fleetward.ingest import words
from fleetward.ingest.spans import Bytes, Indexes, Instants, Mask, Spans, excerpt
from fleetward.telemetry import MetricKey

NOBODY = -1

EARLIEST = times.parse_instant("2000-01-01")
UNITS = {"s": times.SECOND, "ms": times.MILLISECOND, "us": 1, "ns": 1 / 1_000}
_UNIT_NAMES = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}

Name = TypeVar("Name", bound=Hashable)
Explain = Callable[[int], FleetwardError]


class Names(Generic[Name]):
    """Numbers the names that a reader meets, registered or not.

    `ids` caches their ids, 0 for unknown, as they were after `deletions` deletions.
    """

    def __init__(self, check: Callable[[Name], object]) -> None:
        self.all: list[Name] = []
        self.ids = np.zeros(64, np.uint32)
        self.deletions = 0
        self._check = check
        self._numbers: dict[Name, int] = {}

    def number(self, name: Name) -> int:
        if (number := self._numbers.get(name)) is None:
            self._check(name)
            number = self._numbers[name] = len(self.all)
            self.all.append(name)
            if number == len(self.ids):
                self.ids = np.concatenate([self.ids, np.zeros_like(self.ids)])
        return number


class Refusals:
    """The first thing wrong with each unit: a message, or a line. Words are found only when asked for."""

    def __init__(self, units: int, unit_of_record: Indexes, locate: Callable[[int], str]) -> None:
        self.unit_of_record = unit_of_record
        self.refused = np.zeros(units, np.bool_)
        self.count = 0
        self._locate = locate
        self._found: list[tuple[NDArray[Any], NDArray[Any], NDArray[Any], Explain]] = []

    def add(self, bad: Mask, explain: Explain, record_of_item: Indexes | None = None) -> None:
        """`bad` marks records, or other items whose records are given. `explain` gets an item's position."""
        if not np.count_nonzero(bad):  # several times quicker than any() on a small batch
            return
        items = np.flatnonzero(bad)
        records = items if record_of_item is None else record_of_item[items]
        units, first = np.unique(self.unit_of_record[records], return_index=True)
        self._found.append((units, records[first], items[first], explain))
        self.refused[units] = True
        self.count = int(np.count_nonzero(self.refused))

    def cause(self, unit: int) -> FleetwardError | None:
        for units, records, items, explain in self._found:
            at = np.searchsorted(units, unit)
            if at < len(units) and units[at] == unit:
                error = explain(int(items[at]))
                return type(error)(self._locate(int(records[at])) + error.message, **error.details)
        return None

    def accepted_records(self) -> Mask:
        return ~self.refused.take(self.unit_of_record)


@dataclass(frozen=True, slots=True)
class Batch:
    """A record is one device at one instant. Devices and metrics are numbers among the reader's `Names`."""

    devices: Names[str]
    metrics: Names[MetricKey]
    refusals: Refusals
    device: Indexes
    time: Instants
    # Of each value:
    record: Indexes
    metric: Indexes
    value: NDArray[np.float64]
    kind: Bytes
    text: pa.StringArray | None

    def refuse_repeats(self, untimed: Mask) -> None:
        """Values without a time share their message's arrival, so two of one series would collapse."""
        if not np.count_nonzero(untimed):
            return
        [values] = (untimed & self.refusals.accepted_records()).take(self.record).nonzero()
        records = self.record[values]
        instant, message = self.time.take(records), np.zeros(len(values), np.int64)
        (instant[1:] != instant[:-1]).cumsum(out=message[1:])
        series = (message * len(self.devices.all) + self.device.take(records)) * len(self.metrics.all)
        series += self.metric[values]
        order = series.argsort(kind="stable")
        repeated = np.zeros(len(self.record), np.bool_)
        repeated[values[order[1:][series[order[1:]] == series[order[:-1]]]]] = True

        def explain(value: int) -> FleetwardError:
            name = self.metrics.all[self.metric[value]].name
            return Invalid(f"{name!r} comes more than once without a time; give each value its own time")

        self.refusals.add(repeated, explain, self.record)


def out_of_range(instants: NDArray[Any], arrival: Instants | int) -> Mask:
    return ~((instants >= EARLIEST) & (instants <= arrival + times.DAY))


def explain_time(sent: str, number: float, unit: str, arrival: int, advice: str) -> Invalid:
    """Why a time is out of range. `advice` may hold `{unit}`, the unit in which the number would be right."""
    side = "before 2000" if number * UNITS[unit] < EARLIEST else "over a day ahead"
    for likely, size in UNITS.items():
        if EARLIEST <= number * size <= arrival + times.DAY:
            looks = f"as {_UNIT_NAMES[unit]}, and looks like {_UNIT_NAMES[likely]}"
            return Invalid(f"the time {sent} is {side} {looks}; {advice.format(unit=likely)}")
    return Invalid(f"the time {sent} is {side} as {_UNIT_NAMES[unit]} since 1970; check the device's clock")


def decode(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise Invalid(f"{excerpt(data)} is not UTF-8 text") from None


def read_texts(
    values: Spans, kinds: Bytes, record: Indexes, unescape: Callable[[bytes], str], refusals: Refusals
) -> pa.StringArray | None:
    """The `text` column of these values. Turns ESCAPED in `kinds` into TEXT."""
    has_text = kinds >= words.TEXT
    if not np.count_nonzero(has_text):
        return None
    raw, escaped = values[has_text].to_arrow(), kinds[has_text] == words.ESCAPED
    kinds[kinds == words.ESCAPED] = words.TEXT
    try:
        texts = raw.cast(pa.string())
        if escaped.any():
            plain = pa.array(map(unescape, raw.filter(escaped).to_pylist()), pa.string())
            texts = pc.replace_with_mask(texts, escaped, plain)
    except (pa.ArrowInvalid, Invalid):
        found = [
            _text_or_none(data, unescape if flag else decode)
            for data, flag in zip(raw.to_pylist(), escaped, strict=True)
        ]
        texts, bad = pa.array(found, pa.string()), np.zeros(len(kinds), np.bool_)
        bad[has_text] = [text is None for text in found]
        refusals.add(bad, lambda value: Invalid(f"{excerpt(values.item(value))} is not UTF-8 text"), record)
    return texts.take(pa.array(np.cumsum(has_text) - 1, mask=~has_text))


def _text_or_none(data: bytes, read: Callable[[bytes], str]) -> str | None:
    try:
        return read(data)
    except Invalid:
        return None
