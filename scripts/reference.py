"""Writes the reference pages that come from the code: commands, settings and limits."""

import importlib
import pkgutil
from pathlib import Path

import typer.main

import fleetward
from fleetward.cli import application
from fleetward.limits import LIMITS
from fleetward.settings import Settings

DOCS = Path(__file__).parents[1] / "docs"
GENERATED = "`make docs` writes this page from the code."


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in line) + " |"
        for line in lines
    )


def describe(command, words):
    if hasattr(command, "commands"):
        for name, inner in sorted(command.commands.items()):
            if not inner.hidden:
                yield from describe(inner, [*words, name])
        return
    arguments, rows = [], []
    for parameter in command.params:
        if parameter.param_type_name == "argument":
            name = parameter.name.upper() + ("…" if parameter.nargs == -1 else "")
            arguments.append(name if parameter.required else f"[{name}]")
        else:
            name = ", ".join(parameter.opts + parameter.secondary_opts)
        if parameter.help and not parameter.hidden:
            plain = isinstance(parameter.default, str | int | float) and not isinstance(
                parameter.default, bool
            )
            default = f" Default: `{parameter.default}`." if plain and parameter.default != "" else ""
            rows.append([f"`{name}`", parameter.help + default])
    yield f"## {' '.join([*words, *arguments])}\n\n{command.help}"
    if rows:
        yield table(["Option", "Meaning"], rows)


def commands():
    introduction = (
        f"# Commands\n\n{GENERATED} Commands find the server by `FLEETWARD_URL` and `FLEETWARD_KEY`, "
        "and need neither beside a local server with default settings. Without a terminal they never prompt."
    )
    return "\n\n".join([introduction, *describe(typer.main.get_command(application()), ["fleetward"])])


def settings():
    rows = [
        [
            f"`FLEETWARD_{name.upper()}`",
            "" if field.default_factory or field.default is None else f"`{field.default}`",
            field.description,
        ]
        for name, field in Settings.model_fields.items()
    ]
    return (
        f"# Settings\n\n{GENERATED} {Settings.__doc__}\n\n{table(['Variable', 'Default', 'Meaning'], rows)}"
    )


def limits():
    for module in pkgutil.walk_packages(fleetward.__path__, "fleetward."):
        if not module.name.endswith("__main__") and ".migrations." not in module.name:
            importlib.import_module(module.name)
    rows = [[f"`{name}`", f"{limit.value:,}", limit.counts] for name, limit in sorted(LIMITS.items())]
    return (
        f"# Limits\n\n{GENERATED} Input past a limit is refused with the limit's name: over HTTP with "
        f"status 413 and the code `limit_exceeded`.\n\n{table(['Limit', 'At most', 'Of'], rows)}"
    )


PAGES = {"cli.md": commands, "settings.md": settings, "limits.md": limits}

if __name__ == "__main__":
    for page, write in PAGES.items():
        (DOCS / page).write_text(write() + "\n")
