"""Lossy messages between parts: a lost one may delay work, and must never lose any."""

from collections.abc import Callable
from typing import Protocol


class Bus(Protocol):
    def publish(self, subject: str, payload: bytes = b"") -> None: ...

    def subscribe(self, subject: str, callback: Callable[[bytes], object]) -> None:
        """`callback` may run on any thread, and must not block."""


class LocalBus:
    def __init__(self) -> None:
        self._callbacks: dict[str, list[Callable[[bytes], object]]] = {}

    def publish(self, subject: str, payload: bytes = b"") -> None:
        for callback in self._callbacks.get(subject, ()):
            callback(payload)

    def subscribe(self, subject: str, callback: Callable[[bytes], object]) -> None:
        self._callbacks.setdefault(subject, []).append(callback)
