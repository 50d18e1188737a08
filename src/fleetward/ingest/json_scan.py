"""Splits many JSON payloads into records, and records into keyed values, in one pass.

A payload is a record or an array of records. Every value inside a record is a node, whose scope names its
parent in `Lookup`'s way. The key of an object's member keeps its quotes. The key of an array's first element
is `[`; each later one has the key `,` and the element before it as its parent. A record that is no object is
one node with an empty key.
"""

from dataclasses import dataclass

import numpy as np

from fleetward.compiled import kernel
from fleetward.ingest.spans import ITEMS, Bytes, Indexes, Spans
from fleetward.limits import Limit

DEPTH = Limit("message_depth", 32, "levels of nesting in a message")
FIELDS = Limit("message_fields", 5_000, "different fields in a message")

SOUND, TOO_DEEP, TOO_WIDE, TOO_LONG = -1, -2, -3, -4

# As in `words`: Numba's cache would not notice a change to imported numbers.
_TEXT, _ESCAPED, _CONTAINER, _WORD, _WORD_OR_TEXT = 2, 5, 7, 9, 10

_VALUE, _KEY, _AFTER_KEY, _AFTER_VALUE = range(4)
_QUOTE, _BACKSLASH, _COMMA, _COLON, _OBJECT, _OBJECT_END, _ARRAY, _ARRAY_END, _U = b'"\\,:{}[]u'
_IS_SPACE, _ENDS_WORD, _IS_ESCAPE, _IS_HEX = (
    np.isin(np.arange(256), list(members))
    for members in (b" \t\r\n", b' \t\r\n,:]}[{"', b'"\\/bfnrtu', b"0123456789abcdefABCDEF")
)


@dataclass(frozen=True, slots=True)
class Scan:
    records: Spans
    message: Indexes  # of each record; a malformed payload has one record, without nodes
    fault: Indexes  # of each record: SOUND, a limit that it is over, or where in `data` it goes wrong
    keys: Spans
    values: Spans  # a container's holds those of its members
    kind: Bytes
    scope: Indexes
    record: Indexes  # of each node


def scan_json(payloads: Spans, scopes: Indexes) -> Scan:
    # A node or record takes two bytes or more, but for those left open where a payload breaks off.
    room = min(len(payloads.data) // 2, len(payloads) * ITEMS.value) + len(payloads) + DEPTH.value + 1
    records, nodes = np.empty((4, room), np.int32), np.empty((6, room), np.int32)
    kinds, stack = np.empty(room, np.uint8), np.empty((3, DEPTH.value + 1), np.int32)
    counts = _scan(
        payloads.buffer,
        payloads.starts,
        payloads.ends,
        scopes,
        records,
        nodes,
        kinds,
        stack,
        FIELDS.value,
        ITEMS.value,
    )
    start, end, message, fault = records[:, : counts[0]]
    key_start, key_end, value_start, value_end, scope, record = nodes[:, : counts[1]]
    keys, values = Spans(payloads.data, key_start, key_end), Spans(payloads.data, value_start, value_end)
    return Scan(
        Spans(payloads.data, start, end), message, fault, keys, values, kinds[: counts[1]], scope, record
    )


@kernel
def _scan(
    buffer: Bytes,
    starts: Indexes,
    ends: Indexes,
    scopes: Indexes,
    records: Indexes,
    nodes: Indexes,
    kinds: Bytes,
    stack: Indexes,
    most_fields: int,
    most_items: int,
) -> tuple[int, int]:
    """`stack` holds, for each open container, its closing byte, the scope of its next value, and its node."""
    record = node = 0
    for message in range(len(starts)):
        at, end = np.int64(starts[message]), np.int64(ends[message])
        if end - at >= 3 and buffer[at] == 0xEF and buffer[at + 1] == 0xBB and buffer[at + 2] == 0xBF:
            at += 3
        while end > at and (_IS_SPACE[buffer[end - 1]] or buffer[end - 1] == 0):  # firmware sends C strings
            end -= 1
        first_record, first_node, record_node = record, node, node
        depth = record_depth = 0
        key_start = key_end = at
        state, opened, fault = _VALUE, False, SOUND
        while at < end:
            byte, start = buffer[at], at
            if _IS_SPACE[byte]:
                at += 1
            elif state == _AFTER_KEY:
                if byte != _COLON:
                    break
                state, at = _VALUE, at + 1
            elif depth and byte == stack[0, depth] and (opened or state == _AFTER_VALUE):
                depth, state, opened, at = depth - 1, _AFTER_VALUE, False, at + 1
                if depth == record_depth:
                    records[1, record - 1] = at
                elif depth > record_depth:
                    nodes[3, stack[2, depth + 1]] = at
            elif state == _AFTER_VALUE:
                if byte != _COMMA or not depth:
                    break
                state = _VALUE if stack[0, depth] == _ARRAY_END else _KEY
                key_start, key_end, at = at, at + 1, at + 1
            else:
                opened, quoted = False, byte == _QUOTE
                if quoted:
                    kind, at = _TEXT, at + 1
                    while at < end and buffer[at] != _QUOTE and buffer[at] >= 32:
                        if buffer[at] == _BACKSLASH:
                            kind, at = _ESCAPED, at + 1
                            sound = at < end and _IS_ESCAPE[buffer[at]]
                            if sound and buffer[at] == _U:
                                for digit in range(at + 1, at + 5):
                                    sound = sound and digit < end and _IS_HEX[buffer[digit]]
                            if not sound:
                                at -= 1
                                break
                        at += 1
                    if at == end or buffer[at] != _QUOTE:
                        break
                    at += 1
                    if state == _KEY:
                        state, key_start, key_end = _AFTER_KEY, start, at
                        continue
                elif state == _KEY:
                    break
                elif byte in (_OBJECT, _ARRAY):
                    if depth == stack.shape[1] - 1:
                        fault = TOO_DEEP
                        break
                    kind, opened, at = _CONTAINER, True, at + 1
                elif not depth:
                    kind, at = _WORD_OR_TEXT, end
                else:
                    kind = _WORD
                    while at < end and not _ENDS_WORD[buffer[at]]:
                        at += 1
                    if at == start:
                        break

                if record - first_record + node - first_node >= most_items:
                    fault, at = TOO_LONG, start
                    break
                if depth > record_depth and node - record_node >= most_fields:
                    fault, at = TOO_WIDE, start
                    break
                scope = stack[1, depth]
                if byte == _ARRAY and not depth:
                    record_depth = 1
                elif depth == record_depth:
                    records[0, record], records[1, record] = start, at
                    records[2, record], records[3, record] = message, SOUND
                    record, record_node, scope, key_end = record + 1, node, scopes[message], key_start
                if depth > record_depth or (depth == record_depth and byte != _OBJECT):
                    nodes[0, node], nodes[1, node] = key_start, key_end
                    nodes[2, node], nodes[3, node] = start + quoted, at - quoted
                    nodes[4, node], nodes[5, node], kinds[node] = scope, record - 1, kind
                    scope, node = ~node, node + 1
                    if stack[0, depth] == _ARRAY_END:
                        stack[1, depth] = scope
                state = _AFTER_VALUE
                if opened:
                    depth += 1
                    stack[0, depth], stack[1, depth], stack[2, depth] = byte + 2, scope, node - 1
                    state, key_start, key_end = _KEY if byte == _OBJECT else _VALUE, start, at
        if at < end or depth or state != _AFTER_VALUE:
            record, node = first_record + 1, first_node
            records[0, first_record], records[1, first_record] = starts[message], end
            records[2, first_record], records[3, first_record] = message, at if fault == SOUND else fault
    return record, node
