"""Reads many JSON messages at once. A message is accepted or refused whole."""

from dataclasses import dataclass

import msgspec
import numpy as np

from fleetward.errors import FleetwardError, Invalid
from fleetward.fleet import check_device_name
from fleetward.ingest import json_faults, words
from fleetward.ingest.batch import NOBODY, UNITS, Batch, Names, Refusals, decode, read_texts
from fleetward.ingest.json_scan import FIELDS, SOUND, Scan, scan_json
from fleetward.ingest.json_times import read_times
from fleetward.ingest.layout import BARE, Layout, Role, Unread
from fleetward.ingest.lookup import FAILED, NEW_NAMES, UNRESOLVED, Lookup
from fleetward.ingest.spans import Indexes, Instants, Mask, Spans, excerpt
from fleetward.limits import Limit
from fleetward.readings import Kind
from fleetward.telemetry import MetricKey, check_metric_name

PATH_SIZE = Limit("message_path_size", 1_024, "characters in the dotted path of a field")

_MANY_LAYOUTS = 200_000
_STRING = msgspec.json.Decoder(str)
_TRAITS = [
    ("unit", "f8"),
    ("zone", "i4"),
    ("inner", "i4"),
    *((flag, "?") for flag in ("events", "mapped", "needs_time")),
]

Faults = dict[int, FleetwardError]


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
        self._layouts, self._zones = Names[Layout](self._note_traits), Names[str](lambda _: None)
        self._traits = np.zeros(16, np.dtype(_TRAITS, align=True))
        self._has_envelopes = False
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
        return self._layouts.number(layout)

    def read(self, messages: Messages, known_faults: Faults | None = None) -> Batch:
        if self._has_envelopes:
            messages, faults = self._unwrap(messages)
            known_faults = faults | (known_faults or {})
        scan = scan_json(messages.payloads, messages.layout)
        layout = messages.layout.take(scan.message)
        traits = self._traits.take(layout)

        def layout_of(record: int) -> Layout:
            return self._layouts.all[int(layout[record])]

        refusals = Refusals(
            len(messages.payloads), scan.message, lambda record: json_faults.locate(scan, record)
        )
        if known_faults:
            refusals.add(
                np.isin(scan.message, list(known_faults)), lambda record: known_faults[scan.message[record]]
            )
        refusals.add(
            scan.fault != SOUND, lambda record: json_faults.explain_fault(scan, record, layout_of(record))
        )
        field, role, metric = self._read_keys(scan, refusals)

        kind = scan.kind
        if np.count_nonzero(is_text := kind == words.TEXT):
            kind[is_text & (role >= Role.QUOTED_VALUE) & (role <= Role.AGE)] = words.WORD_OR_TEXT
        numbers = words.read_words(scan.values, kind, line_protocol=False)
        refusals.add(
            kind == words.UNREADABLE,
            lambda node: json_faults.explain_word(scan.values.item(node)),
            scan.record,
        )
        refusals.add(role == FAILED, lambda node: self._fields.errors[field[node]], scan.record)

        arrival = messages.arrival.take(scan.message)
        time, untimed = read_times(scan, role, numbers, arrival, traits, layout_of, refusals)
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
            refusals.add(
                untimed & traits["needs_time"], lambda record: json_faults.missing_time(layout_of(record))
            )
        refusals.add(device == NOBODY, lambda record: json_faults.missing_device(layout_of(record)))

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

    def _note_traits(self, layout: Layout) -> None:
        """Of a layout that is about to get the next number."""
        inner = self.layout_number(layout._replace(rows=None)) if layout.rows else len(self._layouts.all)
        if (number := len(self._layouts.all)) == len(self._traits):
            self._traits = np.concatenate([self._traits, self._traits])
        flags = layout.events, bool(layout.mapping), layout.needs_time
        self._traits[number] = (UNITS[layout.time_unit], self._zones.number(layout.timezone), inner, *flags)
        self._has_envelopes |= inner != number

    def _unwrap(self, messages: Messages) -> tuple[Messages, Faults]:
        """Puts the rows that an envelope holds in its place, with the device that it names."""
        [wrapped] = (self._traits["inner"].take(messages.layout) != messages.layout).nonzero()
        if not len(wrapped):
            return messages, {}
        outer = messages.layout[wrapped]
        scan = scan_json(messages.payloads[wrapped], outer)

        def layout_of(record: int) -> Layout:
            return self._layouts.all[int(outer[scan.message[record]])]

        refusals = Refusals(len(wrapped), scan.message, lambda _: "")
        refusals.add(
            scan.fault != SOUND, lambda record: json_faults.explain_fault(scan, record, layout_of(record))
        )
        several = scan.message[1:] == scan.message[:-1]
        refusals.add(
            several, lambda record: Invalid(f"expected one object, with {layout_of(record).rows!r} in it")
        )
        _, role, _ = self._read_keys(scan, refusals)
        words.read_words(scan.values, scan.kind, line_protocol=False)
        named = messages.device[wrapped[scan.message]]
        _read_names(scan, role == Role.DEVICE, self._device_names, named, "a device name", refusals)
        is_rows = (role == Role.ROWS) & (scan.kind == words.CONTAINER)
        found = np.bincount(scan.record[is_rows], minlength=len(named))
        refusals.add(found != 1, lambda record: json_faults.missing(layout_of(record).rows, "holds the rows"))

        starts, ends, device = (
            messages.payloads.starts.copy(),
            messages.payloads.ends.copy(),
            messages.device.copy(),
        )
        holders = wrapped[scan.message[scan.record[is_rows]]]
        starts[holders], ends[holders] = scan.values.starts[is_rows], scan.values.ends[is_rows]
        device[wrapped[scan.message]] = named
        payloads, inner = (
            Spans(messages.payloads.data, starts, ends),
            self._traits["inner"].take(messages.layout),
        )
        causes = {
            int(wrapped[unit]): refusals.cause(unit) for unit in np.flatnonzero(refusals.refused).tolist()
        }
        return Messages(payloads, inner, device, messages.arrival), {
            unit: cause for unit, cause in causes.items() if cause
        }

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
        refusals.add(
            is_event & (types == NOBODY), lambda _: json_faults.missing("type", "says what happened")
        )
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
        return _STRING.decode(b'"%b"' % data)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise Invalid(f"{excerpt(data)} is not UTF-8 text") from None
