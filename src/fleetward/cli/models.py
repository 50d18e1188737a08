import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from fleetward import times
from fleetward.cli.model_files import Arguments, read_arguments
from fleetward.cli.selection import Exclude, Group, Include, Query, selection_if_any
from fleetward.cli.terminal import (
    AsJson,
    Yes,
    confirm,
    connect,
    print_json,
    print_record,
    print_table,
    progress_bar,
    say,
    warn,
)
from fleetward.errors import Invalid

if TYPE_CHECKING:
    from fleetward.client import Client

app = typer.Typer(help="Analytics models.")

ModeName = Literal["draft", "test", "production"]
NewMode = Annotated[ModeName | None, typer.Option(help="By default it stays; a new model is a draft.")]
Limit = Annotated[int, typer.Option(help="At most this many.")]

_COUNTS = ("instances", "evaluations", "outputs", "late", "failed", "dropped", "lag", "error")


@app.command()
def save(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A model in YAML or JSON.")],
    mode: NewMode = None,
    values: Arguments = None,
    note: Annotated[str, typer.Option(help="What changed.")] = "",
) -> None:
    """Store a model, or a new version of it. A running model keeps the state of its unchanged blocks."""
    _saved(connect().models.save(file, mode, arguments=read_arguments(values) or None, note=note))


@app.command()
def instantiate(
    name: str,
    template: Annotated[str, typer.Argument(help="The stored model to follow.")],
    mode: NewMode = None,
    values: Arguments = None,
    query: Query = None,
    group: Group = None,
    include: Include = None,
    exclude: Exclude = None,
) -> None:
    """Store a model made from a template, with its own parameters and devices."""
    devices = selection_if_any(query, group, include, exclude)
    _saved(
        connect().models.instantiate(
            name, template, mode, arguments=read_arguments(values) or None, devices=devices
        )
    )


@app.command("mode")
def set_mode(name: str, mode: ModeName) -> None:
    """Stop a model (draft), run it with its outputs kept apart (test), or run it for real (production)."""
    _saved(connect().models.set_mode(name, mode))


@app.command("list")
def list_models(as_json: AsJson = False) -> None:
    """List the stored models, with the counts of those that run."""
    found = connect().models.list()
    rows = found if as_json else [each | (each["statistics"] or {}) for each in found]
    print_table(rows, ("name", "version", "mode", *_COUNTS), as_json)


@app.command()
def show(
    name: str,
    version: Annotated[int | None, typer.Option(help="An older version.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print a stored model as YAML."""
    found = connect().models.get(name, version)
    if as_json:
        print_json(found)
        return
    from fleetward.models.document import Document, parse, to_yaml

    for parameter, value in found["arguments"].items():
        say(f"# --set {parameter}={json.dumps(value)}")
    document, typed = Document.model_validate(found["document"]), None
    # The text has the comments, but an edit that came without one leaves it behind.
    with suppress(Invalid):
        typed = found["text"] if found.get("text") and parse(found["text"], name) == document else None
    say((typed or to_yaml(document)).replace("\r\n", "\n").removesuffix("\n"))


@app.command()
def versions(name: str, as_json: AsJson = False) -> None:
    """List a model's versions, the newest first."""
    print_table(connect().models.versions(name), ("version", "saved_at", "saved_by", "note"), as_json)


@app.command()
def revert(name: str, version: int) -> None:
    """Put an older version back, as the newest."""
    _saved(connect().models.revert(name, version))


@app.command()
def delete(name: str, yes: Yes = False) -> None:
    """Delete a model with its versions. The readings and alarms that it wrote stay."""
    client = connect()
    confirm(f"Delete the model {name}, now in {client.models.get(name)['mode']}, with all its versions", yes)
    client.models.delete(name)


@app.command()
def failures(name: str, limit: Limit = 100, as_json: AsJson = False) -> None:
    """List the instances that have stopped, and why."""
    print_table(connect().models.failures(name, limit), ("device", "block", "since", "cause"), as_json)


@app.command()
def probe(name: str, device: str, as_json: AsJson = False) -> None:
    """Show the value on every wire of one device's instance."""
    found = connect().models.probe(name, device)
    if as_json:
        print_json(found)
        return
    print_table(found["wires"], ("source", "block", "port", "value", "time"))
    say(f"\nEvaluated up to {found['clock']}." if found["clock"] else "\nNot evaluated yet.")
    for failure in found["failures"]:
        say(f"Stopped at block {failure['block']}: {failure['cause']}")


@app.command()
def outputs(
    name: str,
    device: Annotated[str | None, typer.Option(help="Only this device's.")] = None,
    readings: Annotated[bool, typer.Option(help="Derived readings too, besides actions.")] = True,
    limit: Limit = 100,
    as_json: AsJson = False,
) -> None:
    """List the latest outputs of a model under test, or the dropped actions of one in production."""
    found = connect().models.outputs(name, device, readings, limit)
    print_table(found, ("time", "device", "kind", "name", "value", "dropped"), as_json)


@app.command()
def backtest(
    model: Annotated[str, typer.Argument(help="A stored model, or a .yaml or .json file.")],
    start: Annotated[
        str, typer.Option("--from", help="An ISO 8601 time, or how long ago, such as 30d.")
    ] = "1d",
    end: Annotated[str | None, typer.Option("--to", help="The same; by default now.")] = None,
    version: Annotated[int | None, typer.Option(help="An older version of the stored model.")] = None,
    against: Annotated[int | None, typer.Option(help="A stored version to compare with.")] = None,
    values: Arguments = None,
    query: Query = None,
    group: Group = None,
    include: Include = None,
    exclude: Exclude = None,
    write: Annotated[bool, typer.Option("--write", help="Store its derived readings as history.")] = False,
    limit: Annotated[int, typer.Option(help="Devices and alarms to list, up to 1,000.")] = 20,
    as_json: AsJson = False,
) -> None:
    """Run a model over stored history, and report what it would have done. Nothing is sent."""
    file, client = Path(model), connect()
    is_file = file.suffix.lower() in (".yaml", ".yml", ".json")
    if is_file and not file.is_file():
        raise Invalid(f"there is no file {model}")
    started = client.models.start_backtest(
        None if is_file else model,
        file if is_file else None,
        start=_instant(start),
        end=None if end is None else _instant(end),
        version=version,
        against=against,
        arguments=read_arguments(values),
        devices=selection_if_any(query, group, include, exclude),
        write=write,
    )
    done = _wait(client, started["id"])
    devices = client.models.backtest_devices(done["id"], limit)["items"]
    alarms = client.models.backtest_alarms(done["id"], limit=limit)["items"]
    if as_json:
        print_json(done | {"devices": devices, "alarms": alarms})
    else:
        _print_report(done, devices, alarms)


def _wait(client: "Client", number: int) -> Any:
    with progress_bar() as bar:
        task = bar.add_task("Backtesting", total=1)
        try:
            return client.models.wait_for_backtest(number, lambda done: bar.update(task, completed=done))
        except KeyboardInterrupt:
            client.models.cancel_backtest(number)
            raise


def _print_report(done: dict[str, Any], devices: list[dict[str, Any]], alarms: list[dict[str, Any]]) -> None:
    def paired(outcome: dict[str, Any], against: dict[str, Any] | None) -> dict[str, str]:
        def shown(key: str, value: Any) -> str:
            if key == "alarm_seconds":
                return times.format_duration(round(value) * times.SECOND)
            return f"{value:,}" if isinstance(value, int) else value or ""

        return {
            key.replace("alarm_seconds", "time_in_alarm"): shown(key, value)
            + (f" (was {shown(key, against[key]) or 'none'})" if against and against[key] != value else "")
            for key, value in outcome.items()
        }

    totals = paired(done["totals"], done["against_totals"])
    print_record(
        {"from": done["start"], "to": done["end"], **totals, "differing_devices": done["differing_devices"]}
    )
    if not done["totals"]["readings"]:
        warn("No stored readings match; check the period, the devices and the model's metrics.")
    if devices:
        say("")
        rows = [{"device": each["device"], **paired(each["outcome"], each["against"])} for each in devices]
        print_table(rows, ("device", "outputs", "actions", "alarms", "time_in_alarm", "failure"))
    if alarms:
        say("")
        rows = [each | {"version": done["against"] if each["against"] else "this"} for each in alarms]
        columns = ("raised_at", "cleared_at", "device", "name", "severity")
        print_table(rows, (*columns, "version") if done["against"] else columns)


def _saved(model: dict[str, Any]) -> None:
    state = {"draft": "is a draft", "test": "runs as a test", "production": "runs in production"}[
        model["mode"]
    ]
    say(f"Version {model['version']} of {model['name']} {state}.")
    for fault in model["faults"]:
        where = [f"{place} {fault[place]}" for place in ("block", "port", "parameter") if fault[place]]
        warn("  " + ": ".join(filter(None, [", ".join(where), fault["message"]])))


def _instant(text: str) -> str:
    ago = "0" if text == "now" else text.removeprefix("now-")
    return text if "-" in ago else times.format_instant(times.now() - times.parse_duration(ago))
