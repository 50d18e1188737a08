"""Opens SQLite and PostgreSQL so that a commit is on disk when it returns."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Engine, create_engine, event

from fleetward.errors import Invalid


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
    engine = create_engine(address, pool_size=16, max_overflow=-1, connect_args={"timeout": 60})
    event.listen(engine, "connect", _prepare_sqlite)
    event.listen(engine, "begin", lambda connection: connection.connection.execute("BEGIN"))
    return engine


def _prepare_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    # The driver's own transaction handling would leave reads outside any snapshot.
    connection.isolation_level = None
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "journal_size_limit=67108864"):
        connection.execute(f"PRAGMA {pragma}")
