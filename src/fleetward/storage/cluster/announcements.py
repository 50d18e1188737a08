"""Carries announcements between nodes: each commit that has any writes one numbered row, which all read."""

import logging
import threading
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection

from fleetward.errors import Unavailable
from fleetward.storage.bus import Bus
from fleetward.storage.channels import Channels
from fleetward.storage.postgres import Statements
from fleetward.storage.postgres_turns import PostgresTurns
from fleetward.storage.secrets import Secrets
from fleetward.storage.sql import Transaction
from fleetward.storage.state import State

logger = logging.getLogger(__name__)

ANNOUNCED = "announced"
#: Seconds for which a reader waits for the writer's thread to hear what is new.
PATIENCE = 30

_NEW = "SELECT id, messages FROM announcements WHERE id > {} ORDER BY id"
_NEW_FOR_A_MEMBER = """
SELECT a.id, a.messages FROM nodes LEFT JOIN announcements a ON a.id > %(heard)s::bigint
WHERE nodes.id = %(node)s::bigint ORDER BY a.id
"""
# The last row stays, so that the numbers go on from it.
_TRIM = "DELETE FROM announcements WHERE id < (SELECT min(heard) FROM node_beats)"


class Announcements(PostgresTurns):
    """A writer hears all earlier announcements as its turn begins, so its own takes the next number."""

    def __init__(
        self, state: State, database: Statements, bus: Bus, channels: Channels, secrets: Secrets, heard: int
    ) -> None:
        super().__init__()
        #: The last row that this node has fetched or written.
        self.heard = heard
        self._state = state
        self._database = database
        self._bus = bus
        self._channels = channels
        self._secrets = secrets
        self._early: list[bytes] | None = []  # None once the channels' owners are built
        self.delivered = heard
        self._progress = threading.Condition()

    def start(self) -> None:
        def deliver_early() -> None:
            early, self._early = self._early or [], None
            for sealed in early:
                self._deliver(sealed)

        self._state.between_commits(deliver_early)
        self._state.run(lambda tx: None)

    def catch_up(self) -> None:
        if self._state.is_writer():
            return
        rows = self._database.run(_NEW_FOR_A_MEMBER, {"heard": self.delivered, "node": self.node})
        if not rows:
            raise Unavailable("this node has been expelled from its cluster")
        if (last := rows[-1][0]) is not None:
            self._state.between_commits(lambda: self._hear(rows))
            with self._progress:
                if not self._progress.wait_for(lambda: self.delivered >= last, PATIENCE):
                    raise Unavailable("this node is behind its cluster")

    def trim(self) -> None:
        self._database.run(_TRIM)

    def begin(self, connection: Connection) -> None:
        self._hear(self._begin(connection, _NEW.format(self.heard)).fetchall())

    def commit(self, connection: Connection, done: Sequence[Transaction]) -> None:
        if messages := [message for tx in done for message in tx.announced]:
            row = (self.heard + 1, self._secrets.seal(messages))
            done[-1].driver.execute("INSERT INTO announcements VALUES (%s, %b)", row)
            done[-1].on_commit(self._note_delivered)  # after this node's own listeners
        super().commit(connection, done)
        if messages:
            self.heard += 1
            self._bus.tell_others(ANNOUNCED, self.heard)

    def _hear(self, rows: Sequence[tuple[Any, ...]]) -> None:
        for number, sealed in rows:
            if number > self.heard:
                self.heard = number
                self._deliver(sealed)
        self._note_delivered()

    def _note_delivered(self) -> None:
        with self._progress:
            self.delivered = self.heard
            self._progress.notify_all()

    def _deliver(self, sealed: bytes) -> None:
        if self._early is not None:
            self._early.append(sealed)
            return
        for name, message in self._secrets.unseal(sealed):
            try:
                if channel := self._channels.get(name):
                    channel.listener(message)
            except Exception:
                logger.exception("the listener of %r failed", name)
