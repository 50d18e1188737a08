"""The rows that describe artifacts."""

import re
from typing import Any

from sqlalchemy import ColumnElement, or_, select, update

from fleetward.errors import Conflict, NotFound
from fleetward.rollouts.artifacts.tables import artifacts
from fleetward.rollouts.artifacts.values import Artifact
from fleetward.storage import Reader, Transaction


def where(db: Reader, *conditions: ColumnElement[bool]) -> list[Artifact]:
    """Newest first."""
    columns = (artifacts.c[field] for field in Artifact.model_fields)
    rows = db.execute(select(*columns).where(*conditions).order_by(artifacts.c.number.desc()))
    return [Artifact(**row) for row in rows.mappings()]


def find(db: Reader, reference: str) -> Artifact:
    """A file name means the newest upload under that name, as it would in a folder."""
    if reference.isprintable():
        labelled = [artifacts.c.part + ":" + artifacts.c.version == reference]
        if re.fullmatch("[0-9a-fA-F]{8,64}", reference):
            labelled.append(artifacts.c.sha256.startswith(reference.lower()))
        found = where(db, or_(*labelled))
        if len(found) > 1:
            choices = ", ".join(f"{artifact.sha256[:12]} ({artifact.filename})" for artifact in found)
            raise Conflict(f"{reference} could be {choices}; give the hash")
        for artifact in found or where(db, artifacts.c.filename == reference):
            return artifact
    raise NotFound(f"there is no artifact {reference!r}; see `fleetward artifacts list`")


def change(tx: Transaction, artifact: Artifact, wanted: dict[str, Any]) -> Artifact:
    changes = {field: value for field, value in wanted.items() if value != getattr(artifact, field)}
    if artifact.used and changes:
        fields = " and ".join(field.replace("_", " ") for field in changes if field != "key_id")
        raise Conflict(
            f"these bytes have been rolled out as {artifact.label}, so their {fields} cannot change"
        )
    if changes:
        tx.execute(update(artifacts).where(artifacts.c.sha256 == artifact.sha256).values(changes))
    return artifact.model_copy(update=changes)
