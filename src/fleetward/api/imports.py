"""Uploading a file of readings into history."""

from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from fastapi import APIRouter, Form, UploadFile

from fleetward import files
from fleetward.api.auth import Operator
from fleetward.limits import Limit
from fleetward.telemetry import Telemetry, check_metric_name
from fleetward.values import Instant, Value

# A small Parquet file can stand for billions of readings, all of which would be held on disk.
UPLOAD_READINGS = Limit("upload_readings", 200_000_000, "readings in an uploaded file")

_NAMES_SHOWN = 100
_READINGS_SHOWN = 10


class SampleReading(Value):
    device: str
    metric: str
    time: Instant
    #: A whole number too big for a float comes as its digits.
    value: bool | float | str


class ReadingsImport(Value):
    """What a file holds. `devices` and `metrics` are the first hundred."""

    stored: bool
    format: str
    readings: int
    device_count: int
    metric_count: int
    devices: list[str]
    metrics: list[str]
    first: Instant
    last: Instant
    notes: list[str]
    sample: list[SampleReading]


def router(telemetry: Telemetry) -> APIRouter:
    routes = APIRouter(tags=["telemetry"])

    @routes.post("/imports/readings")
    def import_readings(
        _: Operator,
        file: UploadFile,
        device: Annotated[str | None, Form()] = None,
        device_column: Annotated[str | None, Form()] = None,
        timezone: Annotated[str | None, Form()] = None,
        dates: Annotated[Literal["dmy", "mdy"] | None, Form()] = None,
        encoding: Annotated[str | None, Form()] = None,
        preview: Annotated[bool, Form()] = False,
    ) -> ReadingsImport:
        """Checks a whole CSV, Excel, JSON lines or Parquet file, then stores it unless `preview` is set."""
        readings = files.read_readings(
            file.file,
            file.filename,
            device=device,
            device_column=device_column,
            timezone=timezone,
            dates=dates,
            encoding=encoding,
        )
        edges: list[int] = []
        sample: list[SampleReading] = []

        def checked() -> Iterator[pa.RecordBatch]:
            for batch in readings:
                UPLOAD_READINGS.check(readings.count)
                edges.extend(pc.min_max(batch["time"].cast(pa.int64())).as_py().values())
                sample.extend([] if sample else _sample(batch))
                yield batch
            telemetry.check_time(min(edges))
            for metric in readings.metrics:
                check_metric_name(metric)

        if preview:
            for _batch in checked():
                pass
        else:
            with files.Spool(checked()) as spool:
                telemetry.load_arrow(spool)
        return ReadingsImport(
            stored=not preview,
            format=readings.format,
            readings=readings.count,
            device_count=len(readings.devices),
            metric_count=len(readings.metrics),
            devices=list(islice(readings.devices, _NAMES_SHOWN)),
            metrics=list(islice(readings.metrics, _NAMES_SHOWN)),
            first=min(edges),
            last=max(edges),
            notes=readings.notes,
            sample=sample,
        )

    return routes


def _sample(batch: pa.RecordBatch) -> Iterator[SampleReading]:
    """The earliest readings, which in a wide file shows each metric."""
    time = batch["time"].cast(pa.int64()).to_numpy()
    last = min(_READINGS_SHOWN, len(time)) - 1
    rows = np.flatnonzero(time <= np.partition(time, last)[last])
    rows = rows[time[rows].argsort(kind="stable")[:_READINGS_SHOWN]]
    for cells, at in zip(batch.drop_columns("time").take(rows).to_pylist(), time[rows].tolist(), strict=True):
        value = next(cells[kind] for kind in ("value", "flag", "text", "integer") if cells[kind] is not None)
        yield SampleReading(device=cells["device"], metric=cells["metric"], time=at, value=value)
