"""Reads the unquoted values of JSON and line protocol: numbers, exactly, and booleans."""

import numpy as np
from numpy.typing import NDArray

from fleetward.compiled import c_function, kernel
from fleetward.ingest.spans import Bytes, Indexes, Spans

# What a value is. The first four are `readings.Kind`'s.
NUMBER, BOOLEAN, TEXT, INTEGER = range(4)
ESCAPED = 5  # text with a backslash in it
NULL = 6
CONTAINER = 7
UNREADABLE = 8
# What a scanner leaves for `read_words` to settle.
WORD = 9
WORD_OR_TEXT = 10

_LONGEST_NUMBER = 400
_POWERS = 10.0 ** np.arange(23)  # each is exact, so one multiplication or division rounds correctly
_TRUE, _FALSE, _NULL = (int.from_bytes(word) for word in (b"true", b"false", b"null"))
_LINE_TRUES = tuple(int.from_bytes(word) for word in (b"t", b"T", b"True", b"TRUE"))
_LINE_FALSES = tuple(int.from_bytes(word) for word in (b"f", b"F", b"False", b"FALSE"))
_PLUS, _MINUS, _POINT, _ZERO, _NINE, _E, _I, _U = b"+-.09eiu"


@c_function("strtod", "float64", "uintp", "uintp")
def _strtod(address: int, end: int) -> float:
    raise NotImplementedError


def read_words(values: Spans, kinds: Bytes, line_protocol: bool) -> NDArray[np.float64]:
    """Settles `kinds` in place, and leaves line protocol's `i` and `u` out of the spans."""
    numbers = np.empty(len(kinds))
    scratch = np.empty(_LONGEST_NUMBER + 1, np.uint8)
    _read(values.buffer, values.starts, values.ends, kinds, numbers, scratch, line_protocol)
    return numbers


@kernel
def _read(
    buffer: Bytes,
    starts: Indexes,
    ends: Indexes,
    kinds: Bytes,
    numbers: NDArray[np.float64],
    scratch: Bytes,
    line_protocol: bool,
) -> None:
    for item in range(len(kinds)):
        numbers[item] = np.nan
        if kinds[item] < WORD:
            continue
        kinds[item] = UNREADABLE if kinds[item] == WORD else TEXT
        start, end = np.int64(starts[item]), np.int64(ends[item])
        if not 0 < end - start <= _LONGEST_NUMBER:
            continue
        if buffer[start] > _NINE:
            word = 0
            for at in range(start, min(end, start + 7)):
                word = word << 8 | buffer[at]
            if word == _TRUE or (line_protocol and word in _LINE_TRUES):
                kinds[item], numbers[item] = BOOLEAN, 1
            elif word == _FALSE or (line_protocol and word in _LINE_FALSES):
                kinds[item], numbers[item] = BOOLEAN, 0
            elif word == _NULL and not line_protocol:
                kinds[item] = NULL
            continue

        suffixed = line_protocol and (buffer[end - 1] == _I or buffer[end - 1] == _U)
        end -= suffixed
        negative = buffer[start] == _MINUS
        first = at = start + negative
        mantissa, digits, point = 0, 0, -1
        while at < end:
            if _ZERO <= buffer[at] <= _NINE:
                mantissa = mantissa * 10 + (buffer[at] - _ZERO)
                digits += 1
            elif buffer[at] == _POINT and point < 0:
                point = digits
            else:
                break
            at += 1
        whole = point < 0 and at == end
        power = 0 if point < 0 else point - digits
        if at + 1 < end and buffer[at] | 32 == _E:
            falls = buffer[at + 1] == _MINUS
            at += 2 if at + 2 < end and (falls or buffer[at + 1] == _PLUS) else 1
            exponent = 0
            while at < end and _ZERO <= buffer[at] <= _NINE:
                exponent = min(exponent * 10 + (buffer[at] - _ZERO), 9_999)
                at += 1
            power += -exponent if falls else exponent
        if at < end or digits == 0 or (suffixed and not whole):
            continue
        padded = buffer[first] == _ZERO and (digits if point < 0 else point) > 1
        if not line_protocol and (padded or point == 0 or point == digits):
            continue

        exact = digits <= 18 and mantissa <= 2**53
        if exact and -22 <= power <= 22:
            number = mantissa * _POWERS[power] if power >= 0 else mantissa / _POWERS[-power]
        else:
            for at in range(first, end):
                scratch[at - first] = buffer[at]
            scratch[end - first] = 0
            number = _strtod(scratch.ctypes.data, 0)
        if number < np.inf:
            kinds[item] = INTEGER if whole and not exact and number >= 2**53 else NUMBER
            numbers[item] = -number if negative else number
            ends[item] = end
