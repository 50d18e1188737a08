"""Keeps everything in place while a backup copies it: no object is deleted, and the log is not trimmed."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import BinaryIO

from fleetward.storage.feed import Feed
from fleetward.storage.objects import ObjectStore, Stored


class Holds:
    """An `ObjectStore` whose deletions wait for the last hold to end.

    Those that a crash forgets leave unlisted objects, which their owners sweep up.
    """

    def __init__(self, objects: ObjectStore, feed: Feed) -> None:
        self._objects = objects
        self._feed = feed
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
                while self._doomed and not self._holds:
                    self._objects.delete(self._doomed.pop())

    def trim_log(self) -> None:
        with self._lock:
            if not self._holds:
                self._feed.trim()

    def delete(self, key: str) -> None:
        with self._lock:
            if self._holds:
                self._doomed.add(key)
            else:
                self._objects.delete(key)

    def put(self, key: str, chunks: Iterable[bytes | memoryview]) -> None:
        self._objects.put(key, chunks)

    def open(self, key: str) -> BinaryIO:
        return self._objects.open(key)

    def list(self, folder: str) -> Iterator[Stored]:
        return self._objects.list(folder)
