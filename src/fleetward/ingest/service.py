"""The ways in: JSON and line protocol by HTTP, the readers that MQTT uses, previews and replays."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fleetward import times
from fleetward.errors import FleetwardError
from fleetward.fleet import Fleet
from fleetward.ingest.admission import Admission, Counters, Sender, Senders
from fleetward.ingest.batch import NOBODY, Batch, Refusals
from fleetward.ingest.json_reader import JsonReader, Messages
from fleetward.ingest.layout import POSTED_EVENTS, POSTED_TELEMETRY, TELEMETRY, Unread
from fleetward.ingest.line_reader import LineReader
from fleetward.ingest.mapping_rules import SENDER, MappingRule, Source, Sources
from fleetward.ingest.mappings import Mappings
from fleetward.ingest.preview import Preview, list_readings
from fleetward.ingest.refused import Refused, RefusedSelection, Sent
from fleetward.ingest.spans import Instants, Spans
from fleetward.storage import Service, Storage
from fleetward.telemetry import Telemetry
from fleetward.values import Value

# A body this small is read sooner than a thread could be handed it.
_READ_ON_THE_LOOP = 16_384
_MOST_DEVICE_TAGS = 8


class Replayed(Value):
    """Messages that are still refused stay in the store, with their present cause."""

    accepted: int
    refused: int
    readings: int


@dataclass(frozen=True, slots=True)
class Outcome:
    readings: int
    refusals: Refusals


@dataclass
class _Readers(threading.local):
    json: JsonReader = field(default_factory=JsonReader)
    lines: dict[str, LineReader] = field(default_factory=dict)


class Intake(Service):
    def __init__(self, storage: Storage, fleet: Fleet, telemetry: Telemetry) -> None:
        self.mappings = Mappings(storage)
        self.refused = Refused(storage)
        self._storage = storage
        self._admission = Admission(storage, fleet, telemetry)
        self._readers = _Readers()
        self._threads = ThreadPoolExecutor(2, "ingest-read")
        self._compiled: Future[None] | None = None
        self._arrival_lock = threading.Lock()
        self._next_arrival = 0

    def start(self) -> None:
        self.refused.start()

    def close(self) -> None:
        self._threads.shutdown()
        self._admission.close()

    @property
    def counters(self) -> Counters:
        return self._admission.counters

    def compile(self) -> Future[None]:
        """Loads the kernels on a thread, once. Until it is done, nothing may be read on the event loop."""
        self._compiled = self._compiled or self._threads.submit(_compile)
        return self._compiled

    def arrivals(self, count: int) -> Instants:
        """The present, a different microsecond for each message."""
        with self._arrival_lock:
            first = times.not_before(self._next_arrival, self._storage.clock())
            self._next_arrival = first + count
        return np.arange(first, first + count)

    def admit(self, batch: Batch, senders: Senders) -> Future[int]:
        return self._admission.admit(batch, senders)

    async def post_json(self, body: bytes, sender: Sender, events: bool = False) -> int:
        """Stores every row and returns the count of readings, or stores nothing and raises."""
        return await self.post_message(
            Source(POSTED_EVENTS if events else POSTED_TELEMETRY, None), body, sender
        )

    async def post_message(self, source: Source, body: bytes, sender: Sender) -> int:
        sent = Sent("", body, int(self.arrivals(1)[0]), sender)
        on_the_loop = len(body) <= _READ_ON_THE_LOOP and self.compile().done()
        outcome = await self._take(lambda: _read(self._json_reader(), [(source, sent)]), on_the_loop)
        if cause := outcome.refusals.cause(0):
            raise cause
        return outcome.readings

    async def post_lines(self, body: bytes, sender: Sender, precision: str, device_tag: str) -> Outcome:
        """Stores the lines that are sound."""
        arrival = int(self.arrivals(1)[0])

        def read() -> tuple[Batch, Senders]:
            reader = self._line_reader(device_tag)
            batch = reader.read(body, precision, arrival, sender.only_device)
            only = NOBODY if sender.only_device is None else reader.devices.number(sender.only_device)
            lines = len(batch.device)
            return batch, Senders(np.full(lines, only, np.int32), np.full(lines, sender.may_create))

        return await self._take(read, on_the_loop=False)

    def preview(self, topic: str, payload: bytes, sender: str, rule: MappingRule | None = None) -> Preview:
        """Goes by `rule`, or else by the stored mappings."""
        source = (self.mappings.sources if rule is None else Sources([("preview", rule)])).find(topic)
        if source is None or (rule and not source.layout.mapping):
            cause = f"the pattern {rule.topic} does not match {topic}" if rule else unmapped(topic).message
            return Preview(mapping=None, readings=[], cause=cause)
        mapping, sent = (
            source.layout.mapping,
            Sent(topic, payload, self._storage.clock(), Sender(sender, None, True)),
        )
        batch, _ = _read(JsonReader(), [(source, sent)])
        if error := batch.refusals.cause(0):
            return Preview(mapping=mapping, readings=[], cause=error.message)
        return Preview(mapping=mapping, readings=list(list_readings(batch).values()), cause=None)

    def replay(self, selection: RefusedSelection) -> Replayed:
        """Reads them again, oldest first, each with its arrival time and its sender's rights. It blocks."""
        reader, seen, accepted, readings = JsonReader(), 0, 0, 0
        for kept in self.refused.read(selection):
            sources, seen = self.mappings.sources, seen + len(kept)
            found = {
                key: (source, sent) for key, sent in kept.items() if (source := sources.find(sent.topic))
            }
            if found:
                reader = JsonReader() if reader.is_full else reader
                batch, senders = _read(reader, list(found.values()))
                readings += self.admit(batch, senders).result()
                causes = {key: batch.refusals.cause(unit) for unit, key in enumerate(found)}
                accepted += self.refused.settle(causes)
        return Replayed(accepted=accepted, refused=seen - accepted, readings=readings)

    async def _take(self, read: Callable[[], tuple[Batch, Senders]], on_the_loop: bool) -> Outcome:
        def begin() -> tuple[Refusals, Future[int]]:
            batch, senders = read()
            return batch.refusals, self.admit(batch, senders)

        refusals, stored = begin() if on_the_loop else await asyncio.wrap_future(self._threads.submit(begin))
        return Outcome(await asyncio.wrap_future(stored), refusals)

    def _json_reader(self) -> JsonReader:
        if self._readers.json.is_full:
            self._readers.json = JsonReader()
        return self._readers.json

    def _line_reader(self, device_tag: str) -> LineReader:
        readers = self._readers.lines
        if device_tag not in readers or readers[device_tag].is_full:
            if len(readers) >= _MOST_DEVICE_TAGS:
                readers.clear()
            readers[device_tag] = LineReader(device_tag)
        return readers[device_tag]


def unmapped(topic: str) -> Unread:
    return Unread(f"no mapping reads {topic}; add one, or publish to devices/NAME/telemetry")


def _read(reader: JsonReader, items: Sequence[tuple[Source, Sent]]) -> tuple[Batch, Senders]:
    rows: list[Any] = []
    unnamed: dict[int, FleetwardError] = {}
    for unit, (source, sent) in enumerate(items):
        own = sent.sender.only_device
        only = NOBODY if own is None else reader.devices.number(own)
        try:
            named = sent.sender.name if source.device == SENDER else source.device
            device = only if named is None else reader.devices.number(named)
        except FleetwardError as error:
            device, unnamed[unit] = NOBODY, error
        rows.append((reader.layout_number(source.layout), device, only))
    layout, devices, only_devices = np.array(rows, np.int32).T.copy()
    payloads, arrivals = Spans.join([sent.payload for _, sent in items]), [sent.arrival for _, sent in items]
    batch = reader.read(Messages(payloads, layout, devices, np.array(arrivals)), unnamed)
    return batch, Senders(only_devices, np.array([sent.sender.may_create for _, sent in items]))


def _compile() -> None:
    wide = b'{"age":1,%b}' % b",".join(b'"m%d":1' % number for number in range(100))
    _read(JsonReader(), [(Source(TELEMETRY, "device"), Sent("", wide, 0, Sender("", None, False)))])
