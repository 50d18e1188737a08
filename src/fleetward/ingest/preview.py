"""What a message would become, without storing it."""

import json
from dataclasses import dataclass
from itertools import repeat
from typing import Any

from fleetward.ingest.batch import Batch
from fleetward.readings import Kind
from fleetward.values import Instant, Value


@dataclass(frozen=True, slots=True)
class PreviewedReading:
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
    accepted, time = batch.refusals.accepted_records().tolist(), batch.time.tolist()
    device, metrics = batch.device.tolist(), batch.metrics.all
    texts = repeat(None) if batch.text is None else batch.text.to_pylist()
    columns = batch.record, batch.metric, batch.kind, batch.value
    rows = zip(*(column.tolist() for column in columns), texts, strict=False)
    return {
        row: PreviewedReading(
            batch.devices.all[device[record]], metrics[metric].name, time[record], _value(*sent)
        )
        for row, (record, metric, *sent) in enumerate(rows)
        if accepted[record]
    }


def _value(kind: int, number: float, text: str | None) -> Any:
    if text is None:
        return bool(number) if kind == Kind.BOOLEAN else number
    return text if kind == Kind.TEXT else json.loads(text)
