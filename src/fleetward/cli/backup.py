"""Backs a server up, restores it, and checks its data."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fleetward.cli.serve import Config, Data, Database, Log, Objects, read_settings
from fleetward.cli.terminal import AsJson, connect, print_json, say, warn
from fleetward.errors import Invalid

if TYPE_CHECKING:
    from fleetward.settings import Settings

app = typer.Typer()

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The folder of backups.")]

_NO_KEY = "The backup does not hold FLEETWARD_SECRET_KEY. A restored server needs it, as it was."


@app.command()
def backup(
    folder: Folder,
    keep: Annotated[int, typer.Option(min=1, help="How many backups stay in the folder.")] = 7,
    as_json: AsJson = False,
) -> None:
    """Add a backup of the running server to a folder. Only new history and artifacts are copied."""
    taken = connect().backups.take(folder, keep)
    if as_json:
        print_json(taken)
    else:
        say(f"Backup {taken['number']} is in {folder}, and added {taken['new_bytes'] / 1e6:,.1f} MB.")
        if not taken["has_secret_key"]:
            say(_NO_KEY)
    _report(taken["problems"], "the backup lacks what the server could not read")


@app.command()
def restore(
    folder: Folder,
    data: Data = None,
    database: Database = None,
    log: Log = None,
    objects: Objects = None,
    config: Config = None,
    number: Annotated[int | None, typer.Option(help="Which backup. By default, the newest.")] = None,
) -> None:
    """Fill a new data folder, or a cluster's storage, from a backup. It refuses any that holds data."""
    from fleetward import times
    from fleetward.operations.archive import Archive
    from fleetward.operations.restore import restore

    settings = read_settings(
        {"data": data, "database": database, "log": log, "objects": objects, "config": config}
    )
    archive = Archive(folder)
    chosen = archive.load(archive.numbers()[-1] if number is None else number)
    restore(archive, chosen, settings.layout, settings.secret_text)
    say(f"Restored {_name(settings)} as it was at {times.format_instant(chosen.start.taken_at)}.")
    if not chosen.has_secret_key:
        say(_NO_KEY)
    elif settings.secret_key:
        say("Its secrets are now encrypted under FLEETWARD_SECRET_KEY, which the server needs.")
    elif settings.objects:
        say(
            f"The nodes of a cluster need the text of {settings.data / 'secret.key'} in FLEETWARD_SECRET_KEY."
        )
    _report(chosen.problems, "the server could not read these when the backup was taken")


@app.command()
def check(
    data: Data = None,
    database: Database = None,
    log: Log = None,
    objects: Objects = None,
    config: Config = None,
    backup: Annotated[Path | None, typer.Option(metavar="DIR", help="Check these backups instead.")] = None,
) -> None:
    """Read all of a data folder, or of a cluster's storage, and report damage. Servers may be running."""
    if backup:
        _report(_problems_in_backups(backup), f"{backup} is damaged")
        say(f"Every backup in {backup} is sound.")
        return
    from fleetward.operations.check import problems

    settings = read_settings(
        {"data": data, "database": database, "log": log, "objects": objects, "config": config}
    )
    _report(problems(settings), f"{_name(settings)} is damaged")
    say(f"All of {_name(settings)} is sound.")


def _name(settings: "Settings") -> str:
    return "the storage" if settings.database else str(settings.data)


def _problems_in_backups(folder: Path) -> Iterator[str]:
    from fleetward import times
    from fleetward.operations.archive import Archive

    archive, backups = Archive(folder), []
    for number in archive.numbers():
        try:
            backups.append(archive.load(number))
        except Invalid as error:
            yield error.message
        else:
            say(f"Backup {number} is of {times.format_instant(backups[-1].start.taken_at)}.")
            yield from (f"backup {number}: on the server, {each}" for each in backups[-1].problems)
    yield from archive.damage(backups).values()


def _report(problems: Iterable[str], verdict: str) -> None:
    found = list(problems)
    for problem in found:
        warn(problem)
    if found:
        raise Invalid(verdict)
