"""Stores rollouts and their history."""

import secrets
from collections.abc import Iterable
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, bindparam, delete, insert, select, update

from fleetward.errors import AlreadyExists, NotFound
from fleetward.rollouts import tables
from fleetward.rollouts.states import UNFINISHED
from fleetward.rollouts.tables import history, rollouts
from fleetward.rollouts.values import Happening, Rollout
from fleetward.storage import Prepared, Reader, Storage, Transaction

_STAMPS = select(rollouts.c.id, rollouts.c.stamp)
_THIS = rollouts.c.id == bindparam("rollout")
_BY_ID = Prepared(_STAMPS.where(_THIS))
_BY_NAME = Prepared(_STAMPS.where(rollouts.c.name == bindparam("name")))
_UNFINISHED = Prepared(_STAMPS.where(tables.one_of(rollouts.c.status, UNFINISHED)).order_by(rollouts.c.id))
_UNSWEPT = Prepared(_STAMPS.where(rollouts.c.swept_to.is_not(None)))
_BODY = Prepared(select(rollouts.c.body).where(_THIS))
_ADD = Prepared(insert(rollouts))
_SAVE = Prepared(
    update(rollouts).where(_THIS).values({name: bindparam(name) for name in ("status", "body", "stamp")})
)
_REMOVE = [
    *(
        Prepared(delete(table).where(table.c.rollout_id == bindparam("rollout")))
        for table in (tables.device_sets, tables.counts, tables.timeline, history)
    ),
    Prepared(delete(rollouts).where(_THIS)),
]
_NOTE = Prepared(insert(history))
_HISTORY = Prepared(
    select(*history.c["time", "actor", "text"])
    .where(history.c.rollout_id == bindparam("rollout"))
    .order_by(history.c.id)
)


class Mark:
    """A number that is kept beside a rollout's body, since it changes too often to be part of it."""

    def __init__(self, column: ColumnElement[int]) -> None:
        self._read = Prepared(select(column).where(_THIS))
        self._write = Prepared(update(rollouts).where(_THIS).values({column: bindparam("mark")}))

    def get(self, db: Reader, rollout: Rollout) -> Any:
        [(mark,)] = db.execute(self._read, {"rollout": rollout.id})
        return mark

    def set(self, tx: Transaction, rollout: Rollout, mark: int | None) -> None:
        tx.execute(self._write, {"rollout": rollout.id, "mark": mark})


SPENT_UNTIL, SWEPT_TO = Mark(rollouts.c.spent_until), Mark(rollouts.c.swept_to)


class Catalog:
    """A snapshot checks the stamps of what it reads. The writer hears of every change, and need not."""

    def __init__(self, storage: Storage) -> None:
        self._parsed: dict[int, tuple[int, Rollout]] = {}
        # These are the writer's.
        self._by_name: dict[str, Rollout] = {}
        self._current: dict[int, Rollout] = {}
        self._unfinished: list[Rollout] | None = None
        self._changed = storage.channel("rollout-changed", self._doubt)
        self._removed = storage.channel("rollout-removed", self._forget)

    def find(self, db: Reader, name: str) -> Rollout | None:
        seen = self._by_name.get(name)
        if seen and isinstance(db, Transaction) and self._current.get(seen.id) is seen:
            return seen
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
        if isinstance(db, Transaction) and id in self._current:
            return self._current[id]
        return self._load(db, db.execute(_BY_ID, {"rollout": id}))[0]

    def unfinished(self, db: Reader) -> list[Rollout]:
        if not isinstance(db, Transaction):
            return self._load(db, db.execute(_UNFINISHED))
        if self._unfinished is None:
            self._unfinished = self._load(db, db.execute(_UNFINISHED))
        return self._unfinished

    def unswept(self, db: Reader) -> list[Rollout]:
        return self._load(db, db.execute(_UNSWEPT))

    def where(self, db: Reader, *conditions: ColumnElement[bool], limit: int | None = None) -> list[Rollout]:
        """Newest first."""
        return self._load(
            db, db.execute(_STAMPS.where(*conditions).order_by(rollouts.c.id.desc()).limit(limit))
        )

    def add(self, tx: Transaction, **fields: Any) -> Rollout:
        self.require_free(tx, fields["name"])
        rollout = Rollout(id=tx.next_id("rollouts"), created_at=tx.now, updated_at=tx.now, **fields)
        unchanging = {"id": rollout.id, "name": rollout.name, "spent_until": 0, "swept_to": None}
        tx.execute(_ADD, unchanging | self._columns(tx, rollout))
        return rollout

    def save(self, tx: Transaction, rollout: Rollout, **changes: Any) -> Rollout:
        rollout = rollout.model_copy(update=changes)
        tx.execute(_SAVE, {"rollout": rollout.id, **self._columns(tx, rollout)})
        return rollout

    def revise(self, tx: Transaction, rollout: Rollout, **changes: Any) -> Rollout:
        """Saves a change that an editor with an older version must not overwrite."""
        return self.save(tx, rollout, version=rollout.version + 1, updated_at=tx.now, **changes)

    def remove(self, tx: Transaction, rollout: Rollout) -> None:
        for statement in _REMOVE:
            tx.execute(statement, {"rollout": rollout.id})
        self._change(tx, rollout.id)
        self._removed.announce(tx, (rollout.id, rollout.name))

    def note(self, tx: Transaction, rollout: Rollout, text: str, actor: str = "") -> None:
        line = {"rollout_id": rollout.id, "time": tx.now, "actor": actor, "text": text}
        tx.execute(_NOTE, {"id": tx.next_id("rollout_history"), **line})

    def history(self, db: Reader, rollout: Rollout) -> list[Happening]:
        lines = db.execute(_HISTORY, {"rollout": rollout.id})
        return [Happening(time=time, actor=actor, text=text) for time, actor, text in lines]

    def _change(self, tx: Transaction, id: int) -> None:
        self._doubt(id)
        tx.on_rollback(partial(self._doubt, id))
        self._changed.announce(tx, id)

    def _doubt(self, id: int) -> None:
        self._current.pop(id, None)
        self._unfinished = None

    def _forget(self, removed: tuple[int, str]) -> None:
        id, name = removed
        self._parsed.pop(id, None)
        if name in self._by_name and self._by_name[name].id == id:
            del self._by_name[name]

    def _columns(self, tx: Transaction, rollout: Rollout) -> dict[str, Any]:
        self._change(tx, rollout.id)
        stamp = secrets.randbits(63)
        self._parsed[rollout.id] = stamp, rollout
        return {"status": rollout.status.value, "body": rollout.model_dump_json(), "stamp": stamp}

    def _load(self, db: Reader, stamps: Iterable[Any]) -> list[Rollout]:
        found = []
        for id, stamp in list(stamps):
            known = self._parsed.get(id)
            if known is None or known[0] != stamp:
                [(body,)] = db.execute(_BODY, {"rollout": id})
                known = self._parsed[id] = stamp, Rollout.model_validate_json(body)
            found.append(known[1])
            if isinstance(db, Transaction):
                self._by_name[known[1].name] = self._current[id] = known[1]
        return found
