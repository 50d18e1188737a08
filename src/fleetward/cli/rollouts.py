from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

from fleetward.cli import rollout_create, rollout_display
from fleetward.cli import rollout_plan as options
from fleetward.cli.local_files import Encoding, NamesFile, given_names
from fleetward.cli.selection import Devices, Exclude, Group, Include, Query, print_count, selection
from fleetward.cli.terminal import (
    AsJson,
    Yes,
    confirm,
    connect,
    counted,
    print_json,
    print_table,
    report,
    say,
    warn,
)
from fleetward.errors import Invalid

app = typer.Typer(help="Roll updates out to devices.")

Name = Annotated[str, typer.Argument(help="The rollout's name.")]
Reason = Annotated[str | None, typer.Option(help="Why, for the rollout's history.")]
Status = Annotated[str | None, typer.Option(help="Only those with this status.")]


def _report(rollout: dict[str, Any], as_json: bool) -> None:
    report(rollout, rollout_display.summary(rollout), as_json)


@app.command("list")
def list_(status: Status = None, as_json: AsJson = False) -> None:
    """List rollouts, newest first."""
    rollouts = connect().rollouts.list(status)
    rows = rollouts if as_json else map(rollout_display.row, rollouts)
    print_table(rows, ["name", "status", "done", "total", "devices", "created_at"], as_json)


@app.command()
def show(name: Name, as_json: AsJson = False) -> None:
    """Show a rollout's counts, waves and estimated end."""
    (print_json if as_json else rollout_display.show)(connect().rollouts.get(name))


@app.command()
def watch(
    name: Name,
    timeout: Annotated[str | None, typer.Option(help="Stop watching after this long, such as 30m.")] = None,
    as_json: AsJson = False,
) -> None:
    """Follow a rollout to its end.

    Exits with 0 if no device failed, 3 if some did, 4 if it was paused, halted or canceled, 5 on --timeout.
    """
    rollout_create.follow(connect(), name, timeout, as_json)


@app.command()
def change(
    context: typer.Context,
    name: Name,
    rate: options.Rate = None,
    ramp: options.Ramp = None,
    full_speed: Annotated[bool, typer.Option("--full-speed", help="Lift the rate and the cap.")] = False,
    max_in_progress: options.MaxInProgress = None,
    abort_at: options.AbortAt = None,
    abort_after: options.AbortAfter = 10,
    timeout: options.Timeout = None,
    retries: options.Retries = None,
    description: options.Description = None,
    as_json: AsJson = False,
) -> None:
    """Change a running rollout's pace or safeguards."""
    unlimited: dict[str, Any] = {"rate": {}, "max_in_progress": None} if full_speed else {}
    changes = unlimited | options.plan(context.params)
    if not changes:
        raise Invalid("say what to change, such as --rate 500")
    _report(connect().rollouts.change(name, **changes), as_json)


@app.command()
def pause(name: Name, reason: Reason = None, as_json: AsJson = False) -> None:
    """Let no more devices start. Those in progress go on."""
    _report(connect().rollouts.pause(name, reason), as_json)


@app.command()
def resume(name: Name, as_json: AsJson = False) -> None:
    """Go on after a pause."""
    _report(connect().rollouts.resume(name), as_json)


@app.command()
def cancel(
    name: Name,
    reason: Reason = None,
    device: Annotated[str | None, typer.Option(help="Cancel it for this device alone.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Also cancel what is in progress.")] = False,
    as_json: AsJson = False,
) -> None:
    """End a rollout for good."""
    if device is None:
        _report(connect().rollouts.cancel(name, reason, force), as_json)
    else:
        execution = connect().rollouts.cancel_execution(name, device, force)
        report(execution, f"{name}: canceled for {device}", as_json)


@app.command()
def retry(name: Name, as_json: AsJson = False) -> None:
    """Try again on the devices that failed, rejected it or timed out."""
    _report(connect().rollouts.retry(name), as_json)


@app.command()
def approve(name: Name, as_json: AsJson = False) -> None:
    """Approve the wave that waits for it, which opens the next."""
    _report(connect().rollouts.approve(name), as_json)


@app.command()
def advance(name: Name, as_json: AsJson = False) -> None:
    """End the open wave of a rollout without gates now."""
    _report(connect().rollouts.advance(name), as_json)


@app.command("roll-back")
def roll_back(
    name: Name,
    fallback: Annotated[
        str | None, typer.Option(help="The artifact for devices whose last is unknown.")
    ] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Stop a rollout, and return each updated device to the artifact that it had before."""
    rollouts = connect().rollouts
    counts = rollouts.get(name)["counts"]
    updated = counts["succeeded"] + counts["in_progress"] + counts["timed_out"]
    confirm(f"Roll back {counted(updated, 'device')}", yes)
    _report(rollouts.roll_back(name, fallback), as_json)


@app.command()
def baseline(
    artifact: Annotated[
        str, typer.Argument(help="A file to upload, or an artifact's hash, `part:version` or file name.")
    ],
    query: Query = None,
    group: Group = None,
    include: Include = None,
    exclude: Exclude = None,
    as_json: AsJson = False,
) -> None:
    """Record that devices run an artifact already, so that a roll-back can return them to it."""
    client, chosen = connect(), selection(query, group, include, exclude)
    if Path(artifact).is_file():
        artifact = client.artifacts.upload(Path(artifact))["sha256"]
    recorded = client.rollouts.set_baseline(artifact, chosen)
    print_count("Recorded it for", recorded["count"], as_json)


@app.command()
def include(
    name: Name,
    devices: Devices = None,
    file: NamesFile = None,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Add devices to a rollout."""
    _report(connect().rollouts.include(name, given_names(devices, file, encoding)), as_json)


@app.command()
def exclude(
    name: Name,
    devices: Devices = None,
    file: NamesFile = None,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Keep devices from starting, registered yet or not. Exits with 1 if a name only nearly matches one."""
    rollout = connect().rollouts.exclude(name, given_names(devices, file, encoding))
    for warning in rollout["warnings"]:
        warn(warning)
    _report(rollout, as_json)
    raise typer.Exit(int(rollout["doubtful"]))


@app.command()
def delete(
    name: Name,
    force: Annotated[bool, typer.Option("--force", help="Delete it although it has not ended.")] = False,
) -> None:
    """Delete a rollout and its executions."""
    connect().rollouts.delete(name, force)
    say(f"Deleted {name}")


@app.command()
def executions(
    name: Annotated[str | None, typer.Argument(help="The rollout's name.")] = None,
    device: Annotated[str | None, typer.Option(help="List this device's executions.")] = None,
    status: Status = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Stop after this many.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the executions of a rollout or of a device."""
    rollouts = connect().rollouts
    if device:
        rows = rollouts.executions_of(device)
        rows = (row for row in rows if name in (None, row["rollout"]) and status in (None, row["status"]))
    elif name:
        rows = rollouts.executions(name, status)
    else:
        raise Invalid("name a rollout, or pass --device")
    print_table(
        islice(rows, limit), ["rollout", "device", "number", "status", "updated_at", "reason"], as_json
    )


@app.command()
def failures(name: Name, as_json: AsJson = False) -> None:
    """Group a rollout's failures by reason."""
    found = connect().rollouts.failures(name)
    rows = found if as_json else ({**row, "such_as": ", ".join(row["devices"])} for row in found)
    print_table(rows, ["count", "status", "reason", "such_as"], as_json)


@app.command()
def history(name: Name, as_json: AsJson = False) -> None:
    """Show who did what to a rollout, and when its waves opened."""
    print_table(connect().rollouts.history(name), ["time", "actor", "text"], as_json)


@app.command()
def templates(as_json: AsJson = False) -> None:
    """List the templates that `create --save-template` made."""
    found = connect().rollouts.templates()
    rows = found if as_json else ({**row, **row["plan"]} for row in found)
    print_table(rows, ["name", "description", "created_at"], as_json)


@app.command("delete-template")
def delete_template(name: str) -> None:
    """Delete a template. Rollouts made from it go on."""
    connect().rollouts.delete_template(name)
    say(f"Deleted {name}")
