"""Models that run as one graph, and their instances: a row of words for each device."""

import ctypes
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fleetward.models.engine.diagram import diagram_of
from fleetward.models.engine.graph import Graph
from fleetward.models.engine.handles import Handles
from fleetward.models.engine.layout import Place
from fleetward.models.engine.outlet import Outlet
from fleetward.models.engine.records import (
    CHAIN,
    INSTANCE,
    NODE,
    PARAMETER_FAULT,
    SELDOM,
    WORD,
    offset,
    structure,
)
from fleetward.models.model import Model
from fleetward.models.steps import EARLIEST, NEVER

Slots = NDArray[np.intp]


def heads_of(rows: NDArray[np.int64]) -> NDArray[np.void]:
    return rows[:, : INSTANCE.itemsize // WORD].view(INSTANCE)[:, 0]


class Chain:
    def __init__(self, models: tuple[Model, ...], run: Any, handles: Handles, outlet: Outlet) -> None:
        self.models = {model.name: model for model in models}
        self.run = run
        self.record = record = structure(CHAIN)
        self.address = ctypes.addressof(record)
        diagram = diagram_of(models)
        self.layout = layout = diagram.layout
        self.graph = Graph(diagram, self.address, handles, outlet)
        #: Each device's own values for the parameters of each model.
        self.parameters: dict[str, dict[int, dict[str, Any]]] = {name: {} for name in self.models}
        self._rows = np.empty((0, len(layout.template)), np.int64)
        self.rows, self.heads = self._rows, heads_of(self._rows)
        self._dues = np.empty(0, np.int64)
        self._slots = np.empty(0, np.int32)
        record.nodes = self.graph.nodes.ctypes.data
        record.nodes_end = record.nodes + len(layout.places) * NODE.itemsize
        record.timers, record.timer_count = self.graph.timers.ctypes.data, len(layout.timed)
        record.template, record.row_size = self.graph.template.ctypes.data, layout.template.nbytes
        record.wakes = record.resettable = layout.resettable * WORD
        record.seldom, record.due = layout.seldom * WORD, NEVER
        record.late_sink = self.graph.sinks[diagram.late_sink]

    def membership(self, model: str, key: str | None = None) -> NDArray[np.bool_]:
        """For each slot, whether its device is in that selection, or in any of the model's."""
        return self.rows.view(np.bool_)[:, self.layout.members[model, key]]

    def find(self, devices: NDArray[Any]) -> Slots:
        """The slots of those devices that have one."""
        slots = self._slots[devices[devices < len(self._slots)]]
        return np.asarray(slots[slots >= 0], np.intp)

    def slot(self, model: str, device: int) -> int | None:
        slot = int(self._slots[device]) if device < len(self._slots) else -1
        return slot if slot >= 0 and self.membership(model)[slot] else None

    def admit(self, devices: NDArray[Any], now: int) -> Slots:
        """The slots of these distinct devices. One that has none gets one, with its clock at `now`."""
        record = self.record
        if len(devices) and (top := int(devices.max())) >= len(self._slots):
            self._slots = np.append(self._slots, np.full(top + top // 2 + 1 - len(self._slots), -1, np.int32))
            record.slots, record.slots_size = self._slots.ctypes.data, len(self._slots)
        new = devices[self._slots[devices] < 0]
        start, end = record.count, record.count + len(new)
        if end > len(self._rows):
            capacity = max(end, start + start // 2)
            rows, dues = np.empty((capacity, self._rows.shape[1]), np.int64), np.full(capacity, NEVER)
            rows[:start], dues[:start] = self.rows, self._dues[:start]
            self._rows, self._dues = rows, dues
            record.rows, record.dues = rows.ctypes.data, dues.ctypes.data
        record.count, self.rows = end, self._rows[:end]
        self.heads = heads_of(self.rows)
        self.rows[start:] = self.graph.template
        self.rows[start:, self.layout.seldom] = now
        heads = self.heads[start:]
        heads["device"], heads["slot"], heads["skew"] = new, np.arange(start, end), now - self.run.uptime
        heads["newest"], heads["evaluated"], heads["wake"] = EARLIEST, EARLIEST, NEVER
        self._slots[new] = heads["slot"]
        return self.find(devices)

    def add(self, model: str, key: str, slots: Slots) -> Slots:
        """Returns those that are new to the model."""
        joined = slots[~self.membership(model)[slots]]
        self.membership(model, key)[slots] = self.membership(model)[slots] = True
        self.wake(self.layout.of(model), slots)
        return joined

    def remove(self, model: str, key: str, slots: Slots) -> None:
        self.membership(model, key)[slots] = False
        keys = self.models[model].selections
        left = slots[~np.any([self.membership(model, each)[slots] for each in keys], axis=0)]
        self.membership(model)[left] = False
        columns = self.layout.columns[model]
        self.rows[np.ix_(left, columns)] = self.graph.template[columns]
        for device in self.heads["device"][left].tolist():
            self.parameters[model].pop(device, None)
        self.recount(left)

    def wake(self, places: list[Place], slots: Slots) -> None:
        """Has those of the blocks that run at the start run at each device's clock."""
        heads = self.heads[slots]
        time = np.maximum(self.run.uptime + heads["skew"], heads["evaluated"] + 1)
        for place in places:
            if place.starts:
                member = self.rows.view(np.bool_)[slots, place.member]
                wakes = self.rows[:, place.wake]
                wakes[slots[member]] = np.minimum(wakes[slots], time)[member]
        self.recount(slots)

    def recount(self, slots: Slots) -> None:
        """Brings the heads of rows into line with words that Python has changed."""
        if len(slots):
            heads = self.heads
            heads["wake"][slots] = self.rows[slots, self.layout.wakes].min(axis=1, initial=NEVER)
            heads["faults"][slots] = np.count_nonzero(self.rows[slots, self.layout.faults], axis=1)
            self._dues[slots] = self.record.due = EARLIEST

    def excuse(self, downtime: int) -> None:
        """Adds to the time that is nobody's silence."""
        if self.layout.times_silence:
            excused = self.rows[:, self.layout.seldom + offset(SELDOM, "excused") // WORD]
            excused += downtime
            self.record.excusing = bool(excused.any())

    def set_parameters(self, model: str, device: int, values: Mapping[str, Any]) -> list[Place]:
        """Returns the blocks that the caller must `wake`: those that start again, fail or recover."""
        slot = self.slot(model, device)
        if slot is None:
            return []
        own = self.parameters[model].setdefault(device, {})
        own.update(values)
        row, changed = self._rows[slot], []
        for place in self.layout.of(model):
            if place.own_params:
                params = self.graph.configure(place, own)
                if isinstance(params, str):
                    row[place.fault] |= PARAMETER_FAULT
                    changed.append(place)
                    continue
                old = row[place.own_params :][: len(params)]
                if row[place.fault] & PARAMETER_FAULT or params.tobytes() != old.tobytes():
                    if place.starts or row[place.fault] & PARAMETER_FAULT:
                        changed.append(place)
                    row[place.fault] &= ~PARAMETER_FAULT
                    old[:] = params
        return changed
