"""The console's pages in Chromium. Their floor is the load of its lightest page."""

from functools import cache

from benchmarks.sweep.areas.models import model
from benchmarks.sweep.areas.rollouts import released
from benchmarks.sweep.cases import scenario
from benchmarks.sweep.inputs import fields, history


@cache
def furnished(rig, n):
    """n devices in a rollout, n/100 groups and branches of a model, and a device with n/10 of everything."""
    (query, names, _), client, name = history(rig, n, 20 * n), rig.client, rig.name()
    client.devices.add(name, attributes=fields(n // 10), shadow={"reported": fields(n // 10)})
    rig.api("POST", "telemetry", json={"device": name, **fields(n // 10)})
    for _ in range(n // 100):
        client.groups.create(rig.name(), query=query)
    client.models.save(model(name, query, n // 100 + 1))
    client.rollouts.create(name, query, document={"a": 1})
    released(rig, name, n)
    panel = {"title": "Flow", "traces": [{"metric": "flow"}], "by": "device"}
    panels = [
        panel | {"kind": kind, "place": {"x": 4 * at, "w": 4}}
        for at, kind in enumerate(["chart", "table", "top"])
    ]
    client.dashboards.save(name, {"title": name, "query": query, "range": "now-500d", "panels": panels})
    client.alarms.create(names[0], name)
    return name


@scenario("console", 10, 1_000)
def pages(rig, step, n):
    name = furnished(rig, n)
    for label, (path, text, rows) in {
        "the overview": ("/", name, 1),
        "the list of n devices": ("/devices", "kind", 1),
        "a device with n/10 metrics": (f"/devices/view/{name}", "m0", n // 10),
        "a dashboard of n devices": (f"/dashboards/{name}", "kind", n),
        "a rollout to n": (f"/rollouts/view/{name}", name, 1),
        "the editor with 3n/100 blocks": (f"/models/edit/{name}", "Threshold", n // 100),
        "n/100 groups": ("/devices/groups", None, n // 100),
        "n/10 metrics": ("/devices/metrics", "flow", n // 10),
        "the alarms": ("/alarms", name, 1),
    }.items():
        step(label, lambda path=path, text=text: rig.visit(path, text), reads=rows)
