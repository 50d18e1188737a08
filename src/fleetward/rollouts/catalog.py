"""Stores rollouts and their history."""

import secrets
from collections.abc import Iterable
from typing import Any

from sqlalchemy import ColumnElement, bindparam, delete, insert, select, update

from fleetward.errors import AlreadyExists, NotFound
from fleetward.rollouts import tables
from fleetward.rollouts.states import UNFINISHED
from fleetward.rollouts.tables import history, rollouts
from fleetward.rollouts.values import Happening, Rollout
from fleetward.storage import Prepared, Reader, Storage, Transaction

_STAMPS = select(rollouts.c.id, rollouts.c.stamp)
_BY_ID = Prepared(_STAMPS.where(rollouts.c.id == bindparam("id")))
_BY_NAME = Prepared(_STAMPS.where(rollouts.c.name == bindparam("name")))
_UNFINISHED = Prepared(_STAMPS.where(tables.one_of(rollouts.c.status, UNFINISHED)).order_by(rollouts.c.id))


class Catalog:
    def __init__(self, storage: Storage) -> None:
        self._parsed: dict[int, tuple[int, Rollout]] = {}
        self._by_name: dict[str, Rollout] = {}
        #: The writer's latest transaction, and the rollouts that it has read or written, by id.
        self._current: tuple[Transaction | None, dict[int, Rollout]] = None, {}
        self._removed = storage.channel("rollout-removed", self._forget)

    def find(self, db: Reader, name: str) -> Rollout | None:
        if (seen := self._by_name.get(name)) and (rollout := self._read_in(db).get(seen.id)):
            return rollout
        found = self._load(db, db.execute(_BY_NAME, {"name": name})) if name.isprintable() else None
        return found[0] if found else None

    def get(self, db: Reader, name: str) -> Rollout:
        if rollout := self.find(db, name):
            return rollout
        raise NotFound(f"there is no rollout {name!r}")

    def last_seen(self, name: str) -> Rollout | None:
        """From memory, so good only for what never changes."""
        return self._by_name.get(name)

    def require_free(self, db: Reader, name: str) -> None:
        if self.find(db, name):
            raise AlreadyExists(f"there is a rollout {name!r} already; choose another name, or delete it")

    def by_id(self, db: Reader, id: int) -> Rollout:
        return self._read_in(db).get(id) or self._load(db, db.execute(_BY_ID, {"id": id}))[0]

    def unfinished(self, db: Reader) -> list[Rollout]:
        return self._load(db, db.execute(_UNFINISHED))

    def where(self, db: Reader, *conditions: ColumnElement[bool], limit: int | None = None) -> list[Rollout]:
        """Newest first."""
        return self._load(
            db, db.execute(_STAMPS.where(*conditions).order_by(rollouts.c.id.desc()).limit(limit))
        )

    def add(self, tx: Transaction, **fields: Any) -> Rollout:
        self.require_free(tx, fields["name"])
        rollout = Rollout(id=tx.next_id("rollouts"), created_at=tx.now, updated_at=tx.now, **fields)
        tx.execute(
            insert(rollouts).values(
                id=rollout.id, name=rollout.name, spent_until=0, **self._columns(tx, rollout)
            )
        )
        return rollout

    def save(self, tx: Transaction, rollout: Rollout, **changes: Any) -> Rollout:
        rollout = rollout.model_copy(update=changes)
        tx.execute(update(rollouts).where(rollouts.c.id == rollout.id).values(self._columns(tx, rollout)))
        return rollout

    def revise(self, tx: Transaction, rollout: Rollout, **changes: Any) -> Rollout:
        """Saves a change that an editor with an older version must not overwrite."""
        return self.save(tx, rollout, version=rollout.version + 1, updated_at=tx.now, **changes)

    def remove(self, tx: Transaction, rollout: Rollout) -> None:
        for table in (tables.device_sets, tables.counts, tables.timeline, history):
            tx.execute(delete(table).where(table.c.rollout_id == rollout.id))
        tx.execute(delete(rollouts).where(rollouts.c.id == rollout.id))
        self._read_in(tx).pop(rollout.id, None)
        self._removed.announce(tx, (rollout.id, rollout.name))

    def note(self, tx: Transaction, rollout: Rollout, text: str, actor: str = "") -> None:
        line = {"rollout_id": rollout.id, "time": tx.now, "actor": actor, "text": text}
        tx.execute(insert(history).values(id=tx.next_id("rollout_history"), **line))

    def history(self, db: Reader, rollout: Rollout) -> list[Happening]:
        lines = select(history.c.time, history.c.actor, history.c.text).where(
            history.c.rollout_id == rollout.id
        )
        return [
            Happening(time=time, actor=actor, text=text)
            for time, actor, text in db.execute(lines.order_by(history.c.id))
        ]

    def _forget(self, removed: tuple[int, str]) -> None:
        id, name = removed
        self._parsed.pop(id, None)
        if name in self._by_name and self._by_name[name].id == id:
            del self._by_name[name]

    def _read_in(self, db: Reader) -> dict[int, Rollout]:
        """Nothing else changes a rollout during a transaction, so it need not be read twice in one."""
        if not isinstance(db, Transaction):
            return {}
        if self._current[0] is not db:
            self._current = db, {}
        return self._current[1]

    def _columns(self, tx: Transaction, rollout: Rollout) -> dict[str, Any]:
        self._read_in(tx)[rollout.id] = rollout
        stamp = secrets.randbits(63)
        self._parsed[rollout.id] = stamp, rollout
        return {"status": rollout.status.value, "body": rollout.model_dump_json(), "stamp": stamp}

    def _load(self, db: Reader, stamps: Iterable[Any]) -> list[Rollout]:
        found = []
        for id, stamp in list(stamps):
            known = self._parsed.get(id)
            if known is None or known[0] != stamp:
                [(body,)] = db.execute(select(rollouts.c.body).where(rollouts.c.id == id))
                known = self._parsed[id] = stamp, Rollout.model_validate_json(body)
            found.append(known[1])
            if isinstance(db, Transaction):
                self._by_name[known[1].name] = self._read_in(db)[id] = known[1]
        return found
