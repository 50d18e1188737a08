"""Telemetry on several nodes, each of which leads some of the partitions."""

import io
import sqlite3
import sys
import threading
from contextlib import closing

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyroaring import BitMap

from fleetward.databases import runner
from fleetward.errors import AlreadyExists, Invalid
from fleetward.fleet import Fleet
from fleetward.storage import PARTITIONS, Storage
from fleetward.telemetry import AGGREGATES, Telemetry, departures, export, loading, sweeper
from fleetward.telemetry.tiers import BEGINNING, END
from fleetward.times import DAY, SECOND, now
from tests.cluster.rig import settle
from tests.support import until

START = now() // DAY * DAY - 3 * DAY
NAMES = [f"pump-{number:02}" for number in range(2 * PARTITIONS)]


def table(metric, seconds, values, names=NAMES):
    """Each of the devices at each of the seconds."""
    time = np.repeat(START + np.array(seconds) * SECOND, len(names))
    return {
        "device": names * len(seconds),
        "time": pa.array(time, pa.timestamp("us", "UTC")),
        metric: np.broadcast_to(values, len(time)).tolist(),
    }


def count(client, metric):
    found = client.telemetry.series(metric, query="*", every="all", agg="count")
    return found[0]["count"][0] if found else 0


def led_by(node):
    return [number for number in range(PARTITIONS) if node[Storage].leads(number)]


def device_of(node, client):
    """One whose partition the node leads."""
    client.telemetry.load(table("present", [0], 1))
    node[Storage].catch_up()
    return next(name for name in NAMES if node[Fleet].names.require(name) % PARTITIONS in led_by(node))


def plant(folder, second):
    """Adds a row for each device to a SQLite table, and gives its URL."""
    with closing(sqlite3.connect(folder / "plant.db")) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS rows (device TEXT, time INTEGER, level REAL)")
        time = START // SECOND + second
        database.executemany("INSERT INTO rows VALUES (?, ?, 1.5)", [(name, time) for name in NAMES])
    return f"sqlite:///{folder}/plant.db"


@pytest.fixture(scope="module")
def clients(nodes):
    with nodes[0].client() as one, nodes[1].client() as other:
        yield one, other


def test_what_one_node_acknowledges_is_in_the_next_answer_of_the_other(clients):
    for second in range(6):
        writer, reader = clients[second % 2], clients[1 - second % 2]
        writer.telemetry.load(table(f"fresh.{second // 2}", [second], second))
        latest = list(reader.telemetry.latest(f"fresh.{second // 2}", query="*"))
        assert [reading["value"] for reading in latest] == [second] * len(NAMES)


def test_every_node_answers_as_a_single_server_does(clients, client, nodes, monkeypatch):
    monkeypatch.setattr(loading, "ROWS_WORTH_SEGMENTS", 2000)
    random = np.random.default_rng(1)
    for step, rows in enumerate((400, 20, 300, 30)):
        seconds = random.choice(900, rows, replace=False)
        batch = table("speed", seconds, random.integers(0, 50, rows * len(NAMES)) / 4)
        for each in clients[step % 2], client:
            each.telemetry.load(batch)
            if step == 2:
                edges = {"start": START // 1000 + 100_500, "end": START // 1000 + 200_000}
                each.telemetry.delete("speed", device=NAMES[::3], **edges)
    until(lambda: not clients[0].telemetry.usage()["busy"])
    assert clients[1].telemetry.usage()["tiers"][1]["rows"]
    for options in (
        {"every": "1m", "agg": AGGREGATES},
        {"every": "5m", "agg": AGGREGATES, "by": "device"},
        {"every": "auto", "top": 3},
        {"every": "raw", "by": "device"},
        {"every": "raw", "limit": 40, "by": "device"},
    ):
        expected, *found = (
            each.telemetry.series("speed", query="*", **options) for each in (client, *clients)
        )
        assert expected and found == [expected, expected]


def test_a_node_reads_only_the_log_of_the_partitions_that_it_leads(clients, nodes, monkeypatch):
    feed, seen = nodes[0][Storage].feed, set()
    read = feed.read

    def spy(number, *rest, **options):
        if sys._getframe(1).f_globals["__name__"].startswith("fleetward.telemetry"):
            seen.add(number)
        return read(number, *rest, **options)

    monkeypatch.setattr(feed, "read", spy)
    with closing(clients[0].telemetry.watch("own", query="*", every="all", agg="count")) as messages:
        next(messages)
        clients[1].telemetry.load(table("own", [0], 1))
        until(lambda: [each["count"] for each in next(messages)["series"]] == [[len(NAMES)]])
    assert seen == set(led_by(nodes[0]))


def test_a_viewer_hears_of_loads_and_deletions_in_the_other_nodes_partitions(clients, nodes, monkeypatch):
    monkeypatch.setattr(loading, "ROWS_WORTH_SEGMENTS", 1)
    name = device_of(nodes[1], clients[0])
    clients[0].telemetry.load(table("watched", [0], 1, [name]))
    with closing(clients[0].telemetry.watch("watched", device=name, every="raw")) as messages:
        assert next(messages)["series"][0]["value"] == [1]
        clients[1].telemetry.load(table("watched", [1], 2, [name]))
        assert next(messages)["series"][0]["value"] == [2]
        clients[1].telemetry.delete("watched", device=name, start=0, end=START // 1000 + 1)
        message = next(messages)
        assert (message["type"], message["series"][0]["value"]) == ("answer", [2])


def test_a_metric_has_one_id_and_one_unit_everywhere(clients, nodes):
    assert (
        nodes[0][Telemetry].metrics.register(["a", "b"])
        == nodes[1][Telemetry].metrics.register(["b", "a"])[::-1]
    )
    with nodes[0].http() as one, nodes[1].http() as other:
        one.patch("/api/v1/metrics/a", json={"unit": "bar"}).raise_for_status()
        assert {each["name"]: each["unit"] for each in other.get("/api/v1/metrics").json()["metrics"]}[
            "a"
        ] == "bar"


def test_no_node_deletes_a_file_that_another_is_writing_or_reading(clients, nodes, monkeypatch):
    monkeypatch.setattr(sweeper, "GRACE", 0)
    monkeypatch.setattr(loading, "ROWS_WORTH_SEGMENTS", 1)
    sweepers = [node[Telemetry]._history.listing.sweeper for node in nodes]
    objects, name = nodes[0][Storage].objects, device_of(nodes[0], clients[0])
    put = objects.put

    def sweep_everywhere():
        for each in sweepers:
            each.search_soon()
            each.sweep()

    def stored():
        return {each.key for each in objects.list("segments")}

    with monkeypatch.context() as patch:
        patch.setattr(objects, "put", lambda *given: (put(*given), sweep_everywhere()))
        clients[1].telemetry.load(table("kept", [0], 7, [name]))
    reader = nodes[1][Telemetry]
    devices = BitMap([nodes[1][Fleet].names.require(name)])
    (excerpt,) = reader.excerpts(devices, reader.metrics.id_of("kept"), BEGINNING, END)
    keys = {segment.key for segment in excerpt.shelf.segments}
    reader.delete(devices, None)
    until(lambda: not reader.usage().busy)
    sweep_everywhere()
    assert keys and keys <= stored()
    assert next(excerpt.scan()).value.tolist() == [7]
    del excerpt
    sweep_everywhere()
    assert not keys & stored()


def test_a_deleted_devices_readings_are_erased_whoever_leads_them(clients, nodes, monkeypatch):
    monkeypatch.setattr(departures, "_LAST_READINGS_ARRIVE_WITHIN", 0)
    names = [f"leaving-{number}" for number in range(PARTITIONS)]
    clients[0].telemetry.load(table("left", [0], 1, names))
    fleet, telemetry = nodes[0][Fleet], nodes[0][Telemetry]
    devices = BitMap(fleet.names.ids_of(names))
    assert len(telemetry.latest(devices)) == len(names)
    nodes[0][Storage].state.run(lambda tx: fleet.devices.delete(tx, devices))
    until(lambda: not len(telemetry.latest(devices)))


def test_a_source_is_managed_from_any_node_and_runs_on_one(clients, nodes, tmp_path):
    url = plant(tmp_path, 0)
    running = lambda: [thread for thread in threading.enumerate() if thread.name == "source plant"]  # noqa: E731
    bystander, coordinator = clients if nodes[1][Storage].leads() else clients[::-1]
    bystander.sources.add("plant", url, "rows", timezone="UTC")
    with pytest.raises(AlreadyExists):
        coordinator.sources.add("plant", url, "rows", timezone="UTC")
    until(lambda: bystander.sources.get("plant")["status"] == "following")
    assert (count(bystander, "level"), len(running())) == (len(NAMES), 1)
    bystander.sources.remove("plant")
    assert (coordinator.sources.list(), running()) == ([], [])


def mirrored(folder):
    with closing(sqlite3.connect(folder / "plant.db", timeout=30)) as db:
        return db.execute("SELECT total(readings) FROM minutes WHERE scope = 'device'").fetchone()[0]


def test_a_sink_is_managed_from_any_node_and_mirrors_every_partition(clients, nodes, tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "PASS_EVERY", 0.2)
    running = lambda: [thread for thread in threading.enumerate() if thread.name == "sink report"]  # noqa: E731
    bystander, coordinator = clients if nodes[1][Storage].leads() else clients[::-1]
    bystander.telemetry.load(table("mirrored", [0, 1, 60], 1))
    bystander.sinks.add("report", "minutes", url=plant(tmp_path, 0), metrics=["mirrored"])
    until(lambda: mirrored(tmp_path) == 3 * len(NAMES))
    bystander.telemetry.delete("mirrored", query="*", start=0, end=START // 1000 + 1)
    until(lambda: mirrored(tmp_path) == 2 * len(NAMES))
    assert [len(client.sinks.list()) for client in clients] == [1, 1] and len(running()) == 1
    bystander.sinks.remove("report")
    assert (coordinator.sinks.list(), running()) == ([], [])


def test_retention_set_on_one_node_holds_on_all(clients):
    clients[0].telemetry.load(table("aging", [0, 3 * 86_400], 1))
    clients[0].telemetry.set_retention(raw="1d")
    assert clients[1].telemetry.retention()["raw"] == 86_400
    until(lambda: len(clients[1].telemetry.series("aging", query="*", every="raw")[0]["time"]) == len(NAMES))
    clients[1].telemetry.set_retention(raw=None)
    assert count(clients[0], "aging") == 2 * len(NAMES)
    for client in clients:
        with pytest.raises(Invalid, match="older than raw retention"):
            client.telemetry.load(table("aging", [0], 1))


def test_a_new_leader_resumes_and_exports_through_dask_match(cluster, dask, client, tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "ROWS_WORTH_SEGMENTS", 1000)
    monkeypatch.setattr(export, "ROWS_IN_A_TASK", 150)
    monkeypatch.setattr(runner, "PASS_EVERY", 0.2)
    first = cluster.thread()
    settle(first[Storage])
    sealed, in_the_log = (
        table("x", range(200), np.arange(200 * len(NAMES)) / 4),
        table("x", [199, 200], "off"),
    )
    with first.client() as early:
        for each in early, client:
            each.telemetry.load(sealed)
            each.telemetry.delete("x", device=NAMES[0], start=0, end=START // 1000 + 1)
            each.telemetry.load(in_the_log)
        early.sources.add("plant", plant(tmp_path, 0), "rows", timezone="UTC")
        early.sinks.add("report", "minutes", source="plant")
        until(lambda: mirrored(tmp_path) == len(NAMES))

    second = cluster.thread(dask=dask.scheduler_address)
    with second.client() as late:
        assert count(late, "x") == 201 * len(NAMES) - 1
        settle(first[Storage], second[Storage])
        first.stop()
        assert count(late, "x") == 201 * len(NAMES) - 1
        plant(tmp_path, 1)
        until(lambda: count(late, "level") == 2 * len(NAMES))
        until(lambda: mirrored(tmp_path) == 2 * len(NAMES))
        late.sinks.remove("report")

        def exported(client, format):
            client.telemetry.export(file := io.BytesIO(), "x", format, query="*")
            if format == "csv":
                return sorted(file.getvalue().splitlines())
            return pq.read_table(file).sort_by([("device", "ascending"), ("time", "ascending")])

        # The node has lost its own way to the files, so only the workers can read them.
        until(lambda: not late.telemetry.usage()["busy"])
        monkeypatch.setattr(second[Telemetry]._history._store.for_queries, "index", None)
        assert len(exported(late, "csv")) == 201 * len(NAMES)
        for format in "csv", "parquet":
            assert exported(late, format) == exported(client, format)
