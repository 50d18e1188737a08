"""The columns into which the driver writes effects, failures and late readings, and their decoding."""

import ctypes
from collections import Counter
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fleetward.models import wires
from fleetward.models.block import OutputBlock
from fleetward.models.effects import Action, Effects, Late, Names, Origin, Output
from fleetward.models.engine.compiler import RAISED
from fleetward.models.engine.handles import Handles
from fleetward.models.engine.records import STEP_FAULT
from fleetward.models.steps import CAUSES, EARLIEST
from fleetward.readings import Kind, Readings
from fleetward.times import SECOND

CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)

_COLUMNS = {
    "sinks": np.int32,
    "devices": np.uint32,
    "evaluated": np.int64,
    "values": np.int64,
    "times": np.int64,
}
_TRIGGER, _UNREGISTERED = -1, -2
_NOTHING = Effects()


class _Use(IntEnum):
    MEASUREMENT = 0
    EVENT = 1
    ACTION = 2
    FAULT = 3
    LATE = 4


@dataclass
class _Sink:
    use: _Use
    models: tuple[str, ...]
    name: str = ""
    block: OutputBlock | None = None
    #: Set where every instance would send the same to one named device: the first to do so speaks for all.
    newest: int | None = None


class Outlet:
    """Sinks are only ever added, so rows that wait here outlast an edit."""

    def __init__(self, run: Any, names: Names, handles: Handles) -> None:
        self._run, self._names, self._handles = run, names, handles
        self._sinks: list[_Sink] = []
        self._columns = {name: np.empty(0, kind) for name, kind in _COLUMNS.items()}
        self._callback = CALLBACK(self._grow)
        run.grow_effects = ctypes.cast(self._callback, ctypes.c_void_p).value
        #: When and why an input or a step last failed, by model, block, device and fault bit.
        self.causes: dict[tuple[str, str, int, int], tuple[int, str]] = {}
        self._outputs: Counter[str] = Counter()
        self._counts = np.zeros(0, np.int64)
        self._waiting = np.zeros(0, np.int64)  # the rows of each sink
        self.late: Counter[str] = Counter()
        self.resolve()

    def for_effects(self, model: str, name: str, block: OutputBlock, uniform: bool) -> int:
        channel = block.target()
        use = {"measurement": _Use.MEASUREMENT, "event": _Use.EVENT}.get(channel.kind, _Use.ACTION)
        return self._add(_Sink(use, (model,), name, block, EARLIEST if uniform and channel.device else None))

    def for_faults(self, model: str, name: str) -> int:
        return self._add(_Sink(_Use.FAULT, (model,), name))

    def for_late(self, models: tuple[str, ...]) -> int:
        return self._add(_Sink(_Use.LATE, models))

    def _add(self, sink: _Sink) -> int:
        self._sinks.append(sink)
        return len(self._sinks) - 1

    def resolve(self) -> None:
        """Looks up the metrics and devices that the sinks name."""
        self._fold_counts()
        self._counts = np.zeros(len(self._sinks), np.int64)
        self._waiting = np.pad(self._waiting, (0, len(self._sinks) - len(self._waiting)))
        self._run.counts = self._waiting.ctypes.data
        self._uses = np.array([sink.use for sink in self._sinks], np.uint8)
        self._metrics = np.zeros(len(self._sinks), np.uint32)
        self._targets = np.full(len(self._sinks), _TRIGGER)
        self._table = tuple(Output(sink.models[0], sink.name) for sink in self._sinks)
        for index, sink in enumerate(self._sinks):
            if sink.block:
                channel = sink.block.target()
                if sink.use <= _Use.EVENT:
                    self._metrics[index] = self._names.metric_id(channel.name, sink.use is _Use.EVENT)
                if channel.device:
                    device = self._names.device_id(channel.device)
                    self._targets[index] = _UNREGISTERED if device is None else device
        timed = [sink.block is not None and "time" in sink.block.sources for sink in self._sinks]
        self._unusual = (
            (self._uses != _Use.MEASUREMENT) | (self._targets != _TRIGGER) | np.array(timed, bool)
        ).astype(np.int64)

    @property
    def outputs(self) -> Counter[str]:
        self._fold_counts()
        return self._outputs

    def _fold_counts(self) -> None:
        for index in np.flatnonzero(self._counts).tolist():
            self._outputs[self._sinks[index].models[0]] += int(self._counts[index])
        self._counts[:] = 0

    def _grow(self, capacity: int) -> int:
        self._run.capacity = max(4 * capacity, 1024)
        for name, old in self._columns.items():
            self._columns[name] = np.empty(self._run.capacity, old.dtype)
            self._columns[name][:capacity] = old
            setattr(self._run, name, self._columns[name].ctypes.data)
        return 0

    def _rows(self) -> list[NDArray[Any]]:
        end = self._run.emitted
        return [column[:end] for column in self._columns.values()]

    def note_failures(self) -> None:
        rows = self._rows()
        failed = self._uses[rows[0]] == _Use.FAULT
        for index, device, since, word, bit in zip(
            *(column[failed].tolist() for column in rows), strict=True
        ):
            sink = self._sinks[index]
            self.causes[sink.models[0], sink.name, device, bit] = since, self._cause(word, bit)

    def _cause(self, word: int, bit: int) -> str:
        if bit == STEP_FAULT:
            return CAUSES.get(word) or str(self._handles.value(wires.TEXT + RAISED - word))
        value = self._handles.value(word)
        return (
            f"got {f'the text {value!r:.80}' if isinstance(value, str) else 'a pulse'} where a number is due"
        )

    def take(self) -> Effects:
        if not (end := self._run.emitted):
            return _NOTHING
        if self._waiting.dot(self._unusual):
            counts, self._waiting[:] = self._waiting.copy(), 0
            return self._take_any(self._rows(), counts)
        self._counts += self._waiting
        self._waiting.fill(0)
        self._run.emitted = 0
        sinks, devices, time, values, _ = self._columns.values()
        sinks, devices, time = sinks[:end].copy(), devices[:end].copy(), time[:end].copy()
        numbers, kind = values[:end].copy().view(float), np.zeros(end, np.uint8)
        readings = Readings(devices, self._metrics.take(sinks), time, numbers, kind)
        return Effects(readings, sinks, devices, time, self._table, [], [])

    def _take_any(self, rows: list[NDArray[Any]], counts: NDArray[np.intp]) -> Effects:
        present = np.flatnonzero(counts)
        uses = set(self._uses[present].tolist())
        if _Use.FAULT in uses:
            self.note_failures()
        self._run.emitted = 0
        late, named = [], False
        for index in present.tolist():
            sink = self._sinks[index]
            if sink.use is _Use.LATE:
                own = rows[0] == index
                late += [Late(model, rows[1][own], rows[2][own]) for model in sink.models]
                self.late.update(dict.fromkeys(sink.models, int(counts[index])))
            elif sink.block:
                if self._targets[index] != _TRIGGER:
                    rows, counts[index] = self._once(rows, index)
                    named = True
                self._counts[index] += counts[index]
        actions = []
        if max(uses) > _Use.EVENT:
            use = self._uses[rows[0]]
            if _Use.ACTION in uses:
                actions = self._actions([column[use == _Use.ACTION] for column in rows])
            rows = [column[use <= _Use.EVENT] for column in rows]
        sinks, triggers, evaluated, values = (column.copy() for column in rows[:4])
        devices = self._devices(sinks, triggers) if named else triggers
        kind = np.zeros(len(sinks), np.uint8)
        text = self._events(sinks, values, kind) if _Use.EVENT in uses else None
        time = _dated(evaluated, rows[4])
        readings = Readings(devices, self._metrics[sinks], time, values.view(np.float64), kind, text)
        return Effects(readings, sinks, triggers, evaluated, self._table, actions, late)

    def _once(self, rows: list[NDArray[Any]], index: int) -> tuple[list[NDArray[Any]], int]:
        """Leaves out what a sink for a named device has said already, or has nobody to say it to."""
        sink, own = self._sinks[index], rows[0] == index
        keep = ~own
        if self._targets[index] != _UNREGISTERED:
            if sink.newest is None:
                return rows, int(own.sum())
            times, first = np.unique(rows[2][own], return_index=True)
            keep[np.flatnonzero(own)[first[times > sink.newest]]] = True
            sink.newest = max(sink.newest, int(times[-1]))
        return [column[keep] for column in rows], int(keep[own].sum())

    def _devices(self, sinks: NDArray[Any], triggers: NDArray[Any]) -> NDArray[np.uint32]:
        targets = self._targets[sinks]
        return np.where(targets == _TRIGGER, triggers, targets).astype(np.uint32)

    def _events(self, sinks: NDArray[Any], values: NDArray[Any], kind: NDArray[Any]) -> pa.StringArray:
        events = self._uses[sinks] == _Use.EVENT
        texts = np.full(len(sinks), None)
        texts[events] = [msgspec.json.encode(self._handles.value(word)) for word in values[events].tolist()]
        kind[events], values[events] = Kind.EVENT, wires.NAN_WORD
        return pa.array(texts, pa.string())

    def _actions(self, rows: list[NDArray[Any]]) -> list[Action]:
        sinks, triggers, evaluated, values, times = rows
        columns = (
            sinks,
            self._devices(sinks, triggers),
            triggers,
            _dated(evaluated, times),
            evaluated,
            values,
        )
        actions = []
        for index, device, trigger, time, at, word in zip(*(each.tolist() for each in columns), strict=True):
            sink = self._sinks[index]
            assert sink.block
            trigger = trigger if sink.newest is None else device
            origin = Origin(
                model=sink.models[0], block=sink.name, device=device, trigger=trigger, time=time, evaluated=at
            )
            actions.append(sink.block.action(origin, self._handles.value(word)))
        return actions


def _dated(evaluated: NDArray[np.int64], seconds: NDArray[np.int64]) -> NDArray[np.int64]:
    given = seconds != wires.SILENT_WORD
    if not given.any():
        return evaluated
    time = evaluated.copy()
    time[given] = np.rint(seconds[given].view(np.float64) * SECOND)
    return time
