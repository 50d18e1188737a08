"""The command line, each command as a process of its own."""

import json
import os
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from functools import partial

import pyarrow.csv
import yaml

from benchmarks.sweep.areas.models import YEAR, by_hand, model
from benchmarks.sweep.areas.rollouts import artifact, released
from benchmarks.sweep.cases import scenario
from benchmarks.sweep.commands import Commands, until_it_says
from benchmarks.sweep.inputs import START, as_csv, device_rows, fleet, history, new_fleet, parse_csv
from tests.alarms.conftest import Webhook
from tests.support import ServerProcess, new_database, postgres_server, until

BARE_SERVER = "import fastapi, typer, uvicorn; uvicorn.run(fastapi.FastAPI(), host='127.0.0.1', port=0)"


def printing(rows):
    """What came as JSON is parsed, and written again."""
    return {"reads": len(rows), "plain": lambda: as_csv(json.loads(json.dumps(rows)))}


@scenario("cli", 1, 1_000)
def long_output(rig, step, n):
    run, kind, name = Commands(rig, step, ", of n"), rig.name("kind"), rig.name()
    rows, query = device_rows(kind, n), ("--query", f"thingTypeName:{kind}")
    file, listing = rig.file(".csv", text := as_csv(rows)), printing(rows)
    run("devices import", file, writes=n, plain=lambda: parse_csv(text))
    assert run("devices list", *query, "--limit", n, **listing).count(kind) >= n
    assert run("devices export", *query, **listing).count(kind) >= n
    run("lists save", name, file, writes=n, plain=lambda: parse_csv(text))
    document = rig.file(".json", "{}")
    run(
        "rollout create",
        name,
        "--document",
        document,
        *query,
        "--exclude",
        rig.file(".txt", "a"),
        writes=n,
    )
    released(rig, name, n)
    assert run("rollout executions", name, **listing).count("queued") == n
    rig.client.rollouts.delete(name, force=True)


@scenario("cli", 1, 10_000)
def long_series(rig, step, n):
    (query, [name], table), run = history(rig, 1, n), Commands(rig, step, ", of n")
    listing, file = printing(table.select(["state", "flow"]).to_pylist()), rig.file(".csv")
    assert (
        run(
            "telemetry query", "flow", "--device", name, "--from", YEAR["start"], "--every", "raw", **listing
        ).count("\n")
        >= n
    )
    run("telemetry export", "--device", name, "-o", file, reads=n)
    run("telemetry import", file, writes=1, plain=lambda: pyarrow.csv.read_csv(file))
    document = model(rig.name(), query)
    document["blocks"]["keep"] = {
        "type": "write_measurement",
        "metric": "kept",
        "inputs": {"value": "scaled0"},
    }
    saved, text, rule = rig.file(".yaml", yaml.dump(document)), file.read_text(), by_hand(table)
    if n == 1:
        run.untimed("model run", saved, file)  # compiles the blocks, once for each install
    assert run("model run", saved, file, plain=lambda: (parse_csv(text), rule())).count("kept") == n


@scenario("cli")
def fleet_commands(rig, step, _):
    (query, [device]), run, name = fleet(rig, 1), Commands(rig, step), rig.name()
    run.each(f"""
        devices add {name}; devices token {name}; devices edit {name} -a rev=2; devices show {name} => rev
        devices count --query {query} => 1; devices preview --query {query} => {device}
        devices explain {device} --query {query} => yes; devices facets attributes.site => COUNT
        devices stats attributes.load => average; devices fields => attributes.rev; devices types => kind
        shadows update {name} --desired speed=1; shadows get {name} => speed; shadows delete {name}
        groups create {name}; groups add {name} {device} => 1 device; groups edit {name} --description Hall
        groups show {name} => Hall; groups list => Hall; groups remove {name} {device}; groups delete {name}
        lists save {name} {rig.file(".txt", "a")}; lists add {name} b => 2 names; lists remove {name} a
        lists names {name} => b; lists show {name} => {name}; lists list => {name}; lists delete {name}
        commands send reboot {device}; commands list => reboot; commands show 1 => {device}
        commands cancel 1 => canceled; devices seed {name} 1 => Added; devices delete {name} --yes => Deleted
    """)


@scenario("cli")
def telemetry_commands(rig, step, _):
    (_, [device], _), run, name = history(rig, 1, 1), Commands(rig, step), rig.name()
    board = rig.file(".yaml", "{title: Hall, panels: [{title: Flow, traces: [{metric: flow}]}]}")
    with closing(sqlite3.connect(file := rig.file(".db"))) as db:
        db.executescript(f"""CREATE TABLE log (device TEXT, time DATETIME, flow REAL);
            INSERT INTO log VALUES ('{device}', '2026-01-01 00:00:00', 1)""")
    rig.api("POST", "events", json={"device": device, "type": "door"})
    run.each(f"""
        telemetry send {device} heat=7; telemetry latest --device {device} => heat; telemetry events => door
        telemetry describe heat --unit K; telemetry metrics => K; telemetry retention => forever
        telemetry delete heat --device {device} --from 1d --to now --yes
        dashboards save {name} {board}; dashboards list => Hall; dashboards show {name} => Flow
        dashboards delete {name} --yes; mappings presets => tasmota; mappings list
        mappings set {name} --topic {name}/{{device}} --time-field t; mappings show {name} => time field
        sources add {name} sqlite:///{file} log --timezone UTC => Read 1; sources list => {name}
        sinks add {name} minutes --source {name}; sinks list => {name}; sinks remove {name}
        sources remove {name}
    """)
    with rig.device(device) as sender:
        sender.prepare([(f"{name}/{device}", {"when": START, "flow": 1})])()
    [refused] = rig.client.refused.messages(device)["items"]
    rig.client.mappings.save(name, {"topic": f"{name}/{{device}}", "time_field": "when"})
    run.each(f"""
        mappings preview {name}/a {{"when":{START},"flow":1}} => flow; refused list => {device}
        refused show {refused["id"]} => when; refused replay {device} => Accepted 1
        refused discard --all --yes; mappings delete {name}
    """)


@scenario("cli")
def model_commands(rig, step, _):
    (query, [device], _), run, name = history(rig, 1, 1), Commands(rig, step), rig.name()
    file = rig.file(".yaml", yaml.dump(model(name, query)))
    rig.client.models.save(model(name, query, limit=70), "test")  # compiles the blocks, once for each install
    with Webhook() as hook:
        threading.Thread(target=hook.serve_forever, args=[0.01], daemon=True).start()
        run.each(f"""
            model check {file} => no faults; model import examples/analytics-builder-export.json => blocks
            model save {file} --note Later; model instantiate {name}b {name}; model show {name} => high0
            model versions {name} => Later; model revert {name} 1; model mode {name} production => production
            model list => {name}; model probe {name} {device} => high0; model failures {name}
            model outputs {name}; model backtest {name} --from 1d => readings; model delete {name}b --yes
            alarms raise {device} leak; alarms list => leak; alarms show 1 => leak
            alarms acknowledge 1 => 1 alarm; alarms clear 1 => 1 alarm
            notifications route {name} {hook.url()}; notifications test {name}; notifications list => {name}
            notifications mute 1h --note Works; notifications mutes => Works; notifications unmute 1
            notifications delete {name}
        """)
        hook.shutdown()


def first_to_start(rollouts, devices, name, outcome):
    """The devices check in, until one is given the update and reports on it."""
    return any(rollouts.next_update(each) and rollouts.report(each, name, outcome) for each in devices)


@scenario("cli")
def rollout_commands(rig, step, _):
    (query, names), run, name = new_fleet(rig, 3), Commands(rig, step), rig.name()
    rollouts, key, job = rig.client.rollouts, rig.file(".key"), rig.file(".json", "{}")
    public, old = rig.file(".pem", run("artifacts keygen", key)), rig.file(".bin", "old")
    _, [late] = new_fleet(rig, 1)
    rollouts.save_template(name, document={})
    rig.client.gates.remember("pump", ["heat"])
    run.each(f"""
        artifacts trust {name} {public}; artifacts keys => {name}; artifacts public-key => PUBLIC KEY
        artifacts upload {old} --sign-with {key}; artifacts edit {old.name} --version 1.0
        artifacts show {old.name} => 1.0; artifacts list => 1.0; artifacts download {old.name} {rig.file("")}
        rollout baseline {old.name} --query {query} => 3 devices; artifacts distrust {name}
        artifacts delete {artifact(rig)["sha256"]} --yes; rollout templates => {name}
        rollout delete-template {name}; gates watched => heat; gates forget heat --type pump
        rollout create {name} --document {job} --query {query} --waves 1,1 --soak 0 --approve
        rollout advance {name}
    """)
    run.until(name, "rollout watch", name)
    until(lambda: first_to_start(rollouts, names, name, "succeeded"))
    until(lambda: rollouts.get(name)["wave"]["phase"] == "approval")
    run("rollout approve", name, writes=1)
    until(lambda: first_to_start(rollouts, names, name, "failed"))
    run.each(f"""
        rollout failures {name} => failed; rollout pause {name} => paused
        rollout show {name} => paused; rollout list => {name}; rollout change {name} --rate 500
        rollout resume {name}; rollout retry {name}; rollout include {name} {late}
        rollout exclude {name} {late}
        rollout history {name} => Paused; rollout cancel {name} => canceled; rollout delete {name}
    """)
    rollouts.create(name, query, artifact=artifact(rig)["sha256"], waves=[{"count": 1, "soak": "1h"}, {}])
    until(lambda: first_to_start(rollouts, names, name, "succeeded"))
    run.each(f"""
        gates show {name} => GATE; gates override {name} --reason Checked => Checked
        rollout roll-back {name} --yes => rollback
    """)
    run.until("Playing 3", "simulate", "--query", query, "--mqtt-port", rig.server.mqtt_port)
    agent = ["--server", f"mqtt://127.0.0.1:{rig.server.mqtt_port}", "--device", names[0]]
    folders = [word for option in ("--state", "--hooks", "--keys") for word in (option, rig.file(""))]
    run.until("connected", "agent", *agent, *folders, env={"FLEETWARD_AGENT_TOKEN": rig.server.key})


@scenario("cli")
def admin_commands(rig, step, _):
    (_, [device]), run, name = fleet(rig, 1), Commands(rig, step), rig.name()
    bundle, file, backups, folder = rig.file(""), rig.file(".yaml"), rig.file(""), rig.file("")
    token = run("keys create", name, "--role", "provision", writes=1).strip()
    run("credentials provision", name, "--bundle", bundle, env={"FLEETWARD_KEY": token}, writes=1)
    rig.client.devices.delete(name)
    run.each(f"""
        credentials issue {device} --bundle {rig.file("")} => Wrote
        credentials register {device} {bundle}/certificate.pem; credentials list {device} => certificate
        credentials revoke {device} --yes; keys list => admin
        keys revoke {rig.client.keys.create(name, "viewer")["id"]}; users add {name} --no-password
        users change {name} --role operator; users list => operator; users delete {name}; audit => {name}
        open => http; nodes => coordinator; export {file}; apply {file} --yes => matches
        backup {backups} => Backup 1; restore {backups} --data {folder} => Restored
        check --data {folder} => sound; keys recover --data {folder}
    """)
    with postgres_server() as postgres:
        cluster = ["--database", new_database(postgres), "--objects", rig.file("").as_uri()]
        run("migrate", "--data", folder, *cluster, env={"FLEETWARD_SECRET_KEY": 32 * "k"}, writes=1)


@scenario("cli")
def servers(rig, step, _):
    """A server's floor is the start of an empty FastAPI application on uvicorn."""
    run, ports = Commands(rig, step), ["--http-port", 0, "--mqtt-port", 0, "--mqtts-port", 0]
    bare = partial(until_it_says, "running on", [sys.executable, "-c", BARE_SERVER], os.environ)
    run.until("Fleetward is at", "serve", "--data", rig.file(""), *ports, peer=bare)
    run.until("pumps are sending", "demo", "--data", rig.file(""), *ports, peer=bare)


@scenario("cli")
def aws_commands(rig, step, _):
    """Another server is the account. The floor is one call through boto3, in a process of its own."""
    with ServerProcess(rig.file(""), env={"FLEETWARD_LOG_LEVEL": "error"}) as account:
        env = {
            "AWS_ENDPOINT_URL": account.url,
            "AWS_ACCESS_KEY_ID": account.key_id,
            "AWS_SECRET_ACCESS_KEY": account.key_secret,
            "AWS_DEFAULT_REGION": "eu-west-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }
        bare = [sys.executable, "-c", "import boto3, typer; boto3.client('iot').list_things()"]
        name, at = rig.name(), f"--endpoint-url {account.url}"
        Commands(rig, step).each(
            f"""
            aws seed {name} 1 {at} => Made 1; aws import --ledger {rig.file("")} {at} => things
            aws rollout {name} --document {rig.file(".json", "{}")} --query * --snapshot {at} => Admitted 1
            aws status {at} => {name}; aws cleanup {name} --force --yes {at} => Done
            """,
            env=env,
            peer=partial(subprocess.run, bare, env=env, check=True),
        )
