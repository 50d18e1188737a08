"""Writes the nodes and wires of a chain into the records that the driver walks."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fleetward.models import wires
from fleetward.models.block import Channel, CrossDeviceBlock, InputBlock, OutputBlock
from fleetward.models.chains import links_within_instance
from fleetward.models.engine.layout import Layout, Place
from fleetward.models.engine.outlet import Outlet
from fleetward.models.engine.records import NODE, WIRE, WORD, offset, set_apart
from fleetward.models.steps import EARLIEST
from fleetward.models.wires import Conversion


@dataclass(frozen=True)
class Feed:
    """A hidden input, and the wire by which the runner feeds it."""

    place: Place
    port: str
    channel: Channel | None  # None for the statistics of a cross-device block
    wire: Any  # a WIRE record
    address: int


class Graph:
    def __init__(self, layout: Layout, chain: int, outlet: Outlet) -> None:
        self._places = layout.places
        self.nodes = set_apart(len(layout.places), NODE)
        self.nodes["out"] = wires.SILENT_WORD
        self.timers = np.array([self._address(place) for place in layout.timed], np.int64)
        hidden = [(place, port.name) for place in layout.places for port in place.ports if port.hidden]
        self.inlets = np.zeros(len(hidden), WIRE)
        self.feeds: list[Feed] = []
        self._writers: list[Any] = []
        for index, (place, port) in enumerate(hidden):
            channels = place.block.feeds() if isinstance(place.block, InputBlock) else {}
            if port in channels or isinstance(place.block, CrossDeviceBlock):
                fields = self._into(place, port) | {"chain": chain, "newest": EARLIEST, "named": -1}
                writers = [each.member for each in layout.places if _writes(each, channels.get(port))]
                self._writers.append(np.array([*writers, 0], np.int64))
                _fill(self.inlets[index], fields | {"writers": self._writers[-1].ctypes.data})
                address = self.inlets.ctypes.data + index * WIRE.itemsize
                self.feeds.append(Feed(place, port, channels.get(port), self.inlets[index], address))
        leaving = self._wires(outlet)
        self.wires = np.zeros(sum(map(len, leaving)), WIRE)
        at = 0
        for place, own in zip(layout.places, leaving, strict=True):
            own.sort(key=lambda wire: wire["source"])
            self._node(place, at, len(own), outlet)
            for wire, following in zip(own, [*own[1:], {}], strict=False):
                _fill(self.wires[at], wire | {"last": following.get("source") != wire["source"]})
                at += 1

    def _address(self, place: Place, field: str = "dirty") -> int:
        return int(self.nodes.ctypes.data + place.index * NODE.itemsize + offset(NODE, field))

    def _node(self, place: Place, first: int, count: int, outlet: Outlet) -> None:
        start = self.wires.ctypes.data + first * WIRE.itemsize
        fields = {
            "step": place.step.address if place.step else 0,
            "inputs": place.inputs * WORD,
            "state": place.state.start * WORD,
            "params": place.own_params * WORD or place.params.ctypes.data,
            "own_params": -1 if place.own_params else 0,
            "wake": place.wake * WORD,
            "wires": start,
            "wires_end": start + count * WIRE.itemsize,
            "fault": place.fault * WORD,
            "member": place.member,
            "starts": place.starts,
            "silence": place.block.times_silence,
            "sink": outlet.for_faults(place.model.name, place.node.name),
        }
        _fill(self.nodes[place.index], fields)

    def _into(self, place: Place, port: str) -> dict[str, int]:
        index = place.port_index(port)
        return {
            "latch": (place.inputs + index) * WORD if place.step else self._address(place, "out"),
            "in_row": -1 if place.step else 0,
            "fresh": self._address(place, "fresh") + index,
            "target": self._address(place),
            "port": index,
            "fired": place.fired.get(port, 0) * WORD,
            "member": place.member,
        }

    def _from(self, place: Place, port: str, conversion: Conversion | None) -> dict[str, int]:
        assert conversion is not None
        index = [output.name for output in place.block.outputs].index(port)
        return {"source": self._address(place, "out") + index * WORD, "conversion": conversion}

    def _wires(self, outlet: Outlet) -> list[list[dict[str, int]]]:
        """The wires that leave each block."""
        leaving: list[list[dict[str, int]]] = [[] for _ in self._places]
        named = {(place.model.name, place.node.name): place for place in self._places}
        uniform: set[int] = set()
        for place in self._places:
            origins = [named[place.model.name, source.block] for source in place.node.sources.values()]
            for origin, (port, source) in zip(origins, place.node.sources.items(), strict=True):
                conversion = wires.conversion(
                    place.block.sources[port], place.ports[place.port_index(port)].type
                )
                leaving[origin.index].append(
                    self._from(origin, source.port, conversion) | self._into(place, port)
                )
            if _is_uniform(place, all(origin.index in uniform for origin in origins)):
                uniform.add(place.index)
            if isinstance(place.block, OutputBlock):
                sink = outlet.for_effects(
                    place.model.name, place.node.name, place.block, place.index in uniform
                )
                leaving[place.index].append(self._from(place, "effect", Conversion.EFFECT) | {"sink": sink})
                port = "chained" if any(each.name == "chained" for each in place.block.outputs) else "effect"
                leaving[place.index] += [
                    self._from(place, port, Conversion.CHAIN) | self._into(feed.place, feed.port)
                    for feed in self.feeds
                    if _writes(place, feed.channel)
                ]
        return leaving


def _writes(place: Place, channel: Channel | None) -> bool:
    block = place.block
    return (
        channel is not None
        and isinstance(block, OutputBlock)
        and links_within_instance(block.target(), channel)
    )


def _is_uniform(place: Place, sources_are: bool) -> bool:
    """Whether a block gives the same for every device."""
    if isinstance(place.block, InputBlock):
        return place.block.device is not None
    if isinstance(place.block, CrossDeviceBlock):
        return place.block.uniform
    return sources_are and not place.node.per_device


def _fill(record: Any, fields: dict[str, int]) -> None:
    for name, value in fields.items():
        record[name] = value
