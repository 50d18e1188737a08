"""What every implementation of the storage interfaces must do."""

from contextlib import closing

import pytest

from fleetward.errors import Invalid, NotFound
from fleetward.storage import Layout, Storage
from fleetward.storage.secrets import Secrets
from tests.support import until


def test_the_log_keeps_each_partition_in_order_and_never_reuses_an_offset(tmp_path, database):
    with closing(Storage(Layout(tmp_path, database))) as storage:
        log = storage.feed.log
        assert log.append([(0, b"a"), (3, b"b"), (0, b"c")]) == [1, 1, 2]
        assert log.read(0, 0, 100) == [(1, b"a"), (2, b"c")]
        assert log.read(0, 0, 1) == [(1, b"a")]
        log.trim(0, 2)
        assert (log.read(0, 0, 100), log.read(3, 0, 100)) == ([], [(1, b"b")])
    with closing(Storage(Layout(tmp_path, database))) as storage:
        assert storage.feed.log.heads()[:4] == [2, 0, 0, 1]
        assert storage.feed.log.append([(0, b"d")]) == [3]


def test_objects_are_listed_read_and_deleted(any_storage):
    objects = any_storage.objects
    objects.put("one/a/b", [b"hello ", memoryview(b"world")])
    objects.put("other/c", [])
    assert [(found.key, found.size) for found in objects.list("one")] == [("one/a/b", 11)]
    with objects.open("one/a/b") as file:
        file.seek(6)
        assert file.read() == b"world"
    for _ in range(2):
        objects.delete("one/a/b")
    with pytest.raises(NotFound):
        objects.open("one/a/b")


def test_an_interrupted_object_never_appears(any_storage):
    def chunks():
        yield b"half"
        raise Invalid("the upload broke off")

    with pytest.raises(Invalid):
        any_storage.objects.put("one/a", chunks())
    assert list(any_storage.objects.list("")) == []


def test_the_bus_reaches_only_the_subscribers_of_a_subject(any_storage):
    heard = []
    any_storage.bus.subscribe("a", heard.append)
    any_storage.bus.publish("b", b"1")
    any_storage.bus.publish("a", b"2")
    assert until(lambda: heard) == [b"2"]


def test_secrets_need_the_key_that_encrypted_them(tmp_path):
    encrypted = Secrets(tmp_path, None).encrypt("hunter2")
    assert Secrets(tmp_path, None).decrypt(encrypted) == "hunter2"
    assert (tmp_path / "secret.key").stat().st_mode & 0o077 == 0
    with pytest.raises(Invalid, match="another key"):
        Secrets(tmp_path, "some other long enough text").decrypt(encrypted)
