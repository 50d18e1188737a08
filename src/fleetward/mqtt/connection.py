"""One connection's bytes.

A connection takes turns: it hands over the packets that it has, and hands over no more until all of those are
answered. That alone keeps answers in order, bounds its memory, slows it to the pace of the disk, and gives
every other connection its turn.
"""

import asyncio
import logging
import time
from typing import TYPE_CHECKING, cast

from fleetward.mqtt import packets
from fleetward.mqtt.requests import Departure
from fleetward.mqtt.wire import V3, ProtocolError, Reason

if TYPE_CHECKING:
    from fleetward.mqtt.conversation import Conversation
    from fleetward.mqtt.hub import Hub

log = logging.getLogger(__name__)

CONNECT_SECONDS = 20

_TURN = 64 << 10
_BACKLOG = 128 << 10
_LINGER_SECONDS = 5
_PING_SECONDS = 1
# After these, the packets that had already come still count.
_ORDERLY = (Departure.LOST, Departure.TAKEN_OVER, Departure.KEEP_ALIVE)
_WORTH_LOGGING = (Departure.CLIENT_ERROR, Departure.THROTTLED, Departure.SERVER_ERROR)


class Connection(asyncio.Protocol):
    def __init__(self, hub: "Hub") -> None:
        self.buffer = bytearray()
        self.version = V3
        self.conversation: Conversation | None = None
        self.credential: str | None = None
        self.departure: Departure | None = None
        self.stopped = False  # no further packet may take effect
        self.writable = True
        self.turn_size = 0
        self.sender_row = b""  # a cache, of and for `sender_table`
        self.sender_table: object = None
        self._hub, self._pump = hub, hub.pump.add
        self._loop = asyncio.get_running_loop()
        self.ended: asyncio.Future[None] = self._loop.create_future()
        self._idle = True
        self._reading = True
        self._at_end = False
        self.heard = 0.0
        self._timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.address = str((transport.get_extra_info("peername") or [""])[0])
        # Links that we give the client must use the name against which it has checked our certificate.
        self.local_address = str(
            transport.get_extra_info("server_name") or (transport.get_extra_info("sockname") or [""])[0]
        )
        plain = transport.get_extra_info("socket")
        self._descriptor: int = plain.fileno() if plain else -1
        self.heard = self._loop.time()
        self.expect_within(CONNECT_SECONDS)
        self._hub.add(self)

    def data_received(self, data: bytes) -> None:
        if self.departure:
            return
        buffer = self.buffer
        buffer += data
        if self._idle:
            # The usual case, a whole packet under 128 bytes, is worth sparing three calls.
            if (
                len(buffer) > 1
                and buffer[1] < min(128, len(buffer) - 1)
                and self.conversation
                and self.writable
            ):
                self._idle, self.turn_size = False, _TURN
                self._pump(self)
            else:
                self.end_turn()
        elif buffer == packets.PING:
            self._loop.call_later(_PING_SECONDS, self._answer_ping)
        if len(buffer) > _BACKLOG and self._reading and not (self._idle and self.writable):
            self._reading = False
            self.transport.pause_reading()

    def eof_received(self) -> bool:
        self._at_end = True
        if self._idle:
            self.end_turn()
        return True  # the other half can still carry the answers

    def connection_lost(self, exc: Exception | None) -> None:
        self.close(Departure.LOST)

    def pause_writing(self) -> None:
        self.writable = False

    def resume_writing(self) -> None:
        self.writable = True
        self._loop.call_soon(self._go_on)

    def write(self, data: bytes) -> None:
        if self.departure is None and not self.transport.is_closing():
            self.transport.write(data)

    def bare_descriptor(self) -> int:
        """The socket, if bytes may go straight to it at this moment, and otherwise -1."""
        transport = self.transport
        return -1 if transport.is_closing() or transport.get_write_buffer_size() else self._descriptor

    def end_turn(self) -> None:
        """Starts the next if there is a whole packet for it."""
        self._idle, self.heard = False, self._loop.time() if self.conversation else self.heard
        if self.buffer and (self.writable or self.departure) and self._begin_turn():
            return
        if self._at_end and self.writable:
            self.close(Departure.LOST)
        if self.departure:
            self._hub.remove(self)
            return
        self._idle = True
        if not self._reading and self.writable and not self.transport.is_closing():
            self._reading = True
            self.transport.resume_reading()

    def expect_within(self, seconds: float) -> None:
        """Closes the connection once it has been silent so long; never, for 0."""
        if self._timer:
            self._timer.cancel()
        silence = self._loop.time() - self.heard if self._idle else 0
        if seconds and silence >= seconds:
            self.close(
                Departure.KEEP_ALIVE, Reason.KEEP_ALIVE_TIMEOUT, f"nothing came for {seconds:g} seconds"
            )
        elif seconds and not self.departure:
            self._timer = self._loop.call_later(max(seconds - silence, 0.01), self.expect_within, seconds)

    def close(self, departure: Departure, reason: Reason | None = None, text: str = "") -> None:
        if departure not in _ORDERLY:
            self.stopped = True
            self.buffer.clear()
        if self.departure:
            if departure in (Departure.CLIENT, Departure.REVOKED):
                self.departure = departure
            return
        if reason and self.conversation:
            self.write(
                self.conversation.fit(lambda said: packets.disconnect(self.version, reason, said), text)
            )
        if departure in _WORTH_LOGGING:
            who = f"{self.conversation.peer.client_id!r} at " if self.conversation else ""
            self._hub.complaints.say(f"MQTT client {who}{self.address} was disconnected: {text!r}")
        self.departure = departure
        self.expect_within(0)
        if not self.transport.is_closing():
            if self.transport.get_write_buffer_size():
                self._loop.call_later(_LINGER_SECONDS, self.transport.abort)
            self.transport.close()
        if self._idle:
            self.end_turn()

    def fail(self, error: ProtocolError) -> None:
        self.close(Departure.CLIENT_ERROR, error.reason, error.text)

    def _begin_turn(self) -> bool:
        try:
            if self.conversation:
                if extent := packets.measure(self.buffer, packets.PACKET_SIZE):
                    self.turn_size = max(_TURN, extent[1])
                    self._pump(self)
            elif self.buffer[0] != packets.Header.CONNECT:
                hint = "; TLS has a port of its own" if self.buffer[0] == 0x16 else ""
                raise ProtocolError(Reason.PROTOCOL_ERROR, f"the first packet is not an MQTT CONNECT{hint}")
            elif extent := packets.measure(self.buffer, packets.CONNECT_SIZE):
                body = bytes(self.buffer[extent[0] : extent[1]])
                del self.buffer[: extent[1]]
                self._hub.greet(self, body)
        except ProtocolError as error:
            self.fail(error)
            return False
        return extent is not None

    def _answer_ping(self) -> None:
        """Out of turn, since a long wait for the disk must not look like a dead server."""
        if self.buffer == packets.PING and self.conversation and self.writable:
            self.write(packets.PONG)
            self.buffer.clear()

    def _go_on(self) -> None:
        if self.conversation:
            self.conversation.session.drain()
        if self._idle:
            self.end_turn()


class Complaints:
    """Logs at most a few lines a second, however many clients misbehave."""

    def __init__(self) -> None:
        self._period, self._said = 0, 0

    def say(self, text: str) -> None:
        if (period := int(time.monotonic()) // 10) != self._period:
            self._period, self._said = period, 0
        self._said += 1
        if self._said <= 50:
            log.warning("%s", text)
