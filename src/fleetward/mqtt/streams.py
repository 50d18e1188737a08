"""Carries an MQTT connection over something that is not a socket, such as a WebSocket."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

_HIGH_WATER = 64 << 10


class StreamTransport(asyncio.Transport):
    def __init__(self, protocol: asyncio.Protocol, extra: dict[str, Any]) -> None:
        super().__init__(extra)
        self._protocol = protocol
        self._output = bytearray()
        self._closing = self._paused = False
        self._has_output, self._may_read, self._over = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._may_read.set()

    async def run(self, incoming: AsyncIterator[bytes], send: Callable[[bytes], Awaitable[None]]) -> None:
        """Returns when either side has closed."""
        self._protocol.connection_made(self)
        jobs = [
            asyncio.create_task(job) for job in (self._read(incoming), self._write(send), self._over.wait())
        ]
        try:
            await asyncio.wait(jobs, return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._closing = True
            self._protocol.connection_lost(None)
            for job in jobs:
                job.cancel()
            await asyncio.gather(*jobs, return_exceptions=True)

    def write(self, data: bytes | bytearray | memoryview) -> None:
        self._output += data
        self._has_output.set()
        if len(self._output) > _HIGH_WATER and not self._paused:
            self._paused = True
            self._protocol.pause_writing()

    def get_write_buffer_size(self) -> int:
        return len(self._output) + 1  # a send that is under way may be stuck too

    def pause_reading(self) -> None:
        self._may_read.clear()

    def resume_reading(self) -> None:
        self._may_read.set()

    def is_closing(self) -> bool:
        return self._closing

    def close(self) -> None:
        self._closing = True
        self._has_output.set()

    def abort(self) -> None:
        self._over.set()

    async def _read(self, incoming: AsyncIterator[bytes]) -> None:
        async for data in incoming:
            self._protocol.data_received(data)
            await self._may_read.wait()

    async def _write(self, send: Callable[[bytes], Awaitable[None]]) -> None:
        while self._output or not self._closing:
            await self._has_output.wait()
            self._has_output.clear()
            if self._output:
                data, self._output = bytes(self._output), bytearray()
                await send(data)
            if self._paused and len(self._output) <= _HIGH_WATER:
                self._paused = False
                self._protocol.resume_writing()
