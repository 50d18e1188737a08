import hashlib
import sqlite3
from contextlib import closing, suppress

import pytest
from prometheus_client.parser import text_string_to_metric_families

from fleetward.access import Access
from fleetward.errors import Conflict, Unavailable
from fleetward.operations import health
from fleetward.operations.health import Health
from fleetward.operations.target import Target
from fleetward.storage import Storage
from fleetward.storage.cluster.s3 import S3Objects
from fleetward.telemetry import Telemetry
from tests.cluster.engines import Nats
from tests.cluster.rig import SECRET_KEY, Rig, settle
from tests.faults.balancer import Balancer
from tests.faults.ledger import Ledger
from tests.operations.monitor import monitoring
from tests.operations.test_backups import frames_of
from tests.support import ServerThread, new_database, until


@pytest.fixture(autouse=True)
def secret_key(monkeypatch):
    monkeypatch.setenv("FLEETWARD_SECRET_KEY", SECRET_KEY)
    monkeypatch.setattr(health, "LOW_DISK_BYTES", 0)


@pytest.fixture(scope="module")
def single(tmp_path_factory):
    """A stopped server with a key in its folder, history in segments and in the log, and a backup."""
    root = tmp_path_factory.mktemp("single")
    (root / "firmware.bin").write_bytes(b"version two")
    with ServerThread(root / "data", secret_key=None) as server, server.client() as client:
        server.ledger = Ledger(server)
        server.ledger.settle()
        server[Telemetry].flush()
        server.ledger.settle()
        server.artifact = client.artifacts.upload(root / "firmware.bin", version="2.0")
        server.operator = client.keys.create("ops", "operator")["token"]
        server.authority = server[Access].authority.pem
        client.backups.take(root / "backups")
    return server


def storage_options(rig, logs=()):
    return ["--database", rig.database, "--objects", rig.objects, *(f"--log={url}" for url in logs)]


def digests(folder):
    files = [file for file in folder.rglob("*") if file.is_file() and file.name != "lock"]
    return {file: hashlib.sha256(file.read_bytes()).digest() for file in files}


def holds_all_of(single, node, tmp_path):
    assert node[Access].authority.pem == single.authority
    with node.client(single.operator) as operator:
        operator.artifacts.download(single.artifact["sha256"], tmp_path / "again.bin")
    assert (tmp_path / "again.bin").read_bytes() == b"version two"
    with node.client() as client:
        assert client.credentials.issue("boiler")
        for sender in single.ledger.copy():
            sender.check(node, client)
            sender.step(node, client)
            sender.check(node, client)


def test_a_migration_that_fails_is_run_again_and_carries_everything(
    single, cluster, postgres, local_cli, monkeypatch, tmp_path
):
    def fail(*_):
        raise OSError(104, "Connection reset by peer")

    logs, before = [new_database(postgres), new_database(postgres)], digests(single.folder)
    options = storage_options(cluster, logs)
    migrate = ["migrate", "--data", single.folder, *options]
    with monkeypatch.context() as patch:
        put = S3Objects.put
        patch.setattr(S3Objects, "put", lambda self, key, chunks: put(self, key, [b"x", *chunks]))
        assert "differs from the original" in local_cli(*migrate).err
    with monkeypatch.context() as patch:
        write_log = Target.write_log
        patch.setattr(Target, "write_log", lambda *arguments: fail(write_log(*arguments)))
        assert "broke off" in local_cli(*migrate).err
    with pytest.raises(Conflict, match="did not finish"):
        cluster.storage(logs=tuple(logs))
    assert "did not finish" in local_cli("check", *options).err

    assert local_cli(*migrate).err == ""
    assert digests(single.folder) == before
    assert local_cli("check", *options).err == ""
    assert "--database already holds data" in local_cli(*migrate[:7]).err
    fresh = ["migrate", "--data", single.folder, "--database", new_database(postgres)]
    assert "--objects already holds data" in local_cli(*fresh, "--objects", cluster.objects).err
    assert (
        "--log already holds data" in local_cli(*fresh, "--objects", tmp_path.as_uri(), "--log", logs[0]).err
    )
    holds_all_of(single, cluster.thread(log=logs, admin_key=None), tmp_path)


def test_a_migration_refuses_what_it_could_not_carry(single, cluster, local_cli, monkeypatch, tmp_path):
    def migrate(folder):
        return local_cli("migrate", "--data", folder, *storage_options(cluster)).err

    assert "not a server's data folder" in migrate(tmp_path / "nothing")
    with closing(Storage(tmp_path / "other", "a key that only this server had")):
        assert "a server is running" in migrate(tmp_path / "other")
    assert "opens the server's secrets" in migrate(tmp_path / "other")
    with closing(sqlite3.connect(tmp_path / "other/state.db")) as db, db:
        db.execute("UPDATE alembic_version SET version_num = '999'")
    assert "has format 999" in migrate(tmp_path / "other")
    monkeypatch.delenv("FLEETWARD_SECRET_KEY")
    assert "set FLEETWARD_SECRET_KEY" in migrate(single.folder)


def test_a_backup_goes_into_a_cluster_and_from_there_to_one_node_again(single, cluster, local_cli, tmp_path):
    restore = ["restore", single.folder.parent / "backups", "--data", tmp_path / "first"]
    assert local_cli(*restore, *storage_options(cluster)).err == ""
    assert not (tmp_path / "first/secret.key").exists()
    first, second = cluster.thread(), cluster.thread()
    settle(first[Storage], second[Storage])

    first[Storage].objects.put("other/doomed", [])
    with closing(frames_of(second)) as frames:
        next(frames)
        first[Storage].objects.delete("other/doomed")
        *pieces, end = frames
    assert end.problems == []
    folders = {piece.part.split("/")[1] for piece in pieces if piece.part.startswith("objects/")}
    assert folders == {"segments", "artifacts", "other"}
    until(lambda: not list(first[Storage].objects.list("other")))

    for node in (first, second):
        with node.client() as client:
            assert client.backups.take(tmp_path / "backups")["problems"] == []
    assert local_cli("check", *storage_options(cluster)).err == ""
    assert "does not hold" in local_cli("restore", tmp_path / "backups", "--data", tmp_path / "alone").out
    with ServerThread(tmp_path / "alone") as alone:
        holds_all_of(single, alone, tmp_path)


def test_nodes_restart_one_at_a_time_under_load(cluster):
    nodes = [cluster.thread(), cluster.thread()]
    with Balancer(nodes) as balancer:
        ledger = Ledger(balancer)
        with ledger.sending(pause=0.1):
            for node in nodes:
                settle(*(each[Storage] for each in nodes))
                node.stop()
                before = ledger.counts()
                until(lambda: all(count > before[name] for name, count in ledger.counts().items()))  # noqa: B023
                node.start()
                until(lambda: balancer.trusts(node))  # noqa: B023
        ledger.settle()
        ledger.check(balancer)


def test_an_engine_that_is_down_is_reported_and_silences_every_heartbeat(tmp_path, postgres_url, minio):
    with Nats() as nats, monitoring() as monitor, Rig(tmp_path, postgres_url, nats, minio) as rig:
        heartbeat = {
            "heartbeat_url": f"http://127.0.0.1:{monitor.server_port}/ping",
            "heartbeat_interval": "1h",
        }
        one, other = rig.thread(**heartbeat), rig.thread()
        settle(one[Storage], other[Storage])
        until(lambda: monitor.paths)
        with one.http() as http:
            answer = http.get("/healthz").json()
            assert (answer["status"], answer["node"]) == ("ok", one[Storage].node)
            assert sorted(answer["leases"]) == sorted(
                key[1] for key in metrics(http) if key[0] == "fleetward_lease"
            )
            assert metrics(http)["fleetward_nodes",] == 2

            other[Storage].feed.damaged.add((0, 1))
            one[Health].beat()
            assert monitor.paths == ["/ping"]
            other[Storage].feed.damaged.clear()

            nats.stop()
            until(lambda: http.get("/healthz").json().get("troubles") == ["bus_unreachable"])
            assert http.get("/healthz").status_code == 503
            assert metrics(http)["fleetward_trouble", "bus_unreachable"] == 1
            with one.client() as client, pytest.raises(Unavailable, match="NATS"):
                client.connection.call("POST", "/telemetry", json={"device": "pump", "heat": 1})
            nats.start()
            until(lambda: not one[Health].troubles() and not other[Health].troubles())

            def beats():
                with suppress(Unavailable):  # a node's return fails the calls that are under way
                    one[Health].beat()
                    return True

            until(beats)
            assert monitor.paths == ["/ping", "/ping"]


def metrics(http):
    families = text_string_to_metric_families(http.get("/metrics").raise_for_status().text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}
