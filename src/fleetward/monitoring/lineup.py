"""The models that run now, and what follows from having them together."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pydantic import ValidationError

from fleetward.errors import Invalid
from fleetward.fleet import Selection
from fleetward.models import Model, split, upstream
from fleetward.models.block import CrossDeviceBlock

#: What a model writes of these comes back through the server, later, so no check for cycles can refuse it.
INDIRECT = frozenset({"command", "shadow", "attribute"})


def selection_of(given: Any) -> Selection:
    try:
        return Selection.model_validate(given)
    except ValidationError as error:
        problem = error.errors()[0]
        words = [*map(str, problem["loc"]), problem["msg"].removeprefix("Value error, ")]
        raise Invalid(f"devices: {': '.join(words)}") from None


def selections_of(model: Model) -> dict[str, Selection]:
    return {key: selection_of(given) for key, given in model.selections.items()}


def documents_used(model: Model) -> set[str]:
    """Which of `shadow` and `attribute` its inputs and parameters need."""
    used = {channel.kind for channel in model.reads} & {"shadow", "attribute"}
    return used | {
        "attribute" if each.shadow is None else "shadow" for each in model.device_parameters.values()
    }


@dataclass(frozen=True)
class Running:
    model: Model
    version: int
    run: int
    test: bool

    @cached_property
    def selections(self) -> dict[str, Selection]:
        return selections_of(self.model)


@dataclass(frozen=True, eq=False)
class Lineup:
    """Replaced, never changed, so any thread may hold one."""

    running: Mapping[str, Running] = field(default_factory=dict)
    #: Counts the edits that have moved a running model between `fleet_wide` and `per_device` in a cluster.
    layout: int = 0
    whole: "Lineup | None" = None  # if this is a part

    def replace(self, changes: Mapping[str, Running | None], layout: int = 0) -> "Lineup":
        return Lineup({name: each for name, each in {**self.running, **changes}.items() if each}, layout)

    def part(self, running: Mapping[str, Running]) -> "Lineup":
        return Lineup(running, self.layout, self)

    @cached_property
    def fleet_wide(self) -> "Lineup":
        """The models whose instances depend on other devices, with all that run in one graph with them."""
        chains = split(self.production) + [(self.running[name].model,) for name in self.tested]
        names = {
            model.name for chain in chains if any(each.spans_devices for each in chain) for model in chain
        }
        return self.part({name: each for name, each in self.running.items() if name in names})

    @cached_property
    def per_device(self) -> "Lineup":
        return self.part(
            {name: each for name, each in self.running.items() if name not in self.fleet_wide.running}
        )

    def moves_any(self, before: "Lineup") -> bool:
        """Whether a model that goes on running has become fleet-wide, or has ceased to be."""
        changed = self.fleet_wide.running.keys() ^ before.fleet_wide.running.keys()
        return any(self.runs.get(name) == before.runs.get(name) for name in changed)

    @cached_property
    def versions(self) -> dict[str, tuple[int, int]]:
        return {name: (each.run, each.version) for name, each in self.running.items()}

    @cached_property
    def production(self) -> list[Model]:
        return [each.model for each in self.running.values() if not each.test]

    @cached_property
    def runs(self) -> dict[str, int]:
        return {name: each.run for name, each in self.running.items()}

    @cached_property
    def periods(self) -> frozenset[int]:
        """Those at which cross-device blocks sum up."""
        blocks = (node.block for each in self.running.values() for node in each.model.nodes)
        return frozenset(block.period for block in blocks if isinstance(block, CrossDeviceBlock))

    @cached_property
    def parameterised(self) -> list[Model]:
        return [each.model for each in self.running.values() if each.model.device_parameters]

    @cached_property
    def tested(self) -> frozenset[str]:
        return frozenset(name for name, each in self.running.items() if each.test)

    @cached_property
    def named_devices(self) -> frozenset[str]:
        return frozenset(name for each in self.running.values() for name in each.model.named_devices)

    @cached_property
    def signalled(self) -> frozenset[tuple[str, str]]:
        """The kinds and names of the signals that some model needs. An empty name stands for all."""
        models = [each.model for each in self.running.values()]
        return frozenset(
            [(channel.kind, channel.name) for model in models for channel in model.reads]
            + [(kind, "") for model in models for kind in documents_used(model)]
        )

    @cached_property
    def _feeders(self) -> dict[str, list[Model]]:
        """Each model in production, with those that feed it."""
        written = {(channel.kind, channel.name) for model in self.production for channel in model.writes}
        return {
            model.name: [model, *upstream(model, self.production)]
            if any((channel.kind, channel.name) in written for channel in model.reads)
            else [model]
            for model in self.production
        }

    @cached_property
    def alarming(self) -> dict[str, list[Model]]:
        """For each model on which an alarm depends: the models that raise those, with all that feed them."""
        if self.whole:
            return self.whole.alarming
        found: dict[str, dict[str, Model]] = {}
        for chain in self._feeders.values():
            if any(channel.kind == "alarm" for channel in chain[0].writes):
                for model in chain:
                    found.setdefault(model.name, {}).update({each.name: each for each in chain})
        return {name: list(models.values()) for name, models in found.items()}

    @cached_property
    def looping(self) -> frozenset[str]:
        """The models whose commands, shadow or attribute writes may come back as their own input."""
        if self.whole:
            return self.whole.looping
        inputs = {name: _indirect_inputs(chain) for name, chain in self._feeders.items()}
        outputs = {
            model.name: {channel.kind for channel in model.writes} & INDIRECT for model in self.production
        }
        looping = set()
        for name in outputs:
            reached = set(outputs[name])
            for _ in INDIRECT if reached else ():
                reached = reached.union(*(outputs[other] for other in outputs if inputs[other] & reached))
            if reached & inputs[name]:
                looping.add(name)
        return frozenset(looping)


def _indirect_inputs(models: Iterable[Model]) -> set[str]:
    return {
        kind for model in models for kind in documents_used(model) | {each.kind for each in model.reads}
    } & INDIRECT
