"""What every implementation of the storage interfaces must do."""

from contextlib import closing

import pytest

from fleetward.errors import Conflict, Invalid, NotFound
from fleetward.readings import Readings
from fleetward.storage import Layout, Origin, Storage
from fleetward.storage.entries import encode
from fleetward.storage.secrets import Secrets
from tests.cluster.rig import SECRET_KEY
from tests.support import new_database, until


@pytest.fixture(params=["single", "postgresql", "cluster", "spread"])
def layout(request, tmp_path):
    if request.param == "single":
        return Layout(tmp_path)
    database = request.getfixturevalue("postgres_url")
    if request.param == "postgresql":
        return Layout(tmp_path, database)
    rig = request.getfixturevalue("cluster")
    if request.param == "cluster":
        return Layout(tmp_path, database, objects=rig.objects, bus=rig.bus)
    logs = tuple(new_database(request.getfixturevalue("postgres")) for _ in range(2))
    return Layout(tmp_path, database, logs, (tmp_path / "shared objects").as_uri(), rig.bus)


@pytest.fixture
def any_storage(layout):
    with closing(Storage(layout, SECRET_KEY)) as opened:
        opened.begin()
        yield opened


def test_the_log_keeps_each_partition_in_order_and_never_reuses_an_offset(layout):
    with closing(layout.open_log()) as log:
        assert log.append([(0, b"a"), (3, b"b"), (0, b"c")]) == [1, 1, 2]
        assert log.read(0, 0, 100) == [(1, b"a"), (2, b"c")]
        assert log.read(0, 0, 1) == [(1, b"a")]
        log.trim(0, 2)
        assert (log.read(0, 0, 100), log.read(3, 0, 100)) == ([], [(1, b"b")])
    with closing(layout.open_log()) as log:
        assert log.heads()[:4] == [2, 0, 0, 1]
        assert log.append([(0, b"d")]) == [3]


def test_objects_are_listed_read_and_deleted(any_storage):
    objects = any_storage.objects
    objects.put("one/a/b", [b"hello ", memoryview(b"world")])
    objects.put("other/c", [])
    assert [(found.key, found.size) for found in objects.list("one")] == [("one/a/b", 11)]
    with objects.open("one/a/b") as file:
        file.seek(6)
        assert file.read() == b"world"
        assert (file.seek(-8, 2), file.read(2)) == (3, b"lo")
    assert objects.local("one/a/b").read_bytes() == b"hello world"
    for _ in range(2):
        objects.delete("one/a/b")
    with pytest.raises(NotFound):
        objects.open("one/a/b")
    with pytest.raises(NotFound):
        objects.local("one/a/b")


def test_an_interrupted_object_never_appears(any_storage):
    def chunks():
        yield b"half"
        raise Invalid("the upload broke off")

    with pytest.raises(Invalid):
        any_storage.objects.put("one/a", chunks())
    assert list(any_storage.objects.list("one")) == []


def test_the_bus_reaches_only_the_subscribers_of_a_subject(any_storage):
    heard = []
    any_storage.bus.subscribe("a", heard.append)
    any_storage.bus.publish("b", b"1")
    any_storage.bus.publish("a", b"2")
    assert until(lambda: heard) == [b"2"]


def test_an_announcement_is_heard_only_if_it_commits(any_storage):
    heard = []
    channel = any_storage.channel("news", heard.append)

    def fail(tx):
        channel.announce(tx, "undone")
        raise Conflict("no")

    assert any_storage.state.submit(fail).exception()
    any_storage.state.run(lambda tx: channel.announce(tx, "done"))
    assert heard == ["done"]


def test_a_lone_node_leads_everything_and_answers_its_own_calls(any_storage):
    ended = []
    any_storage.lead(lambda term: term.on_end(lambda: ended.append(term.lease.name)), 3)
    assert any_storage.remote("double", lambda number: 2 * number).at_leader(3, 21) == 42
    any_storage.stop_workers()
    assert ended == ["partition-3"]


def test_a_damaged_record_is_reported_and_those_after_it_are_read(layout):
    record = encode(5, Origin.LIVE, Readings.numbers(0, 1, 2, 3.5))
    with closing(layout.open_log()) as log:
        log.append([(0, record[:-3] + b"\xff" + record[-2:]), (0, record)])
    with closing(Storage(layout, SECRET_KEY)) as storage:
        assert [entry.readings.value.tolist() for entry in storage.feed.read(0, 0)] == [[], [3.5]]
        assert storage.feed.damaged == {(0, 1)}


def test_secrets_need_the_key_that_encrypted_them(tmp_path):
    encrypted = Secrets(tmp_path, None).encrypt("hunter2")
    assert Secrets(tmp_path, None).decrypt(encrypted) == "hunter2"
    assert (tmp_path / "secret.key").stat().st_mode & 0o077 == 0
    with pytest.raises(Invalid, match="another key"):
        Secrets(tmp_path, "some other long enough text").decrypt(encrypted)
