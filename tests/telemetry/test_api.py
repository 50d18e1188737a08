"""The HTTP API through the Python client."""

import io
import re
from datetime import UTC, datetime
from pathlib import Path

import pandas
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fleetward.errors import Invalid, LimitExceeded, NotFound
from fleetward.fleet import Fleet, NewDevice, NewGroup
from fleetward.readings import Kind, Readings
from fleetward.storage import Storage
from fleetward.telemetry import MetricKey, Telemetry
from fleetward.times import MINUTE, SECOND, parse_instant
from tests.support import ServerThread

START = parse_instant("2026-03-01T00:00:00Z")
MS = START // 1000


def stamps(seconds):
    return pa.array([START + second * SECOND for second in seconds], pa.timestamp("us", "UTC"))


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    """Three devices that read 10, 20 and 30 plus the minute, twice a minute for three minutes."""
    with ServerThread(tmp_path_factory.mktemp("plant")) as server, server.client() as client:
        fleet = server[Fleet]

        def register(tx):
            for name, kind, site in ("a", "pump", "north"), ("b", "pump", "south"), ("c", "fan", "south"):
                fleet.devices.put(tx, [NewDevice(name=name, type=kind, attributes={"site": site})])
            for name, members in ("left", [1, 2]), ("right", [2, 3]):
                fleet.groups.create(tx, NewGroup(name=name))
                fleet.groups.add(tx, name, members)

        server[Storage].state.run(register)
        seconds = range(0, 180, 30)
        for name, base in zip("abc", (10, 20, 30), strict=True):
            speed = [base + second // 60 for second in seconds]
            client.telemetry.load(
                {"device": [name] * 6, "time": stamps(seconds), "speed": speed, "total": list(seconds)}
            )
        client.telemetry.load({"device": ["c"], "time": stamps([0]), "flow l/s": [1.5]})
        yield server, client.telemetry


def test_the_documented_query(plant):
    parameters = {
        "metric": "speed",
        "device": "a",
        "from": "2026-03-01T00:00:30Z",
        "to": "2026-03-01T00:02:00Z",
    }
    with plant[0].http() as http:
        answer = http.get("/api/v1/series", params=parameters | {"every": "1m", "agg": "avg,count"}).json()
        raw = http.get("/api/v1/series", params=parameters | {"every": "raw"}).json()
    assert answer["series"] == [
        {
            "device": "a",
            "metric": "speed",
            "label": "a",
            "time": [MS, MS + 60_000],
            "avg": [10, 11],
            "count": [1, 2],
        }
    ]
    assert raw["series"][0]["time"] == [MS + 30_000, MS + 60_000, MS + 90_000]
    assert raw["series"][0]["value"] == [10, 11, 11]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"query": "*"}, {None: 21}),
        ({"group": "left"}, {None: 16}),
        ({"device": ["a", "c"]}, {"a": 11, "c": 31}),
        ({"device": ["a", "c"], "by": "none"}, {None: 21}),
        ({"group": "right", "by": "device"}, {"b": 21, "c": 31}),
        ({"query": "*", "by": "group"}, {"left": 16, "right": 26}),
        ({"query": "*", "by": "type"}, {"fan": 31, "pump": 16}),
        ({"query": "*", "by": "attributes.site"}, {"north": 11, "south": 26}),
        ({"selection": {"query": "*", "exclude": ["a"]}}, {None: 26}),
        ({"query": "*", "top": 2}, {"c": 31, "b": 21}),
        ({"query": "*", "top": 1, "order": "lowest", "by": "group"}, {"left": 16}),
        ({"query": "thingName:nobody"}, {}),
        ({"query": "thingName:nobody", "by": "device", "top": 3}, {}),
    ],
)
def test_devices_together_or_apart(plant, options, expected):
    found = plant[1].series("speed", every="1h", **options)
    assert [(series["label"], *series["avg"]) for series in found] == list(expected.items())


def test_several_metrics_and_increase_summed_over_series(plant):
    found = plant[1].series(["total", "speed", "unknown"], query="*", every="1m", agg="increase")
    assert [(series["metric"], series["increase"]) for series in found] == [
        ("total", [90, 180, 180]),
        ("speed", [0, 3, 3]),
    ]


def test_an_automatic_step_fits_the_points_and_keeps_peaks(plant):
    (series,) = plant[1].series("total", device="a", points=2)
    assert (series["time"], series["min"], series["max"]) == ([MS, MS + 120_000], [0, 120], [90, 150])


def test_raw_readings_of_a_group_are_one_series_in_order_of_time(plant):
    (series,) = plant[1].series("speed", group="left", every="raw", start=MS + 120_000)
    assert series["value"] == [12, 22, 12, 22]
    assert plant[1].series("total", device="b", every="raw", limit=2)[0]["value"] == [120, 150]


def test_tables_go_into_pandas_and_polars(plant):
    table = plant[1].query(
        "speed",
        query="*",
        by="type",
        every="1d",
        agg=["count", "max"],
        start=datetime(2026, 3, 1, tzinfo=UTC),
    )
    assert table.to_pandas()["max"].tolist() == [32, 22]
    assert polars.DataFrame(table).row(0) == ("fan", "speed", datetime(2026, 3, 1, tzinfo=UTC), 6, 32)
    assert len(plant[1].query("unknown", device="a")) == 0


def test_aggregates_download_as_csv_and_parquet(plant):
    parameters = {"metric": "speed", "device": "a", "every": "2m", "agg": "count,max"}
    with plant[0].http() as http:
        csv, parquet = (
            http.get("/api/v1/series", params=parameters | {"format": kind}) for kind in ("csv", "parquet")
        )
    assert csv.text.splitlines()[:2] == [
        "device,metric,time,count,max",
        "a,speed,2026-03-01T00:00:00Z,4,11.0",
    ]
    assert pq.read_table(io.BytesIO(parquet.content))["max"].to_pylist() == [11, 12]


def test_latest_readings_and_their_ranking(plant):
    assert [(row["metric"], row["value"]) for row in plant[1].latest(device="a")] == [
        ("speed", 12),
        ("total", 150),
    ]
    assert [row["device"] for row in plant[1].latest("speed", query="*", top=2)] == ["c", "b"]
    with plant[0].http() as http:
        first = http.get("/api/v1/latest", params={"query": "*", "metric": "speed", "limit": 2}).json()
        rest = http.get(
            "/api/v1/latest", params={"query": "*", "metric": "speed", "after": first["next"]}
        ).json()
    assert ([row["device"] for row in first["readings"] + rest["readings"]], rest["next"]) == (
        ["a", "b", "c"],
        None,
    )


def test_metrics_are_listed_with_units(plant):
    plant[1].describe("flow l/s", unit="l/s", label="Coolant")
    plant[1].describe("flow l/s", label="Coolant flow")
    assert [metric["name"] for metric in plant[1].metrics(device="a")] == ["speed", "total"]
    assert [(metric["unit"], metric["label"]) for metric in plant[1].metrics(search="coolant")] == [
        ("l/s", "Coolant flow")
    ]
    with pytest.raises(NotFound):
        plant[1].describe("flow", unit="x")


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({}, Invalid, "which devices"),
        ({"query": ""}, Invalid, "empty"),
        ({"device": "z"}, NotFound, "'z'"),
        ({"group": "z"}, (NotFound, Invalid), "z"),
        ({"device": "a", "agg": "median"}, Invalid, "increase"),
        ({"device": "a", "every": "often"}, Invalid, "1mo"),
        ({"device": "a", "tz": "Mars"}, Invalid, "time zone"),
        ({"device": "a", "start": "yesterday-ish"}, Invalid, "ISO 8601"),
        ({"device": "a", "start": "2027-01-01", "end": "2026-01-01"}, Invalid, "after"),
        ({"device": "a", "end": MS // 1000}, Invalid, "in seconds"),
        ({"device": "a", "selection": "*"}, Invalid, "not both"),
        ({"device": "a", "limit": 3}, Invalid, "every=raw"),
    ],
)
def test_a_bad_query_names_its_cause(plant, options, error, words):
    with pytest.raises(error, match=words):
        plant[1].series("speed", **options)


def test_too_many_buckets_are_refused(client):
    client.telemetry.load({"device": ["a", "a"], "time": stamps([0, 10**8]), "speed": [1, 2]})
    for ask in client.telemetry.series, client.telemetry.query:
        with pytest.raises(LimitExceeded, match="longer `every`"):
            ask("speed", device="a", every="1s")


def test_data_frames_load(client):
    frame = pandas.DataFrame(
        {
            "device": "a",
            "time": pandas.date_range("2026-03-01 01:00", periods=4, freq="s"),
            "t": [1, None, 3, 4],
        }
    )
    with pytest.raises(Invalid, match="time zone"):
        client.telemetry.load(frame)
    assert client.telemetry.load(frame.iloc[[0, 1, 3]], timezone="Europe/Berlin") == 2
    assert (
        client.telemetry.load(
            polars.DataFrame({"device": ["a"], "time": [MS + 2000], "metric": ["t"], "value": ["off"]})
        )
        == 1
    )
    (series,) = client.telemetry.series("t", device="a", every="raw")
    assert (series["time"], series["value"]) == ([MS, MS + 2000, MS + 3000], [1, "off", 4])


def test_tags_keep_series_apart_and_their_metric_covers_them(client):
    client.telemetry.load({"device": ["a"], "time": stamps([0]), "cpu{core=0}": [1], "cpu{core=1}": [3]})
    assert [
        series["sum"] for series in client.telemetry.series(["cpu", "cpu{core=1}"], device="a", agg="sum")
    ] == [[4], [3]]
    assert [series["metric"] for series in client.telemetry.series("cpu", device="a", every="raw")] == [
        "cpu{core=0}",
        "cpu{core=1}",
    ]


def test_events_come_newest_first_in_pages(server, client):
    client.telemetry.load({"device": ["a"], "time": stamps([0]), "door": [True]})
    door, jam = server[Telemetry].metrics.register([MetricKey("door", True), MetricKey("jam", True)])
    rows = Readings.numbers(1, [door, jam, door], [START, START + MINUTE, START + 9 * MINUTE], float("nan"))
    text = pa.array(['{"n":1}', '{"n":2}', '{"n":3}'])
    server[Storage].feed.append(
        Readings(rows.device, rows.metric, rows.time, rows.value, rows.kind + Kind.EVENT.value, text)
    ).result()

    assert [event["data"]["n"] for event in client.telemetry.events("door", device="a")] == [3, 1]
    with server.http() as http:
        first = http.get("/api/v1/events", params={"query": "*", "limit": 2}).json()
        rest = http.get("/api/v1/events", params={"query": "*", "limit": 2, "to": first["next"]}).json()
    assert [event["type"] for event in first["events"]] == ["door", "jam"]
    assert rest == {"events": [{"device": "a", "type": "door", "time": MS, "data": {"n": 1}}], "next": None}
    assert [row["value"] for row in client.telemetry.latest(device="a")] == [True]


def test_a_range_is_deleted_only_when_it_is_named_in_full(client):
    client.telemetry.load({"device": ["a"] * 3, "time": stamps([0, 1, 2]), "x": [1, 2, 3], "y": [1, 2, 3]})
    with pytest.raises(Invalid, match="both"):
        client.telemetry.delete(device="a", start=MS)
    with pytest.raises(NotFound, match="nothing was deleted"):
        client.telemetry.delete(["x", "z"], device="a", start=0, end="now")
    client.telemetry.delete("x", device="a", start=MS + 1000, end="now")
    assert [series["value"] for series in client.telemetry.series(["x", "y"], device="a", every="raw")] == [
        [1],
        [1, 2, 3],
    ]


def test_the_url_of_the_grafana_recipe(plant):
    page = (Path(__file__).parents[2] / "docs" / "grafana.md").read_text()
    url = re.search(r"http://fleetward:8080(/api/\S+)", page)[1].replace("rotations", "speed")
    with plant[0].http() as http:
        rows = http.get(
            url.replace("${__from}", str(MS)).replace("${__to}", str(MS + 60_000))
        ).text.splitlines()
    assert rows[0] in page
    assert rows[1:3] == ["a,speed,2026-03-01T00:00:00Z,10.0,10.0", "a,speed,2026-03-01T00:00:30Z,10.0,10.0"]


def test_the_description_names_the_parameters(plant):
    with plant[0].http() as http:
        route = http.get("/api/v1/openapi.json").json()["paths"]["/api/v1/series"]["get"]
        assert (
            "form" in http.get("/api/v1/series?metric=speed&device=a&form=today").json()["error"]["message"]
        )
    assert {"metric", "device", "from", "to", "every", "agg", "tz"} < {
        each["name"] for each in route["parameters"]
    }
    assert "$ref" not in str(route["parameters"])


def test_a_preview_of_retention_counts_and_deletes_nothing(plant):
    with plant[0].http() as http:
        rows = [
            http.post("/api/v1/retention/preview", json={"raw": kept}).json()[0]["rows"]
            for kept in ("36000d", "1d", None)
        ]
    assert rows == [0, 37, 0]
    assert plant[1].series("speed", query="*", every="all", agg="count")[0]["count"] == [18]
