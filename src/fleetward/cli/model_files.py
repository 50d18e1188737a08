"""The `model` commands that work on files alone: `run`, `check` and `import`."""

import collections
import os
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fleetward.cli.local_files import Encoding, read_start
from fleetward.cli.telemetry_import import Dates, Device, DeviceColumn, Timezone
from fleetward.cli.terminal import AsJson, plain, print_json, say, warn
from fleetward.errors import Invalid

if TYPE_CHECKING:
    from fleetward.models import Action, Document, Failure

app = typer.Typer()

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="The model, in YAML or JSON.")]
Arguments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="A parameter's value. May be repeated."),
]

#: How many actions, and how many failures, `run` shows one by one.
_SHOWN = 20


def read_document(path: Path) -> "Document":
    from fleetward import models
    from fleetward.models.blocks.onnx import FOLDER
    from fleetward.models.document import DOCUMENT_SIZE

    os.environ.setdefault(FOLDER, str(path.parent))
    return models.parse(read_start(path, DOCUMENT_SIZE), str(path))


def read_arguments(settings: list[str] | None) -> dict[str, str]:
    for setting in settings or ():
        if "=" not in setting:
            raise Invalid(f"--set takes NAME=VALUE, not {setting!r}")
    return dict(setting.split("=", 1) for setting in settings or ())


@app.command("run")
def run(
    model: ModelFile,
    data: Annotated[Path, typer.Argument(metavar="DATA", help="Readings, as for `telemetry import`.")],
    device: Device = None,
    device_column: DeviceColumn = None,
    timezone: Timezone = None,
    dates: Dates = None,
    encoding: Encoding = None,
    settings: Arguments = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="When to stop; by default, at the file's last reading.")
    ] = None,
    actions: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write every alarm and other action here, as JSON lines."),
    ] = None,
) -> None:
    """Run a model for every device in a file, with no server. Prints what it writes as CSV.

    Alarms, commands and failures go to standard error.
    """
    import json

    from fleetward import files, models, times
    from fleetward.models.offline import FileRun

    built = models.build(read_document(model), read_arguments(settings))
    end = None if until is None else times.parse_instant(until)
    readings = files.read_readings(
        data, device=device, device_column=device_column, timezone=timezone, dates=dates, encoding=encoding
    )
    file_run = FileRun(built, readings)
    for note in (*readings.notes, *(f"the file has no {metric}" for metric in file_run.missing)):
        warn(note)
    counts: collections.Counter[str] = collections.Counter()
    open_alarms: set[tuple[int, str]] = set()

    def report(action: "Action", log: Any) -> None:
        if isinstance(action, models.RaiseAlarm):
            open_alarms.add((action.device, action.name))
        elif isinstance(action, models.ClearAlarm):
            if (action.device, action.name) not in open_alarms:
                return
            open_alarms.remove((action.device, action.name))
        details = action.details
        where = {
            "time": times.format_instant(action.time),
            "device": file_run.names.device_name(action.device),
        }
        counts[action.kind] += 1
        print(json.dumps(where | {"action": action.kind} | details, ensure_ascii=False), file=log)
        if counts.total() <= _SHOWN:
            shown = ", ".join(f"{name} {value}" for name, value in details.items() if value)
            warn(f"{where['time']} {where['device']}: {action.kind}: {shown}")

    def batches(log: Any) -> Iterator[Any]:
        for effects in file_run.effects(end):
            for action in sorted(effects.actions, key=lambda action: action.time):
                report(action, log)
            yield file_run.table(effects)

    log = (actions or Path(os.devnull)).open("w", encoding="utf-8")
    # An interrupt cannot be raised through compiled code, so Ctrl-C must end the process itself.
    handler = signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        sys.stdout.buffer.writelines(files.write_csv(batches(log)))
    finally:
        signal.signal(signal.SIGINT, handler)
        log.close()
    if counts.total() > _SHOWN:
        totals = ", ".join(f"{count:,} {kind}" for kind, count in counts.items())
        warn(f"in all: {totals}" + ("" if actions else "; --actions FILE lists them"))
    unset = [failure for failure in file_run.runner.failures(built.name) if failure.since is None]
    _report_failures([*unset, *file_run.runner.past_failures()], file_run.names.devices)


def _report_failures(failures: list["Failure"], devices: list[str]) -> None:
    from fleetward import times

    for failure in failures[:_SHOWN]:
        when = "" if failure.since is None else f" at {times.format_instant(failure.since)}"
        warn(f"{devices[failure.device]}: block {failure.block} failed{when}: {failure.cause}")
    if len(failures) > _SHOWN:
        warn(f"and {len(failures) - _SHOWN:,} more failures")


@app.command("check")
def check(
    paths: Annotated[list[Path], typer.Argument(metavar="MODEL...", help="Models, in YAML or JSON.")],
    settings: Arguments = None,
    as_json: AsJson = False,
) -> None:
    """List everything that is wrong with models, and any cycle between them, with no server."""
    from fleetward import models

    checked = {path: models.Validation(read_document(path), read_arguments(settings)) for path in paths}
    if as_json:
        print_json(
            {str(path): [fault.model_dump() for fault in each.faults] for path, each in checked.items()}
        )
    else:
        for path, each in checked.items():
            for line in [*map(str, each.faults)] or ["no faults"]:
                say(f"{path}: {line}")
    if any(each.faults for each in checked.values()):
        raise typer.Exit(1)
    models.check_chains(each.model for each in checked.values())


@app.command("import")
def import_export(
    export: Annotated[
        Path, typer.Argument(metavar="EXPORT", help="A model exported from Analytics Builder.")
    ],
) -> None:
    """Print a model from Cumulocity's Analytics Builder as YAML, with no server.

    What could not be carried over is named on standard error, and in comments at the top.
    """
    from fleetward import models
    from fleetward.models.document import DOCUMENT_SIZE

    imported = models.import_analytics_builder(read_start(export, DOCUMENT_SIZE), str(export))
    for note in imported.notes:
        warn(note)
        print("#", " ".join(plain(note).split()))
    print(models.to_yaml(imported.document), end="")
