"""The ranking, what no case reached, and the section of the report."""

import re
import statistics

import typer

from benchmarks.harness import publish
from fleetward.aws.routes import ROUTES
from fleetward.cli import application

GOAL = 3
SHOWN = 10
CAUSES = """\
- Several commits: a deletion of readings makes one for each partition, and a replay two.
- An edit of a running model is followed by a checkpoint of all models, so that a restart cannot change
  their output. That grows with the number of models.
- Devices, alarms and retained messages pass through Python one by one, and most are then indexed.
- An operator's call on a rollout takes its next step, and asks the index several times.
- `serve`, `demo` and `migrate` load libraries and build a schema.
- Small MQTT requests stand against Mosquitto, which is written in C.
- Many of the rest are over by a millisecond or two, for causes that have not been isolated."""


def _ranked(cases):
    return sorted(cases, key=lambda case: -case.worst.distance)


def line(case):
    sizes = "  ".join(
        f"n={size}: {each.seconds * 1e3:.1f}/{each.server_seconds * 1e3:.1f}/{each.floor * 1e3:.1f}"
        for size, each in case.timings.items()
    )
    growth = "  OUTGROWS ITS JOB" if case.outgrows_its_job else ""
    return f"{case.worst.distance:6.1f}x {case.area}, {case.interface}: {case.name}  {sizes}{growth}"


def rank(cases):
    print("Distance from the floor; then for each size, milliseconds: taken / server's processor / floor")
    print(*map(line, _ranked(cases)), sep="\n")


def _commands(command, words=()):
    inner = getattr(command, "commands", None)
    return [each for name in inner for each in _commands(inner[name], (*words, name))] if inner else [words]


def unreached(routes, reached):
    """For each interface, how much it has, and what no case reached."""
    requests = {f"{each[1]} {each[2]}" for each in reached if each[0] == "http"}
    offered = {
        "routes": {
            f"{method.upper()} {path}": any(map(pattern.fullmatch, requests))
            for path, methods in routes.items()
            for method in methods
            for pattern in [re.compile(f"{method.upper()} {re.sub(r'{[^}]*}', '[^/]+', path)}")]
        },
        "AWS operations": {route.operation: ("aws", route.operation) in reached for route in ROUTES},
        "commands": {
            " ".join(words): any(each[: len(words) + 1] == ("cli", *words) for each in reached)
            for words in _commands(typer.main.get_command(application()))
        },
    }
    missed = {kind: [name for name, hit in names.items() if not hit] for kind, names in offered.items()}
    for kind, names in missed.items():
        print(f"No case reaches these {kind}: {', '.join(names) or 'none'}")
    return {kind: (len(offered[kind]), names) for kind, names in missed.items()}


def summarise(cases, missed):
    reach = ", ".join(f"{count - len(names)} of {count} {kind}" for kind, (count, names) in missed.items())
    distances = [case.worst.distance for case in cases]
    over = [case for case in cases if case.worst.distance > GOAL]
    far = [case for case in over if any(t.seconds - GOAL * t.floor > 0.02 for t in case.timings.values())]
    growing = "; ".join(case.name for case in cases if case.outgrows_its_job) or "none"
    publish(
        "Sweep of all features",
        f"""`make sweep` prints the whole ranking. It times {len(cases)} cases through the client, the API,
boto3, MQTT, hawkBit's API, the command line and the console, and checks their answers. They reach {reach}.
Inputs are ragged, shuffled and at full precision, in three sizes: tiny, usual, and ten times that. Each time
is the best of up to five. A case's floor is measured in the same run: the interface's empty round trip, plus
the same JSON through Python's `json`, plus one synced insert or a scan of as many rows in SQLite, or the same
work in Arrow or plain Python; or else Mosquitto. Its distance is time over floor, at its worst size.

The median distance is {statistics.median(distances):.1f}x. {len(over)} cases are over the goal of {GOAL}x,
{len(far)} of them by more than 20 ms. The main causes:

{CAUSES}

Cases whose time grows over twice as fast as their job: {growing}. The farthest from their floors:""",
        ["Case", "n", "Time", "Server's processor", "Floor", "Distance"],
        [
            [
                f"{case.name} ({case.interface})",
                f"{case.worst_size:,}",
                *(f"{each * 1e3:,.1f} ms" for each in (worst.seconds, worst.server_seconds, worst.floor)),
                f"{worst.distance:.1f}x",
            ]
            for case in _ranked(cases)[:SHOWN]
            for worst in [case.worst]
        ],
    )
