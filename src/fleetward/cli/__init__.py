"""The `fleetward` command. Its modules import what is slow to load inside the command that needs it."""

import io
import sys

import typer

from fleetward.cli import (
    agent,
    alarms,
    artifacts,
    aws,
    backup,
    commands,
    configuration,
    credentials,
    demo,
    devices,
    gates,
    groups,
    keys,
    lists,
    mappings,
    model_files,
    models,
    notifications,
    refused,
    rollouts,
    serve,
    shadows,
    simulate,
    sinks,
    sources,
    telemetry,
    telemetry_import,
    users,
)
from fleetward.errors import FleetwardError

app = typer.Typer(
    help="Rollouts, analytics models and telemetry for device fleets.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
models.app.add_typer(model_files.app)
telemetry.app.add_typer(telemetry_import.app)
app.add_typer(serve.app)
app.add_typer(demo.app)
app.add_typer(backup.app)
app.add_typer(configuration.app)
app.add_typer(simulate.app)
app.add_typer(agent.app)
app.command()(keys.audit)
for name, module in {
    "devices": devices,
    "shadow": shadows,
    "groups": groups,
    "lists": lists,
    "commands": commands,
    "telemetry": telemetry,
    "mappings": mappings,
    "refused": refused,
    "model": models,
    "alarms": alarms,
    "notifications": notifications,
    "rollout": rollouts,
    "artifacts": artifacts,
    "gates": gates,
    "source": sources,
    "sink": sinks,
    "aws": aws,
    "credentials": credentials,
    "keys": keys,
    "users": users,
}.items():
    app.add_typer(module.app, name=name, no_args_is_help=True)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names need not fit the locale
    try:
        app(prog_name="fleetward")
    except FleetwardError as error:
        sys.exit(f"error: {error.message}")
