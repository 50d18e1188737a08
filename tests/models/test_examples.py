"""The shipped models on their data, the example plug-in, and the manual."""

import csv
import importlib
import json
import re
import tomllib
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest
from pytest import approx

from fleetward.models import catalogue, reference
from tests.models.support import P, play

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples/models"

#: Each example's actions, as time, device, action and name.
ACTIONS = {
    "daily_energy": [],
    "dead_sensor": ["08:31 room-2 raise_alarm sensor-silent", "09:00 room-3 raise_alarm sensor-stuck"],
    "freezer_door": ["08:15 freezer-2 raise_alarm door-left-open"],
    "leaking_tank": ["09:15 tank-2 raise_alarm leak", "09:15 tank-2 send_command close_valve"],
    "overheating": ["08:06 pump-2 raise_alarm overheating", "08:10 pump-2 clear_alarm overheating"],
    "unusual_temperature": [
        "15:30 press-1 raise_alarm unusual-temperature",
        "21:00 press-1 clear_alarm unusual-temperature",
    ],
    "weak_inverter": ["10:40 inverter-4 raise_alarm weak-inverter"],
}


@pytest.fixture
def run(local_cli, tmp_path):
    def run(name):
        log = tmp_path / "actions"
        done = local_cli(
            "model", "run", EXAMPLES / f"{name}.yaml", EXAMPLES / f"{name}.csv", "--actions", log
        )
        assert done.code == 0, done.err
        return list(csv.DictReader(done.out.splitlines())), list(
            map(json.loads, log.read_text().splitlines())
        )

    return run


@pytest.mark.parametrize("name", [path.stem for path in sorted(EXAMPLES.glob("*.yaml"))])
def test_an_example_finds_its_problem_and_nothing_else(run, name):
    _, actions = run(name)
    found = [f"{each['time'][11:16]} {each['device']} {each['action']} {each['name']}" for each in actions]
    assert sorted(found) == ACTIONS[name]


def test_daily_energy_survives_a_dropout_and_a_restart(run):
    rows, _ = run("daily_energy")
    assert [(row["time"][8:16], row["value"]) for row in rows] == [
        ("02T23:00", "30"),
        ("03T23:00", "48"),
        ("04T23:00", "48"),
    ]


def test_the_sites_power_is_the_sum_of_its_inverters(run):
    data = list(csv.DictReader((EXAMPLES / "weak_inverter.csv").read_text().splitlines()))
    first = run("weak_inverter")[0][0]
    assert (first["device"], first["time"]) == ("site", "2026-03-02T09:00:00Z")
    assert float(first["value"]) == approx(sum(float(row["power"]) for row in data if "08:50" in row["time"]))


def test_the_page_of_blocks_is_current():
    assert (ROOT / "docs/blocks.md").read_text() == reference.page(), (
        "python -m fleetward.models.reference > docs/blocks.md"
    )


@pytest.fixture
def install(monkeypatch):
    module = importlib.import_module(catalogue.__module__)

    def install(folder, *names):
        monkeypatch.syspath_prepend(folder)
        monkeypatch.setattr(
            module, "entry_points", lambda group: [EntryPoint(name, name, group) for name in names]
        )
        module.definitions.cache_clear()

    yield install
    module.definitions.cache_clear()


def test_a_package_adds_blocks(install, caplog):
    folder = ROOT / "examples/blocks-plugin"
    points = tomllib.loads((folder / "pyproject.toml").read_text())["project"]["entry-points"][
        "fleetward.blocks"
    ]
    install(folder, "a_package_that_is_broken", *points.values())
    assert play("dew_point", {"temperature": {0: 20}, "humidity": {1: 50}}) == {1: approx(9.26, abs=0.01)}
    assert play("dew_point", {"temperature": {0: 20}, "humidity": {0: 0}}).startswith("the humidity is not")
    assert play("running_median", {"value": {0: 1, 1: 99, 2: 2, 3: 3}}, count=3) == {0: 1, 1: 50, 2: 2, 3: 3}
    assert "a_package_that_is_broken were not loaded" in caplog.text


def test_a_compiled_block_that_raises_fails_one_instance(install, tmp_path):
    code = (ROOT / "examples/blocks-plugin/climate_blocks.py").read_text()
    (tmp_path / "raising.py").write_text(code.replace("return BAD_HUMIDITY", "raise ValueError"))
    install(tmp_path, "raising")
    assert "raised an exception" in play("dew_point", {"temperature": {0: 20}, "humidity": {0: 0}})


def test_the_manuals_block_works(install, tmp_path):
    code = re.search(r"```python\n(.*?)```", (ROOT / "docs/writing-blocks.md").read_text(), re.S)[1]
    (tmp_path / "stretching.py").write_text(code)
    install(tmp_path, "stretching")
    assert play("stretch", {"trigger": {0: P, 2: P}}, length=5, until=30) == {0: True, 2: True, 7: False}
