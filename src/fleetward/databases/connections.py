"""Opens a user's database, and words its failures."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Engine, create_engine, make_url
from sqlalchemy.exc import ArgumentError, NoSuchTableError, SQLAlchemyError

from fleetward.errors import Invalid

#: The driver for a URL that names none, and the options that keep it from waiting for ever.
_DRIVERS: dict[str, tuple[str, dict[str, Any]]] = {
    "postgresql": ("psycopg", {"connect_timeout": 10}),
    "mysql": (
        "pymysql",
        {"connect_timeout": 10, "read_timeout": 600, "init_command": "SET time_zone = '+00:00'"},
    ),
    "mssql": ("pymssql", {"login_timeout": 10, "timeout": 600}),
    "sqlite": ("pysqlite", {}),
}
_DRIVERS["mariadb"] = _DRIVERS["mysql"]


def parse_url(address: str) -> URL:
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):
        raise Invalid("that is not a database URL, such as postgresql://user:password@host/name") from None
    if url.get_backend_name() not in _DRIVERS:
        raise Invalid(f"the URL must begin with one of {', '.join(sorted(_DRIVERS))}")
    return url


def shown(address: str) -> str:
    """Without the password, and without the options, which may hold one."""
    return parse_url(address).set(query={}).render_as_string(hide_password=True)


def open_database(address: str, writable: bool = False) -> Engine:
    url = parse_url(address)
    backend = url.get_backend_name()
    driver, options = _DRIVERS[backend]
    if url.drivername == backend:
        url = url.set(drivername=f"{backend}+{driver}")
    if backend == "sqlite":
        mode = {"mode": "rw" if writable else "ro", "uri": "true"}
        url = url.set(database=Path(url.database or "").absolute().as_uri(), query=mode)
    try:
        return create_engine(
            url, connect_args=options if url.get_driver_name() == driver else {}, pool_pre_ping=True
        )
    except (ImportError, ArgumentError) as error:
        raise Invalid(f"the server lacks a driver ({error}); install fleetward[sql]") from None


def split_name(name: str) -> tuple[str, str | None]:
    schema, _, table = name.rpartition(".")
    return table, schema or None


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except NoSuchTableError as error:
        raise Invalid(f"the database has no table or view {error}") from None
    except SQLAlchemyError as error:
        raise Invalid(f"the database says: {getattr(error, 'orig', error)}") from None
