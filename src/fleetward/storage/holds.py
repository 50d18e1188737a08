"""Keeps everything in place while a backup copies it: no object is deleted, and the log is not trimmed."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from fleetward.storage.company import Company
from fleetward.storage.objects import DELETED, ObjectStore, Stored


class Holds:
    """An `ObjectStore` whose deletions wait for the last hold to end.

    Those that a crash forgets leave unlisted objects, which their owners sweep up.
    """

    def __init__(self, objects: ObjectStore, company: Company) -> None:
        self._company = company
        self._objects = objects
        self._feed = company.feed
        self._lock = threading.Lock()
        self._holds = 0
        self._doomed: set[str] = set()

    @contextmanager
    def hold(self) -> Iterator[None]:
        with self._lock:
            self._holds += 1
        try:
            yield
        finally:
            with self._lock:
                self._holds -= 1
            self.delete_doomed()

    def trim_log(self) -> None:
        with self._lock:
            # Read first: a hold that begins after the question needs nothing from before these offsets.
            consumed = self._feed.consumed()
            if not self._held():
                self._feed.trim(consumed)

    def delete(self, key: str) -> None:
        with self._lock:
            self._doomed.add(key)
        self.delete_doomed()

    def delete_doomed(self) -> None:
        with self._lock:
            if self._doomed and not self._held():
                while self._doomed:
                    self._objects.delete(key := self._doomed.pop())
                    self._company.bus.tell_others(DELETED, key)

    def _held(self) -> bool:
        return self._holds > 0 or self._company.held_elsewhere()

    def local(self, key: str) -> Path:
        return self._objects.local(key)

    def put(self, key: str, chunks: Iterable[bytes | memoryview]) -> None:
        self._objects.put(key, chunks)

    def open(self, key: str) -> BinaryIO:
        return self._objects.open(key)

    def list(self, folder: str) -> Iterator[Stored]:
        return self._objects.list(folder)
