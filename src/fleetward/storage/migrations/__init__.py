"""Brings a state database to this release's format. Each format is one Alembic revision in `versions/`."""

import sqlite3
from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection, Engine, inspect

from fleetward.errors import Conflict
from fleetward.storage.turns import WRITER_LOCK

FOLDER = Path(__file__).parent
#: A revision's id is the number at the start of its file's name.
FORMAT = max(int(file.name.partition("_")[0]) for file in FOLDER.glob("versions/[0-9]*.py"))


def format_of(connection: Connection) -> int:
    """0 for an empty database."""
    if not inspect(connection).has_table("alembic_version"):
        return 0
    return int(connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar() or 0)


def upgrade(engine: Engine, folder: Path, to: int = FORMAT) -> None:
    """All of an upgrade is one transaction, before which the older state is copied."""
    with engine.begin() as connection:
        if engine.dialect.name == "postgresql":
            if format_of(connection) == to:  # without waiting for the running nodes' writes
                return
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({WRITER_LOCK})")
        found = format_of(connection)
        if found > FORMAT:
            raise Conflict(
                f"the data has format {found}, and this release reads up to {FORMAT}; upgrade Fleetward"
            )
        if found == to:
            return
        if found:
            _keep_copy(connection, folder, found)

        from alembic import command
        from alembic.config import Config

        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
        command.upgrade(config, str(to))


def _keep_copy(connection: Connection, folder: Path, found: int) -> None:
    if connection.dialect.name == "sqlite":
        with closing(sqlite3.connect(folder / f"state-format-{found}.db")) as copy:
            connection.connection.backup(copy)
        return
    schema, quote = f"state_format_{found}", connection.dialect.identifier_preparer.quote
    connection.exec_driver_sql(f"DROP SCHEMA IF EXISTS {schema} CASCADE; CREATE SCHEMA {schema}")
    for table in inspect(connection).get_table_names():
        if table != "log_records":
            connection.exec_driver_sql(f"CREATE TABLE {schema}.{quote(table)} AS TABLE {quote(table)}")
