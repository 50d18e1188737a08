"""Remembers who holds each credential, and tells everyone when one stops holding."""

import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

from sqlalchemy import delete

from fleetward.access.principal import Principal
from fleetward.access.tables import sessions
from fleetward.errors import Unauthenticated
from fleetward.fleet import Lookup
from fleetward.storage import Reader, Storage, Transaction
from fleetward.times import format_instant

WRONG = "the credential is wrong or was revoked"
REMEMBERED = 200_000
_END_SESSIONS = Lookup(delete(sessions), sessions.c.credential)


class Holder(NamedTuple):
    principal: Principal
    secret: str = ""
    expires_at: int | None = None


class Holders:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._known: dict[str, Holder] = {}
        self._revocations = 0
        self._lock = threading.Lock()
        self._listeners: list[Callable[[str], object]] = []
        self._revoked = storage.channel("revoked", self._forget)

    def find(self, credential: str, read: Callable[[Reader, str], Holder | None]) -> Holder:
        holder = self._known.get(credential)
        while holder is None:
            if not credential.isprintable():
                raise Unauthenticated(WRONG)
            seen = self._revocations
            with self._storage.state.read() as db:
                if (stored := read(db, credential)) is None:
                    raise Unauthenticated(WRONG)
            with self._lock:
                if seen == self._revocations:  # or else what was read may have been revoked since
                    if len(self._known) >= REMEMBERED:
                        self._known.clear()
                    holder = self._known[credential] = stored
        if holder.expires_at is not None and holder.expires_at <= self._storage.clock():
            raise Unauthenticated(f"the credential expired at {format_instant(holder.expires_at)}")
        return holder

    def listen(self, callback: Callable[[str], object]) -> None:
        self._listeners.append(callback)

    def revoke(self, tx: Transaction, credentials: Sequence[str]) -> None:
        """Ends their sessions and, after the commit, their connections on every node."""
        if credentials:
            _END_SESSIONS.run(tx, credentials)
            self._revoked.announce(tx, list(credentials))

    def _forget(self, credentials: list[str]) -> None:
        with self._lock:
            self._revocations += 1
            for credential in credentials:
                self._known.pop(credential, None)
        for credential in credentials:
            for listener in self._listeners:
                listener(credential)
