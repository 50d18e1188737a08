"""Reads files as people save them (CSV, Excel, JSON lines, Parquet), and writes CSV that reads back.

Lists of names and records need only the standard library, so commands that read them start quickly.
What needs Arrow and Numba is imported when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fleetward.files.headings import is_name_header
from fleetward.files.names import read_names
from fleetward.files.records import Record, read_records, write_records

if TYPE_CHECKING:
    from fleetward.files.export import write_csv
    from fleetward.files.readings import ReadingsFile, read_readings, readings_schema
    from fleetward.files.spool import Spool

__all__ = [
    "ReadingsFile",
    "Record",
    "Spool",
    "is_name_header",
    "read_names",
    "read_readings",
    "read_records",
    "readings_schema",
    "write_csv",
    "write_records",
]

_ON_FIRST_USE = {
    "ReadingsFile": "readings",
    "read_readings": "readings",
    "readings_schema": "readings",
    "Spool": "spool",
    "write_csv": "export",
}


def __getattr__(name: str) -> Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_ON_FIRST_USE[name]}"), name)
