import sys
from typing import Annotated

import typer

from fleetward.cli.alarms import AtLeast, Device
from fleetward.cli.selection import Exclude, Group, Include, Query, selection_if_any
from fleetward.cli.terminal import AsJson, connect, print_record, print_table, say

app = typer.Typer(help="Send alarms by e-mail, chat or webhook.")

AlarmNames = Annotated[
    list[str] | None, typer.Option("--alarm", help="Only alarms of this name. May be repeated.")
]


@app.command("route")
def save_route(
    name: str,
    url: Annotated[
        str | None,
        typer.Argument(help="An Apprise URL, or - to read it from stdin. Leave it out to keep it."),
    ] = None,
    severity: AtLeast = "warning",
    alarm: AlarmNames = None,
    query: Query = None,
    group: Group = None,
    include: Include = None,
    exclude: Exclude = None,
    repeat: Annotated[
        str | None, typer.Option(help="Remind at this interval until acknowledged, such as 30m.")
    ] = None,
    gather: Annotated[str, typer.Option(help="Wait for a lull of this length, and send one digest.")] = "5s",
    cleared: Annotated[bool, typer.Option(help="Also say when an alarm clears.")] = True,
    as_json: AsJson = False,
) -> None:
    """Create a route, or replace its rules."""
    route = connect().notifications.save_route(
        name,
        sys.stdin.read().strip() if url == "-" else url,
        severity=severity,
        alarms=alarm or [],
        devices=selection_if_any(query, group, include, exclude),
        repeat=repeat,
        gather=gather,
        cleared=cleared,
    )
    print_record(route, as_json)


@app.command("list")
def list_routes(as_json: AsJson = False) -> None:
    """List routes, with what is waiting and the last failure."""
    columns = ("name", "service", "severity", "waiting", "sent", "sent_at", "error")
    print_table(connect().notifications.routes(), columns, as_json)


@app.command()
def test(name: str) -> None:
    """Send a test message through a route."""
    connect().notifications.test_route(name)
    say("The service took the message.")


@app.command()
def delete(name: str) -> None:
    """Delete a route, and what it has not sent yet."""
    connect().notifications.delete_route(name)


@app.command()
def mute(
    duration: Annotated[str, typer.Argument(help="For how long, such as 2h.")],
    alarm: AlarmNames = None,
    route: Annotated[list[str] | None, typer.Option(help="Only this route. May be repeated.")] = None,
    device: Device = None,
    query: Query = None,
    group: Group = None,
    note: Annotated[str, typer.Option(help="Why.")] = "",
    as_json: AsJson = False,
) -> None:
    """Hold notifications back. Alarms that are still unacknowledged at the end are sent then."""
    devices = selection_if_any(query, group, None, None, device)
    made = connect().notifications.mute(
        duration, devices=devices, alarms=alarm or [], routes=route or [], note=note
    )
    print_record(made, as_json)


@app.command()
def mutes(as_json: AsJson = False) -> None:
    """List the mutes that apply now."""
    print_table(
        connect().notifications.mutes(), ("id", "until", "by", "alarms", "routes", "devices", "note"), as_json
    )


@app.command()
def unmute(mute: Annotated[int, typer.Argument(metavar="ID")]) -> None:
    """End a mute early."""
    connect().notifications.unmute(mute)
