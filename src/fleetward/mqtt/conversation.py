"""What the packets of an accepted connection do, one after another."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING, Literal, NamedTuple

from fleetward import times
from fleetward.errors import FleetwardError, Forbidden, Invalid, LimitExceeded, Throttled, Unavailable
from fleetward.fleet import check_device_name, is_device_name
from fleetward.ingest import SENDER, Sender, Sent, Unread, unmapped
from fleetward.mqtt import packets
from fleetward.mqtt.broker import LIFETIME
from fleetward.mqtt.connection import Connection
from fleetward.mqtt.packets import Connect, Header, Message
from fleetward.mqtt.requests import Departure, Peer, Request, notify
from fleetward.mqtt.rules import Reach, Route, rights_of
from fleetward.mqtt.sessions import Session
from fleetward.mqtt.topics import check_filter, check_topic, wildcard_parts
from fleetward.mqtt.wire import V5, Property, ProtocolError, Reason

if TYPE_CHECKING:
    from fleetward.mqtt.hub import Hub


STORED: Literal[True] = True
#: Of a packet's readings, if the pump took it for some. A refusal's cause is slow to find, so it comes later.
Outcome = Callable[[], FleetwardError | None] | Literal[True] | None

_WINDOW = 256
_PACKETS_AT_A_STRETCH = 16
# Refusing is slow work, so a turn with refusals is followed by a pause: a second for so many bytes.
_PENALTY_BYTES = 250_000
_LONGEST_PENALTY = 0.2
_REASONS: list[tuple[type[FleetwardError], Reason]] = [
    (Forbidden, Reason.NOT_AUTHORIZED),
    (Unread, Reason.BAD_TOPIC),
    (Invalid, Reason.BAD_PAYLOAD),
    (LimitExceeded, Reason.QUOTA_EXCEEDED),
    (Throttled, Reason.QUOTA_EXCEEDED),
    (FleetwardError, Reason.REFUSED),
]


class Packet(NamedTuple):
    header: int
    body: bytes
    outcome: Outcome

    @property
    def is_request(self) -> bool:
        """A message without readings."""
        return self.outcome is None and self.header & 0xF0 == Header.PUBLISH


class Conversation:
    def __init__(
        self, hub: "Hub", connection: Connection, peer: Peer, session: Session, connect: Connect
    ) -> None:
        principal = peer.principal
        self.connection, self.peer, self.session, self.will = connection, peer, session, connect.will
        self.sender = Sender(
            principal.device or connect.client_id, principal.device, principal.may_create_devices
        )
        self.may_report = rights_of(principal).report is not Reach.NONE
        self.window: int = min(_WINDOW, connect.properties.get(Property.RECEIVE_MAXIMUM, _WINDOW))
        self._hub, self._broker, self._version = hub, hub.broker, peer.version
        self._largest: int = connect.properties.get(Property.MAXIMUM_PACKET_SIZE, 1 << 30)
        self._explains = connect.properties.get(Property.REQUEST_PROBLEMS, 1) == 1
        self._serving = False
        self._penalty = 0.0
        # Answers wait here until what they promise is durable.
        self._answers: list[bytes] = []
        self._kept: list[Future[None]] = []
        self._journalled = False

    @property
    def accepting(self) -> bool:
        """Deliveries wait while a request is served, so that its reply comes before the news of it."""
        return self.connection.writable and not (self._serving or self.connection.departure)

    def send(self, message: Message, packet_id: int = 0, duplicate: bool = False) -> bool:
        now = self._hub.clock()
        data = packets.publish(self._version, message, now, packet_id, duplicate)
        if sendable := len(data) <= self._largest and not message.has_expired(now):
            self.connection.write(data)
        return sendable

    def fit(self, build: Callable[[str], bytes], text: str) -> bytes:
        """A packet with its explanation, if the client takes one of that size."""
        packet = build(text.replace("\0", "")[:1_000] if self._explains else "")
        return packet if len(packet) <= self._largest else build("")

    def begin_turn(self, turn: list[Packet]) -> None:
        self._hub.turns.add(self, turn)

    async def take_turn(self, turn: list[Packet]) -> None:
        try:
            for count, packet in enumerate(turn, 1):
                if self.connection.stopped:
                    break
                await self._handle(packet)
                if count % _PACKETS_AT_A_STRETCH == 0:
                    await asyncio.sleep(0)
        finally:
            await self._flush()
        if self._penalty and not self.connection.departure:
            await asyncio.sleep(min(self._penalty, _LONGEST_PENALTY))
        self._penalty = 0

    async def _handle(self, packet: Packet) -> None:
        header, body, outcome = packet
        if header & 0xF0 == Header.PUBLISH:
            await self._publish(
                *packets.read_publish(header, body, self._version, self._hub.clock()),
                outcome() if callable(outcome) else outcome,
            )
        elif header == Header.PUBACK:
            self.session.acknowledge(int.from_bytes(body[:2]))
        elif header == Header.PINGREQ:
            self._answers.append(packets.PONG)
        elif header == Header.SUBSCRIBE:
            await self._subscribe(body)
        elif header == Header.UNSUBSCRIBE:
            await self._unsubscribe(body)
        elif header == Header.DISCONNECT:
            await self._disconnect(body)
        else:
            raise ProtocolError(
                Reason.PROTOCOL_ERROR, f"no packet that starts with 0x{header:02X} is expected here"
            )

    async def _publish(
        self, message: Message, packet_id: int, outcome: FleetwardError | Literal[True] | None
    ) -> None:
        try:
            check_topic(message.topic)
        except FleetwardError as error:
            raise ProtocolError(Reason.BAD_TOPIC, error.message) from None
        reason, text = Reason.SUCCESS, ""
        try:
            if outcome is None:
                reason = await self._pass_on(message)
            elif outcome is STORED or isinstance(outcome, Unread):
                if not self._fan_out(message) and outcome is not STORED:
                    self._keep(message, outcome)
            else:
                raise outcome
        except Unavailable:
            raise
        except FleetwardError as error:
            reason, text = next(code for kind, code in _REASONS if isinstance(error, kind)), error.message
            await self._refuse(message, error, trespass=outcome is None and isinstance(error, Forbidden))
        if packet_id:
            self._answers.append(self.fit(partial(packets.puback, self._version, packet_id, reason), text))

    async def _pass_on(self, message: Message) -> Reason:
        """A message in which the pump saw no readings."""
        topic = message.topic
        route, source, *_ = self._hub.rules.check_publish(self.peer.principal, topic)
        if route:
            await self._serve(route, message)
        elif source and (message.payload or not message.retain):
            if source.device not in (None, SENDER):
                check_device_name(source.device)
            raise Invalid(f"the mapping of {topic} changed as the message came; replay it, or send it again")
        elif not self._fan_out(message):
            self._keep(message, unmapped(topic))
            return Reason.NO_SUBSCRIBERS
        return Reason.SUCCESS

    def _fan_out(self, message: Message) -> bool:
        """Says whether the message went anywhere."""
        before = self._broker.journal.changes
        subscribed = self._broker.publish(message, self.session)
        self._journalled |= self._broker.journal.changes != before
        return subscribed or message.retain

    async def _serve(self, route: Route, message: Message) -> None:
        def reply(topic: str, payload: bytes) -> None:
            self.send(Message(topic, payload))

        await self._flush()
        parts = wildcard_parts(route.topic_filter, message.topic)
        self._serving = True
        try:
            await route.handler(Request(message.topic, parts, message.payload, self.peer, reply))
        finally:
            self._serving = False
            self.session.drain()

    async def _refuse(self, message: Message, error: FleetwardError, trespass: bool) -> None:
        """MQTT 3.1.1's PUBACK cannot say no, so there a refused message is kept or not acknowledged."""
        self._penalty += message.size / _PENALTY_BYTES
        told = self._version == V5 and message.qos
        if trespass:
            if not told:
                raise ProtocolError(Reason.NOT_AUTHORIZED, error.message)
            return
        if isinstance(error, Unread) and message.qos:
            # Nobody could have got it, so it must not be dropped for want of room.
            error = Invalid(error.message)
        if not self._keep(message, error) and message.qos and not told:
            await self._flush()
            text = f"no room for more refused messages (see `fleetward refused list`): {error.message}"
            self.connection.close(Departure.THROTTLED, Reason.QUOTA_EXCEEDED, text)

    def _keep(self, message: Message, cause: FleetwardError) -> bool:
        intake = self._hub.intake
        owner = self.peer.principal.device or self._hub.rules.meaning(message.topic).owner
        share = (
            owner
            if owner and is_device_name(owner)
            else self.sender.name or f"key {self.peer.principal.credential}"
        )
        sent = Sent(message.topic, message.payload, int(intake.arrivals(1)[0]), self.sender)
        if kept := intake.refused.keep(share, sent, cause):
            self._kept.append(kept)
        return kept is not None

    async def _subscribe(self, body: bytes) -> None:
        packet_id, wanted = packets.read_subscribe(body, self._version)
        codes: list[int] = []
        granted, with_retained, text = [], [], ""
        for topic_filter, subscription, retain_handling in wanted:
            try:
                check_filter(topic_filter)
                if topic_filter.startswith("$share/"):
                    raise Invalid("shared subscriptions are not supported")
                self._hub.rules.check_subscribe(self.peer.principal, topic_filter)
                new = self._broker.subscribe(self.session, topic_filter, subscription)
            except FleetwardError as error:
                text, reason = error.message, next(code for kind, code in _REASONS if isinstance(error, kind))
                codes.append(Reason.BAD_FILTER if isinstance(error, Invalid) else reason)
                continue
            codes.append(subscription.qos)
            granted.append(topic_filter)
            if retain_handling == 0 or (retain_handling == 1 and new):
                with_retained.append(topic_filter)
        # Deliveries wait for the SUBACK. The retained are offered before any message that is newer.
        self._serving = True
        if granted:
            await self._broker.settle()
        for topic_filter in with_retained:
            self._broker.send_retained(self.session, topic_filter)
        await self._confirm(self.fit(partial(packets.suback, self._version, packet_id, codes), text))
        if granted:
            notify(self._hub.listeners.subscribe, self.peer, granted)

    async def _unsubscribe(self, body: bytes) -> None:
        packet_id, filters = packets.read_unsubscribe(body, self._version)
        found = [self._broker.unsubscribe(self.session, topic_filter) for topic_filter in filters]
        codes = [Reason.SUCCESS if each else Reason.NO_SUBSCRIPTION for each in found]
        await self._confirm(packets.unsuback(self._version, packet_id, codes))
        if ended := [topic_filter for topic_filter, each in zip(filters, found, strict=True) if each]:
            notify(self._hub.listeners.unsubscribe, self.peer, ended)

    async def _confirm(self, answer: bytes) -> None:
        self._answers.append(answer)
        self._journalled |= bool(self.session.lifetime)
        await self._flush()
        self._serving = False
        self.session.drain()

    async def _disconnect(self, body: bytes) -> None:
        reason, properties = packets.read_disconnect(body, self._version)
        if reason == Reason.SUCCESS:
            self.will = None
        if self.session.lifetime and Property.SESSION_EXPIRY in properties:
            self.session.lifetime = min(properties[Property.SESSION_EXPIRY], LIFETIME.value) * times.SECOND
        await self._flush()
        self.connection.close(Departure.CLIENT)

    async def _flush(self) -> None:
        answers, kept, journalled = self._answers, self._kept, self._journalled
        self._answers, self._kept, self._journalled = [], [], False
        for future in kept:
            await asyncio.wrap_future(future)
        if journalled and (answers or self._broker.journal.shared):
            await self._broker.journal.synced()
        self.connection.write(b"".join(answers))
