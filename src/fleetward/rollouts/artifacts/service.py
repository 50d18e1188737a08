"""Stores artifacts, ties them to rollouts, and writes the documents through which devices get them."""

import hashlib
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, BinaryIO
from urllib.parse import quote

from sqlalchemy import bindparam, delete, insert, select

from fleetward.errors import Conflict, Invalid, NotFound
from fleetward.fleet import reading
from fleetward.limits import Limit
from fleetward.rollouts.artifacts import catalog, links, placeholders, versions
from fleetward.rollouts.artifacts.keys import SigningKeys
from fleetward.rollouts.artifacts.links import Link
from fleetward.rollouts.artifacts.tables import artifacts, uses
from fleetward.rollouts.artifacts.values import Artifact, ArtifactDetails, ArtifactEdit
from fleetward.settings import Settings
from fleetward.storage import Prepared, Reader, Service, Storage, Transaction, Worker
from fleetward.times import DAY, HOUR, SECOND

ARTIFACT_SIZE = Limit("artifact_size", 64 * 2**30, "bytes in an artifact")
LINK_LIFETIME = HOUR
DEFAULT_PART = "firmware"
FOLDER = "artifacts"
#: A node keeps a copy of an artifact up to this size. Larger ones would push all else out of its cache.
LARGEST_COPIED = 4 * 2**30

_BY_NUMBER = Prepared(select(artifacts.c.sha256).where(artifacts.c.number == bindparam("number")))
_OBJECT_KEY = Prepared(select(artifacts.c.object_key).where(artifacts.c.sha256 == bindparam("sha256")))
_OWN = uses.c.rollout == bindparam("rollout")
_USE, _RELEASE = Prepared(insert(uses)), Prepared(delete(uses).where(_OWN))
_PINNED = Prepared(select(uses.c.sha256).where(_OWN, uses.c.reference == bindparam("reference")))
_USERS = Prepared(select(uses.c.rollout).where(uses.c.sha256 == bindparam("sha256")))


class Artifacts(Service):
    def __init__(self, storage: Storage, settings: Settings) -> None:
        self._storage, self._settings = storage, settings
        self.keys = SigningKeys(storage)
        self._link_key = storage.secrets.derive("download links")
        self._guards: list[Callable[[Transaction, Artifact], object]] = []
        # Only used artifacts, which cannot change.
        self._frozen: dict[str, Artifact] = {}
        self._to_copy: set[str] = set()
        self._copier: Worker | None = None
        self._deleted = storage.channel("artifact-deleted", self._forget)

    def start(self) -> None:
        self._storage.worker("artifacts", self.sweep, 3600)
        if self._storage.objects_url.startswith("s3:"):
            self._copier = self._storage.local_worker("artifact-copies", self._copy, 3600)

    def add(self, chunks: Iterable[bytes], details: ArtifactDetails) -> Artifact:
        """The same bytes again are the same artifact."""
        # hawkBit's clients check SHA-1 or MD5.
        hashes = {name: hashlib.new(name, usedforsecurity=False) for name in ("sha256", "sha1", "md5")}
        row: dict[str, Any] = {"size": 0, "object_key": f"{FOLDER}/{uuid.uuid4().hex}"}

        def checked() -> Iterator[bytes]:
            for chunk in chunks:
                row["size"] += len(chunk)
                ARTIFACT_SIZE.check(row["size"])
                for running in hashes.values():
                    running.update(chunk)
                yield chunk
            row.update({name: running.hexdigest() for name, running in hashes.items()})
            if not row["size"]:
                raise Invalid(f"{details.filename} is empty")
            if details.sha256 not in (None, row["sha256"]):
                raise Invalid(f"{details.filename} arrived with another SHA-256 than stated; upload it again")
            row["signature"], row["key_id"] = self.keys.vouch(row["sha256"], details.signature)

        self._storage.objects.put(row["object_key"], checked())
        try:
            artifact, is_new = self._storage.state.run(lambda tx: _record(tx, details, row))
        except Conflict:
            self._storage.objects.delete(row["object_key"])
            raise
        if not is_new:
            self._storage.objects.delete(row["object_key"])
        return artifact

    def get(self, reference: str) -> Artifact:
        """By SHA-256 or its first 8 or more digits, by `part:version`, or by file name."""
        if reference in self._frozen:
            return self._frozen[reference]
        with self._storage.state.read() as db:
            artifact = catalog.find(db, reference)
        if artifact.used:
            self._frozen[artifact.sha256] = artifact
        return artifact

    def all(self) -> list[Artifact]:
        with self._storage.state.read() as db:
            return catalog.every(db)

    def open(self, artifact: Artifact) -> BinaryIO:
        with self._storage.state.read() as db:
            (key,) = db.execute(_OBJECT_KEY, {"sha256": artifact.sha256}).fetchone() or (None,)
        if key is None:
            raise NotFound(f"{artifact.filename} has been deleted")
        if self._copier and artifact.size <= LARGEST_COPIED:
            self._to_copy.add(key)
            self._copier.wake()
        return self._storage.objects.open(key)

    def edit(self, tx: Transaction, reference: str, change: ArtifactEdit) -> Artifact:
        artifact = catalog.find(tx, reference)
        expected = change.was.model_dump(exclude_unset=True) if change.was else {}
        if any(getattr(artifact, field) != value for field, value in expected.items()):
            raise Conflict("someone else has changed this artifact since you read it; open it again")
        return catalog.change(tx, artifact, change.model_dump(exclude_none=True, exclude={"was"}))

    def guard_deletion(self, guard: Callable[[Transaction, Artifact], object]) -> None:
        """`guard` raises to keep an artifact."""
        self._guards.append(guard)

    def delete(self, reference: str) -> None:
        def forget(tx: Transaction) -> str:
            artifact = catalog.find(tx, reference)
            for (user,) in tx.execute(_USERS, {"sha256": artifact.sha256}).fetchall():
                raise Conflict(f"rollout {user} uses {artifact.filename}; delete the rollout first")
            for guard in self._guards:
                guard(tx, artifact)
            self._deleted.announce(tx, artifact.sha256)
            return catalog.remove(tx, artifact)

        self._storage.objects.delete(self._storage.state.run(forget))

    def sweep(self) -> None:
        """Deletes the files that a crash left unlisted. A recent one may be about to be listed."""
        old = [
            kept for kept in self._storage.objects.list(FOLDER) if kept.modified < self._storage.clock() - DAY
        ]
        with self._storage.state.read() as db:
            listed = set(db.execute(select(artifacts.c.object_key)).scalars())
        for key in {kept.key for kept in old} - listed:
            self._storage.objects.delete(key)

    def use(self, tx: Transaction, rollout: str, sha256: str | None, document: dict[str, Any] | None) -> None:
        """Freezes a new rollout's artifact, and ties its placeholders to the artifacts that they name now."""
        used = {"": catalog.find(tx, sha256)} if sha256 else {}
        if sha256 and "artifact" in (document or {}):
            raise Invalid("the document has a key `artifact`, where the artifact's details go; rename it")
        for location in placeholders.locations(document or {}):
            name = placeholders.file_name(location)
            try:
                used[location] = catalog.find(tx, name)
            except NotFound:
                raise Invalid(
                    f"the document links to {location}, but no artifact is named {name!r}; "
                    "add it with `fleetward artifacts upload`"
                ) from None
        for reference, artifact in used.items():
            tx.execute(_USE, {"rollout": rollout, "reference": reference, "sha256": artifact.sha256})
            catalog.change(tx, artifact, {"used": True})

    def release(self, tx: Transaction, rollout: str) -> None:
        tx.execute(_RELEASE, {"rollout": rollout})

    def document(
        self,
        rollout: str,
        document: dict[str, Any] | None,
        sha256: str | None,
        device: int,
        *,
        base_url: str | None = None,
        lifetime: int | None = None,
        roll_back: bool = False,
    ) -> dict[str, Any]:
        """What an eligible device gets. `base_url` is the address at which it reached the server."""
        expires_at = self._storage.clock() + (lifetime or LINK_LIFETIME)

        def url(artifact: Artifact) -> str:
            token = self.seal(Link(artifact.number, rollout, device, expires_at))
            return f"{self.base_url(base_url)}/downloads/{token}/{quote(artifact.filename, safe='')}"

        result = placeholders.resolve(document or {}, lambda location: url(self._pinned(rollout, location)))
        if roll_back:
            result["operation"] = "roll_back"
        if sha256:
            artifact = self.get(sha256)
            shown = {"filename", "part", "version", "size", "sha256", "signature", "key_id"}
            link = {"url": url(artifact), "expires_at": expires_at // SECOND}
            result = {"operation": "install", **result, "artifact": artifact.model_dump(include=shown) | link}
        return result

    def base_url(self, reached_at: str | None) -> str:
        return (
            reached_at.rstrip("/")
            if reached_at and not self._settings.public_url
            else self._settings.base_url
        )

    def seal(self, link: Link) -> str:
        return links.seal(link, self._link_key)

    def unseal(self, token: str) -> Link:
        return links.unseal(token, self._link_key, self._storage.clock())

    def linked(self, link: Link, tx: Reader | None = None) -> Artifact:
        with reading(self._storage, tx) as db:
            for (sha256,) in db.execute(_BY_NUMBER, {"number": link.artifact}).fetchall():
                return self.get(sha256)
        raise NotFound("the artifact has been deleted")

    def _forget(self, sha256: str) -> None:
        self._frozen.pop(sha256, None)

    def _copy(self) -> None:
        """Until a copy is here, downloads read the bucket by ranges, so that none waits for it."""
        while self._to_copy:
            with suppress(NotFound):
                self._storage.objects.local(self._to_copy.pop())

    def _pinned(self, rollout: str, location: str) -> Artifact:
        with self._storage.state.read() as db:
            (sha256,) = db.execute(_PINNED, {"rollout": rollout, "reference": location}).fetchone() or (None,)
        # Before the rollout's own transaction has committed, the name still means what it pinned.
        return self.get(sha256 or placeholders.file_name(location))


def _record(tx: Transaction, details: ArtifactDetails, row: dict[str, Any]) -> tuple[Artifact, bool]:
    stated = details.model_dump(include={"part", "version", "device_types"}, exclude_defaults=True)
    for known in catalog.with_hash(tx, sha256=row["sha256"]):
        if details.signature and row["key_id"] != known.key_id:
            stated |= {"signature": row["signature"], "key_id": row["key_id"]}
        if not known.used:
            stated["filename"] = details.filename
        return catalog.change(tx, known, stated), False
    defaults = {"part": DEFAULT_PART, "version": versions.in_file_name(details.filename), "device_types": ()}
    new = {
        "filename": details.filename,
        "number": tx.next_id("artifacts"),
        "created_at": tx.now,
        "used": False,
    }
    return catalog.add(tx, defaults | stated | new | row), True
