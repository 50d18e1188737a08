"""TLS between a socket and a connection, with handshakes off the event loop.

A handshake costs as much as a thousand readings. On the loop, as asyncio does them, those of a fleet that
reconnects would stop all other traffic, and crawl along together until each had timed out. Here they wait for
threads, which take the oldest connection first, and the wait does not count against the client.
"""

import asyncio
import os
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import count
from queue import PriorityQueue
from typing import Any, cast

from OpenSSL import SSL, crypto

from fleetward.limits import Limit
from fleetward.mqtt.connection import Complaints

# A microcontroller can take tens of seconds over its signatures.
HANDSHAKE_SECONDS = Limit(
    "mqtt_handshake_seconds", 60, "seconds that a client may take over its TLS handshake"
)

_RECORD_SIZE = 16_384
_BACKLOG = 64 << 10
_HOST = re.compile(rb"[A-Za-z0-9.-]{1,253}")


class Handshakes:
    def __init__(self, complaints: Complaints) -> None:
        self.complaints = complaints
        self.places = count()
        self._steps = PriorityQueue[tuple[int, Callable[[], None]]]()
        self._threads = ThreadPoolExecutor(min(4, max(1, (os.cpu_count() or 1) // 2)), "tls-handshake")

    def submit(self, place: int, step: Callable[[], None]) -> None:
        self._steps.put((place, step))
        with suppress(RuntimeError):  # the server is stopping
            self._threads.submit(lambda: self._steps.get()[1]())

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)


class TlsLayer(asyncio.Protocol, asyncio.Transport):
    """The socket's protocol, and the transport of `inner`, which is made once the handshake is done."""

    def __init__(
        self,
        accept: Callable[[], SSL.Connection],
        handshakes: Handshakes,
        inner: Callable[[], asyncio.Protocol],
    ) -> None:
        self._accept, self._handshakes, self._make_inner = accept, handshakes, inner
        self._place = next(handshakes.places)
        self._loop = asyncio.get_running_loop()
        self._tls: SSL.Connection
        self._facts: dict[str, Any] = {"socket": None}  # nothing may be written to it directly
        self._inner: asyncio.Protocol | None = None
        self._early = bytearray()  # what came while a thread had the handshake
        self._timer: asyncio.TimerHandle | None = None  # None while a thread has it
        self._patience = float(HANDSHAKE_SECONDS.value)
        self._begun = self._lost = self._at_end = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._socket = cast(asyncio.Transport, transport)
        self._await_client()

    def data_received(self, data: bytes) -> None:
        if self._inner:
            self._decrypt(self._inner, data)
            return
        self._early += data
        if self._timer:
            self._queue_step(self._timer)
        elif len(self._early) > _BACKLOG:
            self._socket.pause_reading()

    def eof_received(self) -> bool:
        if self._inner:
            self._inner.eof_received()
        # A client may send its last handshake message, its packets and its end all at once.
        self._at_end = not (self._inner or self._timer) and self._begun
        return self._at_end

    def connection_lost(self, exc: Exception | None) -> None:
        self._lost = True
        if self._timer:
            self._timer.cancel()
        if inner := self._inner:
            self._inner = None
            inner.connection_lost(exc)

    def pause_writing(self) -> None:
        if self._inner:
            self._inner.pause_writing()

    def resume_writing(self) -> None:
        if self._inner:
            self._inner.resume_writing()

    def get_extra_info(self, name: str, default: Any = None) -> Any:
        return self._facts[name] if name in self._facts else self._socket.get_extra_info(name, default)

    def write(self, data: bytes | bytearray | memoryview) -> None:
        if data:
            try:
                self._tls.sendall(data)
            except SSL.Error:
                self.abort()
            self._flush()

    def get_write_buffer_size(self) -> int:
        return self._socket.get_write_buffer_size()

    def pause_reading(self) -> None:
        self._socket.pause_reading()

    def resume_reading(self) -> None:
        self._socket.resume_reading()

    def is_closing(self) -> bool:
        return self._socket.is_closing()

    def close(self) -> None:
        with suppress(SSL.Error):  # the client's own goodbye is not waited for
            self._tls.shutdown()
        self._flush()
        self._socket.close()

    def abort(self) -> None:
        self._socket.abort()

    def _await_client(self) -> None:
        self._timer = self._loop.call_later(self._patience, self.abort)

    def _queue_step(self, timer: asyncio.TimerHandle) -> None:
        self._patience, self._timer = timer.when() - self._loop.time(), None
        timer.cancel()
        data, self._early = self._early, bytearray()
        self._handshakes.submit(self._place, partial(self._step, data))

    def _step(self, data: bytearray) -> None:
        """On a thread, which has the TLS connection to itself meanwhile."""
        if self._lost:
            return
        if not self._begun:
            self._tls, self._begun = self._accept(), True
        error = None
        try:
            self._tls.bio_write(data)
            self._tls.do_handshake()
        except SSL.Error as raised:
            error = raised.with_traceback(None)
        else:
            if certificate := self._tls.get_peer_certificate():
                self._facts["certificate"] = crypto.dump_certificate(crypto.FILETYPE_ASN1, certificate)
            if name := _HOST.fullmatch(self._tls.get_servername() or b""):
                self._facts["server_name"] = name[0].decode()
        self._loop.call_soon_threadsafe(self._stepped, error)

    def _stepped(self, error: SSL.Error | None) -> None:
        if self._socket.is_closing():
            return
        self._flush()
        if not self._at_end:
            self._socket.resume_reading()
        if error is None:
            self._inner = inner = self._make_inner()
            inner.connection_made(self)
            self.data_received(bytes(self._early))
            self._early.clear()
            if self._at_end:
                inner.eof_received()
                self.close()
        elif not isinstance(error, SSL.WantReadError):
            address = (self._socket.get_extra_info("peername") or [""])[0]
            self._handshakes.complaints.say(f"the TLS handshake with {address} failed: {error}")
            self._socket.close()
        elif self._at_end and not self._early:
            self._socket.close()
        else:
            self._await_client()
            if self._early:
                self.data_received(b"")

    def _decrypt(self, inner: asyncio.Protocol, data: bytes) -> None:
        try:
            if data:
                self._tls.bio_write(data)
            while True:
                inner.data_received(self._tls.recv(_RECORD_SIZE))
        except SSL.WantReadError:
            pass
        except SSL.Error:  # the client's goodbye too
            inner.eof_received()
            self.close()

    def _flush(self) -> None:
        with suppress(SSL.WantReadError):
            while not self._socket.is_closing():
                self._socket.write(data := self._tls.bio_read(2 * _RECORD_SIZE))
                if len(data) < 2 * _RECORD_SIZE:
                    return
