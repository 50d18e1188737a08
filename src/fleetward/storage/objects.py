"""Immutable files by key: segments, checkpoints, artifacts."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Protocol

from fleetward.errors import NotFound, Unavailable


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

    def delete(self, key: str) -> None:
        """Does nothing if there is no such object."""

    def list(self, folder: str) -> Iterator[Stored]:
        """All objects below `folder`, such as `segments`."""


class FolderStore:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._incoming = root / ".incoming"

    def discard_unfinished(self) -> None:
        """Only for whoever holds the folder's lock."""
        for unfinished in self._incoming.glob("*"):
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
            for folder in Path(key).parents:
                sync_folder(self._root / folder)
        except OSError as error:
            raise Unavailable(f"cannot write {key}: {error.strerror}") from error

    def open(self, key: str) -> BinaryIO:
        try:
            return (self._root / key).open("rb")
        except FileNotFoundError:
            raise NotFound(f"the stored object {key} is missing") from None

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


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
