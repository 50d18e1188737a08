"""Opens SQLite and PostgreSQL so that a commit is on disk when it returns."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Engine, create_engine, event

from fleetward.errors import Invalid

#: Compiled statements to keep: more than the server has.
STATEMENTS = 1000
_PRAGMAS = """
PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 67108864;
PRAGMA foreign_keys = ON; PRAGMA secure_delete = FAST;
"""


@contextmanager
def needing_cluster_extra(what: str) -> Iterator[None]:
    try:
        yield
    except ImportError:
        raise Invalid(f"{what} needs the `cluster` extra; install fleetward[cluster]") from None


def is_postgres(address: str | None) -> bool:
    return (address or "").startswith("postgres")


def open_engine(address: str, session: str = "fleetward") -> Engine:
    """PostgreSQL knows the engine's connections by the name `session`."""
    if is_postgres(address):
        with needing_cluster_extra("PostgreSQL"):
            from fleetward.storage import postgres
        return postgres.open_engine(address, session)
    if not address.startswith("sqlite://"):
        raise Invalid("--database takes a URL such as postgresql://user@host/name, or sqlite:///file")
    # The connection that was used last has the most pages and statements at hand.
    pool = {"pool_size": 16, "max_overflow": -1, "pool_use_lifo": True}
    options = {"timeout": 60, "cached_statements": STATEMENTS}
    engine = create_engine(address, connect_args=options, query_cache_size=STATEMENTS, **pool)
    event.listen(engine, "connect", _prepare_sqlite)
    event.listen(engine, "begin", lambda connection: connection.connection.execute("BEGIN"))
    return engine


def _prepare_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    # The driver's own transaction handling would leave reads outside any snapshot.
    connection.isolation_level = None
    connection.executescript(_PRAGMAS)
