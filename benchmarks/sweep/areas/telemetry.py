"""Loads, queries, exports and files. The floor of a query is Arrow, over just its rows and in memory."""

import io
import json
from contextlib import closing

import openpyxl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet as pq
from python_calamine import CalamineWorkbook

from benchmarks.sweep.cases import scenario
from benchmarks.sweep.inputs import DAY, START, fleet, history, readings, rest
from tests.support import until


def _store(table):
    pq.write_table(table.sort_by([("device", "ascending"), ("time", "ascending")]), pa.BufferOutputStream())


def _by_day(table, *keys, metrics=("flow",)):
    days = table.append_column("day", pc.floor_temporal(table["time"], unit="day"))
    return lambda: days.group_by(["day", *keys], use_threads=False).aggregate([(m, "mean") for m in metrics])


def _total(series):
    return sum(sum(each["count"]) for each in series)


@scenario("client", 1, 30_000)
def one_series(rig, step, n):
    (_, [name], table), telemetry = history(rig, 1, n), rig.client.telemetry
    raw, days = {"device": name, "every": "raw"}, _by_day(table)
    [found] = step("n raw readings", lambda: telemetry.series("flow", **raw))
    assert found["value"] == table.sort_by("time")["flow"].to_pylist()
    assert len(step("n raw texts", lambda: telemetry.series("state", **raw))[0]["value"]) == n
    assert len(step("n raw readings as Arrow", lambda: telemetry.query("flow", **raw), plain=days)) == n
    assert step("the newest 10 of n", lambda: telemetry.series("flow", limit=10, **raw), reads=10)
    assert step(
        "a chart of n readings", lambda: rig.api("GET", f"series?metric=flow&device={name}"), plain=days
    )
    for label, asked in {
        "days in Kathmandu": {"every": "1d", "tz": "Asia/Kathmandu", "agg": "count"},
        "months in Berlin": {"every": "1mo", "tz": "Europe/Berlin", "agg": "count,first,last,increase"},
        "steps of 7 hours": {"every": "7h", "tz": "America/Sao_Paulo", "agg": "count,min"},
        "minutes": {"every": "1m", "agg": "count"},
    }.items():
        found = step(
            f"n readings by {label}",
            lambda asked=asked: telemetry.series("flow", device=name, **asked),
            plain=days,
        )
        assert _total(found) == n
    assert len(step("the latest of n readings", lambda: telemetry.latest(device=name), reads=2)) == 2
    with closing(telemetry.watch("flow", device=name, every="1d")) as live:
        step("watch n readings", lambda: next(live), calls=2, plain=days)


@scenario("client", 1, 500)
def many_series(rig, step, n):
    (query, _, table), telemetry = history(rig, n, 40 * n), rig.client.telemetry
    until(lambda: not telemetry.usage()["busy"])  # upkeep pauses after a load, which passes for rest
    daily = {"query": query, "every": "1d", "agg": "count,avg"}
    for by in ("none", "device", "attributes.site"):
        plain = _by_day(table, *["device"] * (by != "none"))
        found = step(
            f"n devices by {by}", lambda by=by: telemetry.series("flow", by=by, **daily), plain=plain
        )
        assert _total(found) == 40 * n
    assert step(
        "the top 5 of n devices", lambda: telemetry.series("flow", by="device", top=5, **daily), plain=plain
    )
    assert len(step("the latest of n devices", lambda: telemetry.latest("state", query=query), reads=n)) == n
    assert len(step("the metrics of n devices", lambda: telemetry.metrics(query=query), reads=n)) == 2
    for form, write in {"csv": pyarrow.csv.write_csv, "parquet": pq.write_table}.items():
        step(
            f"export 80n readings as {form}",
            lambda form=form: telemetry.export(io.BytesIO(), format=form, query=query),
            plain=lambda write=write: write(pa.concat_tables([table, table]), pa.BufferOutputStream()),
        )
    assert step("the use of the disk", telemetry.usage)


@scenario("client", 1, 100)
def many_metrics(rig, step, n):
    metrics, telemetry = tuple(f"plc.tag{number}" for number in range(n)), rig.client.telemetry
    _, [name], table = history(rig, 1, 200, metrics)
    assert len(step("the latest of n metrics", lambda: telemetry.latest(device=name), reads=n)) == n + 1
    assert len(step("list a device's n metrics", lambda: telemetry.metrics(device=name), reads=n)) == n + 1
    some = metrics[: max(n // 10, 1)]
    found = step(
        "n/10 metrics by month",
        lambda: telemetry.series(some, device=name, every="1mo", agg="count"),
        plain=_by_day(table, metrics=some),
    )
    assert _total(found) == 200 * len(some)
    step("label one of n metrics", lambda: telemetry.describe(metrics[0], label=rig.name()), writes=1)
    fresh = readings([rig.name()], 200, metrics)
    assert step(
        "load 200 rows of n metrics", lambda: telemetry.load(fresh), writes=n, plain=lambda: _store(fresh)
    )


@scenario("client", 1, 2_000)
def events(rig, step, n):
    (query, names), kind = fleet(rig, 100), rig.name()
    rows = [
        {"device": names[at % 100], "ts": START + at * 7919 % DAY, "type": kind, "at": at} for at in range(n)
    ]
    rig.api("POST", "events", json=rows)
    found = step(
        "the newest 100 of n events", lambda: rig.client.telemetry.events(kind, query=query), reads=n
    )
    assert len(found) == min(n, 100)


@scenario("client", 1, 20_000)
def loads(rig, step, n):
    (query, names), telemetry, metric = fleet(rig, 100), rig.client.telemetry, rig.name()
    table = readings(names, n, (metric,))
    floor = {"writes": 1, "plain": lambda: _store(table)}
    assert step("load n rows of a year", lambda: telemetry.load(table), **floor) == 2 * n
    asked = {"query": query, "every": "1d", "agg": "count"}
    plain = _by_day(table, metrics=(metric,))
    assert (
        _total(step("query n rows just loaded", lambda: telemetry.series(metric, **asked), plain=plain)) == n
    )
    span = {"start": START, "end": START + 365 * DAY}
    step("delete n readings", lambda: telemetry.delete(metric, query=query, **span), writes=1)
    assert not telemetry.series(metric, **asked)
    rest(rig)


@scenario("api", 1, 5_000)
def files(rig, step, n):
    table = readings(fleet(rig, 100)[1], n, ("flow", "level"), days=2)
    rows = [row | {"time": row["time"].isoformat()} for row in table.to_pylist()]
    written = {form: io.BytesIO() for form in ("csv", "parquet", "xlsx", "jsonl")}
    pyarrow.csv.write_csv(pa.Table.from_pylist(rows), written["csv"])
    pq.write_table(table, written["parquet"])
    written["jsonl"].write("\n".join(map(json.dumps, rows)).encode())
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in [rows[0].keys(), *map(dict.values, rows)]:
        sheet.append([*row])
    book.save(written["xlsx"])
    readers = {
        "csv": pyarrow.csv.read_csv,
        "parquet": pq.read_table,
        "jsonl": pyarrow.json.read_json,
        "xlsx": lambda file: CalamineWorkbook.from_filelike(file).get_sheet_by_index(0).to_python(),
    }
    for form, read in readers.items():
        data = written[form].getvalue()
        found = step(
            f"import n rows of {form}",
            lambda form=form, data=data: rig.api(
                "POST", "imports/readings", files={"file": (f"a.{form}", data)}
            ),
            writes=1,
            plain=lambda read=read, data=data: (read(io.BytesIO(data)), _store(table)),
        )
        assert found["readings"] == 3 * n
    rest(rig)


@scenario("client")
def retention(rig, step, _):
    assert step("get retention", rig.client.telemetry.retention)["raw"] is None
    step("preview retention", lambda: rig.api("POST", "retention/preview", json={"raw": "30d"}))
    step("set retention", lambda: rig.api("PUT", "retention", json={"raw": None}), writes=1)
