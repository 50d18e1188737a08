"""Lossy messages between parts and between nodes: a lost one may delay work, and must never lose any."""

from collections.abc import Callable
from typing import Any

#: Published when messages may have been lost.
RECONNECTED = "reconnected"


class Bus:
    """The bus of a single node. A message is any value that can be pickled."""

    def __init__(self, node: int) -> None:
        self._node = node
        self._callbacks: dict[str, list[Callable[[Any], object]]] = {}

    def subscribe(self, subject: str, callback: Callable[[Any], object]) -> None:
        """`callback` may run on any thread, and must not block."""
        self._callbacks.setdefault(subject, []).append(callback)

    def publish(self, subject: str, message: Any = None) -> None:
        """To every node, this one too."""
        self._deliver(subject, message)
        self._forward(None, subject, message)

    def tell_others(self, subject: str, message: Any = None) -> None:
        self._forward(None, subject, message)

    def send(self, node: int, subject: str, message: Any = None) -> None:
        if node == self._node:
            self._deliver(subject, message)
        else:
            self._forward(node, subject, message)

    def _deliver(self, subject: str, message: Any) -> None:
        for callback in self._callbacks.get(subject, ()):
            callback(message)

    def _forward(self, node: int | None, subject: str, message: Any) -> None:
        """To another node, or to all others. A single node has none."""
