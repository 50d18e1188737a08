"""The bounded store of refused MQTT messages.

A message that is only *unread* (nothing maps its topic, and nobody subscribes) has room of its own, so that
ordinary broker traffic never uses up the room for real refusals.
"""

import base64
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import accumulate, groupby
from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import ColumnElement, and_, bindparam, delete, func, insert, select, true, update

from fleetward.errors import FleetwardError
from fleetward.fleet import Lookup
from fleetward.ingest.admission import Sender
from fleetward.ingest.layout import Unread
from fleetward.ingest.tables import refused_messages as table
from fleetward.limits import Limit
from fleetward.storage import Prepared, Storage, Transaction
from fleetward.values import Instant, Value

SHARE = Limit(
    "refused_per_device", 4 << 20, "bytes of refused messages kept for a device, 4,096 or more for each"
)
TOTAL = Limit("refused_total", 1 << 30, "bytes of refused messages kept in all")

_LEAST_SIZE = 4_096
_UNREAD_FRACTION = 16
_SHOWN = 2_048
_RECOUNT_SECONDS = 5
_BYTES_AT_ONCE = 4 << 20

_INSERT = Prepared(insert(table))
_EXPLAIN = Prepared(update(table).where(table.c.id == bindparam("key")).values(cause=bindparam("text")))
_SENT = Lookup(
    select(*table.c["id", "topic", "payload", "arrival", "sender", "only_device", "may_create"]), table.c.id
)
_REMOVE = Lookup(delete(table).returning(table.c.device, table.c.unread, table.c.size), table.c.id)


@dataclass(frozen=True, slots=True)
class Sent:
    topic: str
    payload: bytes
    arrival: int
    sender: Sender


class RefusedMessage(Value):
    id: int
    device: str
    arrival: Instant
    topic: str
    cause: str
    unread: bool
    size: int
    payload: str  # as text, and only its start
    payload_base64: str | None  # whole; only when one message is asked for


class RefusedDevice(Value):
    device: str
    messages: int
    full: bool  # while it is, a refused message that needs acknowledging disconnects the device
    dropped: int  # since this node started, for want of room
    last_arrival: Instant
    last_topic: str
    last_cause: str


class RefusedSelection(Value):
    """Those of a device, those with these ids, or both at once."""

    device: str | None = None
    ids: list[Annotated[int, Field(ge=0, lt=2**63)]] | None = Field(None, max_length=10_000)

    def clause(self) -> ColumnElement[bool]:
        by_device = true() if self.device is None else table.c.device == self.device
        return and_(by_device, true() if self.ids is None else table.c.id.in_(self.ids))


class Refused:
    def __init__(self, storage: Storage) -> None:
        self._storage, self._state = storage, storage.state
        self._lock = threading.Lock()
        self._used = Counter[tuple[str | None, bool]]()  # by device, or None for all, and whether unread
        self._dropped = Counter[str]()
        self._removals = 0
        self._counted: tuple[int, int | None] | None = None
        self._removed = storage.channel("refused-removed", self._release)

    def start(self) -> None:
        self._recount()
        if self._storage.shared:  # so what other nodes have kept counts here within seconds
            self._storage.local_worker("refused-count", self._recount, _RECOUNT_SECONDS)

    def keep(self, device: str, sent: Sent, cause: FleetwardError) -> Future[None] | None:
        """Returns None, having kept nothing, if there is no room."""
        unread, size = isinstance(cause, Unread), max(_LEAST_SIZE, len(sent.topic) + len(sent.payload))
        if self._is_full(device, unread):
            if (device, unread) in self._used:
                self._dropped[device] += 1
            return None
        self._use(device, unread, size)
        sender = sent.sender
        row = {"device": device, "unread": unread, "size": size, "cause": _storable(cause)}
        row |= {"arrival": sent.arrival, "topic": sent.topic, "payload": sent.payload}
        row |= {"sender": sender.name, "only_device": sender.only_device, "may_create": sender.may_create}

        def write(tx: Transaction) -> None:
            tx.execute(_INSERT, {"id": tx.next_id(table.name), **row})

        def settle(done: Future[None]) -> None:
            if done.exception():
                self._use(device, unread, -size)

        kept = self._state.submit(write)
        kept.add_done_callback(settle)
        return kept

    def devices(self, after: str | None, limit: int) -> list[RefusedDevice]:
        counts = select(func.count().label("messages"), func.max(table.c.id).label("last")).group_by(
            table.c.device
        )
        if after is not None:
            counts = counts.where(table.c.device > after)
        page = counts.order_by(table.c.device).limit(limit).subquery()
        last = table.c.device, table.c.arrival, table.c.topic, table.c.cause
        with self._state.read() as db:
            rows: Any = db.execute(
                select(page.c.messages, *last).where(table.c.id == page.c.last).order_by(table.c.device)
            )
            return [
                RefusedDevice(
                    device=device,
                    messages=messages,
                    full=self._is_full(device, unread=False),
                    dropped=self._dropped[device],
                    last_arrival=arrival,
                    last_topic=topic,
                    last_cause=cause,
                )
                for messages, device, arrival, topic, cause in rows
            ]

    def messages(
        self, selection: RefusedSelection, before: int | None, limit: int, whole: bool = False
    ) -> list[RefusedMessage]:
        """Newest first."""
        shown = [table.c[name] for name in ("id", "device", "arrival", "topic", "cause", "unread")]
        payload = table.c.payload if whole else func.substr(table.c.payload, 1, _SHOWN)
        query = select(*shown, func.length(table.c.payload).label("size"), payload).where(selection.clause())
        if before is not None:
            query = query.where(table.c.id < before)
        with self._state.read() as db:
            rows = db.execute(query.order_by(table.c.id.desc()).limit(limit)).all()
        return [_describe(row, whole) for row in rows]

    def read(self, selection: RefusedSelection) -> Iterator[dict[int, Sent]]:
        """Those that are there now, by id: oldest first, and some at a time."""
        for ids in self._slices(selection):
            with self._state.read() as db:
                rows = sorted(_SENT(db, ids))
            yield {
                id: Sent(topic, payload, arrival, Sender(sender, only_device, bool(may_create)))
                for id, topic, payload, arrival, sender, only_device, may_create in rows
            }

    def settle(self, causes: Mapping[int, FleetwardError | None]) -> int:
        """Notes why some are still refused, and removes the others. Returns how many it removed."""
        refused = [{"key": id, "text": _storable(cause)} for id, cause in causes.items() if cause]

        def write(tx: Transaction) -> int:
            tx.execute(_EXPLAIN, refused)
            if removed := list(_REMOVE(tx, [id for id, cause in causes.items() if not cause])):
                self._removed.announce(tx, removed)
            return len(removed)

        return self._state.run(write)

    def discard(self, selection: RefusedSelection) -> int:
        """Blocks while it works through them, a slice in each transaction."""
        return sum(self.settle(dict.fromkeys(ids)) for ids in self._slices(selection))

    def _slices(self, selection: RefusedSelection) -> Iterator[list[int]]:
        query = select(table.c.id, table.c.size).where(selection.clause()).order_by(table.c.id)
        with self._state.read() as db:
            sizes = dict(db.execute(query).all())
        ends = zip(sizes, accumulate(sizes.values()), strict=True)
        return ([id for id, _ in some] for _, some in groupby(ends, lambda end: end[1] // _BYTES_AT_ONCE))

    def _release(self, removed: list[tuple[str, bool, int]]) -> None:
        self._removals += 1
        for device, unread, size in removed:
            self._use(device, unread, -size)
            self._dropped.pop(device, None)

    def _recount(self) -> None:
        shares, used = (table.c.device, table.c.unread), Counter[tuple[str | None, bool]]()
        with self._state.read() as db:
            if (
                state := (self._removals, db.execute(select(func.max(table.c.id))).scalar())
            ) == self._counted:
                return
            rows: Any = db.execute(select(*shares, func.sum(table.c.size)).group_by(*shares))
            for device, unread, size in rows:
                used[device, unread] = int(size)
                used[None, unread] += int(size)
        with self._lock:
            self._used, self._counted = used, state

    def _is_full(self, device: str, unread: bool) -> bool:
        fraction = _UNREAD_FRACTION if unread else 1
        return (
            self._used[device, unread] * fraction >= SHARE.value
            or self._used[None, unread] * fraction >= TOTAL.value
        )

    def _use(self, device: str, unread: bool, size: int) -> None:
        with self._lock:
            for share in ((device, unread), (None, unread)):
                self._used[share] += size
                if self._used[share] <= 0:
                    del self._used[share]


def _storable(cause: FleetwardError) -> str:
    return cause.message.replace("\0", "\\0")  # PostgreSQL's text cannot hold a null


def _describe(row: Any, whole: bool) -> RefusedMessage:
    id, device, arrival, topic, cause, unread, size, payload = row
    payload = bytes(payload or b"")
    return RefusedMessage(
        id=id,
        device=device,
        arrival=arrival,
        topic=topic,
        cause=cause,
        unread=unread,
        size=size,
        payload=payload[:_SHOWN].decode(errors="backslashreplace"),
        payload_base64=base64.b64encode(payload).decode() if whole else None,
    )
