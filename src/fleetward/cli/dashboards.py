"""`fleetward dashboards`."""

from pathlib import Path
from typing import Annotated

import typer

from fleetward.cli.local_files import read_yaml, to_yaml, write_out
from fleetward.cli.terminal import AsJson, Yes, confirm, connect, print_json, print_table, say

app = typer.Typer(help="Keep the console's dashboards in files.")


@app.command()
def save(
    name: str, file: Annotated[Path, typer.Argument(help="YAML or JSON, as `dashboards show` prints it.")]
) -> None:
    """Store a dashboard, or replace one."""
    from fleetward.client.connection import path

    client = connect()
    client.dashboards.save(name, read_yaml(file, "a dashboard: it needs a title and panels"))
    say(f"The dashboard is at {client.connection.url}{path('dashboards', name)}")


@app.command("list")
def list_dashboards(as_json: AsJson = False) -> None:
    """List the dashboards."""
    print_table(connect().dashboards.list(), ["name", "title", "panel_count", "updated_at"], as_json)


@app.command()
def show(name: str, as_json: AsJson = False) -> None:
    """Print a dashboard as YAML."""
    found = connect().dashboards.get(name)
    print_json(found) if as_json else write_out([to_yaml(found["design"]).encode()], None)


@app.command()
def delete(name: str, yes: Yes = False) -> None:
    """Delete a dashboard."""
    dashboards = connect().dashboards
    confirm(f"Delete the dashboard {dashboards.get(name)['title']}", yes)
    dashboards.delete(name)
