from pathlib import Path
from typing import Annotated, Any

import typer

from fleetward.cli.local_files import Encoding, NamesFile, given_names
from fleetward.cli.selection import Devices, warn_of_unknown
from fleetward.cli.terminal import AsJson, connect, counted, print_json, print_record, print_table, say

app = typer.Typer(help="Stored lists of device names, registered yet or not, to include or exclude.")


def _print_saved(stored: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(stored)
    else:
        say(f"The list {stored['name']} holds {counted(stored['count'], 'name')}.")
        warn_of_unknown(stored["name"], stored["report"])


@app.command()
def save(
    name: str,
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="Text, CSV or Excel.")],
    description: Annotated[str | None, typer.Option(help="What the list is for.")] = None,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Make a list from a file, or replace all its names at once."""
    _print_saved(connect().lists.save(name, given_names(None, file, encoding), description), as_json)


@app.command()
def add(
    name: str,
    devices: Devices = None,
    file: NamesFile = None,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Add names to a list. What uses the list follows at once."""
    _print_saved(connect().lists.add(name, given_names(devices, file, encoding)), as_json)


@app.command()
def remove(
    name: str,
    devices: Devices = None,
    file: NamesFile = None,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Take names off a list."""
    _print_saved(connect().lists.remove(name, given_names(devices, file, encoding)), as_json)


@app.command("list")
def list_lists(as_json: AsJson = False) -> None:
    """List the stored lists."""
    print_table(connect().lists.list(), ["name", "count", "updated_at", "description"], as_json)


@app.command()
def show(name: str, as_json: AsJson = False) -> None:
    """Show a list, what uses it, and its names that are not registered."""
    stored = connect().lists.get(name)
    report = None if as_json else stored.pop("report")
    print_record(stored, as_json)
    warn_of_unknown(name, report)


@app.command()
def names(name: str) -> None:
    """Print a list's names, one a line."""
    for device in connect().lists.names(name):
        say(device)


@app.command()
def delete(name: str) -> None:
    """Delete a list that nothing uses."""
    connect().lists.delete(name)
    say(f"Deleted the list {name}.")
