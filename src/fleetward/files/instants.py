"""Turns a file's time column into instants.

Two things can only be settled by the whole file, so it is read an extra time when they come up: whether
day or month comes first, and which rows of a repeated hour came after the clocks went back.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import UTC, timedelta, timezone, tzinfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fleetward import times
from fleetward.files import zones
from fleetward.files.blocks import Blocks
from fleetward.files.columns import Block
from fleetward.files.layout import Layout
from fleetward.files.source import shown
from fleetward.files.stamps import ABSOLUTE, ORDERED, VALID, Stamps, parse_stamps
from fleetward.files.zones import Times

_FIRST, _LAST = times.parse_instant("1900-01-01"), times.parse_instant("2200-01-01")


class Instants:
    def __init__(
        self,
        blocks: Blocks,
        layout: Layout,
        zone: tzinfo | None,
        dates: str | None,
        series_of: Callable[[Block], NDArray[np.int64]],
    ) -> None:
        self._blocks, self._source, self._layout, self._series_of = blocks, blocks.source, layout, series_of
        heading = f"{layout.time} {layout.time_of_day or ''}".lower()
        self._zone = zone or (UTC if re.search(r"(utc|gmt)(?![a-z]| ?[-+]\d)", heading) else None)
        spelled = re.search(r"(dd\W?mm|mm\W?dd)\W?yy", heading)
        self._day_first = dates == "dmy" if dates else spelled[1].startswith("dd") if spelled else None
        self._second_pass_lines: NDArray[np.int64] | None = None

    def of(self, block: Block) -> Times:
        time, form = self._stamps(block, self._day_first is not False)
        if self._day_first is None and ((form & ORDERED).any() or self._reads_month_first(block, form)):
            self._settle_order()
            return self.of(block)
        if not form.all():
            raise self._bad_time(block, int(np.argmin(form)))
        local = form & ABSOLUTE == 0
        if not local.any():
            return time
        if self._zone is None:
            row = int(np.argmax(local))
            problem = "has no UTC offset; pass --timezone, such as --timezone Europe/Berlin or --timezone UTC"
            raise self._source.invalid(
                f"{self._shown(block, row)} {problem}", block.lines[row], needs="timezone"
            )
        before, after = zones.both_readings(time, self._zone)
        if (skipped := local & (before > after)).any():
            row = int(np.argmax(skipped))
            offset = timezone(timedelta(microseconds=int(time[row] - before[row])))
            raise self._source.invalid(
                f"{self._shown(block, row)} never happened in {self._zone}, where the clocks went forward; "
                f"if the device's clock did not, pass --timezone {offset}",
                block.lines[row],
                needs="timezone",
            )
        if (local & (before < after)).any():
            if self._second_pass_lines is None:
                self._second_pass_lines = self._find_second_pass()
            before = np.where(np.isin(block.lines, self._second_pass_lines), after, before)
        return np.where(local, before, time)

    def _reads_month_first(self, block: Block, form: NDArray[np.uint8]) -> bool:
        return not form.all() and bool((self._stamps(block, False).form & ORDERED).any())

    def _settle_order(self) -> None:
        doubt = None
        for block in self._blocks:
            day_first, month_first = self._stamps(block, True), self._stamps(block, False)
            if (unreadable := (day_first.form | month_first.form) == 0).any():
                raise self._bad_time(block, int(np.argmax(unreadable)))
            votes = np.count_nonzero(day_first.form) - np.count_nonzero(month_first.form)
            if votes or (day_first.form != month_first.form).any():
                self._day_first = bool(votes >= 0)
                self._blocks.notes.append(f"Read dates with the {'day' if votes >= 0 else 'month'} first")
                return
            if doubt is None and (differs := day_first.time != month_first.time).any():
                row = int(np.argmax(differs))
                one, other = (times.to_datetime(int(stamps.time[row])) for stamps in (day_first, month_first))
                problem = (
                    f"could be {one.day} {one:%B} or {other:%B} {other.day}; pass --dates dmy or --dates mdy"
                )
                doubt = self._source.invalid(
                    f"{self._shown(block, row)} {problem}", block.lines[row], needs="dates"
                )
        if doubt:
            raise doubt
        self._day_first = True

    def _find_second_pass(self) -> Times:
        """The lines whose times came after the clocks went back."""
        assert self._zone
        found: dict[tuple[int, int], list[tuple[Times, Times]]] = defaultdict(list)
        direction = 0
        for block in self._blocks:
            time, form = self._stamps(block, self._day_first is not False)
            series = self._series_of(block)
            order = np.argsort(series, kind="stable")
            direction += int(np.sign(np.diff(time[order]))[np.diff(series[order]) == 0].sum())
            before, after = zones.both_readings(time, self._zone)
            rows = order[((form & (VALID | ABSOLUTE) == VALID) & (before < after))[order]]
            for key, run in _runs(series[rows], time[rows] // times.DAY, rows):
                found[key].append((time[run], block.lines[run]))
        later = [np.empty(0, np.int64)]
        for parts in found.values():
            local, lines = (
                np.concatenate(part)[:: -1 if direction < 0 else 1] for part in zip(*parts, strict=True)
            )
            later.append(lines[zones.second_pass(local)])
        self._blocks.notes.append("Told the times that repeat when the clocks go back apart by their order")
        return np.concatenate(later)

    def _stamps(self, block: Block, day_first: bool) -> Stamps:
        cells = block[self._layout.time].cells
        if pa.types.is_timestamp(cells.type) and not self._layout.time_of_day:
            time = cells.cast(pa.timestamp("us", cells.type.tz), safe=False).cast(pa.int64())
            time = time.fill_null(_LAST).to_numpy()
            valid = (time >= _FIRST) & (time < _LAST)
            return Stamps(time * valid, valid * np.uint8(VALID | (ABSOLUTE if cells.type.tz else 0)))
        return parse_stamps(self._text(block), day_first)

    def _text(self, block: Block) -> pa.StringArray:
        text = block[self._layout.time].text()
        if self._layout.time_of_day:
            dates = pc.replace_substring_regex(text, r"[ T]0?0:00(:00(\.0+)?)?$", "")
            text = pc.binary_join_element_wise(dates, block[self._layout.time_of_day].text(), " ")
        return text.fill_null("")

    def _shown(self, block: Block, row: int) -> str:
        return shown(self._text(block)[row].as_py())

    def _bad_time(self, block: Block, row: int) -> Exception:
        if not self._text(block)[row].as_py():
            problem = "the time is missing"
        elif self._stamps(block, self._day_first is False).form[row]:
            first = "day" if self._day_first else "month"
            problem = f"{self._shown(block, row)} is not a date with the {first} first"
        else:
            problem = f"{self._shown(block, row)} is not a date and time, such as 2026-03-04 12:00:00"
        return self._source.invalid(f"{problem} (column {shown(self._layout.time)})", block.lines[row])


def _runs(series: Times, days: Times, rows: Times) -> Iterator[tuple[tuple[int, int], Times]]:
    """Splits `rows` wherever the series or the day changes."""
    edges = np.flatnonzero((np.diff(series, prepend=-1) != 0) | (np.diff(days, prepend=-1) != 0))
    for start, run in zip(edges, np.split(rows, edges[1:]), strict=False):
        yield (int(series[start]), int(days[start])), run
