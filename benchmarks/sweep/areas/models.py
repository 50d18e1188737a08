"""Models: wide documents, many devices, backtests. The floor of running one is the same rule in Python."""

import json
import time
from pathlib import Path

import yaml

from benchmarks.sweep.cases import scenario
from benchmarks.sweep.inputs import DAY, START, fleet, history, rest
from fleetward import times
from tests.support import until

#: Seconds for which a reading waits for others that may have been overtaken.
REORDER_DELAY = 1
YEAR = {"start": times.format_instant(START * 1000), "end": times.format_instant((START + 365 * DAY) * 1000)}


def model(name, devices, branches=1, limit=80):
    blocks = {"flow": {"type": "measurement", "metric": "flow"}}
    for at in range(branches):
        blocks |= {
            f"scaled{at}": {"type": "expression", "expression": f"x + {at} / 1000", "inputs": {"x": "flow"}},
            f"high{at}": {"type": "threshold", "value": limit, "inputs": {"value": f"scaled{at}"}},
            f"warn{at}": {
                "type": "raise_alarm",
                "name": f"{name}-{at}",
                "inputs": {"create": f"high{at}.breached", "clear": f"high{at}.within"},
            },
        }
    return {"name": name, "devices": devices, "blocks": blocks}


def by_hand(table, branches=1):
    values = table["flow"].to_pylist()
    return lambda: [[value + at / 1000 > 80 for value in values] for at in range(branches)]


@scenario("client", 1, 30)
def wide_models(rig, step, n):
    (query, names, table), models, name = history(rig, 10, 1_000), rig.client.models, rig.name()
    document = model(name, query, n)
    text = yaml.dump(document, Dumper=yaml.CSafeDumper)

    def parse():
        return yaml.load(text, yaml.CSafeLoader)

    def blocks(path, body):
        return lambda: rig.api("POST", f"blocks/{path}", json=body)

    assert step("parse 3n blocks", blocks("parse", {"text": text}), plain=parse)["name"] == name
    step(
        "format 3n blocks",
        blocks("format", document),
        plain=lambda: yaml.dump(document, Dumper=yaml.CSafeDumper),
    )
    assert not step("check 3n blocks", blocks("check", {"document": document}), plain=parse)["faults"]
    step("save a draft of 3n blocks", lambda: models.save(document), writes=1, plain=parse)
    step("start 3n blocks", lambda: models.set_mode(name, "test"), writes=1, plain=parse)
    step("edit 3n running blocks", lambda: models.save(model(name, query, n, 81)), writes=1, plain=parse)
    rig.api("POST", "telemetry", json={"device": names[0], "flow": 1})
    assert step("get a model of 3n blocks", lambda: models.get(name), reads=1)["version"] == 2
    step("get a version of 3n blocks", lambda: models.get(name, 1), reads=1)
    step("list models, one of 3n blocks", models.list, reads=1)
    step("list the versions of 3n blocks", lambda: models.versions(name), reads=2)
    step("probe 3n blocks", lambda: models.probe(name, names[0]))
    step("statistics of 3n blocks", lambda: models.statistics(name))
    step("failures of 3n blocks", lambda: models.failures(name))
    step("outputs of 3n blocks", lambda: models.outputs(name))
    step("revert 3n blocks", lambda: models.revert(name, 1), writes=1, plain=parse)
    plain = by_hand(table, n)
    step(
        "backtest 3n blocks",
        lambda: models.backtest(name, **YEAR),
        calls=2,
        writes=2,
        plain=lambda: (parse(), plain()),
    )
    step("delete a model of 3n blocks", lambda: models.delete(name), writes=1)


@scenario("client", 1, 500)
def backtests(rig, step, n):
    (query, names, table), models = history(rig, n, 40 * n), rig.client.models
    document = model(rig.name(), query, limit=75)
    floor = {"calls": 2, "writes": n + 1, "reads": 40 * n, "plain": by_hand(table)}
    done = step("backtest a year of n devices", lambda: models.backtest(document=document, **YEAR), **floor)[
        "id"
    ]
    assert step("a backtest's devices, of n", lambda: models.backtest_devices(done), reads=100)["total"] == n
    step("a backtest's alarms, of n devices", lambda: models.backtest_alarms(done), reads=100)
    step("a backtest's chart, of n devices", lambda: models.backtest_series(done, names[0]), reads=40)
    step("list backtests", models.backtests, reads=10)


@scenario("client")
def model_tools(rig, step, _):
    text, models = (
        (Path(__file__).parents[3] / "examples/analytics-builder-export.json").read_text(),
        rig.client.models,
    )
    assert step("list the blocks", lambda: rig.api("GET", "blocks"))["blocks"]
    imported = step(
        "import from Analytics Builder",
        lambda: rig.api("POST", "blocks/import", json={"text": text}),
        plain=lambda: json.loads(text),
    )
    assert imported["document"]["blocks"]
    document = model(rig.name(), history(rig, 10, 1_000)[0])
    document["blocks"]["tick"] = {"type": "cron_timer", "schedule": "* * * * *"}
    endless = models.start_backtest(document=document, **YEAR)["id"]
    until(lambda: models.get_backtest(endless)["status"] == "running")
    assert (
        step("cancel a backtest", lambda: models.cancel_backtest(endless), writes=1)["status"] == "canceled"
    )
    rest(rig)


@scenario("client", 1, 1_000)
def live_models(rig, step, n):
    (query, _), models, name = fleet(rig, n), rig.client.models, rig.name()
    step(
        "start a model on n devices", lambda: models.save(model(name, query), "production"), writes=1, reads=n
    )
    assert step("statistics of a model on n devices", lambda: models.statistics(name))["instances"] == n
    step("stop a model on n devices", lambda: models.delete(name), writes=1)


@scenario("client", 1, 1_000)
def live_alarms(rig, step, n):
    (query, names), client, name = fleet(rig, n), rig.client, rig.name()
    document = model(name, query)
    document["blocks"]["flow"]["time"] = "arrival"
    client.models.save(document, "production")
    body = json.dumps([{"device": each, "flow": 99.5} for each in names])

    def alarm():
        due = time.monotonic() + REORDER_DELAY
        rig.api("POST", "telemetry", content=body)
        time.sleep(max(due - time.monotonic(), 0))
        until(lambda: client.alarms.list(name=f"{name}-0", limit=1)["total"] == n, every=0.001 + n / 5e5)

    step(
        "n readings raise n alarms, less the reorder delay", alarm, calls=2, writes=2 * n, less=REORDER_DELAY
    )
    client.models.delete(name)


@scenario("client", 1, 5)
def many_models(rig, step, n):
    (query, _), models, names = fleet(rig, 100), rig.client.models, [rig.name() for _ in range(n + 1)]
    for name in names[1:]:
        models.save(model(name, query), "production")
    step("start a model beside n", lambda: models.save(model(names[0], query), "production"), writes=1)
    assert len(step("list n models", models.list, reads=n)) == n + 1
    step("delete a model beside n", lambda: models.delete(names[0]), writes=1)
    for name in names[1:]:
        models.delete(name)
