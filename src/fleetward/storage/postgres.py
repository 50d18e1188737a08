"""Connections to PostgreSQL. Addresses are libpq's, so one can name a primary and its standbys."""

import re
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Engine, create_engine, event
from sqlalchemy.exc import OperationalError

from fleetward.errors import Invalid, Unavailable

#: Both ends give up on a silent peer within about 15 s. An address may say otherwise.
_DEFAULTS = {
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 15_000,
    "options": "-c tcp_keepalives_idle=5 -c tcp_keepalives_interval=2 -c tcp_keepalives_count=5",
    "target_session_attrs": "read-write",
}
# Planning an append anew would take longer than running it. A plan made while the log is empty must also do
# for a backlog, so it may only follow the index.
_PLAN_ONCE = """
SET plan_cache_mode = force_generic_plan; SET jit = off; SET enable_seqscan = off; SET enable_bitmapscan = off
"""
_DISCONNECT = """
SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE application_name = %(session)s AND datname = current_database()
"""


def open_engine(address: str, session: str, **options: Any) -> Engine:
    try:
        given = conninfo_to_dict(re.sub(r"^postgresql\+\w+:", "postgresql:", address))
    except psycopg.ProgrammingError:  # whose message repeats the password
        raise Invalid("a PostgreSQL address is a URL such as postgresql://user@host/name") from None
    engine = create_engine(
        "postgresql+psycopg://",
        connect_args={**_DEFAULTS, **given, "application_name": session},
        **{"pool_size": 8, "max_overflow": 40, "pool_use_lifo": True, "pool_pre_ping": True, **options},
    )
    with reaching(), engine.connect() as connection:
        for setting in ("fsync", "synchronous_commit"):
            if connection.exec_driver_sql(f"SHOW {setting}").scalar() == "off":
                raise Invalid(f"PostgreSQL has {setting} off, so it can lose commits; set {setting} = on")
    return engine


@contextmanager
def reaching() -> Iterator[None]:
    """Turns the loss of the database into a failure that callers may retry."""
    try:
        yield
    except (OperationalError, psycopg.OperationalError) as error:
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        raise Unavailable(f"cannot reach PostgreSQL: {cause}") from None


class Statements:
    """Runs statements that each commit by themselves, in one round trip.

    No lock outlasts its statement, so a node that stalls between two holds nobody up.
    """

    def __init__(self, address: str, session: str) -> None:
        self._engine = open_engine(
            address,
            session,
            isolation_level="AUTOCOMMIT",
            pool_pre_ping=False,
            pool_reset_on_return=None,
            pool_size=4,
            max_overflow=8,
        )
        self._engine.dispose()
        event.listen(self._engine, "connect", lambda connection, _: connection.execute(_PLAN_ONCE))

    def run(self, sql: str, parameters: Mapping[str, Any] | None = None) -> list[tuple[Any, ...]]:
        with reaching(), closing(self._engine.raw_connection()) as pooled:
            driver: Any = pooled.driver_connection
            try:
                cursor = driver.execute(sql, parameters, binary=parameters is not None)
            except psycopg.OperationalError:
                pooled.invalidate()
                self._engine.dispose()  # the idle connections are likely to be dead too
                raise
            return list(cursor.fetchall()) if cursor.rownumber is not None else []

    def disconnect(self, session: str) -> None:
        """Ends this database's connections of that name, and with them their transactions."""
        self.run(_DISCONNECT, {"session": session})

    def close(self) -> None:
        self._engine.dispose()
