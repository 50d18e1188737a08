"""API keys, provisioning tokens and the audit log."""

from typing import Annotated

import typer

from fleetward.cli.serve import Config, Data, Database, read_settings
from fleetward.cli.terminal import AsJson, connect, print_table, say, warn

app = typer.Typer(help="API keys and provisioning tokens.")


@app.command()
def create(
    name: str,
    role: Annotated[str, typer.Option(help="ingest, viewer, operator, admin or provision.")] = "viewer",
    expires_in: Annotated[
        str | None, typer.Option(help="Such as 90d. By default never, or 1d to provision.")
    ] = None,
    uses: Annotated[int, typer.Option(help="How many devices a provisioning token may provision.")] = 1,
) -> None:
    """Make a key, and print it."""
    token = connect().keys.create(name, role, expires_in, uses)["token"]
    warn("This key is shown only once:")
    say(token)


@app.command("list")
def list_keys(as_json: AsJson = False) -> None:
    """List the keys, without their secrets."""
    client = connect()
    rows: list[dict[str, str]] = []
    while page := client.keys.list(rows[-1]["id"] if rows else ""):
        rows += page
    print_table(rows, ["id", "name", "role", "created_at", "expires_at", "uses_left"], as_json)


@app.command()
def revoke(id: str) -> None:
    """Revoke a key, and close its connections and sessions."""
    connect().keys.revoke(id)


@app.command()
def recover(data: Data = None, database: Database = None, config: Config = None) -> None:
    """Make a new admin key, on the server's own machine and without a key."""
    settings = read_settings(locals())
    from fleetward.access.recovery import recover_admin_key

    token = recover_admin_key(settings)
    warn("This admin key works at once. Revoke the lost one with `fleetward keys revoke ID`.")
    say(token)


def audit(
    search: Annotated[str, typer.Option(help="Only entries whose actor, action or details hold this.")] = "",
    limit: Annotated[int, typer.Option(help="How many, from the newest back.")] = 50,
    as_json: AsJson = False,
) -> None:
    """Show who changed what."""
    print_table(
        connect().keys.audit(search, limit=limit), ["time", "actor", "address", "action", "details"], as_json
    )
