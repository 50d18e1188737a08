"""What all commands share: finding the server, printing for people or scripts, and asking first."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fleetward.errors import Invalid

if TYPE_CHECKING:
    from rich.progress import Progress

    from fleetward.client import Client

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Go ahead without asking.")]

#: Rich folds cells to fit the terminal, which takes it a second for 5,000 rows.
_FOLDED_ROWS = 500
_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(9), *range(11, 32), *range(127, 160))}


def connect() -> "Client":
    from fleetward.client import Client

    return Client()


def plain(value: Any) -> str:
    """A value as text that cannot steer the terminal."""
    if isinstance(value, (dict, list)):
        value = json.dumps(value, ensure_ascii=False)
    text = "" if value is None else str(value)
    return text if text.isprintable() else text.translate(_CONTROLS)


def say(text: str) -> None:
    print(plain(text), flush=True)


def warn(text: str) -> None:
    print(plain(text), file=sys.stderr)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, ensure_ascii=False))


def report(value: Any, text: str, as_json: bool) -> None:
    """The value for scripts, or the text for people."""
    if as_json:
        print_json(value)
    else:
        say(text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def print_table(rows: Iterable[Mapping[str, Any]], columns: Sequence[str], as_json: bool = False) -> None:
    """Prints the named keys of each row, or with `as_json` the whole rows."""
    if as_json:
        print_json(list(rows))
        return
    headings = [column.replace("_", " ").upper() for column in columns]
    cells = [[plain(row.get(column)) for column in columns] for row in rows]
    (_print_folded if sys.stdout.isatty() and len(cells) <= _FOLDED_ROWS else _print_lines)(headings, cells)


def _print_folded(headings: list[str], cells: list[list[str]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(heading, overflow="fold") for heading in headings), box=None, pad_edge=False)
    for row in cells:
        table.add_row(*map(Text, row))
    Console().print(table)


def _print_lines(headings: list[str], cells: list[list[str]]) -> None:
    """One line for each row, however wide."""
    from rich.cells import cell_len

    padded = []
    for column in zip(headings, *cells, strict=True):
        widths = [len(text) if text.isascii() else cell_len(text) for text in column]
        widest = max(widths)
        padded.append([text + " " * (widest - width) for text, width in zip(column, widths, strict=True)])
    print("\n".join("  ".join(row).replace("\n", " ").rstrip() for row in zip(*padded, strict=True)))


def print_record(record: Mapping[str, Any], as_json: bool = False) -> None:
    if as_json:
        print_json(record)
        return
    width = max(map(len, record), default=0)
    for name, value in record.items():
        if value not in (None, "", [], {}):
            say(f"{name.replace('_', ' '):{width}}  {plain(value)}")


def progress_bar() -> "Progress":
    """On standard error, and only on a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    return Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())


def confirm(action: str, yes: bool) -> None:
    """`action` reads like `Delete 700 devices`. Without a terminal nobody is asked."""
    if yes:
        return
    if not sys.stdin.isatty():
        raise Invalid(f"{action}? Pass --yes to go ahead")
    typer.confirm(f"{plain(action)}?", abort=True)
