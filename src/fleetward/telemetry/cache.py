"""Keeps what was decoded most recently, within a number of bytes."""

import threading
from collections import OrderedDict
from collections.abc import Container
from typing import Any

#: A segment's key, then whatever tells its entries apart.
Key = tuple[Any, ...]

_BYTES_FOR_AN_ENTRY = 400


class Cache:
    def __init__(self, capacity: int) -> None:
        self._room = capacity
        self._entries: OrderedDict[Key, tuple[Any, int]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Key) -> Any:
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def put(self, key: Key, value: Any, size: int) -> None:
        with self._lock:
            if key in self._entries:
                return
            self._entries[key] = value, size + _BYTES_FOR_AN_ENTRY
            self._room -= size + _BYTES_FOR_AN_ENTRY
            while self._room < 0:
                self._room += self._entries.popitem(last=False)[1][1]

    def drop(self, segments: Container[str]) -> None:
        with self._lock:
            for key in [key for key in self._entries if key[0] in segments]:
                self._room += self._entries.pop(key)[1]
