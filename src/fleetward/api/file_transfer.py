"""Sends an artifact, or a range of it, in constant memory and without crowding out other work."""

import asyncio
import os
import re
from collections import deque
from collections.abc import Mapping
from functools import partial
from typing import BinaryIO
from urllib.parse import quote

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from fleetward.api.sendfile import SEND_FILE
from fleetward.rollouts.artifacts import Artifact, Artifacts

#: A slow receiver holds about this much of the server's memory.
CHUNK = 128 * 1024
#: What all downloads together may send in one turn of the event loop, which ingest shares.
BYTES_PER_TURN = 512 * 1024

_RANGE = re.compile(r"bytes=([0-9]{0,19})-([0-9]{0,19})", re.IGNORECASE)


class Pacer:
    def __init__(self) -> None:
        self._spent = 0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._turning = False

    async def spend(self, amount: int) -> None:
        loop = asyncio.get_running_loop()
        if not self._turning:
            self._turning = True
            loop.call_soon(self._next_turn, loop)
        if self._spent >= BYTES_PER_TURN:
            self._waiting.append(loop.create_future())
            await self._waiting[-1]
        self._spent += amount

    def _next_turn(self, loop: asyncio.AbstractEventLoop) -> None:
        self._spent = 0
        if self._waiting and not (first := self._waiting.popleft()).cancelled():
            first.set_result(None)
        self._turning = bool(self._waiting)
        if self._turning:
            loop.call_soon(self._next_turn, loop)


class FileTransfer(Response):
    """Answers GET and HEAD. A request for several ranges gets the whole file, as HTTP allows."""

    def __init__(self, request: Request, artifacts: Artifacts, artifact: Artifact) -> None:
        self._open = partial(artifacts.open, artifact)
        if not hasattr(request.app.state, "pacer"):
            request.app.state.pacer = Pacer()
        self._pacer: Pacer = request.app.state.pacer
        size, filename, etag = artifact.size, artifact.filename, f'"{artifact.sha256}"'
        status, self._span = _select(request.headers, size, etag)
        headers = {
            "Content-Length": str(len(self._span)),
            "Accept-Ranges": "bytes",
            "ETag": etag,
            "Content-Disposition": f"attachment; filename*=UTF-8''{quote(filename, safe='')}",
            "Cache-Control": "private, no-transform",
            "X-Content-Type-Options": "nosniff",
        }
        if status == 206:
            headers["Content-Range"] = f"bytes {self._span.start}-{self._span.stop - 1}/{size}"
        elif status == 416:
            headers["Content-Range"] = f"bytes */{size}"
        super().__init__(None, status, headers, "application/octet-stream")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] == "HEAD" or not self._span:
            return await super().__call__(scope, receive, send)
        with await run_in_threadpool(self._open) as file:
            gone = asyncio.create_task(_disconnection(receive))
            try:
                await send(
                    {"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers}
                )
                sent = await self._hand_over(scope, file, gone)
                await self._stream(file, self._span[sent:], send, gone)
            finally:
                gone.cancel()
        return None

    async def _hand_over(self, scope: Scope, file: BinaryIO, gone: "asyncio.Task[None]") -> int:
        """Has the kernel send the span, if it can. Returns how many bytes went that way."""
        if SEND_FILE not in scope or len(self._span) <= CHUNK or not _is_on_disk(file):
            return 0
        sending: asyncio.Task[int] = asyncio.create_task(scope[SEND_FILE](file, self._span))
        gone.add_done_callback(lambda _: sending.cancel())
        await asyncio.wait([sending])
        if sending.cancelled() or isinstance(sending.exception(), ConnectionError):
            await gone
            return 0
        return sending.result()

    async def _stream(self, file: BinaryIO, span: range, send: Send, gone: "asyncio.Task[None]") -> None:
        offset, end = span.start, span.stop
        while offset < end:
            # An empty message waits for room, so that nothing is read for a receiver that has stalled.
            await send({"type": "http.response.body", "more_body": True})
            await self._pacer.spend(CHUNK)
            if gone.done():
                return
            size = min(CHUNK, end - offset)
            chunk = _read_cached(file, offset, size) or await run_in_threadpool(_read, file, offset, size)
            if not chunk:
                raise OSError(f"the stored file ends at byte {offset} of {end}")
            offset += len(chunk)
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
        await send({"type": "http.response.body"})


def _select(headers: Mapping[str, str], size: int, etag: str) -> tuple[int, range]:
    if not {"*", etag} & {tag.strip() for tag in headers.get("if-match", "*").split(",")}:
        return 412, range(0)
    asked = _RANGE.fullmatch(headers.get("range", ""))
    if not asked or not any(asked.groups()) or headers.get("if-range", etag) != etag:
        return 200, range(size)
    first, last = asked.groups()
    if not first:
        span = range(max(size - int(last), 0), size)
    else:
        span = range(int(first), min(int(last) + 1, size) if last else size)
    return (206, span) if span else (416, range(0))


def _is_on_disk(file: BinaryIO) -> bool:
    try:
        return file.fileno() >= 0
    except OSError:
        return False


def _read_cached(file: BinaryIO, offset: int, size: int) -> bytearray | None:
    """What the operating system has in memory, which is safe to read on the event loop."""
    buffer = bytearray(size)
    try:
        del buffer[os.preadv(file.fileno(), [buffer], offset, os.RWF_NOWAIT) :]
    except (OSError, AttributeError):
        return None
    return buffer


def _read(file: BinaryIO, offset: int, size: int) -> bytearray:
    file.seek(offset)
    return bytearray(file.read(size))


async def _disconnection(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
