"""Turns times and numbers into small whole numbers that compress well, and back, without loss.

Each piece (rows of one series) is coded alone. A time is its distance from the one before, in the largest
unit that fits the piece. A decimal is the change of its digits, so 23.66 then 23.70 is 4. A piece that
holds any other float is coded as the bits that differ from one value to the next.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fleetward.compiled import kernel
from fleetward.telemetry.runs import Floats, Ints

_POWERS = 10.0 ** np.arange(16)
_BITS = len(_POWERS)
_EXACT = 2.0**53


def narrowed(codes: Ints) -> NDArray[Any]:
    return codes.astype(np.int32) if np.bitwise_or.reduce(codes) >> 31 == 0 else codes


@kernel
def encode_times(time: Ints, offsets: Ints) -> tuple[Ints, Ints]:
    """Returns the codes, and each piece's unit."""
    codes = np.empty(len(time), np.int64)
    units = np.empty(len(offsets) - 1, np.int64)
    for piece in range(len(units)):
        times, gaps = time[offsets[piece] : offsets[piece + 1]], codes[offsets[piece] : offsets[piece + 1]]
        unit, row = 1_000_000, 0
        while row < len(times):
            gap, code = 0, 0
            gaps[0] = 0
            row = 1
            while row < len(times):
                if times[row] - times[row - 1] != gap:
                    gap = times[row] - times[row - 1]
                    code = gap // unit
                    if code * unit != gap:
                        unit //= 1000
                        break
                gaps[row] = code
                row += 1
        units[piece] = unit
    return codes, units


@kernel
def decode_times(codes: NDArray[Any], begin: Ints, end: Ints, firsts: Ints, units: Ints) -> Ints:
    time = np.empty(len(codes), np.int64)
    for piece in range(len(begin)):
        gaps, times = codes[begin[piece] : end[piece]], time[begin[piece] : end[piece]]
        at, unit = firsts[piece], units[piece]
        for row in range(len(gaps)):
            at += gaps[row] * unit
            times[row] = at
    return time


@kernel
def _is_decimal(value: float, power: float) -> bool:
    digits = np.rint(value * power)
    return bool((digits / power == value) & (abs(digits) < _EXACT))


@kernel
def _decimals(values: Floats) -> int:
    for decimals in range(_BITS):
        power, wrong = _POWERS[decimals], 0
        for row in range(min(len(values), 16)):
            wrong += not _is_decimal(values[row], power)
        if not wrong:
            for row in range(len(values)):
                wrong += not _is_decimal(values[row], power)
            if not wrong:
                return decimals
    return _BITS


@kernel
def encode_numbers(column: Floats, offsets: Ints) -> tuple[Ints, Ints]:
    """Returns the codes, and each piece's number of decimals."""
    codes = np.empty(len(column), np.int64)
    scales = np.empty(len(offsets) - 1, np.int64)
    all_bits = column.view(np.int64)
    for piece in range(len(scales)):
        begin, end = offsets[piece], offsets[piece + 1]
        values, bits, changes = column[begin:end], all_bits[begin:end], codes[begin:end]
        scales[piece] = _decimals(values)
        before = 0
        if scales[piece] == _BITS:
            for row in range(len(bits)):
                changes[row] = bits[row] ^ before
                before = bits[row]
        else:
            power = _POWERS[scales[piece]]
            for row in range(len(values)):
                digits = int(np.rint(values[row] * power))
                change = digits - before
                changes[row] = change << 1 ^ change >> 63
                before = digits
    return codes, scales


@kernel
def decode_numbers(codes: NDArray[Any], begin: Ints, end: Ints, scales: Ints) -> Floats:
    column = np.empty(len(codes), np.float64)
    all_bits = column.view(np.int64)
    for piece in range(len(begin)):
        a, b = begin[piece], end[piece]
        changes, values, bits = codes[a:b], column[a:b], all_bits[a:b]
        digits = 0
        if scales[piece] == _BITS:
            for row in range(len(changes)):
                digits ^= changes[row]
                bits[row] = digits
        else:
            for row in range(len(changes)):
                digits += changes[row] >> 1 ^ -(changes[row] & 1)
                bits[row] = digits
            power = _POWERS[scales[piece]]
            for row in range(len(changes)):
                values[row] = bits[row] / power
    return column
