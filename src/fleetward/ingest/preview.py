"""What a message would become, without storing it."""

import json
from typing import Any

from fleetward.ingest.batch import Batch
from fleetward.readings import Kind
from fleetward.values import Instant, Value


class PreviewedReading(Value):
    device: str
    metric: str
    time: Instant
    value: Any


class Preview(Value):
    """`cause` says why the message would be refused; then there are no readings."""

    mapping: str | None
    readings: list[PreviewedReading]
    cause: str | None


def list_readings(batch: Batch) -> dict[int, PreviewedReading]:
    """The accepted ones, by row."""
    accepted = batch.refusals.accepted_records()
    return {
        row: PreviewedReading(
            device=batch.devices.all[batch.device[record]],
            metric=batch.metrics.all[batch.metric[row]].name,
            time=int(batch.time[record]),
            value=_value(batch, row),
        )
        for row, record in enumerate(batch.record.tolist())
        if accepted[record]
    }


def _value(batch: Batch, row: int) -> Any:
    kind = batch.kind[row]
    if batch.text is None or kind <= Kind.BOOLEAN:
        return bool(batch.value[row]) if kind == Kind.BOOLEAN else float(batch.value[row])
    text = batch.text[row].as_py()
    return text if kind == Kind.TEXT else json.loads(text)
