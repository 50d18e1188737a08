"""What all commands share: finding the server, printing for people or scripts, and asking first."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fleetward.errors import Invalid

if TYPE_CHECKING:
    from fleetward.client import Client

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Go ahead without asking.")]

_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(9), *range(11, 32), *range(127, 160))}


def connect() -> "Client":
    from fleetward.client import Client

    return Client()


def plain(value: Any) -> str:
    """A value as text that cannot steer the terminal."""
    if isinstance(value, dict | list):
        value = json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value).translate(_CONTROLS)


def say(text: str) -> None:
    print(plain(text), flush=True)


def warn(text: str) -> None:
    print(plain(text), file=sys.stderr)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, ensure_ascii=False))


def print_table(rows: Iterable[Mapping[str, Any]], columns: Sequence[str], as_json: bool = False) -> None:
    """Prints the named keys of each row, or with `as_json` the whole rows."""
    if as_json:
        print_json(list(rows))
        return
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for column in columns:
        table.add_column(column.replace("_", " ").upper(), overflow="fold")
    for row in rows:
        table.add_row(*(Text(plain(row.get(column))) for column in columns))
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)


def print_record(record: Mapping[str, Any], as_json: bool = False) -> None:
    if as_json:
        print_json(record)
        return
    width = max(map(len, record), default=0)
    for name, value in record.items():
        if value not in (None, [], {}):
            say(f"{name.replace('_', ' '):{width}}  {plain(value)}")


def confirm(action: str, yes: bool) -> None:
    """`action` reads like `Delete 700 devices`. Without a terminal nobody is asked."""
    if yes:
        return
    if not sys.stdin.isatty():
        raise Invalid(f"{action}? Pass --yes to go ahead")
    typer.confirm(f"{plain(action)}?", abort=True)
