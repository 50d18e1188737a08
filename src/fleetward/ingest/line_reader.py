"""Reads InfluxDB line protocol. Each line is accepted or refused on its own, as InfluxDB's clients expect."""

import re

import numpy as np
import pyarrow.compute as pc

from fleetward import times
from fleetward.errors import FleetwardError, Invalid
from fleetward.fleet import check_device_name
from fleetward.ingest import line_scan, words
from fleetward.ingest.batch import (
    NOBODY,
    Batch,
    Names,
    Refusals,
    decode,
    explain_time,
    out_of_range,
    read_texts,
)
from fleetward.ingest.lookup import FAILED, NEW_NAMES, Lookup
from fleetward.ingest.spans import excerpt
from fleetward.telemetry import MetricKey, check_metric_name

#: Each precision as a unit that error messages know, and how many of that unit it holds.
PRECISIONS = {
    **dict.fromkeys(("n", "ns"), ("ns", 1)),
    **dict.fromkeys(("u", "us", "µ"), ("us", 1)),
    "ms": ("ms", 1),
    "s": ("s", 1),
    "m": ("s", 60),
    "h": ("s", 3_600),
}

_FAULTS = {
    line_scan.BAD_FIELDS: "expected `measurement,device=NAME field=VALUE[,field=VALUE…] [TIME]`",
    line_scan.OPEN_QUOTE: "a quoted value does not end where its field does",
    line_scan.BAD_TIME: "the timestamp is not a whole number that fits 64 bits",
}
_PART = re.compile(r"(?:^|,)((?:\\.?|[^\\,])*)")
_TAG = re.compile(r"((?:\\.|[^\\=])+)=(.+)")
_ESCAPE = re.compile(r"\\(?=[ ,=])")
_TEXT_ESCAPE = re.compile(r'\\(["\\])')


class LineReader:
    """It remembers the series and fields that it has met, so it serves one thread at a time."""

    def __init__(self, device_tag: str) -> None:
        self.devices = Names[str](check_device_name)
        self.metrics = Names[MetricKey](lambda key: check_metric_name(key.name))
        self._device_tag = device_tag
        self._stems = Names[tuple[str, str]](lambda _: None)  # a measurement and its other tags
        self._series = Lookup(2, self._resolve_series, NEW_NAMES)
        self._fields = Lookup(1, self._resolve_field, NEW_NAMES)

    @property
    def is_full(self) -> bool:
        return self._series.is_full or self._fields.is_full

    def read(self, body: bytes, precision: str, arrival: int, default_device: str | None) -> Batch:
        if precision not in PRECISIONS:
            raise Invalid(f"{precision!r} is not a precision; use ns, us, ms, s, m or h")
        lines = line_scan.scan_lines(body)
        count, data = len(lines.series), lines.series.data

        def locate(line: int) -> str:
            number = data.count(b"\n", 0, lines.series.starts[line]) + 1
            return f"line {number}: "

        refusals = Refusals(count, np.arange(count, dtype=np.int32), locate)
        refusals.add(lines.fault != line_scan.SOUND, lambda line: Invalid(_FAULTS[lines.fault[line]]))

        series = self._series.intern(lines.series, np.zeros(count, np.int32))
        stem, device = self._series.rows(series)
        refusals.add(stem == FAILED, lambda line: self._series.errors[series[line]])
        if default_device is not None:
            device[device == NOBODY] = self.devices.number(default_device)
        untagged = Invalid(
            f"no tag {self._device_tag!r} names the device; add it, or pass device_tag=ANOTHER"
        )
        refusals.add(device == NOBODY, lambda _: untagged)

        field = self._fields.intern(lines.keys, stem.clip(0)[lines.line])
        metric = np.zeros(len(field), np.int32)
        sound = refusals.accepted_records()[lines.line] if refusals.count else slice(None)
        [metric[sound]] = self._fields.rows(field[sound])
        refusals.add(metric == FAILED, lambda item: self._fields.errors[field[item]], lines.line)

        def explain_value(item: int) -> FleetwardError:
            sent = excerpt(lines.values.item(item))
            return Invalid(f"{sent} is not a finite number or a boolean; text goes in double quotes")

        numbers = words.read_words(lines.values, lines.kind, line_protocol=True)
        unreadable = lines.kind == words.UNREADABLE
        refusals.add(unreadable, explain_value, lines.line)
        lines.kind[unreadable] = words.NUMBER
        text = read_texts(lines.values, lines.kind, lines.line, _unescape_text, refusals)
        if text is not None and (is_big := lines.kind == words.INTEGER).any():
            text = pc.if_else(is_big, pc.replace_substring_regex(text, "^(-?)0+", r"\1"), text)

        unit, multiple = PRECISIONS[precision]
        if unit == "ns":
            time = lines.stamp // 1_000
        else:
            size = multiple * {"us": 1, "ms": times.MILLISECOND, "s": times.SECOND}[unit]
            time = lines.stamp.clip(0, 2**62 // size) * size
        untimed = lines.stamp == line_scan.UNTIMED
        time[untimed] = arrival

        def explain_stamp(line: int) -> FleetwardError:
            stamp = int(lines.stamp[line])
            return explain_time(str(stamp), stamp * multiple, unit, arrival, "pass precision={unit}")

        refusals.add(out_of_range(time, arrival), explain_stamp)
        batch = Batch(
            self.devices, self.metrics, refusals, device, time, lines.line, metric, numbers, lines.kind, text
        )
        batch.refuse_repeats(untimed)
        return batch

    def _resolve_series(self, _series: int, _scope: int, data: bytes) -> tuple[int, int]:
        measurement, *pairs = _PART.findall(decode(data))
        found = [_TAG.fullmatch(pair) for pair in pairs]
        tags = {_unescape(tag[1]): tag[2] for tag in found if tag}
        if not measurement or data.startswith(b",") or len(tags) < len(pairs):
            raise Invalid(f"{excerpt(data)} is not a measurement followed by distinct `,tag=value` pairs")
        device = tags.pop(self._device_tag, None)
        # Commas and equals signs in values stay escaped, so that different tags never give the same name.
        others = ",".join(f"{key}={value}".replace("\\ ", " ") for key, value in sorted(tags.items()))
        stem = self._stems.number((_unescape(measurement), others and f"{{{others}}}"))
        return stem, NOBODY if device is None else self.devices.number(_unescape(device))

    def _resolve_field(self, _field: int, stem: int, data: bytes) -> tuple[int]:
        measurement, tags = self._stems.all[stem]
        return (self.metrics.number(MetricKey(f"{measurement}.{_unescape(decode(data))}{tags}")),)


def _unescape(text: str) -> str:
    return _ESCAPE.sub("", text)


def _unescape_text(data: bytes) -> str:
    return _TEXT_ESCAPE.sub(r"\1", decode(data))
