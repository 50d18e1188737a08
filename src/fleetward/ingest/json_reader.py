"""Reads many JSON messages at once. A message is accepted or refused whole."""

from dataclasses import dataclass

import msgspec
import numpy as np

from fleetward.errors import FleetwardError, Invalid
from fleetward.fleet import check_device_name
from fleetward.ingest import words
from fleetward.ingest.batch import NOBODY, UNITS, Batch, Names, Refusals, decode, read_texts
from fleetward.ingest.json_scan import DEPTH, FIELDS, SOUND, TOO_DEEP, TOO_LONG, TOO_WIDE, Scan, scan_json
from fleetward.ingest.json_times import read_times
from fleetward.ingest.layout import BARE, Layout, Role, Unread
from fleetward.ingest.lookup import FAILED, NEW_NAMES, UNRESOLVED, Lookup
from fleetward.ingest.spans import ITEMS, Indexes, Instants, Mask, Spans, excerpt
from fleetward.limits import Limit
from fleetward.readings import Kind
from fleetward.telemetry import MetricKey, check_metric_name

PATH_SIZE = Limit("message_path_size", 1_024, "characters in the dotted path of a field")

_MANY_LAYOUTS = 200_000


@dataclass(frozen=True, slots=True)
class Messages:
    """`layout` and `device` are the reader's numbers. `device` is NOBODY if only the payload can say."""

    payloads: Spans
    layout: Indexes
    device: Indexes
    arrival: Instants


class JsonReader:
    """It remembers the keys and names that it has met, so it serves one thread at a time."""

    def __init__(self) -> None:
        self.devices = Names[str](check_device_name)
        self.metrics = Names[MetricKey](lambda key: check_metric_name(key.name))
        self._layouts = Names[Layout](lambda _: None)
        self._traits = np.zeros(16, [("unit", "f8"), ("events", "?"), ("mapped", "?"), ("needs_time", "?")])
        self._paths: dict[int, tuple[Layout, str]] = {}
        self._fields = Lookup(2, self._resolve_field)
        self._device_names = Lookup(
            1, lambda _, kind, data: [self.devices.number(_text(kind, data))], NEW_NAMES
        )
        self._event_types = Lookup(
            1, lambda _, kind, data: [self.metrics.number(MetricKey(_text(kind, data), True))], NEW_NAMES
        )

    @property
    def is_full(self) -> bool:
        lookups = (self._fields, self._device_names, self._event_types)
        return len(self._layouts.all) + len(self._paths) > _MANY_LAYOUTS or any(
            each.is_full for each in lookups
        )

    def layout_number(self, layout: Layout) -> int:
        number = self._layouts.number(layout)
        if number == len(self._traits):
            self._traits = np.concatenate([self._traits, self._traits])
        self._traits[number] = (
            UNITS[layout.time_unit],
            layout.events,
            bool(layout.mapping),
            layout.needs_time,
        )
        return number

    def read(self, messages: Messages, known_faults: dict[int, FleetwardError] | None = None) -> Batch:
        scan = scan_json(messages.payloads, messages.layout)
        layout = messages.layout.take(scan.message)
        traits = self._traits.take(layout)

        def layout_of(record: int) -> Layout:
            return self._layouts.all[int(layout[record])]

        refusals = Refusals(len(messages.payloads), scan.message, lambda record: _locate(scan, record))
        if known_faults:
            refusals.add(
                np.isin(scan.message, list(known_faults)), lambda record: known_faults[scan.message[record]]
            )
        refusals.add(scan.fault != SOUND, lambda record: _explain_fault(scan, record, layout_of(record)))
        field, role, metric = self._read_keys(scan, refusals)

        kind = scan.kind
        if np.count_nonzero(is_text := kind == words.TEXT):
            kind[is_text & (role >= Role.QUOTED_VALUE) & (role <= Role.AGE)] = words.WORD_OR_TEXT
        numbers = words.read_words(scan.values, kind, line_protocol=False)
        refusals.add(
            kind == words.UNREADABLE, lambda node: _explain_word(scan.values.item(node)), scan.record
        )
        refusals.add(role == FAILED, lambda node: self._fields.errors[field[node]], scan.record)

        arrival = messages.arrival.take(scan.message)
        time, untimed = read_times(scan, role, numbers, arrival, traits["unit"], layout_of, refusals)
        device = messages.device.take(scan.message)
        _read_names(scan, role == Role.DEVICE, self._device_names, device, "a device name", refusals)

        is_value = (role == Role.VALUE) | (role == Role.QUOTED_VALUE)
        if np.count_nonzero(traits["mapped"]):
            has_values = np.zeros(len(messages.payloads), np.bool_)
            has_values[scan.message[scan.record[is_value & (kind != words.CONTAINER)]]] = True
            empty = traits["mapped"] & ~has_values[scan.message]
            refusals.add(
                empty, lambda record: Unread(f"mapping {layout_of(record).mapping} finds no values here")
            )
            refusals.add(untimed & traits["needs_time"], lambda record: _missing_time(layout_of(record)))
        refusals.add(device == NOBODY, lambda record: _missing_device(layout_of(record)))

        [nodes] = (is_value & (kind <= words.ESCAPED)).nonzero()
        of_nodes: list[np.ndarray] = [
            scan.record,
            metric,
            numbers,
            kind,
            scan.values.starts,
            scan.values.ends,
        ]
        columns = [column[nodes] for column in of_nodes]
        if np.count_nonzero(traits["events"]):
            columns = self._add_events(scan, role, traits["events"], columns, refusals)
        record, metric, numbers, kind, starts, ends = columns
        text = read_texts(Spans(messages.payloads.data, starts, ends), kind, record, _unescape, refusals)
        batch = Batch(self.devices, self.metrics, refusals, device, time, record, metric, numbers, kind, text)
        batch.refuse_repeats(untimed)
        return batch

    def _read_keys(self, scan: Scan, refusals: Refusals) -> tuple[Indexes, Indexes, Indexes]:
        """The id, role and metric of each node's field."""
        field = self._fields.intern(scan.keys, scan.scope)
        if len(field) > FIELDS.value and (new := self._fields.columns[0, field] == UNRESOLVED).any():
            # Each new field costs Python's time, which a message of endless keys must not get.
            message = scan.message[scan.record]
            pairs = np.unique(message[new].astype(np.int64) << 32 | field[new])
            crowded = np.bincount(pairs >> 32, minlength=message[-1] + 1)[message] > FIELDS.value
            refusals.add(crowded, lambda _: FIELDS.exceeded(), scan.record)
            rows = np.zeros((2, len(field)), np.int32)
            rows[:, ~crowded] = self._fields.rows(field[~crowded])
        else:
            rows = self._fields.rows(field)
        return field, rows[0], rows[1]

    def _resolve_field(self, field: int, scope: int, key: bytes) -> tuple[int, int]:
        if scope >= 0:
            layout, path = self._layouts.all[scope], _unescape(key[1:-1]) if key else BARE
        elif ~scope not in self._paths:
            raise self._fields.errors[~scope]
        else:
            layout, parent = self._paths[~scope]
            if key == b",":
                array, _, index = parent.rpartition(".")
                path = f"{array}.{int(index) + 1}"
            else:
                path = f"{parent}.{'0' if key == b'[' else _unescape(key[1:-1])}"
        PATH_SIZE.check(len(path))
        self._paths[field] = layout, path
        role, name = layout.role(path)
        return role, self.metrics.number(MetricKey(name)) if role in (Role.VALUE, Role.QUOTED_VALUE) else 0

    def _add_events(
        self, scan: Scan, role: Indexes, is_event: Mask, columns: list[np.ndarray], refusals: Refusals
    ) -> list[np.ndarray]:
        """An event is one value: its whole record, under its type."""
        types = np.full(len(is_event), NOBODY, np.int32)
        _read_names(scan, role == Role.EVENT_TYPE, self._event_types, types, "an event type", refusals)
        refusals.add(is_event & (types == NOBODY), lambda _: _missing("type", "says what happened"))
        records = np.flatnonzero(is_event).astype(np.int32)
        numbers, kinds = np.full(len(records), np.nan), np.full(len(records), Kind.EVENT, np.uint8)
        events = [
            records,
            types[records],
            numbers,
            kinds,
            scan.records.starts[records],
            scan.records.ends[records],
        ]
        order = np.argsort(np.concatenate([columns[0], records]), kind="stable")
        return [np.concatenate(both)[order] for both in zip(columns, events, strict=True)]


def _read_names(
    scan: Scan, wanted: Mask, lookup: Lookup, into: Indexes, what: str, refusals: Refusals
) -> None:
    """Puts the number of the name in each wanted node `into` the place of its record."""
    if not np.count_nonzero(wanted):
        return
    values, kind, record = scan.values[wanted], scan.kind[wanted], scan.record[wanted]
    no_name = (kind == words.BOOLEAN) | (kind > words.ESCAPED)
    refusals.add(
        no_name, lambda item: Invalid(f"{what} must be text, not {excerpt(values.item(item))}"), record
    )
    ids = lookup.intern(values, kind.astype(np.int32))
    [into[record]] = [numbers] = lookup.rows(ids)
    refusals.add(numbers == FAILED, lambda item: lookup.errors[ids[item]], record)


def _text(kind: int, data: bytes) -> str:
    return _unescape(data) if kind == words.ESCAPED else decode(data)


def _unescape(data: bytes) -> str:
    try:
        return msgspec.json.decode(b'"%b"' % data, type=str)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise Invalid(f"{excerpt(data)} is not UTF-8 text") from None


def _locate(scan: Scan, record: int) -> str:
    first, after = np.searchsorted(scan.message, [scan.message[record], scan.message[record] + 1])
    return f"row {record - first + 1}: " if after - first > 1 else ""


def _explain_fault(scan: Scan, record: int, layout: Layout) -> FleetwardError:
    at, start, end = scan.fault[record], scan.records.starts[record], scan.records.ends[record]
    if limit := {TOO_DEEP: DEPTH, TOO_WIDE: FIELDS, TOO_LONG: ITEMS}.get(at):
        return limit.exceeded()
    if start == end:
        return (Unread if layout.mapping else Invalid)("the payload is empty; expected JSON")
    if at >= end:
        return Invalid(f"malformed JSON: it breaks off after {end - start} bytes")
    return Invalid(f"malformed JSON at byte {at - start + 1}: {excerpt(scan.records.data[at:end])}")


def _explain_word(word: bytes) -> Invalid:
    return Invalid(f"malformed JSON: {excerpt(word)} is not a finite number, true, false or null")


def _missing(field: str | None, purpose: str) -> Invalid:
    return Invalid(f"the field {field!r}, which {purpose}, is missing")


def _missing_time(layout: Layout) -> Invalid:
    return _missing(layout.time_field or layout.age_field, f"mapping {layout.mapping} reads the time from")


def _missing_device(layout: Layout) -> Invalid:
    if layout.device_field is None:
        return Invalid(f"mapping {layout.mapping} needs a client id that can be a device's name")
    return _missing(layout.device_field, "names the device")
