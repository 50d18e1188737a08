"""The stored mappings."""

import re

from sqlalchemy import bindparam, delete, select

from fleetward.errors import AlreadyExists, Invalid, NotFound, VersionConflict
from fleetward.ingest import tables
from fleetward.ingest.mapping_rules import MappingRule, Sources
from fleetward.limits import Limit
from fleetward.storage import Prepared, Reader, Storage, Transaction
from fleetward.values import Instant, Value

MAPPINGS = Limit("mappings", 200, "mappings")

_ALL = Prepared(select(tables.mappings).order_by(tables.mappings.c.name))
_DELETE = Prepared(delete(tables.mappings).where(tables.mappings.c.name == bindparam("name")))
_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,63}", re.ASCII)


class Mapping(Value):
    name: str
    rule: MappingRule
    version: int
    updated_at: Instant


class Mappings:
    """`sources` is replaced, never changed, so whoever caches its answers can tell when they are old."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._changed = storage.channel("mappings", self._adopt)
        self._adopt(self.all())

    def all(self) -> list[Mapping]:
        with self._storage.state.read() as db:
            return list(_read(db).values())

    def get(self, name: str) -> Mapping:
        with self._storage.state.read() as db:
            return _require(_read(db), name)

    def save(self, tx: Transaction, name: str, rule: MappingRule, version: int | None = None) -> Mapping:
        """Creates or replaces it. `version` is the one to replace, or 0 for none."""
        if not _NAME.fullmatch(name):
            raise Invalid(
                f"{name!r} cannot name a mapping; use up to 64 letters, digits, dots, dashes and underscores"
            )
        stored = _read(tx)
        current = stored[name].version if name in stored else 0
        if version not in (None, current):
            raise VersionConflict(f"mapping {name} is at version {current}, not {version}; read it again")
        for other in stored.values():
            if other.name != name and other.rule.topic == rule.topic:
                raise AlreadyExists(
                    f"mapping {other.name} already reads {rule.topic}; change or delete that one"
                )
        stored[name] = Mapping(name=name, rule=rule, version=current + 1, updated_at=tx.now)
        MAPPINGS.check(len(stored))
        row = {"name": name, "rule": rule.model_dump_json(), "version": current + 1, "updated_at": tx.now}
        tx.upsert(tables.mappings, row)
        self._changed.announce(tx, list(stored.values()))
        return stored[name]

    def delete(self, tx: Transaction, name: str) -> None:
        stored = _read(tx)
        _require(stored, name)
        del stored[name]
        tx.execute(_DELETE, {"name": name})
        self._changed.announce(tx, list(stored.values()))

    def _adopt(self, mappings: list[Mapping]) -> None:
        self.sources = Sources((mapping.name, mapping.rule) for mapping in mappings)


def _read(db: Reader) -> dict[str, Mapping]:
    return {
        name: Mapping(name=name, rule=MappingRule.model_validate_json(rule), version=version, updated_at=at)
        for name, rule, version, at in db.execute(_ALL).fetchall()
    }


def _require(stored: dict[str, Mapping], name: str) -> Mapping:
    if name not in stored:
        raise NotFound(f"there is no mapping {name!r}")
    return stored[name]
