from pathlib import Path
from typing import Annotated, Any

import typer

from fleetward.cli.selection import Devices, warn_of_unknown
from fleetward.cli.terminal import AsJson, connect, print_json, print_record, print_table, say
from fleetward.errors import Invalid

app = typer.Typer(help="Stored lists of device names, registered yet or not, to include or exclude.")

File = Annotated[Path | None, typer.Option(exists=True, dir_okay=False, help="A file of names.")]


def _read(file: Path | None, devices: Devices = None) -> list[str]:
    from fleetward import files

    if file is None and not devices:
        raise Invalid("give device names, or --file")
    return [*(devices or ()), *(files.read_names(file) if file else ())]


def _print_saved(stored: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(stored)
    else:
        say(f"The list {stored['name']} holds {stored['count']:,} name{'' if stored['count'] == 1 else 's'}.")
        warn_of_unknown(stored["name"], stored["report"])


@app.command()
def save(
    name: str,
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="Text, CSV or Excel.")],
    description: Annotated[str | None, typer.Option(help="What the list is for.")] = None,
    as_json: AsJson = False,
) -> None:
    """Make a list from a file, or replace all its names at once."""
    _print_saved(connect().lists.save(name, _read(file), description), as_json)


@app.command()
def add(name: str, devices: Devices = None, file: File = None, as_json: AsJson = False) -> None:
    """Add names to a list. What uses the list follows at once."""
    _print_saved(connect().lists.add(name, _read(file, devices)), as_json)


@app.command()
def remove(name: str, devices: Devices = None, file: File = None, as_json: AsJson = False) -> None:
    """Take names off a list."""
    _print_saved(connect().lists.remove(name, _read(file, devices)), as_json)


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
