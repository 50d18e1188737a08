"""Streams a backup of the whole server, its keys included, to an admin."""

import asyncio
from collections.abc import Generator

from fastapi import APIRouter
from starlette.responses import StreamingResponse
from starlette.types import Message, Receive, Scope, Send

from fleetward.access import Access
from fleetward.api.auth import Admin, Viewer
from fleetward.operations import backup, frames
from fleetward.settings import Settings
from fleetward.storage import Storage
from fleetward.values import Instant, Value

#: Seconds for which a client may take nothing. The disk fills while a backup holds deletion.
MAX_TIME_WITHOUT_PROGRESS = 300


class BackupRequest(Value):
    has: list[str] = []  # noqa: RUF012


class LatestBackup(Value):
    taken_at: Instant | None


class BackupResponse(StreamingResponse):
    def __init__(self, source: Generator[frames.Frame, None, None]) -> None:
        super().__init__(frames.encode(source), media_type="application/octet-stream")
        self._source = source

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_in_time(message: Message) -> None:
            async with asyncio.timeout(MAX_TIME_WITHOUT_PROGRESS):
                await send(message)

        try:
            await super().__call__(scope, receive, send_in_time)
        finally:
            await asyncio.to_thread(self._source.close)


def router(storage: Storage, settings: Settings, access: Access) -> APIRouter:
    routes = APIRouter()

    @routes.post("/backups", response_class=StreamingResponse)
    def take_backup(request: BackupRequest, _: Admin) -> StreamingResponse:
        """What `fleetward backup` reads. `has` names the objects that need not be sent again."""
        return BackupResponse(backup.frames(storage, settings, access, set(request.has)))

    @routes.get("/backups/latest")
    def latest_backup(_: Viewer) -> LatestBackup:
        """The moment of the last backup that the server sent whole."""
        with storage.state.read() as db:
            return LatestBackup(taken_at=backup.last_taken_at(db))

    return routes
