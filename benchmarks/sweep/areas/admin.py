"""Keys, users, dashboards, configuration, backups and SQL sources."""

import hashlib
import os
import shutil
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import argon2
import httpx
from cryptography.hazmat.primitives.asymmetric import ec
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.sweep.cases import scenario
from benchmarks.sweep.inputs import fleet, history, readings
from tests.support import until


@scenario("client")
def access(rig, step, _):
    keys, users, credentials, name = rig.client.keys, rig.client.users, rig.client.credentials, rig.name()
    password, [device] = "correct horse battery", fleet(rig, 1)[1]
    hashing = {"writes": 1, "plain": lambda: argon2.PasswordHasher().hash(password)}
    signing = {"writes": 1, "plain": lambda: ec.generate_private_key(ec.SECP256R1())}
    key = step("create a key", lambda: keys.create(name, "provision"), writes=1)
    assert step("list keys", keys.list, reads=2)
    with rig.server.http(key["token"]) as new:
        asked = {"json": {"device": name}, "headers": new.headers}
        step("provision a device", lambda: rig.api("POST", "provision", **asked), **signing)
    spare = keys.create(rig.name(), "viewer")["token"].partition(":")[0]
    step("revoke a key", lambda: keys.revoke(spare), writes=1)
    step("make a sign-in link", keys.sign_in_link, writes=1)
    step("add a user", lambda: users.add(name, "viewer", password), **hashing)
    step("change a user", lambda: users.change(name, "operator"), writes=1)
    assert step("list users", users.list, reads=1)
    step("list ways to sign in", lambda: rig.api("GET", "auth/methods"))
    step(
        "sign in",
        lambda: rig.api("POST", "auth/session", json={"name": name, "password": password}),
        **hashing,
    )
    step("get the session", lambda: rig.api("GET", "auth/session"))
    step("sign out", lambda: rig.api("DELETE", "auth/session"), writes=1)
    rig.api("POST", "auth/session", json={"name": name, "password": password})
    changed = {"current": password, "new": password}
    with httpx.Client(base_url=rig.server.url, cookies=rig.http.cookies, verify=False) as user:
        user.event_hooks, twice = rig.http.event_hooks, lambda: (hashing["plain"](), hashing["plain"]())
        user.get("/healthz")
        assert step(
            "change a password", lambda: user.put("/api/v1/password", json=changed), writes=1, plain=twice
        ).is_success
    step("delete a user", lambda: users.delete(name), writes=1)
    step("issue a certificate", lambda: credentials.issue(device), **signing)
    pem = credentials.issue(name)["certificate"]
    rig.client.devices.delete(name)
    step("register a certificate", lambda: credentials.register(device, pem), writes=1)
    assert step("list credentials", lambda: credentials.list(device), reads=1)
    step("revoke credentials", lambda: credentials.revoke(device), writes=1)
    assert step("search the audit log", lambda: keys.audit(name), reads=100)
    step("the server's health", lambda: rig.api("GET", "/healthz"))
    families = list(text_string_to_metric_families(rig.api("GET", "/metrics").decode()))
    printing = {"plain": lambda: generate_latest(SimpleNamespace(collect=lambda: families))}
    assert b"fleetward_" in step("the server's metrics", lambda: rig.api("GET", "/metrics"), **printing)
    assert step("list nodes", rig.client.nodes.list, reads=1)
    assert step("the API's description", lambda: rig.api("GET", "openapi.json"))["paths"]


@scenario("client", 1, 6)
def dashboards(rig, step, n):
    dashboards, name = rig.client.dashboards, rig.name()
    design = {"title": "Wall", "panels": [{"title": "P", "traces": [{"metric": "flow"}] * 10}] * n}
    step("save n panels", lambda: dashboards.save(name, design), writes=1)
    assert step("get n panels", lambda: dashboards.get(name), reads=1)["panel_count"] == n
    assert step("list dashboards", dashboards.list, reads=1)
    step("delete a dashboard", lambda: dashboards.delete(name), writes=1)


@scenario("client", 1, 20)
def configuration(rig, step, n):
    configuration, empty = rig.client.configuration, rig.client.configuration.export()
    wanted = empty | {"groups": {rig.name(): {"query": f"attributes.rev:{at}"} for at in range(n)}}
    changes = step("plan n new groups", lambda: configuration.plan(wanted))
    step("apply n new groups", lambda: configuration.apply(changes), calls=n, writes=n)
    assert len(step("export n groups", configuration.export, reads=n)["groups"]) == n
    assert len(step("list n dynamic groups", rig.client.groups.list, reads=n)) == n
    for name in wanted["groups"]:
        rig.client.groups.delete(name)


@scenario("client", 1, 1_000)
def backups(rig, step, n):
    history(rig, n, 100 * n)
    folder = rig.file("")

    def keep(source, target):
        """A backup is checksummed, and on the disk."""
        with open(target, "wb") as out:
            out.write(content := Path(source).read_bytes())
            out.flush()
            os.fsync(out.fileno())
        hashlib.sha256(content)

    copy = {
        "writes": 1,
        "plain": lambda: shutil.copytree(rig.server.folder, rig.file(""), copy_function=keep),
    }
    assert not step("back up n devices", lambda: rig.client.backups.take(folder), **copy)["problems"]
    assert step("back up n devices again", lambda: rig.client.backups.take(folder), **copy)["number"] == 2
    assert step("the latest backup", lambda: rig.api("GET", "backups/latest"), reads=1)["taken_at"]


@scenario("client", 1, 10_000)
def sql(rig, step, n):
    client, name, file = rig.client, rig.name(), rig.file(".db")
    (query, names), url = fleet(rig, 10), f"sqlite:///{file}"
    rows = [(r["device"], f"{r['time']:%F %T.%f}", r["flow"]) for r in readings(names, n, days=2).to_pylist()]
    with closing(sqlite3.connect(file)) as db, db:
        db.execute(f"CREATE TABLE log (device TEXT, time DATETIME, {name} REAL)")
        db.execute("CREATE INDEX by_time ON log (time)")
        db.executemany("INSERT INTO log VALUES (?, ?, ?)", rows)

    def follow():
        client.sources.add(name, url, "log", timezone="UTC")
        asked = {"query": query, "every": "all", "agg": "count"}
        until(lambda: [[n]] == [each["count"] for each in count(**asked)], every=0.005 + n / 2e6)

    def count(**asked):
        return client.telemetry.series(name, **asked) if name in str(client.telemetry.metrics()) else []

    def create_table():
        with closing(sqlite3.connect(rig.file(".db"))) as db:
            db.execute("CREATE TABLE minutes (device TEXT, time DATETIME, PRIMARY KEY (device, time))")

    step("follow a table of n rows", follow, calls=3, reads=n, writes=3)
    assert step("list sources", client.sources.list, reads=1)
    sink = partial(client.sinks.add, name, "minutes", source=name, metrics=[name])
    step("add a sink", sink, writes=1, plain=create_table)
    assert step("list sinks", client.sinks.list, reads=1)
    step("remove a sink", lambda: client.sinks.remove(name), writes=1)
    step("remove a source", lambda: client.sources.remove(name), writes=1)
