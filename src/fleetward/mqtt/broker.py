"""Sessions, their subscriptions, and handing a message to each. It runs on the event loop."""

from dataclasses import replace
from itertools import count
from typing import Any

from sqlalchemy import select

from fleetward import times
from fleetward.access import Principal
from fleetward.limits import Limit
from fleetward.mqtt import tables
from fleetward.mqtt.journal import Journal
from fleetward.mqtt.packets import SUBSCRIPTIONS, Message, Subscription
from fleetward.mqtt.retained import Retained
from fleetward.mqtt.rules import Rules, session_owner, session_realm
from fleetward.mqtt.sessions import Delivery, Queues, Session
from fleetward.mqtt.topics import FilterTree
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
    def __init__(self, storage: Storage, rules: Rules) -> None:
        self.journal = Journal(storage)
        self.retained = Retained(self.journal)
        self.generation = 0  # counts up when a filter gets its first subscriber or loses its last
        self._storage, self._rules = storage, rules
        self._queues = Queues(self.journal)
        self._realms: dict[str, dict[str, Session]] = {}
        self._offline: dict[str, dict[Session, None]] = {}  # of each realm, longest gone first
        self._subscribers = FilterTree[dict[Session, Subscription]]()

    def load(self) -> None:
        now, by_key = self._storage.clock(), {}
        with self._storage.state.read() as db:
            for row in db.execute(select(tables.sessions).order_by(tables.sessions.c.left_at)):
                session = by_key[row.key] = Session.restore(self._queues, row, now)
                self._realms.setdefault(session.realm, {})[session.client_id] = session
                self._offline.setdefault(session.realm, {})[session] = None
                for topic_filter, subscription in session.subscriptions.items():
                    self._subscribers.setdefault(topic_filter, {})[session] = subscription
            for row in db.execute(select(tables.queued).order_by(tables.queued.c.key)):
                self._queues.numbers = count(int(row.key) + 1)
                if row.session in by_key:
                    by_key[row.session].enqueue(Delivery(_message(row), row.key))
            for row in db.execute(select(tables.retained)):
                self.retained.restore(_message(row), row.device)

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
        if new := topic_filter not in session.subscriptions:
            (DEVICE_SUBSCRIPTIONS if session.device else SUBSCRIPTIONS).check(len(session.subscriptions) + 1)
        subscribers = self._subscribers.setdefault(topic_filter, {})
        self.generation += not subscribers
        subscribers[session] = session.subscriptions[topic_filter] = subscription
        session.save()
        return new

    def unsubscribe(self, session: Session, topic_filter: str) -> bool:
        if not session.subscriptions.pop(topic_filter, None):
            return False
        subscribers = self._subscribers.setdefault(topic_filter, {})
        del subscribers[session]
        if not subscribers:
            self._subscribers.remove(topic_filter)
            self.generation += 1
        session.save()
        return True

    def has_subscriber(self, topic: str) -> bool:
        return self._subscribers.matches(topic)

    def send_retained(self, session: Session, topic: str) -> None:
        message = self.retained.get(topic, self._storage.clock())
        if message and self._rules.may_receive(session.device, topic):
            session.offer(replace(message, qos=min(message.qos, session.subscriptions[topic].qos)))

    def publish(self, message: Message, sender: Session | None = None, device: str | None = None) -> bool:
        """Says whether anyone subscribes. A session with overlapping filters gets it once."""
        if message.retain:
            self.retained.put(message, sender.device if sender else device)
        wanted: dict[Session, tuple[int, bool]] = {}
        for subscribers in self._subscribers.match(message.topic):
            for session, subscription in subscribers.items():
                if not (subscription.no_local and session is sender):
                    qos, retain = wanted.get(session, (0, False))
                    wanted[session] = max(qos, subscription.qos), retain or subscription.keep_retain
        for session, (qos, retain) in wanted.items():
            if self._rules.may_receive(session.device, message.topic):
                unchanged = qos >= message.qos and retain >= message.retain
                session.offer(
                    message
                    if unchanged
                    else replace(message, qos=min(qos, message.qos), retain=retain and message.retain)
                )
        return bool(wanted)

    def _make_room(self, realm: str, limit: Limit) -> None:
        if len(self._realms.get(realm, ())) >= limit.value:
            if not self._offline.get(realm):
                raise limit.exceeded()
            self._erase(next(iter(self._offline[realm])))

    def _erase(self, session: Session) -> None:
        session.erase()
        for topic_filter in list(session.subscriptions):
            self.unsubscribe(session, topic_filter)
        del self._offline[session.realm][session], self._realms[session.realm][session.client_id]
        if not self._realms[session.realm]:
            del self._offline[session.realm], self._realms[session.realm]


def _message(row: Any) -> Message:
    return Message(row.topic, row.payload, row.qos, row.retain, row.properties, row.expires)
