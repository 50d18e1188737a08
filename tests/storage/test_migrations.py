import json
import sqlite3
from contextlib import closing

import msgspec
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from fleetward.errors import Conflict
from fleetward.storage import Layout, Storage, metadata, migrations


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


def test_format_1_is_copied_and_then_brought_up_to_date(tmp_path, database):
    def gate_record(gate):
        report = {
            "verdict": {"findings": [{"gate": gate}, {"gate": "silence"}]},
            "overrides": [{"gates": [gate]}],
        }
        ledger = {"rounds": {0: {0: {"concerns": [[[gate], 1]], "tallies": {gate: {"judged": 2}}}}}}
        return json.dumps(report), msgspec.msgpack.encode(ledger)

    layout, old = Layout(tmp_path, database), gate_record("higher:oil:temperature")
    engine = layout.open_state()
    migrations.upgrade(engine, tmp_path, to=1)
    with engine.begin() as db:
        db.execute(
            text("INSERT INTO gate_records VALUES (1, 1, :a, :b, 0)"), dict(zip("ab", old, strict=True))
        )
        db.execute(text("INSERT INTO leases VALUES ('models', 7)"))
    engine.dispose()
    query = "SELECT report, ledger FROM {}gate_records"
    with closing(Storage(layout)) as storage, storage.state.read() as db:
        assert db.execute(text(query.format(""))).all() == [gate_record("oil:temperature:higher")]
        if database:
            assert db.execute(text(query.format("state_format_1."))).all() == [old]
        else:
            with closing(sqlite3.connect(tmp_path / "state-format-1.db")) as copy:
                assert copy.execute(query.format("")).fetchall() == [old]
