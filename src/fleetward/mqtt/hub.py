"""The life of connections: who gets in, who is evicted, and what follows when one ends."""

import asyncio
import uuid
from collections.abc import Callable
from typing import cast

from fleetward import times
from fleetward.access import Access
from fleetward.errors import FleetwardError, Forbidden, LimitExceeded, Throttled, Unauthenticated, Unavailable
from fleetward.fleet import Fleet, is_device_name
from fleetward.ingest import Intake
from fleetward.limits import Limit
from fleetward.mqtt import packets
from fleetward.mqtt.broker import LIFETIME, Broker
from fleetward.mqtt.cluster import LastWill, SharedBroker
from fleetward.mqtt.connection import Complaints, Connection
from fleetward.mqtt.conversation import Conversation
from fleetward.mqtt.doorkeeper import Doorkeeper
from fleetward.mqtt.journal import Journal
from fleetward.mqtt.metrics import CONNECTIONS, DEPARTURES
from fleetward.mqtt.packets import Connect
from fleetward.mqtt.presence import Presence
from fleetward.mqtt.pump import Pump
from fleetward.mqtt.requests import Departure, Listeners, Peer, notify
from fleetward.mqtt.rules import Reach, Rules, rights_of
from fleetward.mqtt.sessions import Session
from fleetward.mqtt.turns import Turns
from fleetward.mqtt.wire import V5, Cursor, Properties, Property, ProtocolError, Reason
from fleetward.storage import Storage

STRANGERS = Limit(
    "mqtt_unauthenticated", 10_000, "MQTT connections yet to authenticate; the oldest gives way"
)

_ABILITIES: Properties = {
    Property.MAXIMUM_QOS: 1,
    Property.MAXIMUM_PACKET_SIZE: packets.PACKET_SIZE.value,
    Property.SUBSCRIPTION_IDS_AVAILABLE: 0,
    Property.SHARED_SUBSCRIPTIONS_AVAILABLE: 0,
}
_REASONS = {
    Unauthenticated: Reason.BAD_PASSWORD,
    Forbidden: Reason.NOT_AUTHORIZED,
    LimitExceeded: Reason.QUOTA_EXCEEDED,
    Throttled: Reason.QUOTA_EXCEEDED,
    Unavailable: Reason.UNAVAILABLE,
}


class Hub:
    def __init__(
        self,
        storage: Storage,
        access: Access,
        fleet: Fleet,
        intake: Intake,
        execute: Callable[[LastWill], None],
    ) -> None:
        self.clock, self.intake = storage.clock, intake
        self.listeners = Listeners()
        self.complaints = Complaints()
        self.rules = Rules(intake)
        self.broker = (
            SharedBroker(storage, self.rules, self._evict, execute)
            if storage.shared
            else Broker(storage, self.rules, Journal(storage))
        )
        self.pump = Pump(intake, self.rules, self.broker)
        self.connections: set[Connection] = set()
        self.turns = Turns()
        self._doorkeeper = Doorkeeper(access, fleet, self.rules)
        self._presence = Presence(fleet)
        self._strangers: dict[Connection, None] = {}
        self._by_credential: dict[str, set[Connection]] = {}
        self._by_session: dict[Session, Connection] = {}
        self._delayed_wills: dict[str, tuple[asyncio.TimerHandle, Connection]] = {}

    @property
    def connection_count(self) -> int:
        return len(self._by_session)

    def add(self, connection: Connection) -> None:
        self.connections.add(connection)
        self._strangers[connection] = None
        if len(self._strangers) > STRANGERS.value:
            next(iter(self._strangers)).close(Departure.THROTTLED, text=STRANGERS.exceeded().message)

    def greet(self, connection: Connection, body: bytes) -> None:
        self.turns.spawn(connection, self._greet(connection, body))

    def remove(self, connection: Connection) -> None:
        """A closed connection has had its last turn, unless its will needs one more."""
        conversation = connection.conversation
        if conversation and conversation.session.link is conversation:
            conversation.session.link = None
            if self._leave_will(connection, conversation):
                return
        self._strangers.pop(connection, None)
        if conversation and self._by_session.get(conversation.session) is connection:
            self._part(connection, conversation)
        if conversation and conversation.will:
            return
        self.connections.discard(connection)
        if connection.credential:
            self._by_credential[connection.credential].remove(connection)
            if not self._by_credential[connection.credential]:
                del self._by_credential[connection.credential]

    def revoke(self, credential: str) -> None:
        for connection in list(self._by_credential.get(credential, ())):
            text = "the credential was revoked"
            if not (connection.conversation or connection.stopped):  # its CONNECT is under way
                _refuse(connection, Reason.NOT_AUTHORIZED, text)
            self.dismiss(connection, Departure.REVOKED, Reason.NOT_AUTHORIZED, text)

    def dismiss(self, connection: Connection, departure: Departure, reason: Reason, text: str) -> None:
        """Ends a connection without its will."""
        if conversation := connection.conversation:
            conversation.will = None
            if departure is Departure.REVOKED and conversation.session.left_at is None:
                conversation.session.lifetime = 0
            if self._delayed_wills.get(conversation.session.key, (None, None))[1] is connection:
                self._settle_will(conversation.session.key, publish=False)
        connection.close(departure, reason, text)

    async def _greet(self, connection: Connection, body: bytes) -> None:
        try:
            cursor = Cursor(body)
            connection.version = packets.read_version(cursor)
            connect = packets.read_connect(cursor, connection.version)
            try:
                await self._admit(connection, connect)
            except FleetwardError as error:
                raise ProtocolError(_REASONS.get(type(error), Reason.BAD_TOPIC), error.message) from None
        except ProtocolError as error:
            _refuse(connection, error.reason, error.text)
            raise

    async def _admit(self, connection: Connection, connect: Connect) -> None:
        if self.broker.journal.shared:
            # A credential's first use reads the database, which is far. The second look, from memory, is on
            # the loop, so that no revocation can pass between it and the connection's being listed.
            await asyncio.to_thread(self._doorkeeper.authenticate, connection, connect)
        principal = self._doorkeeper.authenticate(connection, connect)
        connection.credential = principal.credential
        self._by_credential.setdefault(principal.credential, set()).add(connection)
        self._strangers.pop(connection, None)
        client_id = connect.client_id or f"auto-{uuid.uuid4().hex}"
        self._doorkeeper.check(principal, connect, connection.version)

        held = False
        while not connection.stopped:
            if (session := self.broker.find(principal, client_id)) and (ending := self._take_over(session)):
                await asyncio.shield(ending)
                held = False
            elif held:
                break
            else:
                held = await self.broker.claim(principal, client_id, connect)
        # A claim that was under way during the revocation has fetched the session since it was erased.
        if connection.departure is Departure.REVOKED:
            self.broker.erase_offline({principal.credential})
        if connection.stopped:
            return
        asked = connect.properties.get(
            Property.SESSION_EXPIRY, 0 if connection.version == V5 or connect.clean else 1 << 32
        )
        seconds = min(asked, LIFETIME.value)
        session, resumed = self.broker.open(principal, client_id, connect.clean, seconds * times.SECOND)
        self._settle_will(session.key, publish=not resumed)

        acts = rights_of(principal).report is Reach.ALL and is_device_name(connect.client_id)
        device = principal.device or (client_id if acts else None)
        peer = Peer(
            client_id,
            principal,
            device,
            connection.address,
            connection.local_address,
            connection.version,
            str(uuid.uuid4()),
        )
        connection.conversation = session.link = Conversation(self, connection, peer, session, connect)
        self._by_session[session] = connection
        properties = dict(_ABILITIES)
        if seconds != asked:
            properties[Property.SESSION_EXPIRY] = seconds
        if not connect.client_id:
            properties[Property.ASSIGNED_CLIENT_ID] = client_id
        connection.write(packets.connack(connection.version, Reason.SUCCESS, resumed, properties))
        connection.expect_within(connect.keep_alive * 1.5)
        session.drain()
        CONNECTIONS.inc()
        self._presence.arrive(peer)
        notify(self.listeners.connect, peer)
        if resumed:
            notify(self.listeners.resume, peer, list(session.subscriptions))

    def _take_over(self, session: Session) -> asyncio.Future[None] | None:
        """Closes its connection, if it has one, and gives the future of that one's end."""
        if old := self._by_session.get(session):
            old.close(Departure.TAKEN_OVER, Reason.TAKEN_OVER, "another connection took this client id")
        return old.ended if old else None

    def _evict(self, session: Session, resumed: bool) -> asyncio.Future[None] | None:
        """Another node has taken the session. A will that would have waited is settled as by any return."""
        self._settle_will(session.key, publish=not resumed)
        if (old := self._by_session.get(session)) and (conversation := old.conversation):
            if resumed and session.lifetime and conversation.will and conversation.will.delay:
                conversation.will = None
            session.lifetime = 0
        return self._take_over(session)

    def _part(self, connection: Connection, conversation: Conversation) -> None:
        departure = cast(Departure, connection.departure)
        del self._by_session[conversation.session]
        self.broker.leave(conversation.session)
        connection.ended.set_result(None)
        CONNECTIONS.dec()
        DEPARTURES.labels(departure).inc()
        self._presence.depart(conversation.peer, departure)
        notify(self.listeners.disconnect, conversation.peer, departure)

    def _leave_will(self, connection: Connection, conversation: Conversation) -> bool:
        """Says whether it is being published now."""
        if not conversation.will:
            return False
        session = conversation.session
        if delay := min(conversation.will.delay, session.lifetime / times.SECOND):
            timer = asyncio.get_running_loop().call_later(delay, self._settle_will, session.key, True)
            self._delayed_wills[session.key] = timer, connection
        else:
            self._publish_will(connection)
        return not delay

    def _settle_will(self, session_key: str, publish: bool) -> None:
        if session_key in self._delayed_wills:
            timer, connection = self._delayed_wills.pop(session_key)
            timer.cancel()
            if publish:
                self._publish_will(connection)
            else:
                cast(Conversation, connection.conversation).will = None
                self.remove(connection)

    def _publish_will(self, connection: Connection) -> None:
        """As the connection's own last packet, so that every rule, route and mapping applies to it."""
        conversation, now = cast(Conversation, connection.conversation), self.clock()
        will, conversation.will = conversation.will, None
        assert will
        connection.buffer[:] = packets.publish(
            connection.version, will.to_message(now), now, packet_id=will.qos
        )
        connection.stopped = False
        connection.end_turn()


def _refuse(connection: Connection, reason: Reason, text: str) -> None:
    connection.write(packets.connack(connection.version, reason, False, {Property.REASON_TEXT: text}))
