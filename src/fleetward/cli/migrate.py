"""Moves a single server's data into a cluster."""

from typing import Annotated

import typer

from fleetward.cli.serve import Config, Data, Database, Log, Objects, read_settings
from fleetward.cli.terminal import say
from fleetward.errors import Invalid

app = typer.Typer()


@app.command()
def migrate(
    data: Data = None,
    database: Database = None,
    log: Log = None,
    objects: Objects = None,
    from_database: Annotated[
        str | None, typer.Option(metavar="URL", help="The single server's own --database, if it had one.")
    ] = None,
    config: Config = None,
) -> None:
    """Copy a stopped server's data folder into a cluster's empty storage, and verify the copy."""
    from fleetward.operations.migrate import migrate
    from fleetward.storage import Layout
    from fleetward.storage.engines import is_postgres

    settings = read_settings(
        {"data": data, "database": database, "log": log, "objects": objects, "config": config}
    )
    if not (is_postgres(settings.layout.database) and settings.objects):
        raise Invalid("name the cluster's storage with --database postgresql://… and --objects")
    if not settings.secret_text:
        raise Invalid("set FLEETWARD_SECRET_KEY to the long random text that the cluster's nodes will share")
    source = Layout(settings.data, from_database)
    migrate(source, settings.layout, settings.secret_text, lambda part: say(f"Copied and verified {part}."))
    say("Start each node with `fleetward serve`, --bus, and the same storage and FLEETWARD_SECRET_KEY.")
    say(f"All keys and certificates work there. {settings.data} is as it was; run no server on it.")
