"""`fleetward nodes`."""

import typer

from fleetward.cli.terminal import AsJson, connect, print_table

app = typer.Typer()


@app.command()
def nodes(as_json: AsJson = False) -> None:
    """List the live nodes of a cluster, and the leases that each holds."""
    found = connect().nodes.list()
    rows = found if as_json else [node | {"leases": ", ".join(map(str, node["leases"]))} for node in found]
    print_table(rows, ["id", "host", "started_at", "leases"], as_json)
