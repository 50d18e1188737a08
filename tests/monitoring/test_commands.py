"""Stored models through the command line."""

import json

import pytest

from tests.monitoring.rig import OVERHEATING, iso


@pytest.fixture
def server(rig):
    return rig


def test_a_model_is_saved_tested_inspected_backtested_and_put_back(cli, rig, tmp_path):
    rig.add("p1", "p2", group="pumps")
    file = tmp_path / "model.yaml"
    file.write_text(OVERHEATING)
    assert cli("model", "save", file, "--mode", "test").out == "Version 1 of overheating runs as a test.\n"
    rig.send("p1", temperature=85)
    rig.send("p2", temperature="broken")
    rig.wait()
    assert json.loads(cli("model", "list", "--json").out)[0]["statistics"]["failed"] == 1
    assert "'broken'" in cli("model", "failures", "overheating").out
    assert "hot.breached" in cli("model", "probe", "overheating", "p1").out
    assert "temperature_smooth" in cli("model", "outputs", "overheating").out

    file.write_text(OVERHEATING.replace("80", "90"))
    report = cli("model", "backtest", file, "--from", iso(-60), "--against", "1")
    assert "0 (was 1)" in report.out
    cli("model", "save", file, "--note", "quieter")
    assert "quieter" in cli("model", "versions", "overheating").out
    assert cli("model", "revert", "overheating", 1).out == "Version 3 of overheating runs as a test.\n"
    file.write_text(cli("model", "show", "overheating").out)
    assert cli("model", "save", file).out.startswith("Version 3")
    assert "--yes" in cli("model", "delete", "overheating").err
    assert cli("model", "delete", "overheating", "--yes").code == 0


def test_a_template_takes_its_values_from_the_command_line(cli, rig, tmp_path):
    rig.add("p1", group="pumps")
    file = tmp_path / "model.yaml"
    file.write_text(OVERHEATING.replace("80", "$limit") + "parameters: {limit: {type: number}}")
    assert "needs a value" in cli("model", "save", file).err
    assert (
        cli("model", "instantiate", "mild", "overheating", "--set", "limit=30", "--mode", "production").code
        == 0
    )
    rig.send("p1", temperature=35)
    rig.wait()
    assert rig.raised() == [("p1", "overheating", 0, None)]
