"""The objects that a state lists, and whether each is what the state says it is."""

import hashlib
from dataclasses import dataclass
from typing import BinaryIO

from sqlalchemy import select

from fleetward.errors import NotFound
from fleetward.rollouts.artifacts.service import FOLDER as ARTIFACTS
from fleetward.rollouts.artifacts.tables import artifacts
from fleetward.storage import ObjectStore, Reader
from fleetward.telemetry import DAMAGE, verify
from fleetward.telemetry.segments import FOLDER as SEGMENTS
from fleetward.telemetry.tables import segments

#: Where each node that starts replaces a mark, by which the next one knows the store. It is not data.
_NODE_MARKS = "joined"


@dataclass(frozen=True, slots=True)
class Listed:
    key: str
    size: int
    sha256: str | None = None


def listed(db: Reader, objects: ObjectStore) -> list[Listed]:
    """Segments and artifacts count only if `db` lists them. Any other object counts as it is."""
    return [
        *(Listed(*row) for row in db.execute(select(segments.c.key, segments.c.size))),
        *(
            Listed(*row)
            for row in db.execute(select(artifacts.c.object_key, artifacts.c.size, artifacts.c.sha256))
        ),
        *(
            Listed(stored.key, stored.size)
            for stored in objects.list("")
            if stored.key.partition("/")[0] not in (SEGMENTS, ARTIFACTS, _NODE_MARKS)
        ),
    ]


def problem_with(wanted: Listed, objects: ObjectStore) -> str | None:
    try:
        with objects.open(wanted.key) as file:
            _verify(wanted, file)
    except NotFound:
        return f"objects/{wanted.key} is missing"
    except DAMAGE as error:
        return f"objects/{wanted.key} is damaged: {' '.join(str(error).split())}"
    return None


def _verify(wanted: Listed, file: BinaryIO) -> None:
    if (size := file.seek(0, 2)) != wanted.size:
        raise ValueError(f"it has {size:,} bytes, not {wanted.size:,}")
    file.seek(0)
    if wanted.sha256 and hashlib.file_digest(file, "sha256").hexdigest() != wanted.sha256:  # type: ignore[call-overload]
        raise ValueError("its SHA-256 has changed")
    if wanted.key.startswith(SEGMENTS):
        verify(file)
