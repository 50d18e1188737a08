"""Parses dates and times in the spellings that programs and spreadsheets write.

2026-03-04T12:00:00.5+01:00    2026/3/4 12:00    20260304T120000Z    04.03.26 12:00:00,5
3/4/2026 1:05 PM    4-Mar-2026 12:00 UTC    Wed, 4 Mar 2026 12:00:00 GMT    March 4, 2026
1772625600 (seconds since 1970; also milli-, micro- and nanoseconds)    46085.5 (a spreadsheet's days)
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fleetward.compiled import kernel
from fleetward.files.columns import string_buffers
from fleetward.times import DAY, HOUR, MILLISECOND, MINUTE, SECOND

# A cell's form is a sum of these, or 0 if it is no time.
VALID = 1
ABSOLUTE = 2  # It needs no time zone.
ORDERED = 4  # It starts with day and month as numbers, which could be either way round.
NUMBER = 8  # It is a bare number, which need not be a time.

_MONTHS = np.array([int.from_bytes(name.encode()) for name in (
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"
)])  # fmt: skip
_WEEKDAYS = np.array(
    [int.from_bytes(name) for name in (b"mon", b"tue", b"wed", b"thu", b"fri", b"sat", b"sun")]
)
_AM, _PM, _T, _Z, _UTC, _GMT = (int.from_bytes(word) for word in (b"am", b"pm", b"t", b"z", b"utc", b"gmt"))
_LENGTHS = np.array([0, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
_SPACE, _PLUS, _COMMA, _DASH, _DOT, _SLASH, _ZERO, _NINE, _COLON = b" +,-./09:"
_DAYS_TO_1970 = 25_569  # From the spreadsheets' day 0.


class Stamps(NamedTuple):
    #: Microseconds since 1970: in UTC where the form is ABSOLUTE, and otherwise on the local clock.
    time: NDArray[np.int64]
    form: NDArray[np.uint8]


def parse_stamps(cells: pa.StringArray, day_first: bool) -> Stamps:
    stamps = Stamps(np.zeros(len(cells), np.int64), np.zeros(len(cells), np.uint8))
    _parse_all(*string_buffers(cells), day_first, *stamps)
    return stamps


@kernel
def _parse_all(
    text: NDArray[np.uint8],
    offsets: NDArray[np.int32],
    day_first: bool,
    times: NDArray[np.int64],
    forms: NDArray[np.uint8],
) -> None:
    # A cell is cut into runs of digits and of letters. Each has a value (of letters: the first three), a
    # length (negative for letters) and the last mark before it. Tokens of length 0 follow the last.
    values, lengths, marks = np.zeros(24, np.int64), np.zeros(24, np.int64), np.zeros(24, np.int64)
    for row in range(len(times)):
        at, end, count, mark = offsets[row], offsets[row + 1], 0, 0
        # Devices and metrics often share a time, row after row.
        size = end - at
        if row and at - offsets[row - 1] == size:
            this, last, differences = np.uint64(at), np.uint64(at - size), np.uint8(0)
            for step in range(np.uint64(size)):
                differences |= text[this + step] ^ text[last + step]
            if not differences:
                times[row], forms[row] = times[row - 1], forms[row - 1]
                continue
        while at < end and count < 18:
            start, value, byte = at, 0, text[at]
            if _ZERO <= byte <= _NINE:
                while at < end and _ZERO <= text[at] <= _NINE:
                    if at - start < 16:
                        value = value * 10 + text[at] - _ZERO
                    at += 1
                lengths[count] = at - start
            elif 97 <= byte | 32 <= 122:
                while at < end and 97 <= text[at] | 32 <= 122:
                    if at - start < 3:
                        value = value * 256 + (text[at] | 32)
                    at += 1
                lengths[count] = start - at
            else:
                # Bytes past ASCII are taken for the narrow space that some locales put before PM.
                if (
                    byte == _SPACE
                    or byte == 0xE2
                    or byte == 0x80
                    or byte == 0xAF
                    or byte == 0xC2
                    or byte == 0xA0
                ):
                    mark = _SPACE if mark == 0 or mark == _COMMA else mark
                elif _PLUS <= byte <= _SLASH or byte == _COLON:
                    mark = byte
                else:
                    break
                at += 1
                continue
            values[count], marks[count] = value, mark
            count, mark = count + 1, 0
        if at < end or count == 0 or marks[0] > _SPACE or mark > _SPACE:
            continue
        for after in range(count, count + 6):
            values[after] = lengths[after] = marks[after] = 0

        form, next_token, first, digits = VALID, 3, values[0], lengths[0]
        bare = digits > 0 and (count == 1 or (count == 2 and lengths[1] > 0 and marks[1] in (_DOT, _COMMA)))
        clock = 0
        if digits in (8, 12, 14) and 19 <= first // 10 ** (digits - 2) <= 21 and (count == 1 or not bare):
            clock = first % 10 ** (digits - 8) * (100 if digits == 12 else 1)
            first //= 10 ** (digits - 8)
            year, month, day, next_token = first // 10_000, first // 100 % 100, first % 100, 1
            form |= NUMBER if bare else 0
        elif bare:
            fraction = _scaled(values[1], lengths[1], 11)
            if digits == 5 and 20_000 < first < 80_000:
                step = MILLISECOND if lengths[1] > 8 else SECOND
                times[row] = (first - _DAYS_TO_1970) * DAY + (
                    fraction * 864 // 1000 + step // 2
                ) // step * step
                forms[row] = VALID | NUMBER
            elif 9 <= digits <= 19 and first >= 10**8:
                unit = SECOND if digits <= 10 else MILLISECOND if digits <= 13 else 1
                times[row] = first // (10 if digits == 18 else 1) * unit + fraction * unit // 10**11
                forms[row] = VALID | NUMBER | ABSOLUTE if digits not in (11, 14, 17) else 0
            continue
        else:
            a = 1 if digits < 0 and _place(_WEEKDAYS, first) else 0
            b, c, next_token = a + 1, a + 2, a + 3
            if lengths[a] == 4:
                y, m, d = a, b, c
            elif lengths[a] < 0:
                y, m, d = c, a, b
            elif lengths[b] < 0:
                y, m, d = c, b, a
            else:
                y, m, d = c, (b if day_first else a), (a if day_first else b)
                form |= ORDERED
            if lengths[m] > 0 and (marks[b] != marks[c] or not _DASH <= marks[b] <= _SLASH):
                continue
            if lengths[y] not in (2, 4) or not 0 < lengths[d] <= 2 or lengths[m] > 2:
                continue
            year = values[y] + (0 if lengths[y] == 4 else 2000 if values[y] < 69 else 1900)
            month, day = _place(_MONTHS, values[m]) if lengths[m] < 0 else values[m], values[d]
        leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
        if not (1900 <= year < 2200 and 1 <= month <= 12 and 1 <= day <= _LENGTHS[month]):
            continue
        if month == 2 and day == 29 and not leap:
            continue

        t, micro, has_clock = next_token, 0, digits in (12, 14)
        if lengths[t] == -1 and values[t] == _T:
            t += 1
        if 0 < lengths[t] <= 2 and lengths[t + 1] == 2 and marks[t + 1] == _COLON:
            clock, t, has_clock = values[t] * 10_000 + values[t + 1] * 100, t + 2, True
            has_seconds = lengths[t] == 2 and marks[t] == _COLON
            if has_seconds:
                clock, t = clock + values[t], t + 1
        else:
            has_seconds = next_token == 1 and digits == 8 and lengths[t] == 6
            if has_seconds:
                clock, t, has_clock = values[t], t + 1, True
        if has_seconds and lengths[t] > 0 and marks[t] in (_DOT, _COMMA):
            micro, t = _scaled(values[t], lengths[t], 6), t + 1
        hour, minute, second = clock // 10_000, clock // 100 % 100, clock % 100
        if lengths[t] == -2 and values[t] in (_AM, _PM) and has_clock and hour <= 12:
            hour, t = hour % 12 + (12 if values[t] == _PM else 0), t + 1
        offset = 0
        if (lengths[t] == -1 and values[t] == _Z) or (lengths[t] == -3 and values[t] in (_UTC, _GMT)):
            form, t = form | ABSOLUTE, t + 1
        if has_clock and lengths[t] in (1, 2, 4) and marks[t] in (_PLUS, _DASH):
            sign = 1 if marks[t] == _PLUS else -1
            offset, t = values[t] * (1 if lengths[t] == 4 else 100), t + 1
            if lengths[t - 1] < 4 and lengths[t] == 2 and marks[t] == _COLON:
                offset, t = offset + values[t], t + 1
            if offset > 1400 or offset % 100 > 59:
                continue
            form, offset = form | ABSOLUTE, sign * (offset // 100 * HOUR + offset % 100 * MINUTE)
        if t != count or minute > 59 or second > 59 or (hour > 23 and clock + micro != 240_000):
            continue
        # Counting years from March puts the leap day last.
        year, month = year - (month <= 2), (month + 9) % 12
        days = year * 365 + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day - 719_469
        times[row] = days * DAY + hour * HOUR + minute * MINUTE + second * SECOND + micro - offset
        forms[row] = form


@kernel
def _scaled(fraction: int, digits: int, places: int) -> int:
    """The first `places` digits after a decimal mark, as a whole number."""
    for _ in range(min(digits, 16), places):
        fraction *= 10
    for _ in range(places, min(digits, 16)):
        fraction //= 10
    return fraction


@kernel
def _place(words: NDArray[np.int64], word: int) -> int:
    """Counted from 1; 0 if it is not there."""
    for place in range(len(words)):
        if words[place] == word:
            return place + 1
    return 0
