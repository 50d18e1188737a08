"""The command line, each command as a process of its own."""

import json

import pyarrow.csv
import yaml

from benchmarks.sweep.areas.models import YEAR, by_hand, model
from benchmarks.sweep.areas.rollouts import released
from benchmarks.sweep.cases import scenario
from benchmarks.sweep.inputs import as_csv, device_rows, fleet, history, parse_csv


def runner(rig, step, suffix=""):
    def run(command, *words, **floor):
        return step(command + suffix, lambda: rig.cli(*command.split(), *words), **floor)

    return run


def printing(rows):
    """What came as JSON is parsed, and written again."""
    return {"reads": len(rows), "plain": lambda: as_csv(json.loads(json.dumps(rows)))}


@scenario("cli", 1, 1_000)
def long_output(rig, step, n):
    run, kind, name = runner(rig, step, ", of n"), rig.name("kind"), rig.name()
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
    (query, [name], table), run = history(rig, 1, n), runner(rig, step, ", of n")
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
        rig.cli("model", "run", saved, file)  # compiles the blocks, once for each install
    assert run("model run", saved, file, plain=lambda: (parse_csv(text), rule())).count("kept") == n


@scenario("cli")
def short_commands(rig, step, _):
    (query, [device]), run, name = fleet(rig, 1), runner(rig, step), rig.name()
    _, [sender], _ = history(rig, 1, 1)
    words = {
        "NAME": name,
        "DEVICE": device,
        "SENDER": sender,
        "QUERY": query,
        "MODEL": rig.file(".yaml", yaml.dump(model(name, query))),
        "FILE": rig.file(".bin", "firmware"),
        "NAMES": rig.file(".txt", "a"),
        "JOB": rig.file(".json", "{}"),
        "YAML": rig.file(".yaml"),
        "BACKUP": rig.file(""),
        "FOLDER": rig.file(""),
    }
    for line in SHORT_COMMANDS.replace("\n", ";").split(";"):
        if line.strip():
            command, _, rest = line.strip().partition(":")
            run(command, *(words.get(word, word) for word in rest.split()), writes=1)


SHORT_COMMANDS = """
devices add: NAME; devices show: NAME; devices edit: NAME -a rev=2; devices count: --query QUERY
devices facets: attributes.site; devices preview: --query QUERY; shadow update: NAME --desired a=1
groups create: NAME; groups add: NAME DEVICE; groups list; lists save: NAME NAMES; lists names: NAME
commands send: reboot DEVICE; commands list; mappings presets; refused list
telemetry latest: --device SENDER; telemetry metrics; telemetry retention
model check: MODEL; model save: MODEL; model show: NAME; model list; model backtest: NAME --from 1d
alarms raise: DEVICE leak; alarms list; notifications list
artifacts upload: FILE; artifacts list; rollout create: NAME --document JOB --query QUERY
rollout show: NAME; rollout list; rollout pause: NAME; gates watched; source list; sink list
credentials list: DEVICE; keys create: NAME --role viewer; users list; audit; open
export: YAML; apply: YAML --yes; backup: BACKUP; restore: BACKUP --data FOLDER; check: --data FOLDER
"""
