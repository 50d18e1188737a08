"""Runs a model over a file's readings, with no server."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetward.errors import Invalid
from fleetward.models.effects import Effects, LocalNames
from fleetward.models.engine.runner import Runner
from fleetward.models.model import Model
from fleetward.readings import Kind, Readings

_SLICE = 250_000


class FileRun:
    """Every device in the file gets an instance, from the file's first time to its last."""

    def __init__(self, model: Model, batches: Iterable[pa.RecordBatch]) -> None:
        """Takes batches of `files.readings_schema`."""
        self.model, self.names = model, LocalNames()
        self._events = {channel.name for channel in model.reads if channel.kind == "event"}
        self._wanted = self._events | {
            channel.name for channel in model.reads if channel.kind == "measurement"
        }
        self._span: list[int] = []
        self._readings = Readings.concat([self._convert(batch) for batch in batches if len(batch)])
        if not self._span:
            raise Invalid("the file has no readings")
        #: The metrics that the model reads and the file lacks.
        self.missing = sorted(self._wanted - set(self.names.metrics))
        if self.missing and len(self.missing) == len(self._wanted):
            found = ", ".join(self.names.metrics[:20])
            raise Invalid(f"the model reads {', '.join(self.missing)}, and the file has only {found}")
        if absent := sorted(model.named_devices - set(self.names.devices)):
            raise Invalid(f"the model reads the device {', '.join(absent)}, which is not in the file")
        members = [self.names.device_id(model.home)] if model.home else range(len(self.names.devices))
        self.runner = Runner(self.names, min(self._span), live=False)
        self.runner.load([model])
        for key in model.selections:
            self.runner.set_members(model.name, key, members)

    def _convert(self, batch: pa.RecordBatch) -> Readings:
        time, names = batch["time"].cast(pa.int64()).to_numpy(), batch["metric"].dictionary.to_pylist()
        self._span += [int(time.min()), int(time.max())]
        metrics = np.array([self.names.metric_id(name) for name in names], np.uint32)
        devices = np.array(
            [self.names.device_id(name) for name in batch["device"].dictionary.to_pylist()], np.uint32
        )
        read = np.array([name in self._wanted for name in names])[batch["metric"].indices.to_numpy()]
        batch, time = batch.filter(read), time[read]
        codes = batch["metric"].indices.to_numpy()
        value = pc.coalesce(
            *(batch[name].cast(pa.float64()) for name in ("value", "flag", "integer")), np.nan
        )
        kind = np.zeros(len(batch), np.uint8)
        kind[batch["flag"].is_valid().to_numpy(False)] = Kind.BOOLEAN
        kind[batch["text"].is_valid().to_numpy(False)] = Kind.TEXT
        kind[np.array([name in self._events for name in names])[codes]] = Kind.EVENT
        text = batch["text"] if batch["text"].null_count < len(batch) else None
        return Readings(
            devices[batch["device"].indices.to_numpy()], metrics[codes], time, value.to_numpy(), kind, text
        )

    def effects(self, until: int | None = None) -> Iterator[Effects]:
        """In slices of time. Timers run on to `until`, by default the file's last time."""
        until = max(self._span) if until is None else until
        order = np.argsort(self._readings.time, kind="stable")
        order = order[self._readings.time[order] <= until]
        for start in range(0, len(order), _SLICE):
            self.runner.feed(self._readings[order[start : start + _SLICE]])
            if start + _SLICE < len(order):
                self.runner.advance(int(self._readings.time[order[start + _SLICE]]) - 1)
                yield self.runner.take()
        self.runner.advance(until)
        yield self.runner.take()

    def table(self, effects: Effects) -> pa.RecordBatch:
        """The readings and events among the effects, oldest first, for `files.write_csv`."""
        rows = effects.readings[np.lexsort((effects.output, effects.readings.device, effects.readings.time))]
        return pa.record_batch(
            {
                "device": pa.DictionaryArray.from_arrays(rows.device.astype(np.int32), self.names.devices),
                "metric": pa.DictionaryArray.from_arrays(rows.metric.astype(np.int32), self.names.metrics),
                "time": pa.array(rows.time, pa.timestamp("us", "UTC")),
                "value": pa.array(rows.value, mask=rows.kind != Kind.NUMBER),
                "text": pa.nulls(len(rows), pa.string()) if rows.text is None else rows.text,
            }
        )
