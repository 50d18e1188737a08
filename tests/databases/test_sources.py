import runpy
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from sqlalchemy import Column, DateTime, Index, Integer, MetaData, Numeric, String, Table, select
from sqlalchemy.dialects import mssql
from sqlalchemy.schema import CreateTable

from fleetward.databases import follower, mirror, pages, runner
from fleetward.databases.connections import open_database
from fleetward.databases.values import Layout
from fleetward.errors import Conflict, Invalid
from fleetward.telemetry import Telemetry
from tests.support import until

START = datetime.now(UTC).replace(tzinfo=None, minute=0, second=0, microsecond=0) - timedelta(hours=2)
MACHINES = Table(
    "Machine Data%",
    MetaData(),
    Column("ID", Integer, primary_key=True),
    Column("DeviceID", String(20)),
    Column("Datetime", DateTime),
    Column("Rotations", Numeric(10, 2)),
    Column("CummulativeRotations", Integer),
    Index("by_time", "Datetime"),
)
EVERYTHING = {"start": "2000-01-01T00:00:00Z", "end": "2100-01-01T00:00:00Z", "every": "raw"}


@pytest.fixture(autouse=True)
def small_and_quick(monkeypatch):
    for name in ("PAGE_VALUES", "OBJECT_PAGE_VALUES"):
        monkeypatch.setattr(pages, name, 400)
    monkeypatch.setattr(follower, "RETRY_AFTER", 0)
    monkeypatch.setattr(runner, "PASS_EVERY", 0.1)


@pytest.fixture
def plant(url):
    engine = open_database(url, writable=True)
    MACHINES.create(engine)

    def insert(*rows, start=START):
        names = ("DeviceID", "Datetime", "Rotations", "CummulativeRotations")
        values = [
            (device, start + timedelta(seconds=second), value, second) for device, second, value in rows
        ]
        with engine.begin() as connection:
            connection.execute(MACHINES.insert(), [dict(zip(names, row, strict=True)) for row in values])

    engine.insert = insert
    yield engine
    engine.dispose()


def stored(client, device):
    found = client.telemetry.series("Rotations", device=device, **EVERYTHING)
    return found[0]["value"] if found else []


def test_no_row_is_missed_over_ties_late_commits_an_outage_and_a_restart(server, client, url, plant):
    plant.insert(
        *[(f"m{number}", 0, 1) for number in range(130)],
        *[("a ", second, second / 4) for second in range(250)],
    )
    plant.insert(("a/b", 5, 1), (None, 6, 1), ("future", 400 * 86_400, 1))
    found = client.sources.add("plant", url, MACHINES.name, timezone="UTC", look_back=4)
    assert (found["layout"]["device_column"], found["layout"]["value_columns"], found["warnings"]) == (
        "DeviceID",
        ["Rotations", "CummulativeRotations"],
        [],
    )
    until(lambda: client.sources.get("plant")["status"] != "backfilling")
    source = client.sources.get("plant")
    assert (source["error"], source["rows"], source["skipped"]) == (None, 381, 2)
    assert stored(client, "a") == [second / 4 for second in range(250)]
    assert client.selections.count("thingName:m*") == 130

    plant.insert(("late", 246, 23.66), ("a", 249, 7), ("a", 251, 8))
    until(lambda: client.sources.get("plant")["rows"] == 384)
    assert (stored(client, "late"), stored(client, "a")[-1]) == ([23.66], 8)

    quoted = plant.dialect.identifier_preparer.quote(MACHINES.name)
    with plant.begin() as connection:
        connection.exec_driver_sql(f"ALTER TABLE {quoted} RENAME TO away", ())
    until(lambda: client.sources.get("plant")["status"] == "failing")
    server.stop()
    with plant.begin() as connection:
        connection.exec_driver_sql(f"ALTER TABLE away RENAME TO {quoted}", ())
    plant.insert(*[("b", second, second) for second in range(250, 500)])
    server.start()
    until(lambda: client.sources.get("plant")["lag"] is not None)
    assert stored(client, "b") == list(range(250, 500))


def test_a_sink_is_corrected_by_late_rows(client, url, plant):
    for device in "ab":
        client.devices.add(device, attributes={"category": "pumps"})
    plant.insert(("a", 0, 1), ("a", 30, 3), ("b", 10, 8), ("A", 60, 5))
    client.sources.add("plant", url, MACHINES.name, timezone="UTC")
    client.sinks.add("report", "by_minute", source="plant", metrics=["Rotations"])
    table = mirror.rollup_table("by_minute")

    def rows():
        with plant.connect() as connection:
            found = connection.execute(select(table))
            return {
                (row.minute - START, row.scope, row.name): (row.readings, row.average, row.maximum)
                for row in found
            }

    zero, one = timedelta(), timedelta(minutes=1)
    expected = {
        (zero, "device", "a"): (2, 2, 3),
        (zero, "device", "b"): (1, 8, 8),
        (zero, "category", "pumps"): (3, 4, 8),
        (one, "device", "A"): (1, 5, 5),
    }
    until(lambda: rows() == expected)
    plant.insert(("b", 20, 12))
    client.devices.delete("a")
    until(lambda: rows().get((zero, "device", "b")) == (2, 10, 12))
    words = [("b", START + timedelta(seconds=40)), ("b", START + timedelta(seconds=70))]
    sent = [{"device": name, "ts": f"{at:%FT%T}Z", "Rotations": "unavailable"} for name, at in words]
    client.connection.call("POST", "/telemetry", json=sent)
    until(lambda: rows().get((one, "category", "pumps")) == (1, None, None))
    assert rows()[zero, "device", "b"] == (3, 10, 12)
    with pytest.raises(Conflict, match="a table of its own"):
        client.sinks.add("other", MACHINES.name, source="plant")


@pytest.mark.parametrize("url", ["sqlite"], indirect=True)
def test_a_page_that_fails_unexpectedly_is_read_again(client, url, plant, monkeypatch):
    load, faults = Telemetry.load_arrow, [MemoryError()]

    def fail_once(*given, **named):
        if faults:
            raise faults.pop()
        return load(*given, **named)

    monkeypatch.setattr(Telemetry, "load_arrow", fail_once)
    plant.insert(*[("a", second, second) for second in range(300)])
    client.sources.add("plant", url, MACHINES.name, timezone="UTC")
    until(lambda: client.sources.get("plant")["status"] == "following")
    assert stored(client, "a") == list(range(300))


@pytest.mark.parametrize("url", ["sqlite"], indirect=True)
def test_local_times_in_a_repeated_hour_stay_apart(client, url, plant):
    quarters = [0, 1, 2, 3, 4, 5, 2, 3, 4, 5, 6]
    plant.insert(
        *[("a", 900 * quarter, order) for order, quarter in enumerate(quarters)],
        start=datetime.fromisoformat("2025-10-26 01:30"),
    )
    with pytest.raises(Invalid, match="--timezone"):
        client.sources.add("plant", url, MACHINES.name)
    client.sources.add("plant", url, MACHINES.name, timezone="Europe/Berlin")
    until(lambda: client.sources.get("plant")["status"] == "following")
    assert stored(client, "a") == list(range(11))


@pytest.mark.parametrize("url", ["sqlite"], indirect=True)
def test_a_long_table_feeds_live_models_but_its_history_does_not(client, cli, url):
    with closing(open_database(url, writable=True).raw_connection()) as connection:
        connection.execute("CREATE TABLE log (ts INTEGER, sensor TEXT, metric TEXT, value REAL)")

        def insert(device):
            connection.execute(
                "INSERT INTO log VALUES (?, ?, 'heat', 99)", (int(datetime.now(UTC).timestamp()), device)
            )
            connection.commit()

        blocks = {
            "heat": {"type": "measurement", "metric": "heat"},
            "hot": {"type": "threshold", "value": 80, "direction": "above", "inputs": {"value": "heat"}},
            "warn": {"type": "raise_alarm", "name": "hot", "inputs": {"create": "hot.breached"}},
        }
        client.models.save({"name": "hot", "devices": {"query": "*"}, "blocks": blocks}, "production")
        insert("old")
        added = cli("source", "add", "log", url, "log")
        assert "Read 1 row." in added.out and "No index begins with ts" in added.err
        insert("new")
    assert [alarm["device"] for alarm in until(lambda: client.alarms.list()["items"])] == ["new"]
    for table, cause in [
        ("missing", "no table or view missing"),
        ("log --time-column x", "it has ts, sensor"),
    ]:
        assert cause in cli("source", "add", "other", url, *table.split()).err


def test_the_example_gives_a_two_axis_dashboard(client, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = runpy.run_path(Path(__file__).parents[2] / "examples/existing-database/plant.py")
    example["create"](minutes=1).close()
    assert (
        cli(
            "source", "add", "plant", "sqlite:///plant.db", "MachineData", "--timezone", "UTC", "--dashboard"
        ).code
        == 0
    )
    (panel,) = client.dashboards.get("plant")["design"]["panels"]
    assert [trace["metric"] for trace in panel["traces"]] == ["Rotations", "CummulativeRotations"]
    assert len(stored(client, "machine-1")) == 60


def test_the_sql_suits_sql_server_2012():
    dialect = mssql.dialect()
    dialect.server_version_info = (11, 0)
    dialect._setup_version_attributes()
    layout = Layout(table="t", device_column="DeviceID", time_column="Datetime", value_columns=["Rotations"])
    query = pages.statement(MACHINES, layout, "mssql", START).limit(5)
    sql = " ".join(str(query.compile(dialect=dialect, compile_kwargs={"literal_binds": True})).split())
    assert sql.replace("[Machine Data%].", "") == (
        "SELECT TOP 5 [Datetime] AS c0, [DeviceID] AS c1, [Rotations] AS c2 FROM [Machine Data%] "
        f"WHERE [Datetime] >= CAST('{START}' AS DATETIME) ORDER BY [Datetime]"
    )
    assert "NVARCHAR(128) COLLATE Latin1_General_BIN2" in str(
        CreateTable(mirror.rollup_table("r")).compile(dialect=dialect)
    )
