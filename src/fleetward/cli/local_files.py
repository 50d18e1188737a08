"""The files that commands read and write, and the options that say how to read them."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from fleetward.errors import Invalid
from fleetward.limits import Limit

YAML_SIZE = Limit("configuration_size", 32_000_000, "bytes in a YAML file of configuration")

Encoding = Annotated[
    str | None, typer.Option(metavar="NAME", help="Of a file that is not UTF-8, such as windows-1252.")
]
NamesFile = Annotated[Path | None, typer.Option(exists=True, dir_okay=False, help="A file of device names.")]


def read_start(file: Path, limit: Limit) -> bytes:
    """At most one byte past the limit, which the parser then refuses."""
    with file.open("rb") as opened:
        return opened.read(limit.value + 1)


def given_names(devices: list[str] | None, file: Path | None, encoding: str | None) -> list[str]:
    from fleetward import files

    if file is None and not devices:
        raise Invalid("name the devices, or pass --file")
    return [*(devices or ()), *(files.read_names(file, encoding=encoding) if file else ())]


def read_yaml(file: Path, expected: str) -> dict[str, Any]:
    """`expected` reads like `a dashboard, with a title and panels`."""
    from fleetward.models.document import read_data

    data = read_data(read_start(file, YAML_SIZE), str(file), YAML_SIZE)
    if not isinstance(data, dict):
        raise Invalid(f"{file} is not {expected}")
    return data


def to_yaml(data: Any) -> str:
    from fleetward.models.document import write_data

    return write_data(data)


def write_out(chunks: Iterable[bytes], file: Path | None) -> None:
    """To standard output without a file."""
    from fleetward.client.saving import save

    if file is None:
        sys.stdout.buffer.writelines(chunks)
    else:
        save(chunks, file)
