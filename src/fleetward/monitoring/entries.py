"""Reads stored models and their versions."""

from dataclasses import dataclass

import msgspec
from sqlalchemy import bindparam, select

from fleetward.models import build, check
from fleetward.monitoring.lineup import Running
from fleetward.monitoring.tables import models, versions
from fleetward.monitoring.values import Mode, ModelVersion, StoredModel, VersionNote
from fleetward.storage import Prepared, Reader

_CURRENT = select(models.c.mode, models.c.run, versions.c.content).join_from(
    models, versions, (models.c.name == versions.c.name) & (models.c.version == versions.c.version)
)
_VERSIONS = Prepared(
    select(versions.c.content)
    .where(
        versions.c.name == bindparam("model"),
        versions.c.version.between(bindparam("first"), bindparam("last")),
    )
    .order_by(versions.c.version.desc())
)
_unparsed = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


@dataclass(frozen=True)
class Entry:
    """A model as it stands. `run` is 0 until a transaction has given it one."""

    current: ModelVersion
    mode: Mode
    run: int

    @property
    def name(self) -> str:
        return self.current.document.name

    def shown(self, broken: bool = False) -> StoredModel:
        """One that runs has passed its checks."""
        faults = (
            check(self.current.document, self.current.arguments) if self.mode == Mode.DRAFT or broken else []
        )
        return StoredModel(**dict(self.current), name=self.name, mode=self.mode, faults=faults)

    def running(self) -> Running | None:
        if self.mode == Mode.DRAFT:
            return None
        model = build(self.current.document, self.current.arguments)
        return Running(model, self.current.version, self.run, self.mode == Mode.TEST)


def read_entries(db: Reader) -> dict[str, Entry]:
    rows = db.execute(_CURRENT)
    entries = (
        Entry(ModelVersion.model_validate_json(content), Mode(mode), run) for mode, run, content in rows
    )
    return {entry.name: entry for entry in entries}


def read_version(db: Reader, name: str, number: int) -> ModelVersion | None:
    rows = db.execute(_VERSIONS, {"model": name, "first": number, "last": number}).fetchall()
    return ModelVersion.model_validate_json(rows[0][0]) if rows else None


def read_notes(db: Reader, name: str, first: int, last: int) -> list[VersionNote]:
    """The newest first."""
    rows = db.execute(_VERSIONS, {"model": name, "first": first, "last": last})
    return [
        VersionNote(**{field: msgspec.json.decode(parts[field]) for field in VersionNote.model_fields})
        for parts in (_unparsed(content) for (content,) in rows)
    ]
