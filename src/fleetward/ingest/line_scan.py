"""Splits InfluxDB line protocol into series, fields and timestamps, in one pass."""

from dataclasses import dataclass

import numpy as np

from fleetward.compiled import kernel
from fleetward.ingest.spans import ITEMS, Bytes, Indexes, Instants, Spans

SOUND, BAD_FIELDS, OPEN_QUOTE, BAD_TIME = range(4)
UNTIMED = -(2**63)

# As in `words`: Numba's cache would not notice a change to imported numbers.
_TEXT, _ESCAPED, _WORD = 2, 5, 9

_SPACE, _NEWLINE, _RETURN, _HASH, _COMMA, _EQUALS, _QUOTE, _BACKSLASH, _MINUS, _ZERO, _NINE = (
    b' \n\r#,="\\-09'
)
_IS_BLANK, _ENDS_SERIES, _ENDS_KEY, _ENDS_WORD = (
    np.isin(np.arange(256), list(members)) for members in (b" \t\r", b" \n", b"=, \n", b", \r\n")
)


@dataclass(frozen=True, slots=True)
class Lines:
    series: Spans  # of each line: its measurement and tags
    stamp: Instants  # in the sender's precision, or UNTIMED
    fault: Bytes
    keys: Spans
    values: Spans
    kind: Bytes
    line: Indexes  # of each field


def scan_lines(body: bytes) -> Lines:
    data = body.removeprefix(b"\xef\xbb\xbf")
    if not data.endswith(b"\n"):
        data += b"\n"  # every inner loop of the kernel stops at a newline
    most_lines, most_fields = (min(len(data) // least, ITEMS.value) + 2 for least in (2, 4))
    series, fields = np.empty((2, most_lines), np.int32), np.empty((5, most_fields), np.int32)
    stamps, faults = np.empty(most_lines, np.int64), np.empty(most_lines, np.uint8)
    kinds = np.empty(most_fields, np.uint8)
    lines, count = _scan(np.frombuffer(data, np.uint8), series, stamps, faults, fields, kinds, ITEMS.value)
    ITEMS.check(lines + count)
    key_start, key_end, value_start, value_end, line = fields[:, :count]
    keys, values = Spans(data, key_start, key_end), Spans(data, value_start, value_end)
    return Lines(
        Spans(data, *series[:, :lines]), stamps[:lines], faults[:lines], keys, values, kinds[:count], line
    )


@kernel
def _scan(
    buffer: Bytes, series: Indexes, stamps: Instants, faults: Bytes, fields: Indexes, kinds: Bytes, most: int
) -> tuple[int, int]:
    """Returns the counts of lines and of fields, stopping once they are over `most` together."""
    line = field = 0
    one = np.uint64(1)  # unsigned positions spare Numba's check for negative indexes
    at, last = np.uint64(0), np.uint64(len(buffer) - 1)
    while at < last and line + field <= most:
        while _IS_BLANK[buffer[at]]:
            at += one
        if buffer[at] != _NEWLINE and buffer[at] != _HASH:
            series[0, line] = at
            while not _ENDS_SERIES[buffer[at]]:
                at += one
                if buffer[at - one] == _BACKSLASH and buffer[at] != _NEWLINE:
                    at += one
            series[1, line] = at
            while buffer[at] == _SPACE:
                at += one

            first_field, fault = field, SOUND
            while True:
                key = at
                while not _ENDS_KEY[buffer[at]]:
                    at += one
                    if buffer[at - one] == _BACKSLASH and buffer[at] != _NEWLINE:
                        at += one
                if at == key or buffer[at] != _EQUALS or _ENDS_WORD[buffer[at + one]]:
                    fault = BAD_FIELDS
                    break
                fields[0, field], fields[1, field], fields[4, field] = key, at, line
                value = at = at + one
                if buffer[at] == _QUOTE:
                    kinds[field], at = _TEXT, at + one
                    while at < last and buffer[at] != _QUOTE:
                        if buffer[at] == _BACKSLASH:
                            kinds[field], at = _ESCAPED, at + one
                        at += one
                    if at >= last:
                        fault, at = OPEN_QUOTE, value
                        break
                    fields[2, field], fields[3, field] = value + one, at
                    at += one
                    if not _ENDS_WORD[buffer[at]]:
                        fault, at = OPEN_QUOTE, value
                        break
                else:
                    while not _ENDS_WORD[buffer[at]]:
                        at += one
                    fields[2, field], fields[3, field], kinds[field] = value, at, _WORD
                field += 1
                if line + field > most:
                    return line, field
                if buffer[at] != _COMMA:
                    break
                at += one

            while _IS_BLANK[buffer[at]]:
                at += one
            stamps[line] = UNTIMED
            if fault == SOUND and buffer[at] != _NEWLINE:
                negative = buffer[at] == _MINUS
                first = at = at + np.uint64(negative)
                stamp = 0
                while _ZERO <= buffer[at] <= _NINE and stamp < 2**63 // 10:
                    stamp, at = stamp * 10 + (buffer[at] - _ZERO), at + one
                stamps[line], digits = -stamp if negative else stamp, at - first
                while _IS_BLANK[buffer[at]]:
                    at += one
                if not digits or buffer[at] != _NEWLINE:
                    fault = BAD_TIME
            if fault != SOUND:
                field, stamps[line] = first_field, UNTIMED
            faults[line] = fault
            line += 1
        while buffer[at] != _NEWLINE:
            at += one
        at += one
    return line, field
