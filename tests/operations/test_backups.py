import shutil
import subprocess
import sys
import threading
from contextlib import closing
from itertools import islice
from types import SimpleNamespace

import pytest

from fleetward import times
from fleetward.access import Access
from fleetward.errors import Conflict, Forbidden, Unavailable
from fleetward.operations import backup, frames
from fleetward.operations.archive import Archive
from fleetward.operations.restore import restore
from fleetward.readings import EMPTY
from fleetward.settings import Settings
from fleetward.storage import Layout, Storage
from fleetward.storage.entries import Origin, encode
from fleetward.storage.file_log import FileLog
from fleetward.telemetry import Telemetry
from tests.support import ServerThread, until

START = 1_780_000_000_000


def send(http, number):
    """Each message has a new device and an old one, and carries its number."""
    rows = [{"device": name, "ts": START + number, "n": number} for name in (f"new-{number}", "old")]
    http.post("/api/v1/telemetry", json=rows).raise_for_status()


def stored(client):
    span = {"start": "2026-01-01T00:00:00Z", "end": "2026-12-01T00:00:00Z"}
    found = client.telemetry.series("n", query="*", by="device", every="raw", **span)
    return {(series["device"], value) for series in found for value in series["value"]}


def readings_of(numbers):
    return {(name, number) for number in numbers for name in (f"new-{number}", "old")}


def flip(file, at=None):
    content = bytearray(file.read_bytes())
    content[len(content) // 2 if at is None else at] ^= 1
    file.write_bytes(content)


def segment_in(folder):
    return max(folder.glob("objects/segments/*/*.parquet"), key=lambda file: file.stat().st_size)


def frames_of(server, has=()):
    return backup.frames(server[Storage], server[Settings], server[Access], set(has))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A stopped server's folder with segments and an artifact, and a backup of it."""
    root = tmp_path_factory.mktemp("original")
    (root / "firmware.bin").write_bytes(bytes(range(251)) * 20_000)
    with ServerThread(root / "data") as server, server.client() as client, server.http() as http:
        rows = [{"device": "old", "ts": START + n, "n": n**3 % 10_007} for n in range(5_000)]
        http.post("/api/v1/telemetry", json=rows).raise_for_status()
        server[Telemetry].flush()
        while server[Telemetry].tidy():
            pass
        client.artifacts.upload(root / "firmware.bin", version="1.0")
        client.backups.take(root / "backups")
    listed = Archive(root / "backups").load(1).parts
    for file in (root / "data").glob("objects/segments/*/*"):
        if file.relative_to(root / "data").as_posix() not in listed:
            file.unlink()
    return root


@pytest.fixture
def copy(original, tmp_path):
    root = shutil.copytree(original, tmp_path / "copy")
    return SimpleNamespace(data=root / "data", backups=root / "backups", new=tmp_path / "new")


@pytest.mark.parametrize("postgresql", ["neither", "source", "target"])
def test_a_backup_under_load_restores_all_that_was_acknowledged(tmp_path, local_cli, request, postgresql):
    source, target = (
        request.getfixturevalue("postgres_url") if postgresql == side else None
        for side in ("source", "target")
    )
    firmware, backups = tmp_path / "firmware.bin", tmp_path / "backups"
    firmware.write_bytes(b"version two")
    acknowledged, stop = [], threading.Event()
    with ServerThread(tmp_path / "old", database=source) as server, server.client() as client:

        def load():
            with server.http() as http:
                while len(acknowledged) < 90 and not stop.is_set():
                    send(http, len(acknowledged))
                    acknowledged.append(len(acknowledged))
                    if len(acknowledged) % 7 == 0:
                        server[Telemetry].flush()

        artifact = client.artifacts.upload(firmware, version="2.0", device_types=["pump"])
        sender = threading.Thread(target=load)
        sender.start()
        try:
            until(lambda: len(acknowledged) > 8)
            client.backups.take(backups)
            until(lambda: len(acknowledged) > 17)
            before = list(acknowledged)
            assert client.backups.take(backups)["problems"] == []
        finally:
            stop.set()
            sender.join()
        authority, signing_keys = server[Access].authority.pem, client.artifacts.signing_keys()

    options = ["--data", tmp_path / "new", *(["--database", target] if target else [])]
    assert local_cli("restore", backups, *options).err == ""
    assert local_cli("check", *options).err == ""
    with ServerThread(tmp_path / "new", database=target, admin_key=None) as server, server.client() as client:
        assert readings_of(before) <= stored(client) <= readings_of(acknowledged)
        assert server[Access].authority.pem == authority
        assert client.credentials.issue("old")
        assert client.artifacts.signing_keys() == signing_keys
        assert client.artifacts.get(artifact["sha256"]) == artifact
        client.artifacts.download(artifact["sha256"], tmp_path / "again.bin")
        assert (tmp_path / "again.bin").read_bytes() == b"version two"
        firmware.write_bytes(b"version three")
        assert client.artifacts.upload(firmware, version="3.0")["key_id"] == artifact["key_id"]
        with server.http() as http:
            send(http, 999)
        server[Telemetry].flush()
        assert readings_of([*before, 999]) <= stored(client)
        assert local_cli("check", *options).err == ""


def test_nothing_is_deleted_or_trimmed_while_storage_is_frozen(storage):
    consumer = storage.feed.consumer("reader")
    storage.objects.put("a/b", [b"kept"])
    storage.feed.tick().result()
    with storage.frozen() as (_, heads):
        with storage.frozen():
            storage.state.run(lambda tx: consumer.commit(tx, 0, heads[0]))
            storage.objects.delete("a/b")
        storage.trim_log()
        assert [each.key for each in storage.objects.list("a")] == ["a/b"]
        assert len(storage.feed.log.read(0, 0, 1000)) == 1
    storage.trim_log()
    assert list(storage.objects.list("a")) == storage.feed.log.read(0, 0, 1000) == []


def test_later_backups_send_only_what_is_new_or_damaged(copy):
    archive = Archive(copy.backups)
    [part] = [name for name in archive.load(1).parts if name.startswith("objects/artifacts")]
    with ServerThread(copy.data) as server, server.client() as client:
        assert part not in [each.part for each in frames_of(server, [part]) if isinstance(each, frames.Piece)]
        assert client.backups.take(copy.backups)["new_bytes"] < 100_000
        taken_at = times.format_instant(archive.load(2).start.taken_at)
        until(lambda: client.connection.call("GET", "/backups/latest") == {"taken_at": taken_at})
        assert archive.load(2).parts[part] == archive.load(1).parts[part]

        flip(next(copy.backups.glob(f"pieces/*/{archive.load(1).parts[part][0]}")))
        assert client.backups.take(copy.backups)["new_bytes"] > 4_000_000
        assert archive.damage(map(archive.load, archive.numbers())) == {}

        client.artifacts.delete("firmware.bin")
        client.backups.take(copy.backups, keep=1)
    assert archive.numbers() == [4]
    assert archive.damage([archive.load(4)]) == {}
    assert sum(file.stat().st_size for file in copy.backups.glob("pieces/*/*")) < 500_000


@pytest.mark.parametrize("pattern", ["pieces/*/*", "backups/*"])
@pytest.mark.parametrize("harm", [flip, lambda file: file.write_bytes(b"")])
def test_a_damaged_backup_is_reported_and_not_restored(copy, local_cli, pattern, harm):
    assert local_cli("check", "--backup", copy.backups).code == 0
    harm(file := min(copy.backups.glob(pattern)))
    for command in (["check", "--backup", copy.backups], ["restore", copy.backups, "--data", copy.new]):
        outcome = local_cli(*command)
        assert (outcome.code, f"{file} is damaged" in outcome.err) == (1, True)
    assert not copy.new.exists()


def test_a_damaged_segment_is_reported_and_never_backed_up_as_good(copy, local_cli, tmp_path):
    assert local_cli("check", "--data", copy.data).code == 0
    flip(segment := segment_in(copy.data))
    outcome = local_cli("check", "--data", copy.data)
    assert (outcome.code, f"{segment.name} is damaged" in outcome.err) == (1, True)
    with ServerThread(copy.data) as server, server.client() as client:
        with pytest.raises(Unavailable, match=segment.name):
            stored(client)
        [problem] = client.backups.take(tmp_path / "fresh")["problems"]
        assert segment.name in problem
        assert client.backups.take(copy.backups, keep=1)["problems"] == []
    # In a process of its own, where no server has been imported.
    subprocess.run(
        [sys.executable, "-m", "fleetward", "restore", copy.backups, "--data", copy.new], check=True
    )
    assert local_cli("check", "--data", copy.new).code == 0
    assert segment.name in local_cli("restore", tmp_path / "fresh", "--data", tmp_path / "partial").err


def lose_the_log(data):
    (data / "log.db").unlink()
    FileLog(data / "log.db").close()


def damage_a_record(data):
    with closing(FileLog(data / "log.db")) as log:
        log.append([(0, encode(1, Origin.TICK, EMPTY)[:-1] + b"?")])


@pytest.mark.parametrize(
    ("harm", "words"),
    [
        (lambda data: segment_in(data).unlink(), ".parquet is missing"),
        (lambda data: flip(next(data.glob("objects/artifacts/*"))), "SHA-256 has changed"),
        (lambda data: flip(data / "state.db", 4096), "state.db is damaged"),
        (lambda data: (data / "secret.key").unlink(), "secret.key is missing"),
        (lambda data: (data / "secret.key").write_text("x" * 40), "under another key"),
        (lose_the_log, "the log is older than the state"),
        (damage_a_record, "partition 0 is damaged"),
        (shutil.rmtree, "not a server's data folder"),
    ],
)
def test_check_names_what_is_wrong(copy, local_cli, harm, words):
    harm(copy.data)
    outcome = local_cli("check", "--data", copy.data)
    assert (outcome.code, words in outcome.err) == (1, True), outcome.err


def test_restore_refuses_a_folder_that_holds_data(copy, local_cli):
    before = (copy.data / "state.db").read_bytes()
    assert "already holds data" in local_cli("restore", copy.backups, "--data", copy.data).err
    assert (copy.data / "state.db").read_bytes() == before
    assert "holds no backup" in local_cli("restore", copy.data, "--data", copy.new).err


def test_no_server_starts_on_half_a_restore(copy, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    archive = Archive(copy.backups)
    with monkeypatch.context() as patch:
        patch.setattr(FileLog, "start_after", fail)
        with pytest.raises(Unavailable, match="No space"):
            restore(archive, archive.load(1), Layout(copy.new))
    with pytest.raises(Conflict, match="did not finish"):
        Storage(copy.new)
    restore(archive, archive.load(1), Layout(copy.new))
    Storage(copy.new).close()


def test_backups_are_for_admins_and_harm_no_other_folder(copy, server, client, tmp_path):
    with pytest.raises(Conflict, match="another server"):
        client.backups.take(copy.backups, keep=1)
    with pytest.raises(Conflict, match="other files"):
        client.backups.take(copy.data)
    assert Archive(copy.backups).numbers() == [1]
    with server.client(client.keys.create("ops", "operator")["token"]) as operator, pytest.raises(Forbidden):
        operator.backups.take(tmp_path / "theirs")

    with closing(frames_of(server)) as whole, pytest.raises(Unavailable, match="broke off"):
        Archive(tmp_path / "cut").add(lambda _: islice(whole, 3), keep=1)
    assert not list((tmp_path / "cut").glob("backups/*"))
    assert client.backups.take(tmp_path / "cut")["number"] == 1
    assert (tmp_path / "cut/pieces").stat().st_mode & 0o077 == 0

    objects = server[Storage].objects
    objects.put("other/large", [bytes(60_000_000)])
    with server.http() as http, http.stream("POST", "/api/v1/backups", json={}) as response:
        reading = response.iter_raw()
        next(reading)
        objects.delete("other/large")
        assert list(objects.list("other"))
    until(lambda: not list(objects.list("other")))  # a client that leaves ends its hold
