"""Sessions, their subscriptions, and handing a message to each. It runs on the event loop."""

from dataclasses import replace
from typing import Any

from sqlalchemy import select

from fleetward import times
from fleetward.access import Principal
from fleetward.limits import Limit
from fleetward.mqtt import tables
from fleetward.mqtt.journal import Journal
from fleetward.mqtt.packets import SUBSCRIPTIONS, Connect, Message, Subscription
from fleetward.mqtt.retained import Retained
from fleetward.mqtt.rules import Rules, session_owner, session_realm
from fleetward.mqtt.sessions import Delivery, Queues, Session
from fleetward.mqtt.subscribers import Subscribers
from fleetward.storage import Storage

DEVICE_SUBSCRIPTIONS = Limit("mqtt_device_subscriptions", 100, "subscriptions in a device's MQTT session")
DEVICE_SESSIONS = Limit(
    "mqtt_device_sessions", 16, "MQTT sessions of one device, besides that under its own name"
)
KEY_SESSIONS = Limit("mqtt_key_sessions", 500_000, "MQTT sessions of one key, or of all operators")
LIFETIME = Limit(
    "mqtt_session_seconds", 7 * times.DAY // times.SECOND, "seconds that an MQTT session is kept offline"
)


class Broker:
    """A single node's. `cluster.SharedBroker` adds the sessions that other nodes hold."""

    def __init__(self, storage: Storage, rules: Rules, journal: Journal) -> None:
        self.journal = journal
        self.retained = Retained(storage, journal)
        self._storage, self._rules = storage, rules
        self._queues = Queues(journal)
        self._realms: dict[str, dict[str, Session]] = {}
        self._offline: dict[str, dict[Session, None]] = {}  # of each realm, longest gone first
        self._subscribers = Subscribers[Session]()

    @property
    def generation(self) -> int:
        """Counts up whenever `count_filters` may have changed."""
        return self._subscribers.generation

    def load(self) -> None:
        with self._storage.state.read() as db:
            rows = db.execute(select(tables.sessions).order_by(tables.sessions.c.left_at))
            by_key = {row.key: self._restore(row) for row in rows}
            for row in db.execute(select(tables.queued).order_by(tables.queued.c.key)):
                self.journal.count_past(row.key)
                if row.session in by_key:
                    by_key[row.session].enqueue(Delivery(tables.message_of(row), row.key))

    def begin(self) -> None:
        """The event loop is ready for clients."""

    async def close(self) -> None:
        await self.journal.close()

    async def claim(self, principal: Principal, client_id: str, connect: Connect) -> bool:
        """Says whether this node holds the session now, and so may `open` it."""
        return True

    async def settle(self) -> None:
        """Returns once every publisher goes by the subscriptions made so far."""

    def find(self, principal: Principal, client_id: str) -> Session | None:
        return self._realms.get(session_realm(principal, client_id), {}).get(client_id)

    def open(self, principal: Principal, client_id: str, clean: bool, lifetime: int) -> tuple[Session, bool]:
        """Also says whether the session is an earlier one. Its earlier connection must have ended."""
        realm, owner = session_realm(principal, client_id), session_owner(principal)
        session = self.find(principal, client_id)
        if session and (clean or session.owner != owner or session.has_expired(self._storage.clock())):
            self._erase(session)
            session = None
        resumed = session is not None
        if session:
            del self._offline[realm][session]
        else:
            self._make_room(realm, DEVICE_SESSIONS if realm and principal.device else KEY_SESSIONS)
            session = Session(self._queues, realm, client_id, owner, principal.credential, principal.device)
            self._realms.setdefault(realm, {})[client_id] = session
        session.credential, session.lifetime, session.left_at = principal.credential, lifetime, None
        session.save()
        return session, resumed

    def leave(self, session: Session) -> None:
        if session.gone:
            return
        session.detach(self._storage.clock())
        self._offline.setdefault(session.realm, {})[session] = None
        if not session.lifetime:
            self._erase(session)

    def erase_offline(self, credentials: set[str]) -> None:
        """Those that have expired, and those of these revoked credentials."""
        now = self._storage.clock()
        for sessions in list(self._offline.values()):
            for session in [
                each for each in sessions if each.credential in credentials or each.has_expired(now)
            ]:
                self._erase(session)

    def subscribe(self, session: Session, topic_filter: str, subscription: Subscription) -> bool:
        """Says whether it is new."""
        if session.gone:
            return False
        if new := topic_filter not in session.subscriptions:
            (DEVICE_SUBSCRIPTIONS if session.device else SUBSCRIPTIONS).check(len(session.subscriptions) + 1)
        session.subscriptions[topic_filter] = subscription
        self._subscribers.add(topic_filter, session, subscription)
        session.save()
        return new

    def unsubscribe(self, session: Session, topic_filter: str) -> bool:
        if not session.subscriptions.pop(topic_filter, None):
            return False
        self._subscribers.remove(topic_filter, session)
        session.save()
        return True

    def count_filters(self, topic: str, here: bool = False) -> int:
        return self._subscribers.count_filters(topic)

    def send_retained(self, session: Session, topic: str) -> None:
        message, subscription = self.retained.get(topic), session.subscriptions.get(topic)
        if message and subscription and self._rules.may_receive(session.device, topic):
            session.offer(replace(message, qos=min(message.qos, subscription.qos)))

    def publish(
        self, message: Message, sender: Session | None = None, device: str | None = None, here: bool = False
    ) -> bool:
        """Says whether anyone subscribes."""
        if message.retain:
            self.retained.put(message, sender.device if sender else device)
        copies = self._subscribers.copies(message, sender)
        for session, copy in copies.items():
            if self._rules.may_receive(session.device, message.topic):
                session.offer(copy)
        return bool(copies)

    def _restore(self, row: Any) -> Session:
        session = Session.restore(self._queues, row, self._storage.clock())
        self._add_offline(session)
        return session

    def _add_offline(self, session: Session) -> None:
        self._realms.setdefault(session.realm, {})[session.client_id] = session
        self._offline.setdefault(session.realm, {})[session] = None
        for topic_filter, subscription in session.subscriptions.items():
            self._subscribers.add(topic_filter, session, subscription)

    def _make_room(self, realm: str, limit: Limit) -> None:
        if len(self._realms.get(realm, ())) >= limit.value:
            if not self._offline.get(realm):
                raise limit.exceeded()
            self._erase(next(iter(self._offline[realm])))

    def _erase(self, session: Session) -> None:
        session.erase()
        self._forget(session)

    def _forget(self, session: Session) -> None:
        for topic_filter in list(session.subscriptions):
            self.unsubscribe(session, topic_filter)
        self._offline.get(session.realm, {}).pop(session, None)
        del self._realms[session.realm][session.client_id]
        if not self._realms[session.realm]:
            self._offline.pop(session.realm, None)
            del self._realms[session.realm]
