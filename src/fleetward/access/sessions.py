"""Browsers' sessions, and the one-use links that open them. Only a token's hash is stored."""

import hashlib
import secrets

from sqlalchemy import bindparam, delete, insert, select

from fleetward.access.tables import sessions
from fleetward.errors import Unauthenticated
from fleetward.storage import Prepared, Storage, Transaction
from fleetward.times import DAY, HOUR

SESSION_LIFETIME = 30 * DAY
LINK_LIFETIME = HOUR

_HOLDER = Prepared(
    select(sessions.c.credential).where(
        sessions.c.digest == bindparam("digest"),
        sessions.c.expires_at > bindparam("now"),
        ~sessions.c.is_link,
    )
)


class Sessions:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def open(self, tx: Transaction, credential: str, is_link: bool = False) -> str:
        token, lifetime = secrets.token_urlsafe(32), LINK_LIFETIME if is_link else SESSION_LIFETIME
        tx.execute(delete(sessions).where(sessions.c.expires_at <= tx.now))
        row = {"digest": _digest(token), "credential": credential, "is_link": is_link}
        tx.execute(insert(sessions).values(**row, expires_at=tx.now + lifetime))
        return token

    def use_link(self, tx: Transaction, token: str) -> str:
        """Spends the link, and returns the credential that made it."""
        usable = (sessions.c.digest == _digest(token), sessions.c.is_link, sessions.c.expires_at > tx.now)
        for (credential,) in tx.execute(
            delete(sessions).where(*usable).returning(sessions.c.credential)
        ).all():
            return str(credential)
        raise Unauthenticated("this link has been used or has expired; `fleetward open` makes a new one")

    def holder(self, token: str) -> str:
        with self._storage.state.read() as db:
            rows = db.execute(_HOLDER, {"digest": _digest(token), "now": self._storage.clock()}).fetchall()
        if not rows:
            raise Unauthenticated("the session has ended; sign in again")
        return str(rows[0][0])

    def close(self, tx: Transaction, token: str) -> None:
        tx.execute(delete(sessions).where(sessions.c.digest == _digest(token)))


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
