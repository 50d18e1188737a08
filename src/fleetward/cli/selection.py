"""The options by which commands say which devices they mean."""

from pathlib import Path
from typing import Annotated, Any

import typer

from fleetward.errors import Invalid

Query = Annotated[str | None, typer.Option("--query", "-q", help="Devices that match this query; * is all.")]
Group = Annotated[
    list[str] | None, typer.Option("--group", "-g", help="Devices of this group. May be repeated.")
]
Include = Annotated[
    list[str] | None,
    typer.Option(
        "--include", metavar="FILE", help="Also the names in this file or stored list. May be repeated."
    ),
]
Exclude = Annotated[
    list[str] | None,
    typer.Option(
        "--exclude", metavar="FILE", help="Never the names in this file or stored list. May be repeated."
    ),
]
Devices = Annotated[list[str] | None, typer.Argument(metavar="[DEVICE]...", help="Device names.")]


def selection(
    query: str | None,
    group: list[str] | None,
    include: list[str] | None,
    exclude: list[str] | None,
    devices: list[str] | None = None,
) -> dict[str, Any]:
    """The selection as JSON. Files are read here, so this needs no server."""
    if query is None and not (group or include or devices):
        raise Invalid("say which devices with --query (* for every device), --group or --include")
    return {
        "query": query,
        "groups": group or [],
        "include": _names(include or [], devices or []) if include or devices else None,
        "exclude": _names(exclude, []) if exclude else None,
    }


def _names(sources: list[str], names: list[str]) -> dict[str, list[str]]:
    from fleetward import files

    lists, names = [], list(names)
    for source in sources:
        path = Path(source)
        if path.exists() and not path.is_dir():
            names += files.read_names(path)
        elif path.name != source or path.suffix.lower() in (
            ".csv",
            ".tsv",
            ".txt",
            ".xlsx",
            ".xls",
            ".json",
            ".jsonl",
        ):
            raise Invalid(f"there is no file {source}")
        else:
            lists.append(source)
    return {"lists": lists, "names": names}
