from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fleetward.cli.assignments import assignments
from fleetward.cli.selection import Devices, DryRun, Exclude, Group, Include, Query, agree, selection
from fleetward.cli.terminal import AsJson, Yes, connect, print_json, print_table, report, say

if TYPE_CHECKING:
    from fleetward.client import Client

app = typer.Typer(help="Send commands to devices, and see their answers.")

_DELIVERIES_IN_A_TABLE = 100


def _summary(command: dict[str, Any]) -> str:
    return ", ".join(f"{count:,} {status.replace('_', ' ')}" for status, count in command["counts"].items())


def _print(client: "Client", command: dict[str, Any], as_json: bool, status: str | None = None) -> None:
    deliveries = client.commands.deliveries(command["id"], status)
    if as_json:
        print_json(command | {"deliveries": list(deliveries)})
    else:
        say(f"Command {command['id']}, {command['name']}: {_summary(command)}")
        print_table(islice(deliveries, _DELIVERIES_IN_A_TABLE), ["device", "status", "result", "message"])


@app.command()
def send(
    name: str,
    devices: Devices = None,
    parameter: Annotated[
        list[str] | None,
        typer.Option("--parameter", "-p", metavar="KEY=VALUE", help="Or a JSON object. May be repeated."),
    ] = None,
    expires_in: Annotated[str, typer.Option(help="After this long, no device is given the command.")] = "5m",
    wait: Annotated[
        bool, typer.Option("--wait", help="Wait for answers, and fail unless all succeed in time.")
    ] = False,
    query: Query = None,
    group: Group = None,
    include: Include = None,
    exclude: Exclude = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Send a command to devices."""
    from fleetward import times

    seconds, parameters = times.parse_duration(expires_in) / times.SECOND, assignments(parameter)
    client, chosen = connect(), selection(query, group, include, exclude, devices)
    expected = agree(client, chosen, f"Send {name} to", yes, dry_run, as_json)
    command = client.commands.send(name, chosen, parameters, expires_in=seconds, expected=expected)
    if wait:
        command = client.commands.wait(command["id"], seconds)
        _print(client, command, as_json)
        raise typer.Exit(command["counts"].keys() != {"succeeded"})
    report(
        command, f"Command {command['id']} expires at {command['expires_at']}: {_summary(command)}", as_json
    )


@app.command("list")
def list_commands(
    device: Annotated[str | None, typer.Option(help="Only this device's, with its answers.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=1_000)] = 50,
    as_json: AsJson = False,
) -> None:
    """List the latest commands."""
    commands = connect().commands
    if device is not None:
        print_table(
            commands.of_device(device, limit), ["command", "name", "status", "result", "updated_at"], as_json
        )
    else:
        rows = [
            command if as_json else command | {"devices": _summary(command)}
            for command in commands.list(limit)
        ]
        print_table(rows, ["id", "name", "created_at", "sender", "devices"], as_json)


@app.command()
def show(
    command: int,
    status: Annotated[
        str | None, typer.Option(help="Only the devices with this status, such as failed.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show the answers to a command: the first 100 as a table, or all as JSON."""
    client = connect()
    _print(client, client.commands.get(command), as_json, status)


@app.command()
def cancel(command: int) -> None:
    """Cancel a command for the devices to which it has not been sent yet."""
    say(f"Command {command}: {_summary(connect().commands.cancel(command))}")
