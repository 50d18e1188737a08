"""Lets a response hand a file to the kernel, which ASGI servers do not offer.

Without TLS, no byte of a download then passes through Python or through the event loop that ingest shares.
"""

import asyncio
import os
import socket
import sys
import threading
import weakref
from functools import cache, partial
from typing import Any, BinaryIO

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

#: The key of a request's scope under which `send_file(file, span)` is, if the connection allows it.
SEND_FILE = "fleetward.send_file"
#: Sending can fill a core, for which ingest would then queue. Any nicer, and it might stall with the GIL.
NICENESS = 10


class SendfileProtocol(HttpToolsProtocol):
    def on_headers_complete(self) -> None:
        super().on_headers_complete()
        if self.scheme == "http" and self.cycle and self.cycle.scope is self.scope:
            scope: Any = self.scope
            # Weakly, so that the cycle and its scope do not keep each other alive.
            scope[SEND_FILE] = partial(_send_file, weakref.ref(self.cycle))


async def _send_file(request: "weakref.ref[Any]", file: BinaryIO, span: range) -> int:
    """Returns how many bytes it sent: none, if earlier output is still on its way."""
    cycle: Any = request()
    await asyncio.sleep(0)
    if cycle.transport.is_closing() or cycle.transport.get_write_buffer_size():
        return 0
    # The sending thread gets descriptors of its own, which stay valid if this request is cancelled.
    connection = socket.socket(fileno=os.dup(cycle.transport.get_extra_info("socket").fileno()))
    sending = _pump(connection, open(os.dup(file.fileno()), "rb"), span)  # noqa: SIM115
    sent = await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(sending, _sender()))
    cycle.expected_content_length -= sent
    return sent


async def _pump(connection: socket.socket, file: BinaryIO, span: range) -> int:
    with connection, file:
        connection.setblocking(False)
        try:
            return await _sender().sock_sendfile(connection, file, span.start, len(span), fallback=False)
        except asyncio.SendfileNotAvailableError:  # the first call failed
            return 0


@cache
def _sender() -> asyncio.AbstractEventLoop:
    """A loop of its own, since a file that is not in memory blocks whoever sends it."""
    loop = asyncio.SelectorEventLoop()
    if sys.platform == "linux":  # elsewhere, all threads have one priority
        loop.call_soon(os.nice, NICENESS)
    threading.Thread(target=loop.run_forever, name="downloads", daemon=True).start()
    return loop
