"""`fleetward telemetry`."""

import json

import pytest

from fleetward import times

MS = 1_772_323_200_000  # 1 March 2026


@pytest.fixture
def telemetry(cli, client):
    client.telemetry.load(
        {
            "device": ["a"] * 3,
            "time": [MS, MS + 1000, MS + 3_600_000],
            "speed": [1, 2.5, 9],
            "note": ["x", "y", "\x1b[2J"],
        }
    )
    return lambda line: cli("telemetry", *line.split())


def test_queries_print_tables_charts_and_json(telemetry):
    table = telemetry("query speed --device a --every 1h --agg count,max --tz Europe/Berlin").out
    assert [line.split() for line in table.splitlines()] == [
        ["DEVICE", "METRIC", "TIME", "COUNT", "MAX"],
        ["a", "speed", "2026-03-01T01:00:00+01:00", "2", "2.5"],
        ["a", "speed", "2026-03-01T02:00:00+01:00", "1", "9"],
    ]
    chart = telemetry("query speed --query * --every raw --chart").out.splitlines()
    assert (chart[1].split()[0], chart[-2].split()[0]) == ("9", "1")
    assert chart[1][-1] != "\u2800" and chart[-2][-1] == "\u2800"
    assert json.loads(telemetry("query speed --device a --every all --agg sum --json").out)["series"][0][
        "sum"
    ] == [12.5]
    assert "Did you mean 'speed'" in telemetry("query sped --device a").err
    assert telemetry("query speed").code == 1
    assert (
        "\x1b" not in telemetry("latest --device a").out + telemetry("query note --device a --every raw").out
    )
    assert telemetry("describe speed --unit rpm").code == 0
    assert "rpm" in telemetry("metrics --device a").out
    assert json.loads(telemetry("events --device a --json").out) == []


def test_deleting_and_retention_need_a_yes(telemetry, client, tmp_path):
    delete = "delete speed --device a --from 2026-03-01 --to 2026-03-01T00:30"
    for line in delete, "retention --raw 30d":
        assert "--yes" in telemetry(line).err
    assert telemetry(delete + " --yes").code == 0
    assert telemetry("export speed --device a").out.splitlines()[1:] == ["a,2026-03-01T01:00:00Z,speed,9"]
    assert telemetry(f"export --device nobody -o {tmp_path}/out.csv").code == 1
    assert not list(tmp_path.glob("out.csv*"))

    assert "at least as long" in telemetry("retention --minute 30d --yes").err
    assert telemetry("retention --raw 30d --yes").out.splitlines()[1].split()[:2] == ["raw", "30d"]
    assert client.telemetry.retention() == {
        "raw": 30 * times.DAY / times.SECOND,
        "minute": None,
        "hour": None,
        "day": None,
    }
    assert telemetry("retention --raw forever").code == 0
    assert client.telemetry.retention()["raw"] is None
