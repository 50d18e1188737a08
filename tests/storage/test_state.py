import threading
from contextlib import closing, suppress

import psycopg
import pytest
from sqlalchemy import bindparam, select

from fleetward.errors import Conflict, Invalid, Unavailable
from fleetward.storage import Layout, Prepared, Storage, leases
from fleetward.storage.schema import counters
from tests.support import postgres_server, until


def value_of(db, name):
    return db.execute(select(counters.c.value).where(counters.c.name == name)).scalar()


def test_a_failure_undoes_only_its_own_share_of_a_commit(any_storage):
    state, heard, release = any_storage.state, [], threading.Event()

    def work(name, fails):
        def run(tx):
            tx.next_id(name)
            tx.on_commit(lambda: heard.append(f"{name} committed"))
            tx.on_rollback(lambda: heard.append(f"{name} undone"))
            if fails:
                raise Conflict("no")

        return run

    state.submit(lambda tx: release.wait())
    futures = [state.submit(work(name, name == "b")) for name in "abc"]
    release.set()
    assert [type(future.exception()) for future in futures] == [type(None), Conflict, type(None)]
    assert sorted(heard) == ["a committed", "b undone", "c committed"]
    with state.read() as db:
        assert [value_of(db, name) for name in "abc"] == [1, None, 1]


def test_a_database_error_spares_the_next_write(any_storage):
    state = any_storage.state
    assert state.submit(lambda tx: tx.insert_rows(counters, [("twice", 1), ("twice", 2)])).exception()
    assert state.run(lambda tx: tx.next_id("twice")) == 1


def test_work_that_swallows_a_database_error_is_acknowledged_only_if_it_stands(any_storage):
    def work(tx):
        tx.next_id("kept")
        with suppress(Exception):
            tx.insert_rows(counters, [("kept", 1)])

    acknowledged = any_storage.state.submit(work).exception() is None
    with any_storage.state.read() as db:
        assert (value_of(db, "kept") == 1) == acknowledged


def test_a_read_sees_one_moment(any_storage):
    state = any_storage.state
    state.run(lambda tx: tx.next_id("n"))
    with state.read() as db:
        assert value_of(db, "n") == 1
        state.run(lambda tx: tx.next_id("n"))
        assert value_of(db, "n") == 1


@pytest.mark.parametrize("statement", [select(counters), Prepared(select(counters))])
def test_rows_left_unread_do_not_keep_later_reads_in_the_past(storage, statement):
    storage.state.run(lambda tx: [tx.next_id(name) for name in "abc"])
    with storage.state.read() as db:
        unfinished = db.execute(statement)
        assert unfinished.fetchone()
    storage.state.run(lambda tx: tx.next_id("a"))
    with storage.state.read() as db:
        assert value_of(db, "a") == 2


def test_ids_go_on_counting_after_a_restart(tmp_path, database):
    for first in (1, 11):
        with closing(Storage(Layout(tmp_path, database))) as storage:
            assert storage.state.run(lambda tx: tx.next_id("things", 10)) == first


def test_bulk_rows_upserts_and_prepared_statements_agree(any_storage):
    rows = [(f"row {number}'%s", number) for number in range(1234)]
    any_storage.state.run(lambda tx: tx.insert_rows(counters, iter(rows)))
    any_storage.state.run(lambda tx: tx.upsert(counters, {"name": rows[7][0], "value": 5000}))
    above = Prepared(
        select(counters).where(counters.c.value > bindparam("n")).order_by(counters.c.value).limit(9)
    )
    with any_storage.state.read() as db:
        assert db.execute(above, {"n": 1231}).fetchall() == [*rows[1232:], (rows[7][0], 5000)]


def test_a_worker_that_lost_its_lease_commits_nothing(any_storage):
    taken, outcomes = threading.Event(), []

    def step():
        taken.wait()
        outcomes.append(any_storage.state.submit(lambda tx: tx.next_id("work")).exception())

    worker = any_storage.worker("work", step, 600)
    any_storage.state.run(lambda tx: leases.take(tx, 99, ["coordinator"]))
    taken.set()
    until(lambda: outcomes)
    worker.close()
    assert isinstance(outcomes[0], Unavailable)
    with any_storage.state.read() as db:
        assert value_of(db, "work") is None


def test_a_write_succeeds_after_the_database_ended_the_idle_connections(tmp_path):
    with postgres_server() as url, closing(Storage(Layout(tmp_path, f"{url}/postgres"))) as storage:
        backend = storage.state.run(lambda tx: tx.driver.info.backend_pid)
        with psycopg.connect(f"{url}/postgres") as other:
            assert other.execute("SELECT pg_terminate_backend(%s, 30000)", [backend]).fetchone() == (True,)
        assert storage.state.run(lambda tx: tx.next_id("n")) == 1


def test_a_second_server_on_one_folder_is_refused(storage):
    with pytest.raises(Conflict, match="another server is using"):
        Storage(storage.folder)


def test_a_postgresql_that_does_not_sync_is_refused(tmp_path):
    with postgres_server("-c fsync=off") as url, pytest.raises(Invalid, match="set fsync = on"):
        Storage(Layout(tmp_path, f"{url}/postgres"))
