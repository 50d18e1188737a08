"""Rollouts, gates, artifacts, and hawkBit's devices."""

import hashlib
import os
import random

from benchmarks.sweep.cases import scenario
from benchmarks.sweep.inputs import fields, fleet, new_fleet
from fleetward import signatures
from tests.support import until


def released(rig, name, count):
    until(lambda: rig.client.rollouts.get(name)["counts"].get("queued") == count, every=0.002 + count / 1e6)


def artifact(rig, size=1_000):
    return rig.client.artifacts.upload(
        rig.file(".swu", random.randbytes(size)), part=rig.name(), version="1.0"
    )


@scenario("client", 2, 2_000)
def large_rollouts(rig, step, n):
    (query, names), rollouts, name = fleet(rig, n), rig.client.rollouts, rig.name()
    chosen, plan = {"query": query, "exclude": [f"{each}z" for each in names]}, {"document": fields(50)}
    _, other = new_fleet(rig, 1)
    assert step("preview a rollout to n", lambda: rollouts.preview(name, chosen, **plan), reads=n)
    step(
        "release to n, excluding n others",
        lambda: (rollouts.create(name, chosen, **plan), released(rig, name, n)),
        calls=2,
        writes=2 * n,
    )
    assert step("get a rollout to n", lambda: rollouts.get(name), reads=1)["total"] == n
    assert step("list a rollout to n", lambda: list(rollouts.list()), reads=1)
    assert len(step("list n executions", lambda: list(rollouts.executions(name)), reads=n)) == n
    assert step("a device asks, among n", lambda: rollouts.next_update(names[0]), writes=1)
    step("a device starts, among n", lambda: rollouts.report(names[0], name, "in_progress"), writes=1)
    step("a device fails, among n", lambda: rollouts.report(names[0], name, "failed"), writes=1)
    assert step("a device's executions", lambda: list(rollouts.executions_of(names[0])), reads=1)
    for view in ("timeline", "failures", "history"):
        assert step(f"the {view} of a rollout to n", lambda view=view: getattr(rollouts, view)(name), reads=1)
    step("retry one of n", lambda: rollouts.retry(name), writes=1)
    step("pause a rollout to n", lambda: rollouts.pause(name), writes=1)
    step("change a rollout to n", lambda: rollouts.change(name, description="Later"), writes=1)
    step("resume a rollout to n", lambda: rollouts.resume(name), writes=1)
    step("cancel one of n executions", lambda: rollouts.cancel_execution(name, names[1]), writes=1)
    step("include one beside n", lambda: rollouts.include(name, other), writes=1)
    step("exclude one of n", lambda: rollouts.exclude(name, names[-1:]), writes=1)
    step("cancel a rollout to n", lambda: rollouts.cancel(name, force=True), writes=n)
    step("delete a rollout to n", lambda: rollouts.delete(name, force=True), writes=n)


@scenario("client", 20, 1_000)
def gated_rollouts(rig, step, n):
    (query, names), client, name = new_fleet(rig, n), rig.client, rig.name()
    rig.api("POST", "telemetry", json=[{"device": each, "heat": random.random()} for each in names])
    old, new = artifact(rig)["sha256"], artifact(rig)["sha256"]
    step("record a baseline of n", lambda: client.rollouts.set_baseline(old, query), writes=n)
    assert step("what a device has installed", lambda: client.rollouts.installed_on(names[0]), reads=1)
    waves = [{"count": 1, "approval": True}, {"percent": 50, "soak": "1h"}, {}]
    plan = {"artifact": new, "waves": waves, "spread": "serial", "gates": {"watch": ["heat"]}}
    step("create waves spread over n", lambda: client.rollouts.create(name, query, **plan), reads=n, writes=1)
    step("the gates of n", lambda: client.gates.get(name), reads=1)
    step("the gates' chart of n", lambda: client.gates.series(name, "heat"), reads=n)
    step("override the gates of n", lambda: client.gates.override(name, "Tried on the bench"), writes=1)
    assert step("approve a wave of n", lambda: client.rollouts.approve(name), writes=1)["wave"]["index"] == 1
    step("remember a watched metric", lambda: client.gates.remember("pump", ["heat"]), writes=1)
    assert step("list watched metrics", client.gates.watched, reads=1)
    client.rollouts.delete(name, force=True)
    client.rollouts.create(name, query, document={"a": 1}, waves=waves)
    assert step("advance a wave of n", lambda: client.rollouts.advance(name), writes=1)["wave"]["index"] == 1
    client.rollouts.delete(name, force=True)


@scenario("client", 1, 10)
def many_rollouts(rig, step, n):
    (query, [device]), rollouts, names = (
        new_fleet(rig, 1),
        rig.client.rollouts,
        [rig.name() for _ in range(n)],
    )
    for name in names:
        rollouts.create(name, query, document={"a": 1}, continuous=True)
    released(rig, names[-1], 1)
    assert len(step("list n rollouts", lambda: list(rollouts.list()), reads=n)) == n
    assert step("a device asks, with n waiting", lambda: rollouts.next_update(device), reads=n, writes=1)
    step("add a device beside n rollouts", lambda: rig.client.devices.add(rig.name()), reads=n, writes=1)
    for name in names:
        rollouts.delete(name, force=True)


@scenario("client")
def templates(rig, step, _):
    rollouts, name = rig.client.rollouts, rig.name()
    step("save a template", lambda: rollouts.save_template(name, document={"a": 1}), writes=1)
    assert step("get a template", lambda: rollouts.template(name), reads=1)["name"] == name
    assert step("list templates", rollouts.templates, reads=1)
    step("delete a template", lambda: rollouts.delete_template(name), writes=1)


@scenario("client", 1, 5_000)
def artifacts(rig, step, n):
    artifacts, file, copy = (
        rig.client.artifacts,
        rig.file(".bin", data := random.randbytes(1000 * n)),
        rig.file(""),
    )

    def keep():
        with copy.open("wb") as out:
            out.write(data)
            os.fsync(out.fileno())

    def hash_twice():
        return hashlib.sha256(data), hashlib.sha256(data), keep()

    digest = step("upload n kB", lambda: artifacts.upload(file), writes=1, plain=hash_twice)["sha256"]
    step("download n kB", lambda: artifacts.download(digest, copy), plain=keep)
    assert copy.read_bytes() == data
    step("get an artifact", lambda: artifacts.get(digest), reads=1)
    step("edit an artifact", lambda: artifacts.edit(digest, version="2.0", part=rig.name()), writes=1)
    assert step("list artifacts", artifacts.list, reads=1) and step(
        "list signing keys", artifacts.signing_keys
    )
    keep()
    step("delete an artifact", lambda: artifacts.delete(digest), writes=1, plain=copy.unlink)


@scenario("client")
def signing_keys(rig, step, _):
    artifacts, name = rig.client.artifacts, rig.name()
    pem = signatures.public_pem(signatures.generate().public_key())
    step("trust a signing key", lambda: artifacts.trust(name, pem), writes=1)
    step("distrust a signing key", lambda: artifacts.distrust(name), writes=1)


@scenario("hawkbit", 1, 100)
def hawkbit(rig, step, n):
    (query, [device]), name = new_fleet(rig, 1), rig.name()
    root, headers = f"/default/controller/v1/{device}", {"Authorization": f"GatewayToken {rig.server.key}"}

    def call(method, path, body=None):
        return lambda: rig.api(method, path.removeprefix(rig.server.url), json=body, headers=headers)

    def feedback(execution, finished):
        status = {"execution": execution, "result": {"finished": finished}, "details": ["écrit"] * n}
        return call("POST", f"{offer.partition('?')[0]}/feedback", {"status": status})

    step("a first poll", call("GET", root), writes=1)
    step("send n attributes", call("PUT", f"{root}/configData", {"data": fields(n)}), writes=1)
    step("poll with n attributes, for nothing", call("GET", root), reads=1)
    rig.client.rollouts.create(name, query, artifact=artifact(rig)["sha256"], all_at_once=True)
    released(rig, name, 1)
    offer = step("poll for an update", call("GET", root), reads=1)["_links"]["deploymentBase"]["href"]
    [file] = step("fetch a deployment", call("GET", offer), reads=1)["deployment"]["chunks"][0]["artifacts"]
    link = next(each["href"] for kind, each in file["_links"].items() if kind.startswith("download"))
    assert len(step("download an update", call("GET", link), writes=1)) == 1_000
    step("report progress in n lines", feedback("proceeding", "none"), writes=1)
    step("report success in n lines", feedback("closed", "success"), writes=1)
    assert rig.client.rollouts.get(name)["counts"]["succeeded"] == 1
    step("roll back one device", lambda: rig.client.rollouts.roll_back(name), writes=1)
