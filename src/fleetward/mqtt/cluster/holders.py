"""Which node holds each session, and the transaction that moves sessions to this one."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import msgspec
from sqlalchemy import Select, select

from fleetward.mqtt import tables
from fleetward.mqtt.cluster.directory import Directory
from fleetward.mqtt.journal import replace_rows
from fleetward.mqtt.packets import Message
from fleetward.storage import Reader, Storage, Transaction

_ADOPTED_AT_ONCE = 1_000


@dataclass(frozen=True, slots=True)
class LastWill:
    """What another node needs to publish a will, should the holder die. Its expiry counts from 0."""

    credential: str
    sender: str
    message: Message
    delay: int


@dataclass(frozen=True, slots=True)
class Claim:
    resume: bool = True
    will: LastWill | None = None
    in_memory: bool = False


@dataclass(slots=True)
class Taken:
    """What the tables had of a session. `row` is None if they had nothing, or this node has it in memory."""

    previous_holder: int | None = None
    will: LastWill | None = None
    row: Any = None
    queued: list[Any] = field(default_factory=list)


class Holders:
    def __init__(
        self, storage: Storage, directory: Directory, on_loss: Callable[[dict[str, bool]], None]
    ) -> None:
        """`on_loss` is given the sessions that another node took from this one, and if each is resumed."""
        self._storage, self._directory, self._on_loss = storage, directory, on_loss
        self._moved = storage.channel("mqtt-moves", self._hear)

    def held_here(self, db: Reader, keys: Collection[str]) -> set[str]:
        holders = tables.holders
        here = select(holders.c.key).where(holders.c.key.in_(keys), holders.c.node == self._storage.node)
        return set(db.execute(here).scalars())

    def take(self, tx: Transaction, claims: dict[str, Claim]) -> dict[str, Taken]:
        node, holders, sessions, queued = self._storage.node, tables.holders, tables.sessions, tables.queued
        taken = {key: Taken() for key in claims}
        for key, holder, will in tx.execute(select(holders).where(holders.c.key.in_(claims))):
            taken[key] = Taken(holder, will and msgspec.msgpack.decode(will, type=LastWill))
        wills = {key: claim.will and msgspec.msgpack.encode(claim.will) for key, claim in claims.items()}
        replace_rows(tx, holders, {key: {"node": node, "will": will} for key, will in wills.items()})

        wanted = [key for key in claims if taken[key].previous_holder != node or not claims[key].in_memory]
        if rows := tx.execute(select(sessions).where(sessions.c.key.in_(wanted))).all():
            for row in rows:
                taken[row.key].row = row
            for row in tx.execute(select(queued).where(queued.c.session.in_(wanted)).order_by(queued.c.key)):
                taken[row.session].queued.append(row)
            self._directory.publish(tx, {row.key: row._mapping for row in rows})

        losses: dict[int, dict[str, bool]] = {}
        for key, each in taken.items():
            if each.previous_holder is not None and each.previous_holder != node:
                losses.setdefault(each.previous_holder, {})[key] = claims[key].resume
        if losses:
            self._moved.announce(tx, losses)
        return taken

    def adopt_orphans(self, on_commit: Callable[[dict[str, Taken]], None]) -> bool:
        """Takes some of the sessions that no live node holds. Says whether there may be more."""
        with self._storage.state.read() as db:
            found = db.execute(self._orphans(db).limit(_ADOPTED_AT_ONCE)).scalars().all()

        def adopt(tx: Transaction) -> None:
            still = tx.execute(self._orphans(tx).where(tables.sessions.c.key.in_(found))).scalars().all()
            tx.on_commit(partial(on_commit, self.take(tx, dict.fromkeys(still, Claim()))))

        if found:
            self._storage.state.run(adopt)
        return bool(found)

    def _orphans(self, db: Reader) -> Select[Any]:
        sessions, holders = tables.sessions, tables.holders
        held = select(holders.c.key).where(
            holders.c.key == sessions.c.key, holders.c.node.in_(self._storage.nodes.alive(db))
        )
        return select(sessions.c.key).where(~held.exists())

    def _hear(self, losses: dict[int, dict[str, bool]]) -> None:
        if lost := losses.get(self._storage.node):
            self._on_loss(lost)
