"""Brings a node up to date before it answers, so that a request sees all that any node has acknowledged."""

import asyncio

from starlette.types import ASGIApp, Receive, Scope, Send

from fleetward.api import failures
from fleetward.errors import Unavailable
from fleetward.storage import Storage

#: What must answer while the database does not.
_UNAFFECTED = ("/healthz", "/metrics", "/assets/")


class Freshness:
    def __init__(self, app: ASGIApp, storage: Storage) -> None:
        self._app = app
        self._storage = storage
        self._turn = asyncio.Lock()
        self._next: asyncio.Task[None] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["path"] != "/" and not scope["path"].startswith(_UNAFFECTED):
            # Requests share a catching up, but never one that began before they came.
            self._next = self._next or asyncio.create_task(self._catch_up())
            try:
                await asyncio.shield(self._next)
            except Unavailable as error:
                app = failures.answer(error)
        await app(scope, receive, send)

    async def _catch_up(self) -> None:
        async with self._turn:
            self._next = None
            if reason := self._storage.outages().get("database"):
                raise Unavailable(reason)
            await asyncio.to_thread(self._storage.catch_up)
