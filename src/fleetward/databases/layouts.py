"""Works out which of a table's columns hold the device, the time and the values."""

from typing import Any

from sqlalchemy import (
    Boolean,
    Column,
    Date,
    DateTime,
    Engine,
    Float,
    Integer,
    MetaData,
    Numeric,
    PrimaryKeyConstraint,
    Table,
    UniqueConstraint,
    inspect,
)

from fleetward.databases.connections import split_name
from fleetward.databases.values import Layout
from fleetward.errors import Invalid
from fleetward.files import headings
from fleetward.fleet import check_device_name
from fleetward.telemetry import check_metric_name


def reflect(engine: Engine, name: str) -> Table:
    table, schema = split_name(name)
    return Table(table, MetaData(), schema=schema, autoload_with=engine, resolve_fks=False)


def complete(given: Layout, table: Table) -> Layout:
    names = list(table.c.keys())

    def column(name: str) -> str:
        for found in (name, *(each for each in names if each.lower() == name.lower())):
            if found in names:
                return found
        raise Invalid(f"{given.table} has no column {name!r}; it has {', '.join(names)}")

    def pick(chosen: str | None, candidates: list[str], what: str, option: str) -> str:
        if not chosen and not candidates:
            raise Invalid(f"none of {', '.join(names)} looks like {what}; pass {option}")
        return column(chosen) if chosen else candidates[0]

    dated = [each.name for each in table.c if isinstance(each.type, DateTime | Date)]
    times = (
        [name for name in dated if headings.is_time(name)] or dated or list(filter(headings.is_time, names))
    )
    time = pick(given.time_column, times if len(times) == 1 else [], "the one time column", "--time-column")
    device = None
    if given.device:
        check_device_name(given.device)
    else:
        devices = [
            names[at] for at in headings.device_columns(names) if not _is_row_id(table, table.c[names[at]])
        ]
        device = pick(given.device_column, devices, "a device's name", "--device-column or --device")
    measured = [
        each.name
        for each in table.c
        if isinstance(each.type, Boolean | Float | Integer | Numeric)
        and each.name not in (time, device)
        and not _is_row_id(table, each)
    ]
    values = [column(name) for name in given.value_columns] or measured
    if not values:
        raise Invalid(f"{given.table} has no numeric column; name the values with --value")
    metric = column(given.metric_column) if given.metric_column else None
    if not metric and len(values) == 1 and headings.is_value(values[0]):
        metric = next((name for name in names if name != device and headings.is_metric(name)), None)
    if metric and len(values) > 1:
        raise Invalid("a table with a metric column takes exactly one --value")
    for name in () if metric else values:
        check_metric_name(name)
        if name in ("device", "time", "metric"):
            raise Invalid(f"a value column cannot be named {name!r}; follow a view that renames it")
    found = {
        "device_column": device,
        "time_column": time,
        "metric_column": metric,
        "value_columns": tuple(dict.fromkeys(values)),
    }
    return given.model_copy(update=found)


def warnings(engine: Engine, table: Table, layout: Layout) -> list[str]:
    unique = [each for each in table.constraints if isinstance(each, PrimaryKeyConstraint | UniqueConstraint)]
    leading = [next(iter(index.columns), None) for index in table.indexes]
    leading += [next(iter(constraint.columns), None) for constraint in unique]
    if any(first is not None and first.name == layout.time_column for first in leading):
        return []
    if table.name in inspect(engine).get_view_names(table.schema):
        return [
            f"{layout.table} is a view. Make sure that an index begins with the column behind "
            f"{layout.time_column}."
        ]
    return [
        f"No index begins with {layout.time_column}, so each look for new rows reads all of "
        f"{layout.table}. Create one."
    ]


def _is_row_id(table: Table, column: Column[Any]) -> bool:
    return isinstance(column.type, Integer) and (
        list(table.primary_key) == [column] or column.name.lower() == "id"
    )
