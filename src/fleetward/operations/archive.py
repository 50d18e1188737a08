"""A folder of backups: `pieces/` holds content under its SHA-256, and each file in `backups/` lists one.

A list is written after its pieces and deleted before them, so a backup is there whole or not at all.
"""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from fleetward import times
from fleetward.errors import Conflict, Invalid, NotFound, Unavailable
from fleetward.operations.frames import KEYS, OBJECTS, End, Failure, Frame, Piece, Start
from fleetward.storage.objects import FolderStore, sync_folder
from fleetward.storage.secrets import KEY_FILE

#: What the root of an empty disk, or a folder that was only locked, may hold.
NOT_DATA = {"lost+found", "lock"}
_SYNCS_AT_ONCE = 8


class Backup(msgspec.Struct, frozen=True):
    start: Start
    parts: dict[str, list[str]]  # the SHA-256 of each piece
    problems: list[str]

    @property
    def has_secret_key(self) -> bool:
        return KEYS + KEY_FILE in self.parts


@dataclass(frozen=True)
class Taken:
    number: int
    backup: Backup
    new_bytes: int


class Archive:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lists = folder / "backups"
        self._pieces = folder / "pieces"
        self._store = FolderStore(folder)

    def numbers(self) -> list[int]:
        """Of the backups, oldest first. Raises if there is none."""
        if not (found := sorted(self._files())):
            raise NotFound(f"{self.folder} holds no backup")
        return found

    def load(self, number: int) -> Backup:
        if (file := self._files().get(number)) is None:
            raise NotFound(f"{self.folder} has no backup {number}, only {self.numbers()}")
        return msgspec.json.decode(_verified(file, file.stem.rpartition("-")[2]), type=Backup)

    def read(self, backup: Backup, part: str) -> Iterator[bytes]:
        return (_verified(self._piece(digest), digest) for digest in backup.parts.get(part, ()))

    def damage(self, backups: Iterable[Backup]) -> dict[str, str]:
        """Reads every piece, and says what is wrong with each part that has a bad one."""

        @cache
        def problem(digest: str) -> str | None:
            try:
                _verified(self._piece(digest), digest)
            except Invalid as error:
                return error.message
            return None

        return {
            part: f"{found} (it holds {part})"
            for backup in backups
            for part, digests in backup.parts.items()
            for found in filter(None, map(problem, digests))
        }

    def add(self, fetch: Callable[[list[str]], Iterable[Frame]], keep: int) -> Taken:
        """`fetch` is told which objects are here and sound. Only the newest `keep` backups stay."""
        if keep < 1:
            raise Invalid("keep at least one backup")
        try:
            self._prepare()
            with FileLock(self.folder / "lock", blocking=False):
                self._store.discard_unfinished()
                taken = self._receive(fetch)
                # An older backup may hold the only good copy of what the server could not read.
                if not taken.backup.problems:
                    self._prune(keep)
                return taken
        except Timeout:
            raise Conflict(f"another backup is writing to {self.folder}") from None
        except OSError as error:
            raise Unavailable(f"cannot write to {self.folder}: {error.strerror}") from None

    def _prepare(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not (self._lists.is_dir() and self._pieces.is_dir()) and set(os.listdir(self.folder)) - NOT_DATA:
            raise Conflict(
                f"{self.folder} holds other files; name an empty folder, or one of earlier backups"
            )
        for folder in (self._lists, self._pieces):
            folder.mkdir(mode=0o700, exist_ok=True)

    def _receive(self, fetch: Callable[[list[str]], Iterable[Frame]]) -> Taken:
        earlier = self._readable()[-1:]
        held = {
            part: each for last in earlier for part, each in last.parts.items() if part.startswith(OBJECTS)
        }
        for part in self.damage(Backup(last.start, held, []) for last in earlier):
            del held[part]
        parts: dict[str, list[str]] = {}
        new_bytes = 0
        for frame in fetch(list(held)):
            match frame:
                case Start():
                    start = frame
                    if any(last.start.server != start.server for last in earlier):
                        raise Conflict(f"{self.folder} holds backups of another server; name another folder")
                case Piece():
                    new_bytes += self._keep(frame)
                    parts.setdefault(frame.part, []).append(frame.sha256)
                case Failure():
                    raise Unavailable(f"the server could not finish the backup: {frame.message}")
                case End():
                    self._sync(parts)
                    parts.update({part: held[part] for part in frame.unchanged})
                    backup = Backup(start, parts, frame.problems)
                    return Taken(self._record(backup), backup, new_bytes)
        raise Unavailable("the server broke off the backup; run it again")

    def _keep(self, piece: Piece) -> int:
        if hashlib.sha256(piece.data).hexdigest() != piece.sha256:
            raise Unavailable(f"{piece.part} was damaged on its way; run the backup again")
        with suppress(Invalid):
            _verified(self._piece(piece.sha256), piece.sha256)
            return 0
        file = self._piece(piece.sha256)
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(piece.data)  # half of one would not pass for it, and no list names it yet
        return len(piece.data)

    def _sync(self, parts: dict[str, list[str]]) -> None:
        """Side by side, so that the disk takes many in one flush."""
        files = {self._piece(digest) for digests in parts.values() for digest in digests}
        with ThreadPoolExecutor(_SYNCS_AT_ONCE) as pool:
            list(pool.map(sync_folder, [*files, *{file.parent for file in files}, self._pieces]))

    def _record(self, backup: Backup) -> int:
        number, content = max(self._files(), default=0) + 1, msgspec.json.encode(backup)
        moment = datetime.fromtimestamp(backup.start.taken_at / times.SECOND, UTC)
        name = f"{number:06}-{moment:%Y%m%dT%H%M%SZ}-{hashlib.sha256(content).hexdigest()[:16]}.json"
        self._store.put(f"{self._lists.name}/{name}", [content])
        return number

    def _prune(self, keep: int) -> None:
        for _, file in sorted(self._files().items())[:-keep]:
            file.unlink()
        sync_folder(self._lists)
        used = {digest for each in self._readable() for digests in each.parts.values() for digest in digests}
        for file in self._pieces.glob("??/*"):
            if file.name not in used:
                file.unlink()

    def _readable(self) -> list[Backup]:
        found = []
        for number in sorted(self._files()):
            with suppress(Invalid):
                found.append(self.load(number))
        return found

    def _files(self) -> dict[int, Path]:
        files = self._lists.glob("[0-9]" * 6 + "-*.json")
        return {int(file.name.partition("-")[0]): file for file in files}

    def _piece(self, digest: str) -> Path:
        return self._pieces / digest[:2] / digest


def _verified(file: Path, digest: str) -> bytes:
    try:
        content = file.read_bytes()
    except OSError as error:
        raise Invalid(f"cannot read {file}: {error.strerror}") from None
    if not hashlib.sha256(content).hexdigest().startswith(digest):
        raise Invalid(f"{file} is damaged")
    return content
