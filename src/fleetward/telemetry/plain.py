"""Answers as the plain values that JSON holds."""

from typing import Any

import numpy as np

from fleetward.telemetry.questions import Question
from fleetward.telemetry.runs import Columns, Ints
from fleetward.telemetry.series import Answer
from fleetward.telemetry.tiers import BEGINNING, END
from fleetward.times import MILLISECOND


def digits_of(value: Any) -> str | None:
    """A browser rounds a big whole number as it parses JSON, so these also travel as text."""
    return str(value) if type(value) is int else None


def milliseconds(time: Ints) -> list[Any]:
    whole = time // MILLISECOND
    return (time / MILLISECOND if (whole * MILLISECOND != time).any() else whole).tolist()  # type: ignore[no-any-return]


def plain_answer(question: Question, answer: Answer) -> dict[str, Any]:
    series = [_series(metric, question.by, label, columns) for (metric, label), columns in answer.items()]
    start = None if question.start == BEGINNING else question.start // MILLISECOND
    end = None if question.end == END else question.end // MILLISECOND
    return {"series": series, "every": question.every, "from": start, "to": end}


def _series(metric: str, by: str | None, label: str | None, columns: Columns) -> dict[str, Any]:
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
