"""Where each block of a chain keeps what it has for one device: the columns of an instance's row."""

import functools
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import ValidationError

from fleetward.models import templates, wires
from fleetward.models.block import Block, InputBlock
from fleetward.models.document import wording
from fleetward.models.engine.compiler import first_state, has_step, params_size
from fleetward.models.engine.records import INSTANCE, SELDOM, WORD
from fleetward.models.model import Model, Node
from fleetward.models.steps import EARLIEST, NEVER
from fleetward.models.wires import BOOLEAN, PULSE

_as_json = json.JSONEncoder(default=str).encode


class Place:
    """One block of a chain. The numbers are columns of a row, in words; 0 stands for none."""

    def __init__(self, model: Model, node: Node, index: int) -> None:
        self.model, self.node, self.block, self.index = model, node, node.block, index
        self.ports = node.block.ports()
        self.port_index = {port.name: at for at, port in enumerate(self.ports)}
        self.stepped = has_step(node.block)
        self.starts = self.stepped and node.block.starts
        self.member = 0  # in bytes
        self.inputs = self.own_params = self.wake = self.fault = 0
        self.state, self.shape = slice(0, 0), ""
        self.fired: dict[str, int] = {}  # when each input last had a pulse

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
            port: [self.inputs + self.port_index[port], *([self.fired[port]] if port in self.fired else [])]
            for port in self.wiring
            if self.stepped
        }

    @functools.cached_property
    def identity(self) -> str:
        """An edit keeps the block's state if it leaves this alone."""
        parameters = self.block.model_dump(exclude={"devices", *self.node.per_device})
        return _as_json([self.block.type_name(), parameters, self.node.per_device, self.shape])

    def starts_alike(self, wiring: dict[str, str]) -> bool:
        """Whether its state suits it with those inputs wired. A gate that loses `open` must not stay shut."""
        if wiring.keys() == self.wiring.keys() or self.block.named_inputs:
            return True
        then = self.block.model_copy(update={"sources": dict.fromkeys(wiring, wires.ANY)})
        return first_state(then) == first_state(self.block)

    def block_for(self, values: Mapping[str, Any]) -> Block:
        """With a device's values of the model's parameters. Raises ValueError if they do not suit."""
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
            return self.block.model_validate(given | {"sources": self.block.sources})
        except ValidationError as error:
            first = error.errors()[0]
            raise ValueError(
                f"for this device, {' '.join((*map(str, first['loc']), wording(first)))}"
            ) from None


class Layout:
    """What an evaluation touches comes first. `resettable` to `seldom` is what a restart puts back."""

    def __init__(self, models: Sequence[Model]) -> None:
        nodes = ((model, node) for model in models for node in model.nodes)
        self.places = [Place(model, node, index) for index, (model, node) in enumerate(nodes)]
        self._of = {model.name: [each for each in self.places if each.model is model] for model in models}
        self._words = [0] * (INSTANCE.itemsize // WORD)
        #: The words that belong to each model, which a device loses on leaving it.
        self.columns: dict[str, list[int]] = {model.name: [] for model in models}
        #: The byte that says whether a device is in a selection of a model; with key None, in any of them.
        self.members: dict[tuple[str, str | None], int] = {}
        self._lay_members(models)
        self.stepped = stepped = [place for place in self.places if place.stepped]
        for place in stepped:
            self._lay_lasting(place)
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
            place.fault = self._add(place, [0])
        self.faults = slice(len(self._words) - len(self.places), len(self._words))
        self.template = np.array(self._words, np.int64)
        self.times_silence = any(place.block.times_silence for place in self.places)

    def of(self, model: str) -> list[Place]:
        return self._of[model]

    def faults_of(self, model: str) -> slice:
        return slice(self._of[model][0].fault, self._of[model][-1].fault + 1)

    def _add(self, place: Place, words: list[int]) -> int:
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

    def _lay_lasting(self, place: Place) -> None:
        """What came from outside the device outlasts a restart."""
        if isinstance(place.block, InputBlock):
            self._lay_latches(place)
        if place.node.per_device:
            place.own_params = self._add(place, [0] * params_size(place.block))

    def _lay_state(self, place: Place) -> None:
        if not isinstance(place.block, InputBlock):
            self._lay_latches(place)
        words, place.shape = first_state(place.block)
        place.state = slice(self._add(place, words), len(self._words))

    def _lay_latches(self, place: Place) -> None:
        unset = [wires.UNSET_WORD if port.type is BOOLEAN else wires.ABSENT_WORD for port in place.ports]
        place.inputs = self._add(place, unset)
