"""`fleetward telemetry import`, and the options of every command that reads a file of readings."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from fleetward.cli.local_files import Encoding
from fleetward.cli.terminal import AsJson, connect, counted, print_json, progress_bar, say, warn

app = typer.Typer()

Device = Annotated[
    str | None, typer.Option("--device", metavar="NAME", help="The device, for a file that names none.")
]
DeviceColumn = Annotated[
    str | None, typer.Option(metavar="HEADING", help="The column that names devices, if it is not found.")
]
Timezone = Annotated[
    str | None,
    typer.Option(
        "--timezone", metavar="ZONE", help="The zone of times without an offset: Europe/Berlin, UTC, +10:00."
    ),
]
Dates = Annotated[
    str | None,
    typer.Option("--dates", metavar="dmy|mdy", help="Whether 03/04/2026 has the day or the month first."),
]


@app.command("import")
def import_readings(
    file: Annotated[Path, typer.Argument(help="CSV, Excel, JSON lines or Parquet; wide or long.")],
    device: Device = None,
    device_column: DeviceColumn = None,
    timezone: Timezone = None,
    dates: Dates = None,
    encoding: Encoding = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check the file; needs no server.")] = False,
    as_json: AsJson = False,
) -> None:
    """Load a file of readings into history. A bad row anywhere in it changes nothing."""
    from fleetward import files

    client = None if dry_run else connect()
    readings = files.read_readings(
        file, device=device, device_column=device_column, timezone=timezone, dates=dates, encoding=encoding
    )
    with progress_bar() as progress:

        def checked() -> Iterator[Any]:
            task = progress.add_task("Checking", total=1)
            for batch in readings:
                progress.update(task, completed=readings.progress)
                yield batch

        def sent(spool: files.Spool) -> Iterator[Any]:
            task = progress.add_task("Sending", total=readings.count)
            for batch in spool:
                yield batch
                progress.advance(task, len(batch))

        if client is None:
            for _ in checked():
                pass
        else:
            with files.Spool(checked()) as spool:
                client.telemetry.load(sent(spool))
    counts = {"readings": readings.count, "devices": len(readings.devices), "metrics": len(readings.metrics)}
    if as_json:
        print_json({**counts, "notes": readings.notes})
        return
    for note in readings.notes:
        warn(note)
    total, devices, metrics = (counted(count, nouns[:-1]) for nouns, count in counts.items())
    say(f"{'Would import' if dry_run else 'Imported'} {total} of {metrics} for {devices}")
