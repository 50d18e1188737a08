"""The loops that fold spans of rows into cells, one aggregate at a time.

A span is rows `begin[i]:end[i]` of one series within one bucket, and goes into `cell[i]`. A reading is the
simplest roll-up, so one loop serves both. NaN marks a row without a number, and is passed over.
"""

import numpy as np

from fleetward.compiled import kernel
from fleetward.telemetry.runs import Floats, Ints

#: The columns of a carry: a series' last two numbers, and its second. NaN until there is one.
BEFORE_LAST, LAST, SECOND = range(3)

#: Each span's range, first row, end row and bucket.
Spans = tuple[Ints, Ints, Ints, Ints]

# A fall of a tenth is a reset, also where floats make it a hair less.
_RESET = 0.1 * (1 - 1e-12)
_POWERS = 10.0 ** np.arange(13)


@kernel
def cut(time: Ints, begin: Ints, end: Ints, edges: Ints, step: int) -> Spans:
    """Cuts ranges at `edges`, which should be about evenly spaced, or, if `step` is set, its multiples."""
    room, last = 0, len(edges) - 2
    density = 0.0 if step else (last + 1) / max(edges[-1] - edges[0], 1)
    for i in range(len(begin)):
        buckets = (time[end[i] - 1] - time[begin[i]]) // step + 2 if step else len(edges)
        room += min(end[i] - begin[i], buckets)
    spans = np.empty((4, room), np.int64)
    size = 0
    for i in range(len(begin)):
        row, stop = begin[i], end[i]
        while row < stop:
            if step:
                bucket = time[row] // step
                limit = (bucket + 1) * step
            else:
                bucket = min(max(int((time[row] - edges[0]) * density), 0), last)
                while bucket > 0 and time[row] < edges[bucket]:
                    bucket -= 1
                while bucket < last and time[row] >= edges[bucket + 1]:
                    bucket += 1
                limit = edges[bucket + 1]
            spans[0, size], spans[1, size], spans[3, size] = i, row, bucket
            row += 1
            while row + 16 < stop and time[row + 16] < limit:
                row += 16
            while row < stop and time[row] < limit:
                row += 1
            spans[2, size] = row
            size += 1
    return spans[0][:size], spans[1][:size], spans[2][:size], spans[3][:size]


@kernel
def locate(time: Ints, offsets: Ints, series: Ints, instants: Ints) -> Ints:
    """The row of each instant in its series. Each series must be asked for in order of time."""
    rows, reached = np.empty(len(series), np.int64), offsets.copy()
    for i in range(len(series)):
        while time[reached[series[i]]] < instants[i]:
            reached[series[i]] += 1
        rows[i] = reached[series[i]]
    return rows


@kernel
def count(
    column: Floats, mixed: bool, begin: Ints, end: Ints, cell: Ints, numbers: Floats, others: Floats
) -> None:
    for i in range(len(cell)):
        missing = 0
        if mixed:
            for row in range(np.uint64(begin[i]), np.uint64(end[i])):
                missing += column[row] != column[row]
            others[cell[i]] += missing
        numbers[cell[i]] += end[i] - begin[i] - missing


@kernel
def add(column: Floats, begin: Ints, end: Ints, cell: Ints, out: Floats) -> None:
    for i in range(len(cell)):
        total = 0.0
        for row in range(np.uint64(begin[i]), np.uint64(end[i])):
            total += column[row] if column[row] == column[row] else 0.0
        out[cell[i]] += total


@kernel
def least(column: Floats, begin: Ints, end: Ints, cell: Ints, sign: float, out: Floats) -> None:
    """The minimum of the column times `sign`."""
    for i in range(len(cell)):
        best = out[cell[i]]
        for row in range(np.uint64(begin[i]), np.uint64(end[i])):
            best = column[row] * sign if column[row] * sign < best else best
        out[cell[i]] = best


@kernel
def earliest(
    column: Floats,
    time: Ints,
    after: Floats,
    begin: Ints,
    end: Ints,
    cell: Ints,
    sign: int,
    out: Floats,
    at: Ints,
) -> None:
    """The first number, or with `sign` -1 the last. A row's number is from `after` seconds past its time.

    Series that tie are told apart by value, so that the order in which they are read does not matter.
    """
    for i in range(len(cell)):
        row, stop = (begin[i], end[i]) if sign > 0 else (end[i] - 1, begin[i] - 1)
        while row != stop and column[row] != column[row]:
            row += sign
        if row != stop:
            instant = sign * (time[row] + (int(np.rint(after[row] * 1e6)) if len(after) else 0))
            if instant < at[cell[i]] or (instant == at[cell[i]] and sign * column[row] < sign * out[cell[i]]):
                at[cell[i]], out[cell[i]] = instant, column[row]


@kernel
def _step(before_last: float, last: float, value: float) -> float:
    # The rare conditions come first, so that the processor predicts them.
    if last == 0:
        if before_last > 0 and value >= before_last:
            return value - before_last
        return value
    if last - value >= _RESET * abs(last):
        return value
    return value - last if last == last else 0.0


@kernel
def increase_of_readings(
    column: Floats,
    begin: Ints,
    end: Ints,
    cell: Ints,
    carrier: Ints,
    carries: Floats,
    out: Floats,
    size: Floats,
) -> None:
    """`size` gathers the magnitude of the readings, which bounds the rounding in their differences."""
    for i in range(len(cell)):
        carry, total = carries[carrier[i]], 0.0
        before_last, last, second = carry[BEFORE_LAST], carry[LAST], carry[SECOND]
        for row in range(np.uint64(begin[i]), np.uint64(end[i])):
            value = column[row]
            if value == value:
                total += _step(before_last, last, value)
                if second != second and last == last:
                    second = value
                before_last, last = last, value
        carry[BEFORE_LAST], carry[LAST], carry[SECOND] = before_last, last, second
        out[cell[i]] += total
        if abs(last) > size[cell[i]]:
            size[cell[i]] = abs(last)


@kernel
def increase_of_roll_ups(
    columns: tuple[Floats, Floats, Floats, Floats, Floats, Floats],
    begin: Ints,
    end: Ints,
    cell: Ints,
    carrier: Ints,
    carries: Floats,
    out: Floats,
    size: Floats,
) -> None:
    """A row's own increase knows nothing of the rows before it, which decide its first two steps."""
    numbers, firsts, seconds, before_lasts, lasts, increases = columns
    for i in range(len(cell)):
        carry, total = carries[carrier[i]], 0.0
        before_last, last, second = carry[BEFORE_LAST], carry[LAST], carry[SECOND]
        for row in range(np.uint64(begin[i]), np.uint64(end[i])):
            if numbers[row] == 0:
                continue
            total += _step(before_last, last, firsts[row]) + increases[row]
            if second != second and (last == last or numbers[row] > 1):
                second = firsts[row] if last == last else seconds[row]
            if numbers[row] > 1 and firsts[row] == 0:
                total += _step(last, 0.0, seconds[row]) - seconds[row]
            before_last, last = before_lasts[row] if numbers[row] > 1 else last, lasts[row]
        carry[BEFORE_LAST], carry[LAST], carry[SECOND] = before_last, last, second
        out[cell[i]] += total
        if abs(last) > size[cell[i]]:
            size[cell[i]] = abs(last)


@kernel
def tidy(totals: Floats, size: Floats) -> None:
    """Takes the rounding out of sums of decimals: 0.30000000000000004 becomes 0.3, and stores as such."""
    for i in range(len(totals)):
        noise = 2.0**-46 * abs(totals[i]) + 2.0**-50 * size[i]
        for power in _POWERS:
            scaled = totals[i] * power
            if abs(np.rint(scaled) - scaled) <= noise * power:
                totals[i] = np.rint(scaled) / power
                break
