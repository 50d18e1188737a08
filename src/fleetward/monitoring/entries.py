"""Reads stored models and their versions."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from sqlalchemy import select

from fleetward.models import build, check
from fleetward.monitoring.lineup import Running
from fleetward.monitoring.tables import models, versions
from fleetward.monitoring.values import Mode, ModelVersion, StoredModel
from fleetward.storage import Reader

_CURRENT = (
    select(models.c.mode, models.c.run, versions.c.content)
    .join_from(
        models, versions, (models.c.name == versions.c.name) & (models.c.version == versions.c.version)
    )
    .order_by(models.c.name)
)

# Every route of a model reads it, and a wide one takes tens of milliseconds to parse.
_parse = lru_cache(64)(ModelVersion.model_validate_json)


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


def read_entries(db: Reader, *conditions: Any) -> list[Entry]:
    rows: list[Any] = list(db.execute(_CURRENT.where(*conditions)))
    return [Entry(_parse(content), Mode(mode), run) for mode, run, content in rows]


def read_versions(db: Reader, name: str, condition: Any) -> list[ModelVersion]:
    """The newest first."""
    query = select(versions.c.content).where(versions.c.name == name, condition)
    return [_parse(content) for (content,) in db.execute(query.order_by(versions.c.version.desc()))]
