"""Readings over HTTP and MQTT, mappings and refused messages."""

import gzip
import json
import random
from datetime import UTC, datetime

from benchmarks.sweep.cases import scenario
from benchmarks.sweep.inputs import DAY, START, fields, fleet


def _post(rig, step, name, rows, path="telemetry", **floor):
    body = json.dumps(rows)
    step(name, lambda: rig.api("POST", path, content=body), **{"writes": 1} | floor)


def _moments(count):
    return [START + each for each in random.sample(range(30 * DAY), count)]


def _count(rig, metric, **devices):
    return rig.client.telemetry.series(metric, every="all", agg="count", **devices)[0]["count"][0]


@scenario("api", 1, 300)
def wide_messages(rig, step, n):
    name, values = rig.name(), fields(n, rig.name())
    _post(rig, step, "post n new metrics of a new device", {"device": name, **values}, writes=n)
    _post(rig, step, "post n known metrics", {"device": name, **values})
    ragged = [
        {"device": name, "ts": moment, **dict(random.sample([*values.items()], n // 2 + 1))}
        for moment in _moments(20)
    ]
    _post(rig, step, "post 20 rows of n/2 metrics in any order", ragged)
    assert len(rig.client.telemetry.latest(device=name)) == n


@scenario("api", 1, 5_000)
def long_requests(rig, step, n):
    (query, names), metric = fleet(rig, 1_000), rig.name()
    rows = [{"device": random.choice(names), "ts": moment} for moment in _moments(n)]
    _post(rig, step, "post n shuffled rows", [row | {metric: random.random() * 1e-7} for row in rows])
    assert _count(rig, metric, query=query) == n
    _post(rig, step, "post n different texts", [row | {"log": f'é "{random.random()}"\n'} for row in rows])
    _post(rig, step, "post n large integers", [row | {"id": random.getrandbits(63)} for row in rows])
    dated = [row | {"ts": datetime.fromtimestamp(row["ts"] / 1e3, UTC).isoformat(), "a": 1} for row in rows]
    _post(rig, step, "post n ISO times", dated)
    _post(rig, step, "post n nested rows", [row | {"b": {"c": [1.5, {"d": True}]}} for row in rows])
    _post(rig, step, "post n events", [row | {"type": "door", "by": "Zoë"} for row in rows], "events")
    fresh = rig.name()
    _post(
        rig, step, "post for n new devices", [{"device": f"{fresh}{at}", "a": 1} for at in range(n)], writes=n
    )
    text = "\n".join(
        f'disk,device={row["device"]},path=/d\\ {at % 7} used={random.random()},note="a b" {row["ts"]}'
        for at, row in enumerate(rows)
    )
    for path, body, headers in (
        ("/write", text, {}),
        ("/api/v2/write", gzip.compress(text.encode(), 1), {"Content-Encoding": "gzip"}),
    ):
        step(
            f"post n tagged lines to {path}",
            lambda path=path, body=body, headers=headers: rig.api(
                "POST", f"{path}?precision=ms", content=body, headers=headers
            ),
            writes=1,
            plain=lambda: [[part.split("=") for part in line.split(",")] for line in text.splitlines()],
        )
    assert step("the counters of ingest", lambda: rig.api("GET", "ingest"))


@scenario("mqtt", 1, 2_000)
def mqtt_readings(rig, step, n):
    (query, names), metric, root = fleet(rig, 1_000), rig.name(), rig.name()
    rig.client.mappings.save(
        root, {"topic": f"{root}/{{device}}", "time_field": "t", "timezone": "Asia/Kolkata"}
    )
    rig.client.mappings.save(f"{root}b", {"topic": f"{root}/{{device}}/{{metric}}"})
    sent = [(random.choice(names), moment) for moment in _moments(n)]
    shapes = {
        "readings": [(f"devices/{name}/telemetry", {"ts": at, metric: random.random()}) for name, at in sent],
        "messages of 30 values": [(f"devices/{name}/telemetry", fields(30)) for name, _ in sent],
        "events": [(f"devices/{name}/events", {"type": "door", "ts": at}) for name, at in sent],
        "mapped local times": [
            (f"{root}/{name}", {"t": f"{datetime.fromtimestamp(at / 1e3, UTC):%FT%T.%f}", "a": 1})
            for name, at in sent
        ],
        "bare values on new topics": [(f"{root}/{name}/v{at % 20}", random.random()) for name, at in sent],
    }
    with rig.device(rig.name()) as device:
        for shape, messages in shapes.items():
            if "new" not in shape:  # saving a mapping made every topic new
                device.prepare(list(dict(messages).items()))()
            step(f"publish n {shape}", device.prepare(messages), writes=n if "new" in shape else 1)
    assert _count(rig, metric, query=query) == n
    rig.client.mappings.delete(root)
    rig.client.mappings.delete(f"{root}b")


@scenario("client", 1, 50)
def refused_messages(rig, step, n):
    mappings, refused, name = rig.client.mappings, rig.client.refused, rig.name()
    rule = {"topic": f"{name}/{{device}}", "time_field": "t"}
    step("save a mapping", lambda: mappings.save(name, rule), writes=1)
    assert step("get a mapping", lambda: mappings.get(name)) and step("list mappings", mappings.list)
    assert step("list presets", mappings.presets)
    payload = json.dumps({"t": START, **fields(n)})
    assert step("preview n values", lambda: mappings.preview(f"{name}/a", payload))["readings"]
    with rig.device(name) as device:
        device.prepare([(f"{name}/{name}", {"when": moment, "a": 1}) for moment in _moments(n)])()
    assert step("list devices with refusals", refused.devices, reads=1)["items"]
    found = step("list n refused messages", lambda: refused.messages(name, limit=n), reads=n)["items"]
    step("get a refused message", lambda: refused.get(found[0]["id"]), reads=1)
    mappings.save(name, rule | {"time_field": "when"})
    step("replay n refused messages", lambda: refused.replay(name), reads=n, writes=n)
    assert step("discard refused messages", lambda: refused.discard(name), writes=1) == 0
    step("delete a mapping", lambda: mappings.delete(name), writes=1)
