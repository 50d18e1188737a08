"""The gateway as the server and the other adapters see it."""

import asyncio
import json
import logging
import socket
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from OpenSSL import SSL

from fleetward import times
from fleetward.access import Access, Principal
from fleetward.errors import FleetwardError
from fleetward.fleet import Fleet
from fleetward.ingest import Intake, Sender, Unread
from fleetward.mqtt.cluster import LastWill
from fleetward.mqtt.connection import Connection
from fleetward.mqtt.hub import Hub
from fleetward.mqtt.packets import PACKET_SIZE, Message
from fleetward.mqtt.requests import Departure, Handler, Peer, Request
from fleetward.mqtt.rules import TIME_ANSWER, TIME_REQUEST
from fleetward.mqtt.streams import StreamTransport
from fleetward.mqtt.tls import Handshakes, TlsLayer
from fleetward.mqtt.topics import check_topic, wildcard_parts
from fleetward.mqtt.wire import V5, Reason
from fleetward.storage import Service, Storage

log = logging.getLogger(__name__)

_BACKLOG = 16_384
_SWEEP_SECONDS = 60
_DELETION_SECONDS = 3_600
# Each write gives up the GIL, and may have to wait for it.
_PUBLISHES_AT_A_STRETCH = 16
_SHUTDOWN_SECONDS = 5


class Gateway(Service):
    """Routes, filters and listeners are added before it listens. Listeners run on the event loop."""

    def __init__(self, storage: Storage, access: Access, fleet: Fleet, intake: Intake) -> None:
        self._storage, self._access = storage, access
        self._hub = Hub(storage, access, fleet, intake, self._execute)
        self._handshakes = Handshakes(self._hub.complaints)
        self._loop: asyncio.AbstractEventLoop | None = None
        self._servers: list[asyncio.Server] = []
        self._outbox = deque[tuple[Message, bool]]()
        self._draining = False
        self._revoked: set[str] = set()
        self._wills: set[asyncio.Task[None]] = set()
        self._sweep: asyncio.Handle | None = None
        access.on_revoke(lambda credential: self._soon(self._revoke, credential))
        self.route(TIME_REQUEST, self._tell_time)
        self.protect(TIME_ANSWER)

    def start(self) -> None:
        self._hub.broker.load()
        self._storage.worker("expired-retained", self._hub.broker.retained.delete_expired, _DELETION_SECONDS)

    @property
    def connection_count(self) -> int:
        return self._hub.connection_count

    def route(self, topic_filter: str, handler: Handler) -> None:
        """A message on a routed topic goes to the handler alone, and is acknowledged when that returns."""
        self._hub.rules.add_route(topic_filter, handler)

    def reserve(self, topic_filter: str) -> None:
        """Nobody may subscribe to these topics or, unless they are routed, publish on them."""
        self._hub.rules.reserve(topic_filter)

    def protect(self, topic_filter: str) -> None:
        """Only the server publishes on these topics, as on all that start with `$`."""
        self._hub.rules.protect(topic_filter)

    def on_connect(self, listener: Callable[[Peer], None]) -> None:
        self._hub.listeners.connect.append(listener)

    def on_disconnect(self, listener: Callable[[Peer, Departure], None]) -> None:
        self._hub.listeners.disconnect.append(listener)

    def on_resume(self, listener: Callable[[Peer, list[str]], None]) -> None:
        """Hears of a connection that takes up an earlier session, and of that one's filters."""
        self._hub.listeners.resume.append(listener)

    def on_subscribe(self, listener: Callable[[Peer, list[str]], None]) -> None:
        self._hub.listeners.subscribe.append(listener)

    def on_unsubscribe(self, listener: Callable[[Peer, list[str]], None]) -> None:
        self._hub.listeners.unsubscribe.append(listener)

    def has_subscriber(self, topic: str, here: bool = False) -> bool:
        """From any thread. A session that is offline counts. `here` leaves out those of other nodes."""
        return self.count_filters(topic, here) > 0

    def count_filters(self, topic: str, here: bool = False) -> int:
        """How many subscribed filters match. A filter counts alike for each topic that it matches."""
        return self._hub.broker.count_filters(topic, here)

    def publish(
        self,
        topic: str,
        payload: bytes,
        qos: int = 1,
        retain: bool = False,
        expires_at: int | None = None,
        here: bool = False,
    ) -> None:
        """From any thread, at once, in the order of the calls. Nobody is sent it after `expires_at`."""
        if retain or self.has_subscriber(topic, here):
            self._outbox.append((Message(topic, payload, qos, retain, expires=expires_at), here))
            if not self._draining:
                self._draining = True
                self._soon(self._drain)

    async def inject(
        self, principal: Principal, topic: str, payload: bytes, qos: int = 1, retain: bool = False
    ) -> None:
        """Does what the message would if `principal` had sent it over MQTT, and raises any refusal."""
        check_topic(topic)
        PACKET_SIZE.check(len(payload))
        await self._inject(
            principal, principal.device or principal.credential, Message(topic, payload, qos, retain)
        )

    async def listen(self, sock: socket.socket, accept_tls: Callable[[], SSL.Connection] | None) -> None:
        loop = asyncio.get_running_loop()
        if self._loop is None:
            self._loop = loop
            self._hub.broker.begin()
            self._drain()
            self._erase_sessions()
        # For clients that ask for no keep-alive of MQTT's own. Accepted sockets inherit it.
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        protocol: Callable[[], asyncio.Protocol] = partial(Connection, self._hub)
        if accept_tls:
            protocol = partial(TlsLayer, accept_tls, self._handshakes, protocol)
        self._servers.append(await loop.create_server(protocol, sock=sock, backlog=_BACKLOG))

    async def serve_stream(
        self,
        incoming: AsyncIterator[bytes],
        send: Callable[[bytes], Awaitable[None]],
        address: str,
        local_address: str,
    ) -> None:
        """Serves one connection until it ends."""
        transport = StreamTransport(
            Connection(self._hub),
            {"peername": (address, 0), "sockname": (local_address, 0)},
        )
        await transport.run(incoming, send)

    async def shutdown(self) -> None:
        for server in self._servers:
            server.close()
        self._handshakes.close()
        for connection in list(self._hub.connections):
            self._hub.dismiss(connection, Departure.SHUTDOWN, Reason.SHUTTING_DOWN, "the server is stopping")
        if ending := [connection.ended for connection in self._hub.connections if connection.conversation]:
            await asyncio.wait(ending, timeout=_SHUTDOWN_SECONDS)
        while self._outbox:
            self._drain()
        self._loop = None
        if self._sweep:
            self._sweep.cancel()
        await self._hub.broker.close()

    async def _inject(self, principal: Principal, name: str, message: Message) -> None:
        rules, broker, topic, payload = self._hub.rules, self._hub.broker, message.topic, message.payload
        route, source, *_ = rules.check_publish(principal, topic)
        if route:
            peer = Peer(name, principal, principal.device, "", "", V5, "")
            parts = wildcard_parts(route.topic_filter, topic)
            await route.handler(Request(topic, parts, payload, peer, reply=lambda _topic, _payload: None))
            return
        if source and (payload or not message.retain):
            with suppress(Unread):
                await self._hub.intake.post_message(
                    source, payload, Sender(name, principal.device, principal.may_create_devices)
                )
        broker.publish(message, device=principal.device)
        await broker.journal.synced()

    def _execute(self, will: LastWill) -> None:
        async def execute() -> None:
            message = will.message
            if message.expires is not None:
                message = replace(message, expires=self._hub.clock() + message.expires)
            try:
                principal = await asyncio.to_thread(self._access.principal_of, will.credential)
                await self._inject(principal, will.sender, message)
            except FleetwardError as error:
                self._hub.complaints.say(f"the will of {will.sender!r} was not published: {error.message}")

        self._wills.add(task := asyncio.create_task(execute()))
        task.add_done_callback(self._wills.discard)

    def _soon(self, callback: Callable[..., None], *arguments: object) -> None:
        if loop := self._loop:
            loop.call_soon_threadsafe(callback, *arguments)

    def _drain(self) -> None:
        self._draining = False
        for _ in range(min(len(self._outbox), _PUBLISHES_AT_A_STRETCH)):
            message, here = self._outbox.popleft()
            try:
                self._hub.broker.publish(message, here=here)
            except FleetwardError as error:
                log.error("a message on %r was not published: %s", message.topic, error.message)
        if self._outbox:
            self._draining = True
            self._soon(self._drain)

    def _revoke(self, credential: str) -> None:
        self._hub.revoke(credential)
        if not self._revoked:
            self._soon(self._erase_sessions)  # once for all that are revoked together
        self._revoked.add(credential)

    def _erase_sessions(self) -> None:
        revoked, self._revoked = self._revoked, set()
        self._hub.broker.erase_offline(revoked)
        if self._sweep:
            self._sweep.cancel()
        self._sweep = asyncio.get_running_loop().call_later(_SWEEP_SECONDS, self._erase_sessions)

    async def _tell_time(self, request: Request) -> None:
        now = self._hub.clock()
        answer = {"ts": now // times.MILLISECOND, "time": times.format_instant(now)}
        request.reply(request.topic.removesuffix("/get"), json.dumps(answer).encode())
