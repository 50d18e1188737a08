"""Announcements: messages that commit with their transaction, and that every node hears in commit order."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

from fleetward.storage.sql import Transaction

Message = TypeVar("Message")


@dataclass(frozen=True)
class Channel(Generic[Message]):
    """Keeps a cache right on every node. Each hears all earlier announcements before a transaction."""

    name: str
    listener: Callable[[Message], object]

    def announce(self, tx: Transaction, message: Message) -> None:
        """After the commit, each node's listener gets `message` on its state writer's thread."""
        tx.on_commit(partial(self.listener, message))
        tx.announced.append((self.name, message))


class Channels(dict[str, Channel[Any]]):
    def open(self, name: str, listener: Callable[[Message], object]) -> Channel[Message]:
        self[name] = channel = Channel(name, listener)
        return channel
