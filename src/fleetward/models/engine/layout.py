"""Where each block of a chain keeps what it has for one device: the columns of an instance's row."""

import functools
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from fleetward.models import templates, wires
from fleetward.models.block import Block, InputBlock, Port
from fleetward.models.document import wording
from fleetward.models.engine.compiler import CompiledStep, PythonStep, prepare
from fleetward.models.engine.handles import Handles
from fleetward.models.engine.records import INSTANCE, PARAMETER_FAULT, SELDOM, WORD
from fleetward.models.model import Model, Node
from fleetward.models.steps import EARLIEST, NEVER
from fleetward.models.wires import BOOLEAN, PULSE


@dataclass
class Place:
    """One block of a chain. The numbers are columns of a row, in words; 0 stands for none."""

    model: Model
    node: Node
    index: int
    step: CompiledStep | PythonStep | None  # None for an input block that needs no step
    params: NDArray[np.int64]
    member: int = 0  # in bytes
    inputs: int = 0
    own_params: int = 0
    wake: int = 0
    state: slice = field(default_factory=lambda: slice(0, 0))
    fired: dict[str, int] = field(default_factory=dict)  # when each input last had a pulse
    fault: int = 0
    _configured: dict[str, NDArray[np.int64] | str] = field(default_factory=dict)

    @property
    def block(self) -> Block:
        return self.node.block

    @property
    def ports(self) -> tuple[Port, ...]:
        return self.block.ports()

    @property
    def starts(self) -> bool:
        return self.step is not None and self.block.starts

    @functools.cached_property
    def wiring(self) -> dict[str, str]:
        """What feeds each input. An edit keeps the values on those that it leaves alone."""
        fed = {port.name: self.identity for port in self.ports if port.hidden}
        return fed | {
            port: f"{source} {self.block.sources[port]}" for port, source in self.node.sources.items()
        }

    @functools.cached_property
    def latch_columns(self) -> dict[str, list[int]]:
        return {
            port: [self.inputs + self.port_index(port), *([self.fired[port]] if port in self.fired else [])]
            for port in self.wiring
            if self.step
        }

    @functools.cached_property
    def identity(self) -> str:
        """An edit keeps the block's state if it leaves this alone."""
        parameters = self.block.model_dump(exclude={"devices", *self.node.per_device})
        shape = self.step.shape if self.step else ""
        return json.dumps([self.block.type_name(), parameters, self.node.per_device, shape], default=str)

    def port_index(self, name: str) -> int:
        return [port.name for port in self.ports].index(name)

    def constants(self) -> list[NDArray[np.int64]]:
        return [self.params, *(each for each in self._configured.values() if not isinstance(each, str))]

    def configure(self, values: Mapping[str, Any]) -> NDArray[np.int64] | str:
        """The params for a device with these values of the model's parameters, or what is wrong with them."""
        key = repr([values.get(name) for name in self.node.per_device.values()])
        if key not in self._configured:
            try:
                self._configured[key] = self._params(values)
            except ValueError as error:
                self._configured[key] = str(error)
        return self._configured[key]

    def _params(self, values: Mapping[str, Any]) -> NDArray[np.int64]:
        assert self.step
        given = dict(self.node.given)
        for key, name in self.node.per_device.items():
            parameter = self.model.document.parameters[name]
            source = (
                f"attribute {parameter.attribute}" if parameter.attribute else f"shadow's {parameter.shadow}"
            )
            if values.get(name) is not None:
                try:
                    given[key] = templates.typed(parameter, values[name])
                except ValueError as error:
                    raise ValueError(f"the device's {source} {error}") from None
            elif name not in self.model.arguments and not parameter.optional:
                raise ValueError(f"the device's {source} is not set, and the parameter {name} has no default")
        try:
            return self.step.params(self.block.model_validate(given | {"sources": self.block.sources}))
        except ValidationError as error:
            first = error.errors()[0]
            raise ValueError(
                f"for this device, {' '.join((*map(str, first['loc']), wording(first)))}"
            ) from None


class Layout:
    """What an evaluation touches comes first. `resettable` to `seldom` is what a restart puts back."""

    def __init__(self, models: Sequence[Model], handles: Handles) -> None:
        self.places: list[Place] = []
        for model in models:
            for node in model.nodes:
                transparent = isinstance(node.block, InputBlock) and node.block.transparent()
                step = None if transparent else prepare(node.block, handles)
                params = step.params(node.block) if step else np.empty(0, np.int64)
                self.places.append(Place(model, node, len(self.places), step, params))
        self._of = {model.name: [each for each in self.places if each.model is model] for model in models}
        self._words = [0] * (INSTANCE.itemsize // WORD)
        #: The words that belong to each model, which a device loses on leaving it.
        self.columns: dict[str, list[int]] = {model.name: [] for model in models}
        #: The byte that says whether a device is in a selection of a model; with key None, in any of them.
        self.members: dict[tuple[str, str | None], int] = {}
        self._lay_members(models)
        stepped = [place for place in self.places if place.step]
        faults = {place.index: self._lay_lasting(place) for place in stepped}
        self.resettable = len(self._words)
        self.timed = [place for place in stepped if place.block.has_timers() or place.starts]
        for place in self.timed:
            place.wake = self._add(place, [NEVER])
        self.wakes = slice(self.resettable, len(self._words))
        for place in stepped:
            self._lay_state(place)
        for place in stepped:
            for port in place.ports:
                if port.type in (PULSE, BOOLEAN) and port.name in place.node.sources:
                    place.fired[port.name] = self._add(place, [EARLIEST])
        self.seldom = len(self._words)
        self._words += [0 if name == "excused" else EARLIEST for name in SELDOM.names or ()]
        for place in self.places:
            place.fault = self._add(place, [faults.get(place.index, 0)])
        self.faults = slice(len(self._words) - len(self.places), len(self._words))
        self.template = np.array(self._words, np.int64)

    def of(self, model: str) -> list[Place]:
        return self._of[model]

    def _add(self, place: Place, words: Any) -> int:
        start = len(self._words)
        self._words.extend(words)
        self.columns[place.model.name].extend(range(start, len(self._words)))
        return start

    def _lay_members(self, models: Sequence[Model]) -> None:
        at = start = len(self._words) * WORD
        for model in models:
            for key in model.selections:
                self.members[model.name, key], at = at, at + 1
            at += len(model.selections) > 1
            self.members[model.name, None] = at - 1
        self._words += [0] * -((start - at) // WORD)
        for place in self.places:
            place.member = self.members[place.model.name, place.node.selection]

    def _lay_lasting(self, place: Place) -> int:
        """What came from outside the device outlasts a restart. Returns the block's first fault word."""
        if isinstance(place.block, InputBlock):
            self._lay_latches(place)
        if not place.node.per_device:
            return 0
        place.own_params = self._add(place, place.params)
        return PARAMETER_FAULT if isinstance(place.configure({}), str) else 0

    def _lay_state(self, place: Place) -> None:
        assert place.step
        if not isinstance(place.block, InputBlock):
            self._lay_latches(place)
        start = self._add(place, place.step.state)
        place.state = slice(start, len(self._words))

    def _lay_latches(self, place: Place) -> None:
        unset = [wires.UNSET_WORD if port.type is BOOLEAN else wires.ABSENT_WORD for port in place.ports]
        place.inputs = self._add(place, unset)
