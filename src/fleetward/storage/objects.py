"""Immutable files by key: segments, checkpoints, artifacts."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Protocol
from urllib.parse import unquote, urlsplit

from fleetward.errors import Invalid, NotFound, Unavailable
from fleetward.storage.engines import needing_cluster_extra

#: On the bus, with a key: other nodes drop their copies.
DELETED = "object deleted"


@dataclass(frozen=True)
class Stored:
    key: str
    size: int
    modified: int


class ObjectStore(Protocol):
    """Keys are paths with slashes, made by the server and never from users' text."""

    def put(self, key: str, chunks: Iterable[bytes | memoryview]) -> None:
        """The object appears whole or not at all, and is on disk when this returns."""

    def open(self, key: str) -> BinaryIO:
        """A seekable file. Raises NotFound."""

    def local(self, key: str) -> Path:
        """A file on this machine with the object's bytes, to be opened at once. Raises NotFound."""

    def delete(self, key: str) -> None:
        """Does nothing if there is no such object."""

    def list(self, folder: str) -> Iterator[Stored]:
        """All objects below `folder`, such as `segments`."""


class FolderStore:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._incoming = root / ".incoming"
        #: Folders whose own names are known to be on disk.
        self._lasting: set[Path] = set()

    def discard_unfinished(self, older_than: float = 0) -> None:
        """In a folder that others use too, give an age in seconds that no write reaches."""
        for unfinished in self._incoming.glob("*"):
            with suppress(FileNotFoundError):
                if not older_than or time.time() - unfinished.stat().st_mtime > older_than:
                    shutil.rmtree(unfinished)

    def put(self, key: str, chunks: Iterable[bytes | memoryview]) -> None:
        path = self._root / key
        try:
            self._incoming.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self._incoming) as scratch:
                draft = Path(scratch) / "object"
                with draft.open("wb") as file:
                    file.writelines(chunks)
                    file.flush()
                    os.fsync(file.fileno())
                path.parent.mkdir(parents=True, exist_ok=True)
                draft.replace(path)
            own, *above = Path(key).parents
            for folder in [own] if own in self._lasting else [own, *above]:
                sync_folder(self._root / folder)
            self._lasting.add(own)
        except OSError as error:
            raise Unavailable(f"cannot write {key}: {error.strerror}") from error

    def open(self, key: str) -> BinaryIO:
        try:
            return (self._root / key).open("rb")
        except FileNotFoundError:
            raise missing(key) from None

    def local(self, key: str) -> Path:
        if not (path := self._root / key).exists():
            raise missing(key)
        return path

    def delete(self, key: str) -> None:
        (self._root / key).unlink(missing_ok=True)

    def list(self, folder: str) -> Iterator[Stored]:
        for parent, _, names in os.walk(self._root / folder):
            for path in (Path(parent, name) for name in names):
                if not path.is_relative_to(self._incoming):
                    try:
                        status = path.stat()
                    except FileNotFoundError:
                        continue
                    key = path.relative_to(self._root).as_posix()
                    yield Stored(key, status.st_size, status.st_mtime_ns // 1000)


def open_objects(url: str, cache: Path | None = None) -> ObjectStore:
    """The store that `--objects` names. Copies of a bucket's objects are kept under `cache`."""
    parts = urlsplit(url)
    if parts.scheme == "file" and parts.netloc in ("", "localhost"):
        return FolderStore(Path(unquote(parts.path)))
    if parts.scheme != "s3":
        raise Invalid("--objects takes s3://bucket/prefix, or file:///folder")
    with needing_cluster_extra("S3"):
        from fleetward.storage.cluster.s3 import S3Objects
    return S3Objects(url, cache)


def missing(key: str) -> NotFound:
    return NotFound(f"the stored object {key} is missing")


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
