"""Objects in an S3 bucket, with copies of some on this machine."""

import io
import os
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import parse_qsl, unquote, urlsplit

from obstore.exceptions import BaseError
from obstore.store import S3Store

from fleetward import times
from fleetward.errors import Invalid, Unavailable
from fleetward.storage.objects import FolderStore, Stored, missing

#: Bytes of copies. Those that were used longest ago make room.
CACHE_SIZE = 10 << 30
#: The least that one request fetches.
READ_AHEAD = 1 << 16
_RETRIES: Any = {
    "max_retries": 3,
    "retry_timeout": timedelta(seconds=10),
    "backoff": {"init_backoff": timedelta(seconds=0.1), "max_backoff": timedelta(seconds=1), "base": 2},
}


class S3Objects:
    """The URL is `s3://[KEY:SECRET@]bucket[/prefix][?endpoint=URL&region=NAME]`; AWS's variables fill in."""

    def __init__(self, url: str, cache: Path | None) -> None:
        parts = urlsplit(url)
        config: Any = dict(parse_qsl(parts.query))
        if unknown := config.keys() - {"endpoint", "region"}:
            raise Invalid(f"--objects takes endpoint and region after the ?, not {min(unknown)}")
        if parts.username:
            config |= {
                "access_key_id": unquote(parts.username),
                "secret_access_key": unquote(parts.password or ""),
            }
        self._bucket = parts.netloc.rpartition("@")[2]
        with self._reaching(""):
            self._store = S3Store(
                self._bucket,
                prefix=unquote(parts.path).strip("/") or None,
                config=config,
                client_options={"allow_http": True, "timeout": timedelta(minutes=10)},
                retry_config=_RETRIES,
            )
        self._cache = cache
        self._fetching = [threading.Lock() for _ in range(16)]

    def put(self, key: str, chunks: Iterable[bytes | memoryview]) -> None:
        # Through a file, so that an upload that breaks off leaves no parts in the bucket.
        with tempfile.NamedTemporaryFile(dir=self._folder()) as draft:
            draft.writelines(chunks)
            draft.flush()
            with self._reaching(key):
                self._store.put(key, Path(draft.name), chunk_size=16 << 20, max_concurrency=4)

    def open(self, key: str) -> BinaryIO:
        if self._cache:
            with suppress(FileNotFoundError):
                return (self._cache / key).open("rb")
        with self._reaching(key):
            return io.BufferedReader(_Ranges(self, key, self._store.head(key)["size"]), READ_AHEAD)

    def fetch(self, key: str, start: int, end: int) -> memoryview:
        with self._reaching(key):
            return memoryview(self._store.get_range(key, start=start, end=end))

    def local(self, key: str) -> Path:
        path = self._folder() / key
        with self._fetching[hash(key) % len(self._fetching)]:
            try:
                os.utime(path)
            except FileNotFoundError:
                self._make_room()
                FolderStore(self._folder()).put(key, self._download(key))
        return path

    def delete(self, key: str) -> None:
        with self._reaching(key):
            self._store.delete(key)
        if self._cache:
            (self._cache / key).unlink(missing_ok=True)

    def list(self, folder: str) -> Iterator[Stored]:
        with self._reaching(""):
            for page in self._store.list(folder or None, chunk_size=1000):
                for found in page:
                    yield Stored(found["path"], found["size"], times.from_datetime(found["last_modified"]))

    def _download(self, key: str) -> Iterator[bytes]:
        with self._reaching(key):
            yield from map(bytes, self._store.get(key).stream())

    def _folder(self) -> Path:
        if self._cache is None:
            self._scratch = tempfile.TemporaryDirectory(prefix="fleetward-")
            self._cache = Path(self._scratch.name)
        self._cache.mkdir(parents=True, exist_ok=True)
        return self._cache

    def _make_room(self) -> None:
        copies, total = FolderStore(self._folder()), 0
        for copy in sorted(copies.list(""), key=lambda copy: -copy.modified):
            if (total := total + copy.size) > CACHE_SIZE and "/" in copy.key:  # the others are drafts
                copies.delete(copy.key)

    @contextmanager
    def _reaching(self, key: str) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError) as error:
            if key and isinstance(error, FileNotFoundError):
                raise missing(key) from None
            cause = str(error).partition("\n")[0]
            raise Unavailable(f"cannot use the bucket {self._bucket}: {cause}") from None


class _Ranges(io.RawIOBase):
    def __init__(self, objects: S3Objects, key: str, size: int) -> None:
        self._objects = objects
        self._key = key
        self._size = size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any, /) -> int:
        start, end = self._position, min(self._position + len(buffer), self._size)
        if end <= start:
            return 0
        memoryview(buffer)[: end - start] = self._objects.fetch(self._key, start, end)
        self._position = end
        return end - start

    def readall(self) -> bytes:
        rest = bytearray(max(self._size - self._position, 0))
        self.readinto(rest)
        return bytes(rest)
