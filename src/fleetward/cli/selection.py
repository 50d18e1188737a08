"""The options by which commands say which devices they mean."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fleetward.cli.terminal import confirm, counted, print_json, report, say, warn
from fleetward.errors import Invalid, NotFound

if TYPE_CHECKING:
    from fleetward.client import Client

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
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would be done, and do nothing.")]

_FILE_ENDINGS = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".json", ".jsonl")


def selection(
    query: str | None,
    group: list[str] | None,
    include: list[str] | None,
    exclude: list[str] | None,
    devices: list[str] | None = None,
    encoding: str | None = None,
) -> dict[str, Any]:
    """The selection as JSON. Files are read here, so this needs no server."""
    if query is None and not (group or include or devices):
        raise Invalid("say which devices with --query (* for every device), --group or --include")
    return {
        "query": query,
        "groups": group or [],
        "include": _names(include or [], devices or [], encoding) if include or devices else None,
        "exclude": _names(exclude, [], encoding) if exclude else None,
    }


def selection_if_any(*options: Any) -> dict[str, Any] | None:
    """Takes the arguments of `selection`, and gives None if none of them was given."""
    return None if all(option in (None, []) for option in options) else selection(*options)


def _names(sources: list[str], names: list[str], encoding: str | None) -> dict[str, list[str]]:
    from fleetward import files

    lists, names = [], list(names)
    for source in sources:
        path = Path(source)
        if path.exists() and not path.is_dir():
            try:
                names += files.read_names(path, encoding=encoding)
            except Invalid as error:
                # Of the commands that take a selection, few take the option that the error names.
                if error.details.get("needs") == "encoding" and encoding is None:
                    hint = (
                        "`rollout create` takes that option, and so does `lists save`, for use in any command"
                    )
                    raise Invalid(f"{error.message}. {hint}") from None
                raise
        elif path.name != source or path.suffix.lower() in _FILE_ENDINGS:
            raise Invalid(f"there is no file {source}")
        else:
            lists.append(source)
    return {"lists": lists, "names": names}


def warn_of_unknown(what: str, account: dict[str, Any] | None) -> None:
    """`account` is a preview's report on a list, and `what` reads like `the exclude list`."""
    if not account or not account["unknown_count"]:
        return
    more = ", ..." if account["unknown_count"] > 5 else ""
    shown = ", ".join(account["unknown"][:5]) + more
    warn(f"{what}: {account['unknown_count']:,} of {account['count']:,} not registered: {shown}")
    for miss in account["near_misses"][:10]:
        warn(f"  {miss['listed']} may mean {miss['device']}")


def print_preview(preview: dict[str, Any]) -> None:
    more = ", ..." if preview["count"] > len(preview["sample"]) else ""
    excluded = f", after excluding {preview['excluded']:,}" if preview["exclude"] else ""
    sample = f": {', '.join(preview['sample'])}{more}" if preview["sample"] else ""
    say(f"{counted(preview['count'], 'device')}{excluded}{sample}")
    for side in ("include", "exclude"):
        warn_of_unknown(f"the {side} list", preview[side])


def agree(
    client: "Client",
    chosen: dict[str, Any],
    action: str,
    yes: bool,
    dry_run: bool,
    as_json: bool,
    ask_for_one: bool = False,
) -> int:
    """Shows what `action`, such as `Delete`, would touch, and asks unless that is one named device.

    Returns the count that was agreed to.
    """
    preview = client.selections.preview(chosen)
    by_name = chosen["query"] is None and not chosen["groups"]
    if not as_json:
        print_preview(preview)
    elif dry_run:
        print_json(preview)
    if preview["problems"]:
        raise Invalid("; ".join(preview["problems"]))
    if by_name and not preview["count"] and preview["include"]["unknown"]:
        raise NotFound(f"no device is named {preview['include']['unknown'][0]!r}")
    if dry_run:
        raise typer.Exit
    if preview["count"] > (1 if by_name and not ask_for_one else 0):
        confirm(f"{action} {counted(preview['count'], 'device')}", yes)
    return int(preview["count"])


def print_count(done: str, count: int, as_json: bool) -> None:
    report({"count": count}, f"{done} {counted(count, 'device')}.", as_json)
