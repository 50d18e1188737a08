"""Turns times and numbers into small whole numbers that compress well, and back, without loss.

Each piece (rows of one series) is coded alone, from its first value, its `base`, and a `method`.

- A time is its distance from the one before. The method is the largest unit that fits all of them.
- A decimal is how far its digits are from a forecast, so 23.70 where 23.66 was expected is 4. The method
  holds the number of decimals, and which of four forecasts suits the piece.
- A piece that holds any other float is coded as the bits that differ from one value to the next.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fleetward.compiled import kernel
from fleetward.telemetry.runs import Floats, Ints

_POWERS = 10.0 ** np.arange(16)
_BITS = len(_POWERS)
_EXACT = 2.0**53

# Flags of a method. The forecast is the last value, or with _TREND that plus the last change, as suits a
# counter. _SMOOTH puts a moving average in place of the last value or change, as suits a noisy sensor.
_TREND, _SMOOTH = 32, 64
_SMOOTHING_BITS = 3
_ROWS_ON_TRIAL = 256


def encode(column: NDArray[Any], offsets: Ints) -> tuple[NDArray[Any], Ints, Ints]:
    """Returns the codes, in 32 bits if they fit, and each piece's base and method."""
    bases, methods = np.zeros((2, len(offsets) - 1), np.int64)
    run = _encode_times if column.dtype == np.int64 else _encode_numbers
    if not run(column, offsets, codes := np.empty(len(column), np.int32), bases, methods):
        run(column, offsets, codes := np.empty(len(column), np.int64), bases, methods)
    return codes, bases, methods


@kernel
def _encode_times(time: Ints, offsets: Ints, codes: NDArray[Any], bases: Ints, units: Ints) -> bool:
    for piece in range(len(units)):
        times, gaps = time[offsets[piece] : offsets[piece + 1]], codes[offsets[piece] : offsets[piece + 1]]
        unit, row = 1_000_000, 0
        while row < len(times):
            gap, code, row = 0, 0, 1
            while row < len(times):
                if times[row] - times[row - 1] != gap:
                    gap = times[row] - times[row - 1]
                    code = gap // unit
                    if code * unit != gap:
                        unit //= 1000
                        break
                    if code >> 31 and codes.itemsize == 4:
                        return False
                gaps[row] = code
                row += 1
        gaps[0], bases[piece], units[piece] = 0, times[0], unit
    return True


@kernel
def decode_times(codes: NDArray[Any], begin: Ints, end: Ints, bases: Ints, units: Ints) -> Ints:
    time = np.empty(len(codes), np.int64)
    for piece in range(len(begin)):
        gaps, times = codes[begin[piece] : end[piece]], time[begin[piece] : end[piece]]
        at, unit = bases[piece], units[piece]
        for row in range(len(gaps)):
            at += gaps[row] * unit
            times[row] = at
    return time


@kernel
def _to_digits(values: Floats, power: float, digits: Ints) -> bool:
    """Whether all values are exactly their digits divided by `power`."""
    wrong = 0
    for row in range(len(values)):
        scaled = min(max(np.rint(values[row] * power), -_EXACT), _EXACT)
        fits = (scaled / power == values[row]) & (abs(scaled) < _EXACT)
        digits[row] = int(scaled if fits else 0.0)
        wrong += not fits
    return wrong == 0


@kernel
def _misses(digits: Ints, method: int, codes: NDArray[Any]) -> int:
    """Writes how far each value is from its forecast, the sign in the lowest bit. Returns the bits used."""
    trend, shift = -int(method & _TREND > 0), _SMOOTHING_BITS if method & _SMOOTH else 0
    memory, used = (digits[0] & ~trend) << shift, 0
    codes[0] = 0
    for row in range(1, len(digits)):
        miss = digits[row] - (digits[row - 1] & trend) - (memory >> shift)
        memory += miss << shift if row == 1 else miss
        code = miss << 1 ^ miss >> 63
        codes[row], used = code, used | code
    return used


@kernel
def _best_forecast(digits: Ints, scratch: Ints) -> int:
    size = min(max(len(digits) // 8, 32), _ROWS_ON_TRIAL)
    middle = max(0, len(digits) - size) // 2
    trial, best, least = digits[middle : middle + size], 0, np.inf
    for method in range(0, _TREND + _SMOOTH + 1, _TREND):
        _misses(trial, method, scratch)
        # Logarithms, so that one reset or spike does not decide.
        cost = 0.0
        for row in range(len(trial)):
            cost += np.float64(scratch[row] + 1).view(np.int64) * 2.0**-52 - 1023
        if cost < least:
            best, least = method, cost - 0.05 * len(trial)
    return best


@kernel
def _encode_numbers(column: Floats, offsets: Ints, codes: NDArray[Any], bases: Ints, methods: Ints) -> bool:
    all_bits, longest = column.view(np.int64), 0
    for piece in range(len(methods)):
        longest = max(longest, offsets[piece + 1] - offsets[piece])
    room, scratch = np.empty(longest, np.int64), np.empty(_ROWS_ON_TRIAL, np.int64)
    for piece in range(len(methods)):
        begin, end = offsets[piece], offsets[piece + 1]
        values, digits, decimals = column[begin:end], room[: end - begin], 0
        while decimals < _BITS and not (
            _to_digits(values[:8], _POWERS[decimals], digits)
            and _to_digits(values, _POWERS[decimals], digits)
        ):
            decimals += 1
        if decimals == _BITS:
            bases[piece], methods[piece], used = 0, _BITS, -1
            for row in range(begin, end):
                codes[row] = all_bits[row] ^ (all_bits[row - 1] if row > begin else 0)
        else:
            forecast = _best_forecast(digits, scratch) if len(digits) > 8 else 0
            bases[piece], methods[piece] = digits[0], decimals | forecast
            used = _misses(digits, methods[piece], codes[begin:end])
        if used >> 31 and codes.itemsize == 4:
            return False
    return True


@kernel
def decode_numbers(codes: NDArray[Any], begin: Ints, end: Ints, bases: Ints, methods: Ints) -> Floats:
    column = np.empty(len(codes), np.float64)
    all_bits = column.view(np.int64)
    for piece in range(len(begin)):
        a, b, method, digits = begin[piece], end[piece], methods[piece], bases[piece]
        misses, values, bits = codes[a:b], column[a:b], all_bits[a:b]
        if method == _BITS:
            for row in range(len(misses)):
                digits ^= misses[row]
                bits[row] = digits
            continue
        trend, shift = -int(method & _TREND > 0), _SMOOTHING_BITS if method & _SMOOTH else 0
        memory = (digits & ~trend) << shift
        bits[0] = digits
        for row in range(1, len(misses)):
            miss = misses[row] >> 1 ^ -(misses[row] & 1)
            bits[row] = digits = (digits & trend) + (memory >> shift) + miss
            memory += miss << shift if row == 1 else miss
        power = _POWERS[method % _TREND]
        for row in range(len(misses)):
            values[row] = bits[row] / power
    return column
