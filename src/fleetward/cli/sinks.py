"""Keeps per-minute roll-ups in an existing SQL database."""

from typing import Annotated

import typer

from fleetward.cli.sources import absolute
from fleetward.cli.terminal import AsJson, connect, print_table

app = typer.Typer(help="Keep per-minute roll-ups in an existing SQL database.")


@app.command()
def add(
    name: str,
    table: Annotated[str, typer.Argument(help="The table to create.")],
    source: Annotated[str | None, typer.Option(help="Write into this source's database.")] = None,
    url: Annotated[str | None, typer.Option(help="Or into this one, or as this user.")] = None,
    metric: Annotated[
        list[str] | None, typer.Option(help="May be repeated. By default, the source's.")
    ] = None,
    query: Annotated[str, typer.Option(help="Which devices.")] = "*",
    category: Annotated[str, typer.Option(help="The attribute that groups devices.")] = "category",
) -> None:
    """Create a table, and keep a row in it for each minute of each device and category."""
    connect().sinks.add(
        name,
        table,
        source=source,
        url=url and absolute(url),
        metrics=metric or [],
        query=query,
        category=category,
    )


@app.command("list")
def list_sinks(as_json: AsJson = False) -> None:
    """List the sinks, with their lag in seconds."""
    print_table(connect().sinks.list(), ["name", "url", "plan", "lag", "error"], as_json)


@app.command()
def remove(name: str) -> None:
    """Stop writing. The table stays."""
    connect().sinks.remove(name)
