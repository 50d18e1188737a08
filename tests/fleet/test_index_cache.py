import shutil
from contextlib import closing

import pytest

from fleetward.fleet import DeviceEdit
from fleetward.fleet.index import cache, edition
from fleetward.storage import Storage
from tests.fleet.conftest import Rig


@pytest.fixture
def saved(rig, monkeypatch):
    monkeypatch.setattr(cache, "SMALLEST_SAVED", 1)
    rig.add("a", "b", attributes={"site": "lyon"})
    rig.fleet.maintain()
    rig.fleet.close()
    return rig.storage.folder / "cache"


def test_a_restart_reads_only_the_devices_that_changed_since(rig, saved, monkeypatch):
    rig.run(rig.fleet.devices.update, "b", DeviceEdit(attributes={"site": "oslo"}))
    read, draft = set(), edition.draft

    def watched(columns):
        made = draft(columns)
        read.update(made.ids.tolist())
        return made

    monkeypatch.setattr(edition, "draft", watched)
    rig.restart()
    assert (rig.select("lyon"), rig.select("oslo"), rig.named(read)) == ({"a"}, {"b"}, {"b"})


@pytest.mark.parametrize(
    "damage", [lambda content: content[:-9], lambda content: content.replace(b"lyon", b"oslo"), lambda _: b""]
)
def test_damaged_files_are_not_used(rig, saved, damage):
    for file in saved.glob("*/*/*"):
        file.write_bytes(damage(file.read_bytes()))
    rig.restart()
    assert rig.select("attributes.site:lyon") == {"a", "b"}


def test_files_of_another_database_are_not_used(saved, tmp_path):
    with closing(Storage(tmp_path / "other")) as storage:
        other = Rig(storage)
        other.add("a", "b", attributes={"site": "oslo"})
        other.fleet.close()
        shutil.copytree(saved, storage.folder / "cache", dirs_exist_ok=True)
        other.restart()
        with closing(other.fleet):
            assert other.select("attributes.site:oslo") == {"a", "b"}
