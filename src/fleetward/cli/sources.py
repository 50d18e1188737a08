"""Follows tables of an existing SQL database."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fleetward.cli.terminal import (
    AsJson,
    connect,
    counted,
    print_record,
    print_table,
    progress_bar,
    say,
    warn,
)
from fleetward.errors import Unavailable

if TYPE_CHECKING:
    from fleetward.client import Client

app = typer.Typer(help="Follow tables of an existing SQL database.")


def absolute(url: str) -> str:
    """A SQLite file is named from here, and opened by the server."""
    file = url.removeprefix("sqlite:///")
    return url if file == url else f"sqlite:///{Path(file).absolute()}"


@app.command()
def add(
    name: str,
    url: Annotated[str, typer.Argument(help="Such as postgresql://user:password@host/name.")],
    table: Annotated[str, typer.Argument(help="A table or view, perhaps as schema.table.")],
    timezone: Annotated[str | None, typer.Option(help="The zone of times that carry none.")] = None,
    device_column: Annotated[str | None, typer.Option(help="By default it is guessed.")] = None,
    device: Annotated[
        str | None, typer.Option(help="The one device of a table with no column for it.")
    ] = None,
    time_column: Annotated[str | None, typer.Option(help="By default it is guessed.")] = None,
    metric_column: Annotated[
        str | None, typer.Option(help="Names each row's metric, in a long table.")
    ] = None,
    value: Annotated[
        list[str] | None, typer.Option(help="A column to read. By default, all numeric ones.")
    ] = None,
    look_back: Annotated[str, typer.Option(help="How late a row may be committed.")] = "1m",
    dashboard: Annotated[
        bool, typer.Option("--dashboard", help="Also save a live dashboard of this name.")
    ] = False,
    wait: Annotated[bool, typer.Option(help="Show the backfill's progress until it is done.")] = True,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the columns and first rows.")] = False,
) -> None:
    """Read a table's history, and then follow its new rows."""
    client = connect()
    columns = {"device_column": device_column, "time_column": time_column, "metric_column": metric_column}
    found = client.sources.add(
        name,
        absolute(url),
        table,
        dry_run,
        timezone=timezone,
        device=device,
        value_columns=value or [],
        look_back=look_back,
        **columns,
    )
    print_record(found["layout"] | {"value_columns": ", ".join(found["layout"]["value_columns"])})
    if found["rows"]:
        print_table(found["rows"], list(found["rows"][0]))
    for warning in found["warnings"]:
        warn(f"warning: {warning}")
    if dashboard and not dry_run:
        client.dashboards.save(name, _dashboard(name, found), version=0)
    if wait and not dry_run:
        _wait(client, name)


@app.command("list")
def list_sources(as_json: AsJson = False) -> None:
    """List the sources, with their lag in seconds."""
    print_table(
        connect().sources.list(),
        ["name", "url", "status", "rows", "skipped", "newest", "lag", "error"],
        as_json,
    )


@app.command()
def remove(name: str) -> None:
    """Stop following a table. Its readings stay."""
    connect().sources.remove(name)


def _dashboard(name: str, found: Any) -> dict[str, Any]:
    long = found["layout"]["metric_column"]
    metrics = (
        list(dict.fromkeys(row["metric"] for row in found["rows"]))
        if long
        else found["layout"]["value_columns"]
    )
    traces = [{"metric": metric} for metric in metrics[:2]]
    chart = {"kind": "chart", "title": "By the minute", "traces": traces, "every": "1m"}
    place = {"x": 0, "y": 0, "w": 12, "h": 8}
    return {
        "title": name,
        "query": "*",
        "variables": ["device"],
        "range": "today",
        "panels": [chart | {"place": place}],
    }


def _wait(client: "Client", name: str) -> None:
    with progress_bar() as progress:
        task = progress.add_task("Reading", total=1)
        while (source := client.sources.get(name))["status"] == "backfilling":
            progress.update(task, completed=source["progress"], description=f"{source['rows']:,} rows")
            time.sleep(0.2)
    if source["error"]:
        raise Unavailable(f"{source['error']}. The server keeps trying; see `fleetward sources list`")
    skipped = (
        f", and skipped {source['skipped']:,} without a usable device or time" if source["skipped"] else ""
    )
    say(f"Read {counted(source['rows'], 'row')}{skipped}. New rows follow as they come.")
