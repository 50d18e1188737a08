"""Carries what other threads hear to the event loop, in order, and keeps it until there is one."""

import asyncio
import threading
from collections.abc import Callable
from functools import partial
from typing import TypeVar

News = TypeVar("News")


class Inbox:
    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self._early: list[Callable[[], None]] = []
        self._lock = threading.Lock()

    @property
    def is_open(self) -> bool:
        return self._loop is not None

    def caller(self, handler: Callable[[News], None]) -> Callable[[News], None]:
        """A function for any thread, which has `handler` called on the loop."""

        def call(news: News) -> None:
            with self._lock:
                if self._loop:
                    self._loop.call_soon_threadsafe(self._handle, partial(handler, news))
                else:
                    self._early.append(partial(handler, news))

        return call

    def open(self) -> None:
        with self._lock:
            self._loop = asyncio.get_running_loop()
            while self._early:
                self._loop.call_soon(self._handle, self._early.pop(0))

    def close(self) -> None:
        with self._lock:
            self._loop = None

    def _handle(self, work: Callable[[], None]) -> None:
        if self._loop:
            work()
