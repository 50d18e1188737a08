"""A file of readings, wide or long, as Arrow batches with one reading in each row."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import chain
from pathlib import PurePath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fleetward import times
from fleetward.errors import Invalid
from fleetward.files import formulas
from fleetward.files.blocks import Blocks
from fleetward.files.cells import Cells
from fleetward.files.columns import Block, Column, mask
from fleetward.files.instants import Instants
from fleetward.files.layout import find_layout
from fleetward.files.source import Format, Readable, Source, counted, shown
from fleetward.files.spelling import checked_name, is_name

_KINDS = {"value": pa.float64(), "flag": pa.bool_(), "text": pa.string(), "integer": pa.string()}


@cache
def readings_schema() -> pa.Schema:
    """Each row has exactly one of the last four. `integer` is a whole number too big for a float."""
    names = pa.dictionary(pa.int32(), pa.string())
    return pa.schema({"device": names, "metric": names, "time": pa.timestamp("us", "UTC"), **_KINDS})


def read_readings(
    source: Readable,
    filename: str | None = None,
    *,
    device: str | None = None,
    device_column: str | None = None,
    timezone: str | None = None,
    dates: str | None = None,
    encoding: str | None = None,
) -> "ReadingsFile":
    """`device` is for a file that names none, and `timezone` for times without an offset."""
    if dates not in (None, "dmy", "mdy"):
        raise Invalid(f"--dates takes dmy or mdy, not {dates!r}")
    return ReadingsFile(Source(source, filename, encoding), device, device_column, timezone, dates)


class ReadingsFile:
    """Iterate it, once, for batches. Each series keeps the file's order, repeats included.

    A bad row raises when it is reached, so whoever must change nothing in that case uses a `Spool`.
    """

    def __init__(
        self,
        source: Source,
        device: str | None,
        device_column: str | None,
        timezone: str | None,
        dates: str | None,
    ) -> None:
        zone = times.parse_zone(timezone) if timezone else None
        self._source, self._blocks = source, Blocks(source)
        remaining = iter(self._blocks)
        first = next(remaining, None)
        if first is None:
            raise source.invalid("there are no readings")
        self._remaining = chain([first], remaining)
        self.format = source.format
        self.layout = find_layout(self._blocks, first, device is not None, device_column)
        self._instants = Instants(self._blocks, self.layout, zone, dates, self._series_of)
        self._cells = Cells(self._blocks)
        self._device = None if device is None else checked_name(source, device, None)
        self._renamed: dict[str, int] = {}
        self._repeats = 0
        self._describe(first)
        #: The readings, devices and metrics so far. The last two number the names in their order.
        self.count = 0
        self.devices: dict[str, int] = {}
        self.metrics: dict[str, int] = {}
        #: The share of the file that has been read, from 0 to 1.
        self.progress = 0.0

    @property
    def notes(self) -> list[str]:
        """What was detected and skipped so far, in sentences."""
        rows = counted(self._repeats, "row has", "rows have")
        repeats = f"At least {rows} the time of an earlier one; the later values are kept"
        return self._blocks.notes + self._cells.notes() + [repeats] * bool(self._repeats)

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        # Only this loop holds it, so that its thread ends at a bad row, not when garbage is next collected.
        for block in _read_ahead(self._remaining) if self.format is Format.CSV else self._remaining:
            self.progress = self._source.progress
            if batch := self._batch(block):
                self.count += len(batch)
                yield batch
        if not self.count:
            raise self._source.invalid("there are no readings: no column beside the time holds a value")
        self.progress = 1.0

    def _describe(self, first: Block) -> None:
        layout, notes = self.layout, self._blocks.notes
        notes.append(
            "Took times from " + " and ".join(shown(h) for h in (layout.time, layout.time_of_day) if h)
        )
        if self._device is None and layout.device:
            notes.append(f"Took devices from {shown(layout.device)}")
        elif self._device is None:
            self._device = PurePath(self._source.filename).stem.strip()
            if not is_name(self._device):
                raise self._source.invalid("no column names the device; pass --device", needs="device")
            notes.append(
                f"No column names the device, so it is {shown(self._device)}; --device names another"
            )
        if layout.metric and (ignored := layout.others(first)):
            notes.append(
                f"Took metrics from {shown(layout.metric)}, and left out {', '.join(map(shown, ignored))}"
            )

    def _batch(self, block: Block) -> pa.RecordBatch | None:
        layout = self.layout
        time = pa.array(self._instants.of(block), pa.timestamp("us", "UTC"))
        devices, series = self._devices_of(block)
        if layout.metric:
            metrics, codes = self._names(block, layout.metric, self.metrics, self._checked_metric)
            series = series << 32 | codes
            parts = [(block[heading], metrics.indices) for heading in layout.values]
            names = metrics.dictionary
            if "integer" in layout.values:
                parts[-1] = Column(parts[-1][0].cells), metrics.indices
        else:
            headings = [h for h in layout.others(block) if block[h].cells.null_count < len(block)]
            for heading in headings:
                self.metrics.setdefault(heading, len(self.metrics))
            parts = [
                (block[h], pa.array(np.full(len(block), code, np.int32))) for code, h in enumerate(headings)
            ]
            names = pa.array([" ".join(heading.splitlines()) for heading in headings], pa.string())
        if not parts:
            return None
        self._repeats += _count_repeats(series, time.cast(pa.int64()).to_numpy())
        self._cells.find_decimal_mark([column for column, _ in parts])
        batches, zeros = [], pa.array(np.zeros(len(block), np.int32))
        for code, (column, indices) in enumerate(parts):
            metrics = pa.DictionaryArray.from_arrays(indices, names, safe=False)
            own = metrics if layout.metric else pa.DictionaryArray.from_arrays(zeros, names[code : code + 1])
            found = self._cells.read(column, own, block.lines)
            kinds = [found[kind] if kind in found else pa.nulls(len(block), _KINDS[kind]) for kind in _KINDS]
            batch = pa.record_batch([devices, metrics, time, *kinds], schema=readings_schema())
            if sum(len(cells) - cells.null_count for cells in found.values()) < len(block):
                batch = batch.filter(
                    np.logical_or.reduce([mask(cells.is_valid()) for cells in found.values()])
                )
            batches.append(batch)
        return pa.concat_batches(batches)

    def _devices_of(self, block: Block) -> tuple[pa.DictionaryArray, NDArray[np.int64]]:
        """Each row's device, and a number for it that holds throughout the file."""
        heading, codes = self.layout.device, np.zeros(len(block), np.int64)
        if self._device is None:
            assert heading
            return self._names(block, heading, self.devices, checked_name)
        if heading:
            _, codes = self._names(block, heading, self._renamed, lambda *_: "")
            if codes.any():
                problem = f"the column {shown(heading)} names several devices; leave --device out"
                raise self._source.invalid(problem, block.lines[np.argmax(codes)])
        self.devices[self._device] = 0
        return pa.DictionaryArray.from_arrays(codes.astype(np.int32), [self._device], safe=False), codes

    def _series_of(self, block: Block) -> NDArray[np.int64]:
        series = self._devices_of(block)[1]
        if self.layout.metric:
            return (
                series << 32 | self._names(block, self.layout.metric, self.metrics, self._checked_metric)[1]
            )
        return series

    def _names(
        self, block: Block, heading: str, known: dict[str, int], check: Callable[[Source, str, int], str]
    ) -> tuple[pa.DictionaryArray, NDArray[np.int64]]:
        encoded = block[heading].text().fill_null("").dictionary_encode()
        dictionary, indices = pc.utf8_trim(encoded.dictionary, " "), encoded.indices.to_numpy()
        if self.format is Format.CSV and pc.starts_with(dictionary, "'").true_count:
            dictionary = pc.replace_substring_regex(dictionary, formulas.GUARDED, formulas.UNGUARD)
        names = dictionary.to_pylist()
        if not all(map(known.__contains__, names)):
            # Codes count up as names first appear, so each name's first row is where their maximum rises.
            lines = block.lines[np.flatnonzero(np.diff(np.maximum.accumulate(indices), prepend=-1))]
            for name, line in zip(names, lines.tolist(), strict=True):
                if name not in known:
                    check(self._source, name, line)
                    known[name] = len(known)
        numbers = np.fromiter(map(known.__getitem__, names), np.int64, len(names))
        return pa.DictionaryArray.from_arrays(encoded.indices, dictionary, safe=False), numbers[indices]

    @staticmethod
    def _checked_metric(source: Source, name: str, line: int) -> str:
        if not name:
            raise source.invalid("the metric's name is missing", line)
        return name


def _read_ahead(blocks: Iterator[Block]) -> Iterator[Block]:
    """Splits the next two blocks on another core while this one is being understood."""
    with ThreadPoolExecutor(1, "read-ahead") as thread:
        coming, later = (thread.submit(next, blocks, None) for _ in range(2))
        while (block := coming.result()) is not None:
            coming, later = later, thread.submit(next, blocks, None)
            yield block


def _count_repeats(series: NDArray[np.int64], time: NDArray[np.int64]) -> int:
    """Compares 64-bit hashes, which is exact enough for a note."""
    if (time[1:] > time[:-1]).all() or (time[1:] < time[:-1]).all():
        return 0
    keys = np.sort(time + series * np.int64(0x2545F4914F6CDD1D))
    return int(np.count_nonzero(keys[1:] == keys[:-1]))
