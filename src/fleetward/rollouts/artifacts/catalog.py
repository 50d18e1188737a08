"""The rows that describe artifacts."""

import json
import re
from collections.abc import Callable
from typing import Any

from sqlalchemy import ColumnElement, Integer, Text, bindparam, cast, delete, func, insert, select, update

from fleetward.errors import Conflict, NotFound
from fleetward.rollouts.artifacts.tables import artifacts
from fleetward.rollouts.artifacts.values import Artifact
from fleetward.storage import Prepared, Reader, Transaction

_COLUMNS: dict[str, ColumnElement[Any]] = {field: artifacts.c[field] for field in Artifact.model_fields}
_COLUMNS["device_types"] = cast(artifacts.c.device_types, Text).label("device_types")
_CHANGEABLE = ("filename", "part", "version", "device_types", "signature", "key_id", "used")
_THIS = artifacts.c.sha256 == bindparam("this")
_ADD = Prepared(insert(artifacts))
_CHANGE = Prepared(update(artifacts).where(_THIS).values({field: bindparam(field) for field in _CHANGEABLE}))
_REMOVE = Prepared(delete(artifacts).where(_THIS).returning(artifacts.c.object_key))


def _query(*conditions: ColumnElement[bool]) -> Callable[..., list[Artifact]]:
    """Newest first."""
    query = Prepared(select(*_COLUMNS.values()).where(*conditions).order_by(artifacts.c.number.desc()))

    def run(db: Reader, **parameters: Any) -> list[Artifact]:
        rows = (dict(zip(_COLUMNS, row, strict=True)) for row in db.execute(query, parameters))
        return [Artifact(**row | {"device_types": json.loads(row["device_types"])}) for row in rows]

    return run


every = _query()
with_hash = _query(artifacts.c.sha256 == bindparam("sha256"))
_named = _query(artifacts.c.filename == bindparam("name"))
_labelled = _query(
    (artifacts.c.part + ":" + artifacts.c.version == bindparam("label"))
    | (func.substr(artifacts.c.sha256, 1, bindparam("digits", type_=Integer)) == bindparam("start"))
)


def find(db: Reader, reference: str) -> Artifact:
    """A file name means the newest upload under that name, as it would in a folder."""
    if reference.isprintable():
        start = reference.lower() if re.fullmatch("[0-9a-fA-F]{8,64}", reference) else None
        found = _labelled(db, label=reference, digits=len(reference), start=start)
        if len(found) > 1:
            choices = ", ".join(f"{artifact.sha256[:12]} ({artifact.filename})" for artifact in found)
            raise Conflict(f"{reference} could be {choices}; give the hash")
        for artifact in found or _named(db, name=reference):
            return artifact
    raise NotFound(f"there is no artifact {reference!r}; see `fleetward artifacts list`")


def add(tx: Transaction, row: dict[str, Any]) -> Artifact:
    tx.execute(_ADD, row | {"device_types": json.dumps(row["device_types"])})
    return Artifact(**{field: row[field] for field in _COLUMNS})


def remove(tx: Transaction, artifact: Artifact) -> str:
    """Returns the key of its object."""
    [(key,)] = tx.execute(_REMOVE, {"this": artifact.sha256})
    return str(key)


def change(tx: Transaction, artifact: Artifact, wanted: dict[str, Any]) -> Artifact:
    changes = {field: value for field, value in wanted.items() if value != getattr(artifact, field)}
    if artifact.used and changes:
        fields = " and ".join(field.replace("_", " ") for field in changes if field != "key_id")
        raise Conflict(
            f"these bytes have been rolled out as {artifact.label}, so their {fields} cannot change"
        )
    changed = artifact.model_copy(update=changes)
    if changes:
        values = {field: getattr(changed, field) for field in _CHANGEABLE}
        tx.execute(
            _CHANGE, values | {"this": artifact.sha256, "device_types": json.dumps(changed.device_types)}
        )
    return changed
