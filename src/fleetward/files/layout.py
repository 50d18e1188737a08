"""Works out from a file's first block which columns hold the time, the device and the values."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fleetward.files import headings
from fleetward.files.blocks import Blocks
from fleetward.files.columns import Block, Column, mask
from fleetward.files.source import Source, shown
from fleetward.files.stamps import ABSOLUTE, NUMBER, parse_stamps
from fleetward.files.tables import NO_TIMES, time_forms
from fleetward.times import DAY

_SAMPLE = 500
_SHORTEST_RUN = 5
_DURATION = re.compile("duration|elapsed|(run|up|down).?time", re.IGNORECASE)
_TIME_OF_DAY = r"(?i)^\d{1,2}:\d\d(:\d\d([.,]\d+)?)?(\W*[ap]m)?\s*(z|utc|gmt|[-+]\d\d(:?\d\d)?)?$"
_NOT_WORDS = r"(?i)^(true|false|nan|n/?a|null|[-+]?[\d.]+e[-+]?\d+)$"
_LETTER = r"[^\W\d_]"
_NAME_WITH_NUMBER = rf"^{_LETTER}[\w .:-]{{0,40}}\d{_LETTER}?$|^[0-9A-Fa-f:-]{{8,}}$"
_YEARS_2000_TO_2050 = 10_957 * DAY, 29_220 * DAY
# An export in Parquet keeps what is not a number in these, beside `value`.
_OTHER_VALUES = ("flag", "text", "integer")


@dataclass(frozen=True)
class Layout:
    time: str
    #: Set where the date and the time of day have a column each.
    time_of_day: str | None
    device: str | None
    #: Set in a long file, where each row names its metric. In a wide one each other column is a metric.
    metric: str | None
    #: A long file's columns of values.
    values: tuple[str, ...]

    def others(self, block: Block) -> list[str]:
        taken = (self.time, self.time_of_day, self.device, self.metric, *self.values)
        return [heading for heading in block.columns if heading not in taken]


def find_layout(blocks: Blocks, block: Block, device_given: bool, device_column: str | None) -> Layout:
    """`block` is the first of `blocks`."""
    source = blocks.source
    samples = {heading: _sample(column) for heading, column in block.columns.items()}
    if device_column is not None and samples.pop(device_column, None) is None:
        known = ", ".join(map(shown, list(samples)[:20]))
        raise source.invalid(
            f"no column is headed {shown(device_column)}; there are {known}", needs="device_column"
        )
    time = _find_time(source, samples)
    time_of_day = None
    dates = parse_stamps(samples[time], True)
    if not (dates.time % DAY).any() and not (dates.form & ABSOLUTE).any():
        clocks = [heading for heading, cells in samples.items() if _mostly(cells, _TIME_OF_DAY)]
        clocks = [heading for heading in clocks if not _DURATION.search(heading)]
        time_of_day = max(clocks, key=headings.is_time, default=None)
    rest = [heading for heading in samples if heading not in (time, time_of_day)]
    words = [
        heading
        for heading in rest
        if _mostly(samples[heading], _LETTER) and not _mostly(samples[heading], _NOT_WORDS)
    ]

    value = next(filter(headings.is_value, rest), None)
    metric = None
    if value:
        named = [
            heading
            for heading in rest
            if heading == "metric" or (heading in words and headings.is_metric(heading))
        ]
        if not named and (device_column or any(map(headings.is_device, rest))):
            named = [heading for heading in words if heading.lower() in ("name", "sensor")]
        if len(named) > 1 and "metric" not in named:
            raise source.invalid(
                f"{' and '.join(map(shown, named))} could each name the metric; head one `metric`"
            )
        metric = "metric" if "metric" in named else next(iter(named), None)
    values = (value, *(heading for heading in _OTHER_VALUES if heading in rest)) if value and metric else ()
    rest = [heading for heading in rest if heading != metric and heading not in values]
    keys = [heading for heading in (time, time_of_day, metric) if heading]
    rest = [heading for heading in rest if headings.is_name_header(heading) or not headings.is_state(heading)]
    words = [heading for heading in words if heading in rest]
    device = device_column or _find_device(block, rest, words, keys, device_given)
    device = device or next((heading for heading in words if _starts_over(blocks, heading, time)), None)
    if not (device or device_given):
        _require_one_device(source, block, samples, rest, words, keys)
    return Layout(time, time_of_day, device, metric, values)


def _find_time(source: Source, samples: dict[str, pa.StringArray]) -> str:
    ranked = []
    for position, (heading, cells) in enumerate(samples.items()):
        forms = time_forms(cells)
        if 2 * np.count_nonzero(forms) < max(len(cells), 1):
            continue
        named, spelled = headings.is_time(heading), bool(((forms > 0) & (forms & NUMBER == 0)).any())
        instants = parse_stamps(cells, True).time
        early, late = _YEARS_2000_TO_2050
        if (
            named
            or spelled
            or ((forms & ABSOLUTE).all() and early < instants.min() and instants.max() < late)
        ):
            ranked.append(
                (named, spelled, bool((forms & ABSOLUTE).any()), len(cells.unique()), -position, heading)
            )
    if not ranked:
        raise source.invalid(NO_TIMES)
    return max(ranked)[-1]


def _find_device(block: Block, rest: list[str], words: list[str], keys: list[str], given: bool) -> str | None:
    likely = [rest[position] for position in headings.device_columns(rest)]
    if likely and headings.is_device(likely[0]):
        return likely[0]
    candidates = list(dict.fromkeys(likely + words))
    if not candidates or (len(rest) == 1 and not likely and len(keys) == 1):
        return None
    moments = _moments(block, keys)
    distinct = moments.max() + 1
    # Rows that share their times can only be told apart by a device.
    for heading in candidates:
        codes = _codes(block[heading])
        counts_rows = codes.max() == len(block) - 1 and heading not in words
        if (
            not counts_rows
            and len(np.unique(moments * len(block) + codes)) >= (1.2 if heading in likely else 1.8) * distinct
        ):
            return heading
    for heading in [] if given else candidates:
        codes = _codes(block[heading])
        grouped = heading == next(iter(block.columns)) and (np.diff(codes) >= 0).all()
        repeats = codes.max() + 1 <= max(len(block) // 2, 1)
        if (heading in likely and heading in words) or (
            repeats and (grouped or heading.lower().endswith("id"))
        ):
            return heading
    return None


def _require_one_device(
    source: Source,
    block: Block,
    samples: dict[str, pa.StringArray],
    rest: list[str],
    words: list[str],
    keys: list[str],
) -> None:
    """No column is known to name devices. If the file holds several even so, they would be merged."""
    moments = _moments(block, keys)

    def clashes(heading: str) -> bool:
        """Whether its rows of one time mostly differ. Rows that only repeat each other lose nothing."""
        filled = mask(block[heading].cells.is_valid())
        distinct = len(np.unique((moments * len(block) + _codes(block[heading]))[filled]))
        return distinct > _SHORTEST_RUN and distinct >= 1.8 * len(np.unique(moments[filled]))

    others = [heading for heading in samples if heading not in keys]
    crowded = len(block) >= 1.8 * (moments.max() + 1) and any(map(clashes, others))

    def may_name_devices(heading: str) -> bool:
        codes = _codes(block[heading])
        recurs = 2 * (codes.max() + 1) <= len(block)
        if heading not in words:
            apart = len(np.unique(moments * len(block) + codes)) >= 0.95 * len(block)
            return crowded and recurs and apart and _mostly(samples[heading], r"^\d+$")
        # A state lasts for some rows, where devices take turns.
        take_turns = recurs and 3 * np.count_nonzero(np.diff(codes)) > len(block) > _SHORTEST_RUN
        return bool(take_turns) or _mostly(samples[heading], _NAME_WITH_NUMBER)

    otherwise = "or --device NAME if the file is about one device"
    if len(others) > 1 and (column := next(filter(may_name_devices, rest), None)):
        problem = f"{shown(column)} could name devices or hold readings; pass --device-column {shown(column)}"
        raise source.invalid(f"{problem}, {otherwise}", needs="device_column", column=column)
    if crowded:
        problem = (
            "many rows share their time, so only the last of each would be kept, and no column names devices"
        )
        raise source.invalid(f"{problem}; pass --device-column HEADING, {otherwise}", needs="device_column")


def _moments(block: Block, keys: list[str]) -> NDArray[np.int64]:
    """A number for each row, which rows with the same cells under `keys` share."""
    moments = np.zeros(len(block), np.int64)
    for key in keys:
        moments = np.unique(moments * len(block) + _codes(block[key]), return_inverse=True)[1]
    return moments


def _starts_over(blocks: Blocks, heading: str, time: str) -> bool:
    """Whether time jumps back where this column first changes, as it does from one device to the next."""
    first, seen, edges = None, 0, []
    for block in blocks:
        cells, times = block[heading].text().fill_null(""), block[time].cells
        first = cells[0] if first is None else first
        change = pc.index(pc.not_equal(cells, first), True).as_py()
        rows = [0, len(block) - 1] if change < 0 else [0, change - 1, change] if change else [0]
        edges += Column(times.take(rows)).text().fill_null("").to_pylist()
        seen += len(block) if change < 0 else change
        if change >= 0:
            if seen < _SHORTEST_RUN:
                return False
            readings = [parse_stamps(pa.array([edges[0], *edges[-2:]]), order) for order in (True, False)]
            spans = [np.diff(stamps.time) for stamps in readings if stamps.form.all()]
            return bool(spans) and all(run and step / run < -0.5 for run, step in spans)
    return False


def _codes(column: Column) -> NDArray[np.int64]:
    """A number for each distinct cell, counting up as they first appear."""
    return np.asarray(column.cells.dictionary_encode(null_encoding="encode").indices, np.int64)


def _sample(column: Column) -> pa.StringArray:
    return Column(column.cells.drop_null()[:_SAMPLE]).text()


def _mostly(cells: pa.StringArray, pattern: str) -> bool:
    """Arrow would compile the pattern anew for each column, which takes longer than matching a sample."""
    found = map(re.compile(pattern).search, filter(None, cells.to_numpy(zero_copy_only=False)))
    return 2 * sum(map(bool, found)) > len(cells)
