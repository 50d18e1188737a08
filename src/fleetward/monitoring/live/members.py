"""Starts and ends instances as devices enter and leave the selections of running models."""

from collections.abc import Iterable, Iterator

from pyroaring import AbstractBitMap, BitMap

from fleetward import times
from fleetward.fleet import Fleet, Selection
from fleetward.monitoring.lineup import Running, documents_used
from fleetward.monitoring.live.inbox import Delivery
from fleetward.monitoring.live.runners import Runners
from fleetward.monitoring.live.scopes import Scope
from fleetward.monitoring.signals import Recorded, Regrouped, documents

#: Changes this close together are applied as one, since each costs a call for every model.
_MERGED_WITHIN = times.SECOND


def merge_regroupings(items: Iterable[Delivery | Recorded]) -> Iterator[Delivery | Recorded]:
    """The first of each burst grows to cover the rest, so use the items only once all are out."""
    first: Regrouped | None = None
    until = 0
    for item in items:
        if isinstance(item, Recorded) and isinstance(change := item.content, Regrouped):
            if first and item.arrival < until:
                first.devices.update(change.devices)
                first.models.update(change.models)
                continue
            first, until = change, item.arrival + _MERGED_WITHIN
        yield item


class Members:
    def __init__(self, fleet: Fleet, scope: Scope, runners: Runners) -> None:
        self._scope = scope
        self._fleet = fleet
        self._runners = runners
        self._resolved: dict[Selection, BitMap] = {}
        #: What the runners have been told, by model and key.
        self.known: dict[str, dict[str, BitMap]] = {}

    def refresh(self) -> None:
        """What was resolved before this is not used again."""
        self._resolved.clear()

    def update(self, running: Running, among: AbstractBitMap | None = None) -> None:
        """Brings these devices of the scope, or all, into line with the model's selections."""
        model = running.model
        before = self.known.get(model.name, {})
        after = {}
        for key, selection in running.selections.items():
            if (selected := self._resolved.get(selection)) is None:
                selected = self._resolved[selection] = self._fleet.selections.resolve(selection)
            if among is None:
                after[key] = self._scope.devices(selected)
            else:
                after[key] = (before[key] - among) | (selected & among)
            if after[key] != before.get(key):
                self._runners.set_members(model.name, key, after[key], before.get(key))
        self.known[model.name] = after
        if kinds := documents_used(model):
            joined = BitMap().union(*(devices - before.get(key, BitMap()) for key, devices in after.items()))
            if not before:
                joined |= self._runners.named(model.named_devices)
            for signal in documents(self._fleet, kinds, joined):
                self._runners.signal([model], signal)
