"""The nodes and wires of a chain, as the records that the driver walks, for all runners alike.

Addresses count from the first node, or from the first wire. Sinks count from the first of `sinks`.
"""

from collections.abc import Sequence
from functools import cache
from operator import attrgetter
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from fleetward.models import wires
from fleetward.models.block import Block, Channel, CrossDeviceBlock, InputBlock, OutputBlock
from fleetward.models.chains import links_within_instance
from fleetward.models.engine.layout import Layout, Place
from fleetward.models.engine.outlet import Sink
from fleetward.models.engine.records import NODE, WIRE, WORD, offset
from fleetward.models.model import Model
from fleetward.models.steps import EARLIEST
from fleetward.models.wires import Conversion

_FRESH, _OUT = offset(NODE, "fresh"), offset(NODE, "out")
#: The fields of a wire that say where it starts, and where it ends.
_FROM = "source", "conversion", "sink"
_INTO = "latch", "in_row", "fresh", "target", "port", "fired", "member"
_NOWHERE = (0,) * len(_INTO)

Words = tuple[int, ...]

#: By the ids of their models, which they keep alive.
_IN_USE: WeakValueDictionary[tuple[int, ...], "Diagram"] = WeakValueDictionary()


def diagram_of(models: Sequence[Model]) -> "Diagram":
    key = tuple(map(id, models))
    return _IN_USE.get(key) or _IN_USE.setdefault(key, Diagram(models))


class Diagram:
    def __init__(self, models: Sequence[Model]) -> None:
        self.layout = layout = Layout(models)
        places = layout.places
        #: One for the faults of each block, one for late readings, and one for each output block.
        self.sinks = [Sink.for_faults(place.model.name, place.node.name) for place in places]
        self.late_sink = len(self.sinks)
        self.sinks.append(Sink.for_late(tuple(model.name for model in models)))
        self.timers = np.array([_address(place) for place in layout.timed], np.int64)
        self._add_inlets(places)
        leaving = self._leaving(places)
        self.wires = _records(WIRE, _FROM + _INTO, [wire for own in leaving for wire in sorted(own)])
        self.wires["last"] = np.diff(self.wires["source"], append=-1) != 0
        self._add_nodes(places, np.array([len(own) for own in leaving]) * WIRE.itemsize)

    def _add_inlets(self, places: list[Place]) -> None:
        #: The block, port and channel of each inlet.
        self.fed: list[tuple[Place, str, Channel | None]] = []
        for place in places:
            if isinstance(place.block, InputBlock | CrossDeviceBlock):
                channels = place.block.feeds() if isinstance(place.block, InputBlock) else None
                hidden = [port.name for port in place.ports if port.hidden]
                self.fed += [
                    (place, port, channels[port] if channels else None)
                    for port in hidden
                    if channels is None or port in channels
                ]
        self._targets: dict[tuple[str, str], list[tuple[Place, Channel]]] = {}
        for place in places:
            if isinstance(place.block, OutputBlock):
                target = place.block.target()
                for name in {target.name, ""}:
                    self._targets.setdefault((target.kind, name), []).append((place, target))
        members = ([each.member for each in self._writers(channel)] for _, _, channel in self.fed)
        self._members = [np.array([*each, 0], np.int64) for each in members]
        self.inlets = _records(WIRE, _INTO, [_into(place, port) for place, port, _ in self.fed])
        self.inlets["writers"] = [each.ctypes.data for each in self._members]
        self.inlets["newest"], self.inlets["named"] = EARLIEST, -1

    def _writers(self, read: Channel | None) -> list[Place]:
        """The blocks of this chain that write what an inlet reads."""
        if read is None:
            return []
        candidates = self._targets.get((read.kind, read.name), ())
        return [place for place, written in candidates if links_within_instance(written, read)]

    def _leaving(self, places: list[Place]) -> list[list[Words]]:
        """The wires that leave each block."""
        leaving: list[list[Words]] = [[] for _ in places]
        named = {(place.model.name, place.node.name): place for place in places}
        uniform: set[int] = set()
        for place in places:
            model, block, sources_are_uniform = place.model.name, place.block, True
            for port, source in place.node.sources.items():
                origin = named[model, source.block]
                conversion = wires.conversion(block.sources[port], place.ports[place.port_index[port]].type)
                leaving[origin.index].append(_from(origin, source.port, conversion) + _into(place, port))
                sources_are_uniform &= origin.index in uniform
            if _is_uniform(place, sources_are_uniform):
                uniform.add(place.index)
            if isinstance(block, OutputBlock):
                leaving[place.index].append(
                    _from(place, "effect", Conversion.EFFECT, len(self.sinks)) + _NOWHERE
                )
                self.sinks.append(Sink.for_effects(model, place.node.name, block, place.index in uniform))
        for reader, port, channel in self.fed:
            for place in self._writers(channel):
                output = "chained" if "chained" in _outputs(type(place.block)) else "effect"
                leaving[place.index].append(_from(place, output, Conversion.CHAIN) + _into(reader, port))
        return leaving

    def _add_nodes(self, places: list[Place], wire_bytes: Any) -> None:
        offsets = {"inputs": "inputs", "state": "state.start", "params": "own_params"}
        offsets |= {"wake": "wake", "fault": "fault"}
        plain = {"member": "member", "starts": "starts", "silence": "block.times_silence", "sink": "index"}
        fields = offsets | plain
        self.nodes = nodes = _records(NODE, tuple(fields), list(map(attrgetter(*fields.values()), places)))
        for field in offsets:
            nodes[field] *= WORD
        nodes["own_params"] = np.where(nodes["params"], -1, 0)
        nodes["wires_end"] = wire_bytes.cumsum()
        nodes["wires"] = nodes["wires_end"] - wire_bytes
        nodes["out"] = wires.SILENT_WORD


def _records(dtype: np.dtype[np.void], fields: tuple[str, ...], rows: list[Words]) -> Any:
    records = np.zeros(len(rows), dtype)
    for field, column in zip(fields, np.array(rows, np.int64).T, strict=False):
        records[field] = column
    return records


def _address(place: Place) -> int:
    return place.index * NODE.itemsize


@cache
def _outputs(definition: type[Block]) -> dict[str, int]:
    return {port.name: index for index, port in enumerate(definition.outputs)}


def _from(place: Place, port: str, conversion: Conversion | None, sink: int = 0) -> Words:
    assert conversion is not None
    return _address(place) + _OUT + _outputs(type(place.block))[port] * WORD, int(conversion), sink


def _into(place: Place, port: str) -> Words:
    index, node = place.port_index[port], _address(place)
    latch = ((place.inputs + index) * WORD, -1) if place.stepped else (node + _OUT, 0)
    return *latch, node + _FRESH + index, node, index, place.fired.get(port, 0) * WORD, place.member


def _is_uniform(place: Place, sources_are: bool) -> bool:
    """Whether a block gives the same for every device."""
    if isinstance(place.block, InputBlock):
        return place.block.device is not None
    if isinstance(place.block, CrossDeviceBlock):
        return place.block.uniform
    return sources_are and not place.node.per_device
