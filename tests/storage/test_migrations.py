import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from fleetward.errors import Conflict
from fleetward.storage import Storage, metadata, migrations


def test_the_migrations_make_exactly_the_tables_that_the_code_declares(any_storage):
    def is_state(name, kind, _):
        return kind != "table" or name not in ("log_records", "log_heads", "log_turn", "log_expelled")

    with any_storage.state.read() as db:
        assert migrations.format_of(db.connection) == migrations.FORMAT
        context = MigrationContext.configure(db.connection, opts={"include_name": is_state})
        assert compare_metadata(context, metadata) == []


def test_data_from_a_newer_release_is_refused_untouched(tmp_path):
    Storage(tmp_path).close()
    with closing(sqlite3.connect(tmp_path / "state.db")) as state, state:
        state.execute("UPDATE alembic_version SET version_num = '999'")
    before = {file: file.read_bytes() for file in tmp_path.glob("*.db")}
    with pytest.raises(Conflict, match="format 999"):
        Storage(tmp_path)
    assert {file: file.read_bytes() for file in tmp_path.glob("*.db")} == before
