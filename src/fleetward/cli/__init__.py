"""The `fleetward` command. Its modules import what is slow to load inside the command that needs it."""

import atexit
import gc
import io
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from fleetward.errors import FleetwardError

#: The modules whose commands stand at the top, and those that make up each group.
COMMANDS = ("serve", "demo", "nodes", "backup", "migrate", "configuration", "simulate", "agent")
GROUPS = {
    "devices": ("devices",),
    "shadows": ("shadows",),
    "groups": ("groups",),
    "lists": ("lists",),
    "commands": ("commands",),
    "telemetry": ("telemetry", "telemetry_import"),
    "dashboards": ("dashboards",),
    "mappings": ("mappings",),
    "refused": ("refused",),
    "model": ("models", "model_files"),
    "alarms": ("alarms",),
    "notifications": ("notifications",),
    "rollout": ("rollouts", "rollout_create"),
    "artifacts": ("artifacts",),
    "gates": ("gates",),
    "sources": ("sources",),
    "sinks": ("sinks",),
    "aws": ("aws", "aws_rollout"),
    "credentials": ("credentials",),
    "keys": ("keys",),
    "users": ("users",),
}

#: The headings of `fleetward --help`. What is under none of them is about the server.
JOBS = {
    "Fleet": "devices shadows groups lists commands simulate agent",
    "Telemetry": "telemetry dashboards mappings refused sources sinks",
    "Models and alarms": "model alarms notifications",
    "Updates": "rollout artifacts gates aws",
    "Access": "credentials keys users audit",
}


class _ByJob(TyperGroup):
    """Lists the commands as plain text, since Rich's boxes take longer to load than all the rest."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        super(TyperGroup, self).format_help(ctx, formatter)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        jobs = {job: names.split() for job, names in JOBS.items()}
        others = [name for name in self.commands if not any(name in names for names in jobs.values())]
        for job, names in {"Server": others, **jobs}.items():
            with formatter.section(job):
                formatter.write_dl(
                    [(f"{name:13}", self.commands[name].get_short_help_str(200)) for name in names]
                )


def application(first_word: str | None = None) -> typer.Typer:
    """All of it, or just what a command line with this first word needs: Typer is slow to build commands."""
    app = typer.Typer(
        help="Rollouts, analytics models and telemetry for device fleets.",
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        cls=_ByJob,
        context_settings={"max_content_width": 120},
    )
    app.callback()(_options)
    called = _group_called(first_word)
    if called is None:
        for module in COMMANDS:
            app.add_typer(_commands_of(module))
        app.command()(import_module("fleetward.cli.keys").audit)
    for name in [called] if called else GROUPS:
        group = typer.Typer(help=_commands_of(GROUPS[name][0]).info.help, no_args_is_help=True)
        if called or first_word is None:
            for module in GROUPS[name]:
                group.add_typer(_commands_of(module))
        app.add_typer(group, name=first_word if called else name)
    return app


def _group_called(word: str | None) -> str | None:
    """A group answers to its singular and to its plural, which is its name in the API and the client."""
    stem = word and word.removesuffix("s")
    return next((name for name in GROUPS if name.removesuffix("s") == stem), None)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("fleetward", version("fleetward"))
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def _commands_of(module: str) -> typer.Typer:
    commands: typer.Typer = import_module(f"fleetward.cli.{module}").app
    return commands


def main() -> None:
    # Looking for garbage among the objects of libraries, as they load and again at the exit, would take
    # a third of a command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names need not fit the locale
    try:
        application(sys.argv[1] if sys.argv[1:] else None)(prog_name="fleetward")
    except FleetwardError as error:
        sys.exit(f"error: {error.message}")
    except OSError as error:
        if error.filename is None:
            raise
        sys.exit(f"error: {error.filename}: {error.strerror}")
