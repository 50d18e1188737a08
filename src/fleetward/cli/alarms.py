from typing import Annotated, Any, Literal

import typer

from fleetward.cli.selection import Group, Query, selection_if_any
from fleetward.cli.terminal import AsJson, connect, counted, print_record, print_table, say, warn
from fleetward.errors import Invalid

app = typer.Typer(help="See, acknowledge and clear alarms.")

SeverityName = Literal["warning", "minor", "major", "critical"]
AtLeast = Annotated[SeverityName, typer.Option("--severity", help="Only this severity or worse.")]
Device = Annotated[list[str] | None, typer.Option("--device", "-d", help="This device. May be repeated.")]
Name = Annotated[str | None, typer.Option(help="Only alarms of this name.")]
Note = Annotated[str, typer.Option(help="Kept in the alarm's history.")]
Ids = Annotated[list[int] | None, typer.Argument(metavar="[ID]...", help="Alarm ids.")]


@app.command("list")
def list_alarms(
    name: Name = None,
    severity: AtLeast = "warning",
    device: Device = None,
    group: Group = None,
    query: Query = None,
    cleared: Annotated[bool, typer.Option("--all", help="Cleared alarms too.")] = False,
    limit: Annotated[int, typer.Option(help="At most this many, up to 1,000.")] = 100,
    as_json: AsJson = False,
) -> None:
    """List open alarms, the newest first."""
    where: dict[str, Any] = {
        "name": name,
        "severity": severity,
        "device": device,
        "group": group,
        "query": query,
    }
    page = connect().alarms.list(() if cleared else ("raised", "acknowledged"), limit, **where)
    columns = ("id", "device", "name", "severity", "status", "count", "raised_at", "message")
    print_table(page["items"], columns, as_json)
    if page["total"] > len(page["items"]):
        warn(f"These are the newest {len(page['items']):,} of {page['total']:,}.")


@app.command()
def show(alarm: Annotated[int, typer.Argument(metavar="ID")], as_json: AsJson = False) -> None:
    """Show an alarm and its history."""
    found = connect().alarms.get(alarm)
    print_record(found if as_json else found | {"history": None}, as_json)
    if not as_json:
        say("")
        print_table(found["history"], ("time", "step", "severity", "by", "note"))


@app.command("raise")
def raise_alarm(
    device: str,
    name: str,
    severity: Annotated[SeverityName, typer.Option(help="How bad it is.")] = "major",
    message: Annotated[str, typer.Option(help="What is wrong.")] = "",
) -> None:
    """Raise an alarm on a device, and print its id."""
    say(str(connect().alarms.create(device, name, severity, message)["id"]))


@app.command()
def acknowledge(
    ids: Ids = None,
    name: Name = None,
    device: Device = None,
    group: Group = None,
    query: Query = None,
    note: Note = "",
) -> None:
    """Say that someone is looking into alarms, which ends their reminders."""
    changed = connect().alarms.acknowledge_all(note, **_which(ids, name, device, group, query))
    _report(changed, "Acknowledged", "raised")


@app.command()
def clear(
    ids: Ids = None,
    name: Name = None,
    device: Device = None,
    group: Group = None,
    query: Query = None,
    note: Note = "",
) -> None:
    """End alarms."""
    _report(connect().alarms.clear_all(note, **_which(ids, name, device, group, query)), "Cleared", "open")


def _which(
    ids: list[int] | None,
    name: str | None,
    device: list[str] | None,
    group: list[str] | None,
    query: str | None,
) -> dict[str, Any]:
    devices = selection_if_any(query, group, None, None, device)
    if not (ids or name or devices):
        raise Invalid("say which alarms with ids, --name, --device, --group or --query (* for every device)")
    return {"ids": ids or None, "name": name, "devices": devices}


def _report(changed: int, verb: str, needed: str) -> None:
    if not changed:
        raise Invalid(f"no {needed} alarm matches; see `fleetward alarms list`")
    say(f"{verb} {counted(changed, 'alarm')}.")
