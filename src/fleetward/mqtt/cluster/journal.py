"""The journal of one node among several.

It writes one batch at a time: the changes, then the messages, then the claims. So a claim never overtakes the
end of the session before it, and a retained message is in place before any subscriber hears of it.
"""

from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import NamedTuple

from sqlalchemy import delete

from fleetward.mqtt import tables
from fleetward.mqtt.cluster.directory import Directory
from fleetward.mqtt.cluster.holders import Claim, Holders, Taken
from fleetward.mqtt.journal import SLICE, Journal, Row, Rows, replace_rows
from fleetward.mqtt.packets import Message
from fleetward.mqtt.sessions import Session
from fleetward.storage import Storage, Transaction


class Parcel(NamedTuple):
    """A message on its way to a session. `key` is that of its row, if it has one."""

    session: str
    message: Message
    key: str | None = None


class Hearing(NamedTuple):
    """Each is called on the state writer's thread, in the order of the commits."""

    parcels: Callable[[list[Parcel]], None]
    retained: Callable[[dict[str, Row | None]], None]
    claimed: Callable[[dict[str, Taken]], None]


class SharedJournal(Journal):
    shared = True

    def __init__(self, storage: Storage, directory: Directory, holders: Holders, hearing: Hearing) -> None:
        super().__init__(storage)
        self._directory, self._holders, self._claimed = directory, holders, hearing.claimed
        self._sent = storage.channel("mqtt-messages", hearing.parcels)
        self._retained = storage.channel("mqtt-retained", hearing.retained)
        # Each with the session here that has it already, if any.
        self._parcels: dict[str, tuple[Parcel, Session | None]] = {}
        self._claims: dict[str, Callable[[], Claim]] = {}

    def queue(self, session: Session, message: Message) -> str:
        key = self._next_key()
        self._parcels[key] = Parcel(session.key, message, key), session
        self._note_change()
        return key

    def unqueue(self, key: str) -> None:
        if not self._parcels.pop(key, None):
            super().unqueue(key)

    def send(self, session: str, message: Message, lasting: bool) -> None:
        """To a session that another node holds."""
        key = self._next_key()
        self._parcels[key] = Parcel(session, message, key if lasting else None), None
        self._note_change()

    async def claim(self, session: str, claim: Callable[[], Claim]) -> None:
        self._claims[session] = claim
        self._note_change()
        await self.synced()

    def is_pending(self, topic: str) -> bool:
        """Whether this node has yet to write a retained message there."""
        return (tables.retained, topic) in self._pending

    async def _write_pending(self) -> None:
        # A claim that fails is not tried again: its client has been refused, and may be on another node.
        claims, self._claims = iter(self._claims.items()), {}
        parcels, self._parcels = self._parcels, {}
        write = self._storage.state.write
        try:
            await super()._write_pending()
            while keys := list(islice(parcels, SLICE)):
                part = [
                    (parcel, bool(session and not session.gone))
                    for parcel, session in map(parcels.__getitem__, keys)
                ]
                await write(partial(self._post, part))
                for key in keys:
                    del parcels[key]
        finally:
            self._parcels = parcels | self._parcels
        while wanted := {key: claim() for key, claim in islice(claims, SLICE)}:
            await write(partial(self._take, wanted))

    def _store(self, rows: Rows, tx: Transaction) -> None:
        if saved := rows.pop(tables.sessions, None):
            held = self._holders.held_here(tx, saved)
            rows[tables.sessions] = saved = {key: row for key, row in saved.items() if key in held}
            self._directory.publish(tx, saved)
            if ended := [key for key, row in saved.items() if not row]:
                tx.execute(delete(tables.holders).where(tables.holders.c.key.in_(ended)))
                tx.execute(delete(tables.queued).where(tables.queued.c.session.in_(ended)))
        if retained := rows.get(tables.retained):
            self._retained.announce(tx, retained)
        super()._store(rows, tx)

    def _post(self, parcels: list[tuple[Parcel, bool]], tx: Transaction) -> None:
        """Inside a transaction the directory is exact, so a session that has just moved misses nothing."""
        rows: dict[str, Row | None] = {}
        travelling = []
        for parcel, offered in parcels:
            entry = self._directory.entries.get(parcel.session)
            if parcel.key and (entry or offered):
                rows[parcel.key] = tables.message_row(parcel.message, session=parcel.session)
            if entry and not (offered and entry.node == self._storage.node):
                travelling.append(parcel)
        replace_rows(tx, tables.queued, rows)
        if travelling:
            self._sent.announce(tx, travelling)

    def _take(self, claims: dict[str, Claim], tx: Transaction) -> None:
        tx.on_commit(partial(self._claimed, self._holders.take(tx, claims)))
