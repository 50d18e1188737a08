"""Keeps what was decoded or used most recently, within a number of bytes."""

import threading
import time
from collections import OrderedDict
from collections.abc import Container
from dataclasses import dataclass
from typing import Any

#: A segment's key, then whatever tells its entries apart.
Key = tuple[Any, ...]

_BYTES_FOR_AN_ENTRY = 400


@dataclass(slots=True)
class _Entry:
    value: Any
    size: int
    used_at: float


class Cache:
    def __init__(self, capacity: int) -> None:
        self._room = capacity
        self._entries: OrderedDict[Key, _Entry] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Key) -> Any:
        with self._lock:
            if (entry := self._entries.get(key)) is None:
                return None
            self._entries.move_to_end(key)
            entry.used_at = time.monotonic()
            return entry.value

    def put(self, key: Key, value: Any, size: int) -> None:
        with self._lock:
            if key in self._entries:
                return
            self._entries[key] = entry = _Entry(value, size + _BYTES_FOR_AN_ENTRY, time.monotonic())
            self._room -= entry.size
            while self._room < 0:
                self._room += self._entries.popitem(last=False)[1].size

    def drop(self, segments: Container[str]) -> None:
        with self._lock:
            for key in [key for key in self._entries if key[0] in segments]:
                self._room += self._entries.pop(key).size

    def drop_unused(self, seconds: float) -> None:
        with self._lock:
            while self._entries and next(iter(self._entries.values())).used_at <= time.monotonic() - seconds:
                self._room += self._entries.popitem(last=False)[1].size
