"""The columns into which the driver writes effects, failures and late readings, and their decoding."""

import ctypes
from collections import Counter
from enum import IntEnum
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fleetward.models import wires
from fleetward.models.block import Channel, OutputBlock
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


_KEPT = {"measurement": _Use.MEASUREMENT, "event": _Use.EVENT}


class Sink(NamedTuple):
    """Where the driver puts one block's effects or faults, or a chain's late readings."""

    use: _Use
    output: Output
    models: tuple[str, ...] = ()
    block: OutputBlock | None = None
    target: Channel | None = None
    #: Whether every instance would send the same to one named device. The first to do so speaks for all.
    once: bool = False

    @classmethod
    def for_effects(cls, model: str, name: str, block: OutputBlock, uniform: bool) -> "Sink":
        target = block.target()
        use = _KEPT.get(target.kind, _Use.ACTION)
        return cls(use, Output(model, name), (), block, target, uniform and target.device is not None)

    @classmethod
    def for_faults(cls, model: str, name: str) -> "Sink":
        return cls(_Use.FAULT, Output(model, name))

    @classmethod
    def for_late(cls, models: tuple[str, ...]) -> "Sink":
        return cls(_Use.LATE, Output(models[0], ""), models)


_UNUSED = Sink.for_late(("",))


class Outlet:
    """Rows that wait here outlast an edit, so a sink that was removed is only used again once none do."""

    def __init__(self, run: Any, names: Names, handles: Handles) -> None:
        self._run, self._names, self._handles = run, names, handles
        self._sinks: list[Sink] = []
        self._removed: list[int] = []
        self._free: list[int] = []
        self._said: dict[int, int] = {}  # the last time that each sink with `once` has spoken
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

    def add(self, sinks: list[Sink]) -> NDArray[np.int64]:
        """Returns their numbers. They work after the next `resolve`."""
        if self._removed and not self._run.emitted:
            self._fold_counts()
            for index in self._removed:
                self._sinks[index] = _UNUSED
                self._said.pop(index, None)
            self._free, self._removed = self._free + self._removed, []
        reused, self._free = self._free[: len(sinks)], self._free[len(sinks) :]
        for index, sink in zip(reused, sinks, strict=False):
            self._sinks[index] = sink
        end = len(self._sinks)
        self._sinks += sinks[len(reused) :]
        return np.array([*reused, *range(end, len(self._sinks))], np.int64)

    def remove(self, numbers: NDArray[np.int64]) -> None:
        self._removed += numbers.tolist()

    def resolve(self) -> None:
        """Looks up the metrics and devices that the sinks name."""
        self._fold_counts()
        count = len(self._sinks)
        self._counts = np.zeros(count, np.int64)
        self._waiting = np.concatenate([self._waiting, self._counts[len(self._waiting) :]])
        self._run.counts = self._waiting.ctypes.data
        self._uses = np.frombuffer(bytes(sink.use for sink in self._sinks), np.uint8)
        self._table = tuple(sink.output for sink in self._sinks)
        self._metrics, self._targets = np.zeros(count, np.uint32), np.full(count, _TRIGGER)
        self._unusual = np.ones(count, np.int64)
        for index, (use, _, _, block, target, _) in enumerate(self._sinks):
            if block is None or target is None:
                continue
            if use <= _Use.EVENT:
                self._metrics[index] = self._names.metric_id(target.name, use is _Use.EVENT)
            if target.device:
                device = self._names.device_id(target.device)
                self._targets[index] = _UNREGISTERED if device is None else device
            elif use is _Use.MEASUREMENT and "time" not in block.sources:
                self._unusual[index] = 0

    @property
    def outputs(self) -> Counter[str]:
        self._fold_counts()
        return self._outputs

    def _fold_counts(self) -> None:
        for index in np.flatnonzero(self._counts).tolist():
            self._outputs[self._table[index].model] += int(self._counts[index])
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
        if not self._run.emitted:
            return
        rows = self._rows()
        failed = self._uses[rows[0]] == _Use.FAULT
        for index, device, since, word, bit in zip(
            *(column[failed].tolist() for column in rows), strict=True
        ):
            self.causes[*self._table[index], device, bit] = since, self._cause(word, bit)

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
            if not sink.once:
                return rows, int(own.sum())
            times, first = np.unique(rows[2][own], return_index=True)
            said = self._said.get(index, EARLIEST)
            keep[np.flatnonzero(own)[first[times > said]]] = True
            self._said[index] = max(said, int(times[-1]))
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
            (model, name), trigger = sink.output, device if sink.once else trigger
            origin = Origin(model=model, block=name, device=device, trigger=trigger, time=time, evaluated=at)
            actions.append(sink.block.action(origin, self._handles.value(word)))
        return actions


def _dated(evaluated: NDArray[np.int64], seconds: NDArray[np.int64]) -> NDArray[np.int64]:
    given = seconds != wires.SILENT_WORD
    if not given.any():
        return evaluated
    time = evaluated.copy()
    time[given] = np.rint(seconds[given].view(np.float64) * SECOND)
    return time
