"""Waits until the other nodes have acted on all that this one has committed, and it on what they then did."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from fleetward.errors import Unavailable
from fleetward.mqtt.cluster.inbox import Inbox
from fleetward.storage import Storage

#: A node that takes longer to answer is not waited for again until it has. It still hears everything, later.
PATIENCE_SECONDS = 2

_ASK, _ANSWER = "mqtt-roll-call", "mqtt-present"


class RollCall:
    def __init__(self, storage: Storage, inbox: Inbox, finish_work: Callable[[], Awaitable[None]]) -> None:
        self._storage, self._inbox, self._finish_work = storage, inbox, finish_work
        self._number = 0
        self._awaited: set[int] = set()
        self._silent: set[int] = set()
        self._all_present = asyncio.Event()
        self._one_at_a_time = asyncio.Lock()
        self._next: asyncio.Task[None] | None = None
        self._answering: set[asyncio.Task[None]] = set()
        storage.bus.subscribe(_ASK, self._asked)
        storage.bus.subscribe(_ANSWER, inbox.caller(self._answered))

    async def take(self) -> None:
        """All who ask while one is under way share the next."""
        self._next = self._next or asyncio.create_task(self._call())
        await asyncio.shield(self._next)

    async def _call(self) -> None:
        async with self._one_at_a_time:
            self._next = None
            others = await asyncio.to_thread(self._other_nodes)
            self._number += 1
            self._silent &= others
            self._awaited = others - self._silent
            self._all_present.clear()
            self._storage.bus.tell_others(_ASK, (self._storage.node, self._number))
            if self._awaited:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._all_present.wait(), PATIENCE_SECONDS)
                self._silent |= self._awaited
                await asyncio.to_thread(self._storage.catch_up)

    def _other_nodes(self) -> set[int]:
        with self._storage.state.read() as db:
            return self._storage.nodes.alive(db) - {self._storage.node}

    def _asked(self, question: tuple[int, int]) -> None:
        if self._inbox.is_open:
            self._inbox.caller(self._prepare)(question)
        else:  # it has no clients
            self._answer(*question)

    def _prepare(self, question: tuple[int, int]) -> None:
        async def prepare() -> None:
            with suppress(Unavailable):
                await asyncio.to_thread(self._storage.catch_up)
                await self._finish_work()
                self._answer(*question)

        self._answering.add(task := asyncio.create_task(prepare()))
        task.add_done_callback(self._answering.discard)

    def _answer(self, asker: int, number: int) -> None:
        self._storage.bus.send(asker, _ANSWER, (self._storage.node, number))

    def _answered(self, answer: tuple[int, int]) -> None:
        node, number = answer
        self._silent.discard(node)
        if number == self._number:
            self._awaited.discard(node)
            if not self._awaited:
                self._all_present.set()
