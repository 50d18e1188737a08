"""One runner's own copy of a diagram, with real addresses, its blocks' steps and their parameters."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fleetward.models.block import Channel
from fleetward.models.engine.compiler import prepare
from fleetward.models.engine.diagram import Diagram
from fleetward.models.engine.handles import Handles
from fleetward.models.engine.layout import Place
from fleetward.models.engine.outlet import Outlet
from fleetward.models.engine.records import NODE, PARAMETER_FAULT, WIRE, set_apart

Words = NDArray[np.int64]

#: Devices share few values of a parameter, but one that comes from a shadow may change for ever.
_CONFIGURATIONS_KEPT = 10_000


@dataclass(frozen=True)
class Feed:
    """A hidden input, and the wire by which the runner feeds it."""

    place: Place
    port: str
    channel: Channel | None  # None for the statistics of a cross-device block
    wire: Any  # a WIRE record
    address: int


class Graph:
    def __init__(self, diagram: Diagram, chain: int, handles: Handles, outlet: Outlet) -> None:
        self._diagram = diagram  # which holds what `writers` point to
        self.sinks = outlet.add(diagram.sinks)
        self.nodes = nodes = set_apart(len(diagram.nodes), NODE)
        self.wires, self.inlets = diagram.wires.copy(), diagram.inlets.copy()
        nodes[:], start = diagram.nodes, nodes.ctypes.data
        self.timers = diagram.timers + start
        for field in "wires", "wires_end":
            nodes[field] += self.wires.ctypes.data
        for wires in self.wires, self.inlets:
            for field in "source", "fresh", "target":
                wires[field] += start
            wires["latch"] += start & ~wires["in_row"]
        nodes["sink"], self.wires["sink"] = self.sinks[nodes["sink"]], self.sinks[self.wires["sink"]]
        self.inlets["chain"], first = chain, self.inlets.ctypes.data
        self.feeds = [
            Feed(*fed, self.inlets[index], first + index * WIRE.itemsize)
            for index, fed in enumerate(diagram.fed)
        ]
        #: The row of a new instance.
        self.template = diagram.layout.template.copy()
        self._configured: dict[tuple[int, str], Words | str] = {}
        self._add_steps(diagram.layout.stepped, handles)

    def _add_steps(self, places: list[Place], handles: Handles) -> None:
        self._steps = {place.index: prepare(place.block, handles) for place in places}
        self.nodes["step"][list(self._steps)] = [step.address for step in self._steps.values()]
        params = self.nodes["params"]
        for place, step in zip(places, self._steps.values(), strict=True):
            if not place.own_params:
                params[place.index] = step.params.ctypes.data
                continue
            self.template[place.own_params :][: len(step.params)] = step.params
            if isinstance(self.configure(place, {}), str):
                self.template[place.fault] = PARAMETER_FAULT

    def configure(self, place: Place, values: Mapping[str, Any]) -> Words | str:
        """The params for a device with these values of the model's parameters, or what is wrong with them."""
        key = place.index, repr([values.get(name) for name in place.node.per_device.values()])
        if key not in self._configured:
            if len(self._configured) == _CONFIGURATIONS_KEPT:
                self._configured.clear()
            try:
                self._configured[key] = self._steps[place.index].params_of(place.block_for(values))
            except ValueError as error:
                self._configured[key] = str(error)
        return self._configured[key]

    def memory(self) -> list[Words]:
        """Every word that may be a handle."""
        configured = (each for each in self._configured.values() if not isinstance(each, str))
        return [
            self.template,
            self.inlets["value"],
            *(each.params for each in self._steps.values()),
            *configured,
        ]
