"""The broker of one node among several: sessions come and go, and messages cross to the other nodes."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from types import SimpleNamespace

from fleetward import times
from fleetward.access import Principal
from fleetward.mqtt import tables
from fleetward.mqtt.broker import Broker
from fleetward.mqtt.cluster.directory import Directory
from fleetward.mqtt.cluster.holders import Claim, Holders, LastWill, Taken
from fleetward.mqtt.cluster.inbox import Inbox
from fleetward.mqtt.cluster.journal import Hearing, Parcel, SharedJournal
from fleetward.mqtt.cluster.roll_call import RollCall
from fleetward.mqtt.journal import Row
from fleetward.mqtt.packets import Connect, Message
from fleetward.mqtt.rules import Rules, session_realm
from fleetward.mqtt.sessions import Delivery, Session, session_key
from fleetward.storage import Storage

_MESSAGES = "mqtt-messages"
_ADOPTION_SECONDS = 1


class SharedBroker(Broker):
    journal: SharedJournal

    def __init__(
        self,
        storage: Storage,
        rules: Rules,
        evict: Callable[[Session, bool], Awaitable[None] | None],
        execute: Callable[[LastWill], None],
    ) -> None:
        """`evict` ends the connection of a session that has moved away, and is told if it was resumed.
        `execute` publishes the will of a client whose node has died."""
        self._evict, self._execute = evict, execute
        self._inbox = inbox = Inbox()
        self._directory = Directory(storage)
        self._holders = Holders(storage, self._directory, inbox.caller(self._give_up))
        hearing = Hearing(inbox.caller(self._receive), inbox.caller(self._retain), inbox.caller(self._hold))
        super().__init__(storage, rules, SharedJournal(storage, self._directory, self._holders, hearing))
        self._roll_call = RollCall(storage, inbox, self._finish_work)
        self._outgoing: dict[int, list[Parcel]] = {}
        self._leaving: set[asyncio.Future[None]] = set()
        self._contested: set[str] = set()  # just taken from other nodes, which may not know it yet
        self._departures = 0
        storage.bus.subscribe(_MESSAGES, hearing.parcels)
        departed = storage.channel("mqtt-node-gone", self._note_departure)
        storage.nodes.on_gone(departed.announce)

    @property
    def generation(self) -> int:
        return super().generation + self._directory.subscribers.generation

    def load(self) -> None:
        adopted_up_to = -1

        def adopt() -> bool:
            nonlocal adopted_up_to
            departures = self._departures
            if departures == adopted_up_to or not self._inbox.is_open:
                return False
            if not (more := self._holders.adopt_orphans(self._inbox.caller(self._adopt))):
                adopted_up_to = departures
            return more

        self._storage.worker("mqtt-orphans", adopt, _ADOPTION_SECONDS)

    def begin(self) -> None:
        self._inbox.open()

    async def close(self) -> None:
        self._inbox.close()
        await super().close()

    async def claim(self, principal: Principal, client_id: str, connect: Connect) -> bool:
        key, will = session_key(session_realm(principal, client_id), client_id), None
        if connect.will:
            sender = principal.device or client_id
            will = LastWill(principal.credential, sender, connect.will.to_message(0), connect.will.delay)
        await self.journal.claim(key, lambda: Claim(not connect.clean, will, bool(self._session(key))))
        if key in self._contested:
            # The old connection's will must not come after what the new one publishes.
            self._contested.discard(key)
            await self._roll_call.take()
        return bool(self._session(key))

    async def settle(self) -> None:
        await self.journal.synced()
        await self._roll_call.take()

    def count_filters(self, topic: str, here: bool = False) -> int:
        return super().count_filters(topic) + (
            0 if here else self._directory.subscribers.count_filters(topic)
        )

    def publish(
        self, message: Message, sender: Session | None = None, device: str | None = None, here: bool = False
    ) -> bool:
        subscribed = super().publish(message, sender, device)
        if here:
            return subscribed
        # The server's own messages stand for work, whatever QoS their subscribers asked for.
        precious = message.retain or (message.qos and sender is None)
        for key, copy in self._directory.subscribers.copies(message, None).items():
            if self._session(key) or not (entry := self._directory.entries.get(key)):
                continue
            subscribed = True
            if not self._rules.may_receive(entry.device, message.topic):
                continue
            if copy.qos or precious:
                self.journal.send(key, copy, lasting=entry.lasting and copy.qos > 0)
            elif entry.node is not None:
                if not self._outgoing:
                    asyncio.get_running_loop().call_soon(self._send_outgoing)
                self._outgoing.setdefault(entry.node, []).append(Parcel(key, copy))
        return subscribed

    def _session(self, key: str) -> Session | None:
        realm, _, client_id = key.partition("/")
        return self._realms.get(realm, {}).get(client_id)

    def _send_outgoing(self) -> None:
        outgoing, self._outgoing = self._outgoing, {}
        for node, parcels in outgoing.items():
            self._storage.bus.send(node, _MESSAGES, parcels)

    def _receive(self, parcels: list[Parcel]) -> None:
        for key, message, row in parcels:
            if not (session := self._session(key)):
                continue
            # It may be a new session under the old key, and another owner's.
            wanted = self._subscribers.includes(message.topic, session)
            if wanted and self._rules.may_receive(session.device, message.topic) and session.takes(message):
                session.enqueue(Delivery(message, row))
            elif row:
                self.journal.unqueue(row)

    def _retain(self, rows: dict[str, Row | None]) -> None:
        """This node's own too, since the last to commit must win everywhere."""
        for topic, row in rows.items():
            if not self.journal.is_pending(topic):
                message = tables.message_of(SimpleNamespace(**row)) if row else Message(topic, b"")
                self.retained.remember(message, row["device"] if row else None)

    def _hold(self, claimed: dict[str, Taken]) -> None:
        for key, taken in claimed.items():
            self._install(key, taken)
            if taken.previous_holder not in (None, self._storage.node):
                self._contested.add(key)

    def _adopt(self, orphans: dict[str, Taken]) -> None:
        for key, taken in orphans.items():
            session = self._install(key, taken)
            if taken.will and taken.row.left_at is None:
                delay = min(taken.will.delay, session.lifetime / times.SECOND)
                execute = partial(self._execute_unless_back, session, session.left_at, taken.will)
                asyncio.get_running_loop().call_later(delay, execute) if delay else self._execute(taken.will)
            if not session.lifetime:
                self._erase(session)

    def _execute_unless_back(self, session: Session, left_at: int | None, will: LastWill) -> None:
        if self._inbox.is_open and session.left_at == left_at:
            self._execute(will)

    def _install(self, key: str, taken: Taken) -> Session:
        """Where there was no session, one that has expired marks the key as this node's."""
        if session := self._session(key):
            return session
        if taken.row:
            session = self._restore(taken.row)
        else:
            realm, _, client_id = key.partition("/")
            self._add_offline(session := Session(self._queues, realm, client_id, "", "", None, left_at=0))
        for row in taken.queued:
            if self._rules.may_receive(session.device, row.topic):
                session.enqueue(Delivery(tables.message_of(row), row.key))
            else:
                self.journal.unqueue(row.key)
        session.save()
        return session

    def _give_up(self, lost: dict[str, bool]) -> None:
        for key, resumed in lost.items():
            if session := self._session(key):
                session.abandon()
                self._forget(session)
                if ending := self._evict(session, resumed):
                    self._leaving.add(future := asyncio.ensure_future(ending))
                    future.add_done_callback(self._leaving.discard)

    async def _finish_work(self) -> None:
        if self._leaving:
            await asyncio.wait(self._leaving)
        await self.journal.synced()

    def _note_departure(self, _node: int) -> None:
        self._departures += 1
