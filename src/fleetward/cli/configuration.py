"""Keeps a server's configuration in a YAML file."""

import difflib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from fleetward.cli.local_files import read_yaml, to_yaml, write_out
from fleetward.cli.terminal import Yes, confirm, connect, counted, say

app = typer.Typer()

#: The exit code of a dry run that found changes. 1 and 2 are errors.
DIFFERS = 3


@app.command()
def export(
    file: Annotated[Path | None, typer.Argument(help="By default, standard output.")] = None,
) -> None:
    """Write groups, lists, mappings, models, dashboards and notification routes as YAML, without secrets."""
    write_out([to_yaml(connect().configuration.export()).encode()], file)


@app.command()
def apply(
    file: Annotated[Path, typer.Argument(help="YAML as `fleetward export` writes it.")],
    prune: Annotated[
        bool, typer.Option("--prune", help="Delete what the file's sections leave out.")
    ] = False,
    dry_run: Annotated[
        bool,
        typer.Option("--dry-run", help=f"Only show the changes, and exit with {DIFFERS} if there are any."),
    ] = False,
    yes: Yes = False,
) -> None:
    """Show how a file differs from the server's configuration, and then make those changes."""
    wanted = read_yaml(file, "a configuration: it needs sections such as groups and models")
    configuration = connect().configuration
    changes = configuration.plan(wanted, prune)
    if not changes:
        say(f"The server matches {file}.")
        return
    say("\n".join(line for change in changes for line in _difference(change)))
    if dry_run:
        raise typer.Exit(DIFFERS)
    count = counted(len(changes), "change")
    confirm(f"Make {count}", yes)
    configuration.apply(changes)
    say(f"Made {count}.")


def _difference(change: Mapping[str, Any]) -> Iterator[str]:
    before, after = change["before"], change["after"]
    verb = "create" if before is None else "delete" if after is None else "change"
    yield f"{verb} {change['section']}.{change['name']}"
    sides = [dict(side or {}) for side in (before, after)]
    old_names, new_names = (set(side.pop("names", ())) for side in sides)
    old, new = (to_yaml(side).splitlines() if side else [] for side in sides)
    for line in list(difflib.unified_diff(old, new, lineterm=""))[3:]:
        yield "    …" if line.startswith("@@") else f"  {line[0]} {line[1:]}"
    yield from (f"  - {name}" for name in sorted(old_names - new_names))
    yield from (f"  + {name}" for name in sorted(new_names - old_names))
