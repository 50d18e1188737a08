"""One query's answer, brought up to date by recomputing only the range that has changed."""

from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from fleetward.telemetry.questions import Question
from fleetward.telemetry.runs import Columns
from fleetward.telemetry.series import POINTS, Answer, SeriesReader
from fleetward.telemetry.tiers import BEGINNING


class News(NamedTuple):
    """An `answer` replaces all. An `update` has the points that changed: none, if old ones only left."""

    type: Literal["answer", "update"]
    points: Answer


def follow(
    reader: SeriesReader, before: Question | None, old: Answer, question: Question, changed_from: int
) -> tuple[Answer, News | None]:
    if before is None or not _alike(before, question):
        return (answer := reader.answer(question)), News("answer", answer)
    start = changed_from if question.end == before.end else min(changed_from, before.end, question.end)
    if start >= question.end and (question.start, question.end) == (before.start, before.end):
        return old, None
    step, zone = question.step, question.zone
    if question.every == "all" or question.limit:
        oldest = start = BEGINNING
    else:
        oldest = step.floor(question.start, zone) if step else question.start
        start = max(oldest, step.floor(start, zone) if step and start < question.end else start)
    fresh = reader.answer(replace(question, start=max(start, question.start)))
    answer, changes = _spliced(old, fresh, oldest, start)
    POINTS.check(sum(len(columns["time"]) for columns in answer.values()))
    if changes is None:
        return answer, News("answer", answer)
    some_left = any(columns["time"][0] < oldest for columns in old.values())
    return answer, News("update", changes) if changes or some_left else None


def _alike(one: Question, other: Question) -> bool:
    """Whether they differ at most in their range."""
    return (one.metrics, one.devices, one.step, len(one.layers)) == (
        other.metrics,
        other.devices,
        other.step,
        len(other.layers),
    ) and all(
        a.labels == b.labels and a.wanted == b.wanted and np.array_equal(a.rows, b.rows)
        for a, b in zip(one.layers, other.layers, strict=True)
    )


def _spliced(old: Answer, fresh: Answer, oldest: int, start: int) -> tuple[Answer, Answer | None]:
    """`old` from `oldest` to `start`, then `fresh`; and the points that changed, or None if any went."""
    answer: Answer = {}
    changes: Answer = {}
    lost = False
    for key in {**old, **fresh}:
        before = old.get(key) or _rows(fresh[key], slice(0))
        after = fresh.get(key) or _rows(before, slice(0))
        first, cut = before["time"].searchsorted((oldest, start)).tolist()
        replaced = _rows(before, slice(cut, None))
        lost = lost or not np.isin(replaced["time"], after["time"]).all()
        if (changed := _changed(replaced, after)).any():
            changes[key] = _rows(after, changed)
        if cut > first or key in fresh:
            answer[key] = {name: np.concatenate([before[name][first:cut], after[name]]) for name in after}
    return answer, None if lost else changes


def _rows(columns: Columns, rows: Any) -> Columns:
    return {name: column[rows] for name, column in columns.items()}


def _changed(before: Columns, after: Columns) -> Any:
    if not len(before["time"]):
        return np.ones(len(after["time"]), np.bool_)
    match = np.minimum(before["time"].searchsorted(after["time"]), len(before["time"]) - 1)
    changed = np.zeros(len(match), np.bool_)
    for name, new in after.items():
        old = before[name][match]
        changed |= (old != new) & ((old == old) | (new == new))
    # Raw readings of several devices can share an instant, and an update replaces all of them.
    return np.isin(after["time"], after["time"][changed])
