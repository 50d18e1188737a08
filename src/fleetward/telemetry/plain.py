"""Readings and answers as the plain values that JSON holds."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fleetward.readings import Kind
from fleetward.telemetry.runs import Columns, Ints
from fleetward.times import MILLISECOND


def plain_values(columns: Columns) -> NDArray[Any]:
    """The readings as they were sent: floats, or objects if some are not."""
    if "kind" not in columns or not columns["kind"].any():
        return columns["value"]  # type: ignore[no-any-return]
    kind, values = columns["kind"], columns["value"].astype(object)
    flags = kind == Kind.BOOLEAN
    values[flags] = (columns["value"][flags] != 0).tolist()
    if len(rows := np.flatnonzero(kind >= Kind.TEXT)):
        texts = zip(kind[rows].tolist(), columns["text"].take(rows).to_pylist(), strict=True)
        values[rows] = np.array([int(text) if each == Kind.INTEGER else text for each, text in texts], object)
    return values  # type: ignore[no-any-return]


def digits_of(value: Any) -> str | None:
    """A browser rounds a big whole number as it parses JSON, so these also travel as text."""
    return str(value) if type(value) is int else None


def milliseconds(time: Ints) -> list[Any]:
    whole, rest = np.divmod(time, MILLISECOND)
    return (time / MILLISECOND if rest.any() else whole).tolist()  # type: ignore[no-any-return]


def plain_series(metric: str, by: str | None, label: str | None, columns: Columns) -> dict[str, Any]:
    series: dict[str, Any] = (
        {"device": label} if by == "device" else {"group": label} if by == "group" else {}
    )
    series |= {"metric": metric, "label": label, "time": milliseconds(columns["time"])}
    for name, column in columns.items():
        if name != "time":
            series[name] = (column.astype(np.int64) if name == "count" else column).tolist()
    if (
        "value" in columns
        and columns["value"].dtype == object
        and any(digits := [*map(digits_of, series["value"])])
    ):
        series["digits"] = digits
    return series
