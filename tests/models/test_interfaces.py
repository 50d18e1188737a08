"""`model run`, `model check`, and the API behind the editor."""

import csv
import json

import httpx
import numpy as np
import pytest
from pytest import approx

from fleetward.models import offline
from fleetward.times import SECOND, format_instant
from tests.models.test_analytics_builder import thaw

MODEL = """
name: overheating
devices: {group: pumps}
parameters: {limit: {default: 80}}
blocks:
  temperature: {type: measurement, metric: temperature}
  smooth: {type: average, window: 1h, inputs: {value: temperature}}
  hot: {type: threshold, value: $limit, direction: above, inputs: {value: smooth}}
  keep: {type: write_measurement, metric: temperature_smooth, inputs: {value: smooth}}
  warn: {type: raise_alarm, name: overheating, inputs: {create: hot.breached, clear: hot.within}}
"""


@pytest.fixture
def run(local_cli, tmp_path):
    def run(data, *options):
        (tmp_path / "model.yaml").write_text(MODEL)
        (tmp_path / "data.csv").write_text(data)
        return local_cli("model", "run", tmp_path / "model.yaml", tmp_path / "data.csv", *options)

    return run


def test_run_agrees_with_a_direct_calculation_whatever_the_order_of_rows(run, monkeypatch, tmp_path):
    monkeypatch.setattr(offline, "_SLICE", 77)
    rng = np.random.default_rng(0)
    values = {name: rng.uniform(70, 130, 200).round(3) for name in ("a", "b c")}
    times = [format_instant((1_780_000_000 + 300 * step) * SECOND) for step in range(200)]
    rows = [f"{time},{name},{own[step]}" for name, own in values.items() for step, time in enumerate(times)]
    lines = ["time,device,temperature", f"{times[9]},a,-1000", *rng.permutation(rows)]
    done = run("\n".join(lines), "--set", "limit=100", "--actions", tmp_path / "actions")
    found = list(csv.DictReader(done.out.splitlines()))
    actions = [json.loads(line) for line in (tmp_path / "actions").read_text().splitlines()]
    for name, own in values.items():
        means = np.array([own[0], *(own[max(step - 12, 0) : step].mean() for step in range(1, 200))])
        assert {row["time"]: float(row["value"]) for row in found if row["device"] == name} == approx(
            dict(zip(times, means, strict=True))
        )
        changes = np.flatnonzero(np.diff(means > 100, prepend=False))
        assert [each["time"] for each in actions if each["device"] == name] == [
            times[step] for step in changes
        ]


def test_run_shows_alarms_and_failures_apart_from_its_csv(run):
    rows = [
        {"time": f"2026-01-01 10:0{n}", "temperature": value} for n, value in enumerate([70, "broken", 95])
    ]
    data = "\n".join(map(json.dumps, rows))
    done = run(data, "--device", "p1", "--timezone", "UTC", "--until", "2026-01-02")
    assert done.out.splitlines()[::3] == [
        "device,time,metric,value",
        "p1,2026-01-01T11:02:00Z,temperature_smooth,95",
    ]
    assert "2026-01-01T11:02:00Z p1: raise_alarm: name overheating" in done.err
    assert "p1: block smooth failed at 2026-01-01T10:01:00Z: got the text 'broken'" in done.err


def test_run_names_the_metrics_that_the_file_has_instead(run):
    done = run("time,device,Temp\n2026-01-01T10:00Z,p1,70\n")
    assert (done.code, done.out) == (1, "")
    assert "the model reads temperature, and the file has only Temp" in done.err


def test_check(local_cli, tmp_path):
    good, bad, back = (tmp_path / name for name in ("good", "bad", "back"))
    good.write_text(MODEL)
    bad.write_text(MODEL.replace("hot.within", "hot.inside"))
    back.write_text(
        MODEL.replace("name: overheating\n", "name: back\n")
        .replace("metric: temperature}", "metric: temperature_smooth}")
        .replace("metric: temperature_smooth,", "metric: temperature,")
    )
    assert local_cli("model", "check", good).code == 0
    done = local_cli("model", "check", bad, "--json")
    assert (done.code, json.loads(done.out)[str(bad)][0]["port"]) == (1, "clear")
    assert "the models form a cycle" in local_cli("model", "check", good, back).err
    assert "No such file" in local_cli("model", "check", tmp_path / "none").err


def test_the_editors_api(server):
    with httpx.Client(
        base_url=f"{server.url}/api/v1", headers={"Authorization": f"Bearer {server.key}"}
    ) as api:
        palette = api.get("/blocks").json()
        threshold = next(block for block in palette["blocks"] if block["type"] == "threshold")
        assert [(each["name"], each["kind"]) for each in threshold["parameters"]] == [
            ("value", "number"),
            ("direction", "choice"),
            ("hysteresis", "number"),
            ("duration", "duration"),
        ]
        assert palette["connections"]["pulse"] == ["pulse", "boolean", "any"]
        document = api.post("/blocks/parse", json={"text": MODEL}).json()
        assert (
            api.post("/blocks/parse", json=api.post("/blocks/format", json=document).json()).json()
            == document
        )
        document["blocks"]["keep"]["inputs"]["value"] = "hot.crossed"
        checked = api.post("/blocks/check", json={"document": document}).json()
        assert [(fault["block"], fault["port"]) for fault in checked["faults"]] == [("keep", "value")]
        assert checked["outputs"]["smooth"] == {"average": "float"}
        assert api.post("/blocks/import", json={"text": thaw("417")}).json()["document"]["name"] == "Thaw"
        assert api.post("/blocks/parse", json={"text": "a: ["}).status_code == 400
    assert httpx.get(f"{server.url}/api/v1/blocks").status_code == 401
