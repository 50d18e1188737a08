"""`fleetward gates`."""

from typing import Annotated, Any

import typer

from fleetward.cli.terminal import AsJson, connect, print_json, print_table, say
from fleetward.errors import NotFound

app = typer.Typer(help="Health gates of rollouts.")

Rollout = Annotated[str, typer.Argument(help="The rollout's name.")]
DeviceType = Annotated[
    str | None, typer.Option("--device-type", "--type", help="Without it, devices that have no type.")
]


@app.command()
def show(rollout: Rollout, as_json: AsJson = False) -> None:
    """Show what the gates make of a rollout. Exits with 2 if one has failed."""
    report = connect().gates.get(rollout)
    _print(report, as_json)
    if report["verdict"]["outcome"] == "failed":
        raise typer.Exit(2)


@app.command()
def override(
    rollout: Rollout,
    reason: Annotated[str, typer.Option(help="Why it is safe to go on. Kept with your name.")],
    as_json: AsJson = False,
) -> None:
    """Let a halted rollout go on, or pass a wave that the gates hold."""
    _print(connect().gates.override(rollout, reason), as_json)


@app.command()
def watched(as_json: AsJson = False) -> None:
    """List the metrics that are remembered for each device type."""
    types = connect().gates.watched()
    rows = [{"type": row["device_type"] or "(none)", **watch} for row in types for watch in row["watch"]]
    print_table(types if as_json else rows, ["type", "metric", "worse"], as_json)


@app.command()
def forget(metric: str, device_type: DeviceType = None) -> None:
    """Stop watching a metric in later rollouts to a device type."""
    gates = connect().gates
    known = [watch for row in gates.watched() if row["device_type"] == device_type for watch in row["watch"]]
    kept = [watch for watch in known if watch["metric"] != metric]
    if kept == known:
        raise NotFound(f"{metric} is not remembered for that type; see `fleetward gates watched`")
    gates.remember(device_type, kept, was=known)
    say(f"Forgot {metric}.")


def _print(report: Any, as_json: bool) -> None:
    if as_json:
        print_json(report)
        return
    verdict = report["verdict"]
    say(f"{verdict['outcome'].upper()}: {verdict['summary']}\n")
    rows = [
        {**finding, "evidence": f"{finding['evidence']:.2g} of {finding['threshold']:,.0f}"}
        for finding in verdict["findings"]
    ]
    print_table(rows, ["gate", "state", "evidence", "summary"])
    if verdict["next_look_at"] and verdict["outcome"] in ("watching", "waiting"):
        say(f"\nNext look: {verdict['next_look_at']}")
    for made in report["overrides"]:
        say(f"Overridden in wave {made['wave'] + 1} by {made['actor']} at {made['time']}: {made['reason']}")
