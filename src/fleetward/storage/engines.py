"""Opens SQLite and PostgreSQL so that a commit is on disk when it returns."""

import sqlite3
from typing import Any

from sqlalchemy import Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, OperationalError

from fleetward.errors import Invalid, Unavailable


def open_engine(address: str) -> Engine:
    try:
        url = make_url(address)
    except ArgumentError:
        raise Invalid("--database is not a URL such as postgresql://user@host/name") from None
    if url.get_backend_name() == "sqlite":
        engine = create_engine(url, pool_size=16, max_overflow=-1, connect_args={"timeout": 60})
        event.listen(engine, "connect", _prepare_sqlite)
        event.listen(engine, "begin", lambda connection: connection.connection.execute("BEGIN"))
        return engine
    if url.get_backend_name() != "postgresql":
        raise Invalid(f"--database takes postgresql:// or sqlite://, not {url.get_backend_name()}://")
    try:
        engine = create_engine(url.set(drivername="postgresql+psycopg"), max_overflow=40, pool_pre_ping=True)
    except ImportError:
        raise Invalid("PostgreSQL needs the `cluster` extra; install fleetward[cluster]") from None
    _require_sync(engine)
    return engine


def _prepare_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    # The driver's own transaction handling would leave reads outside any snapshot.
    connection.isolation_level = None
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "journal_size_limit=67108864"):
        connection.execute(f"PRAGMA {pragma}")


def _require_sync(engine: Engine) -> None:
    try:
        with engine.connect() as connection:
            for setting in ("fsync", "synchronous_commit"):
                if connection.exec_driver_sql(f"SHOW {setting}").scalar() == "off":
                    raise Invalid(f"PostgreSQL has {setting} off, so it can lose commits; set {setting} = on")
    except OperationalError as error:
        raise Unavailable(f"cannot reach {engine.url}: {error.orig}") from None
