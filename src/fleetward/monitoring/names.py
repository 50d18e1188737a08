"""Gives a runner the server's ids for the names in its models."""

from collections.abc import Iterable
from dataclasses import dataclass

from fleetward.fleet import Fleet
from fleetward.models import Model
from fleetward.telemetry import Telemetry

#: No reading has this metric. It stands in for one that does not exist, so that reading it registers nothing.
NO_METRIC = 0


@dataclass(frozen=True)
class FixedNames:
    """The ids that some models need, as they were at one moment."""

    metrics: dict[tuple[str, bool], int | None]
    devices: dict[str, int | None]

    @classmethod
    def of(cls, fleet: Fleet, telemetry: Telemetry, models: Iterable[Model]) -> "FixedNames":
        channels = [channel for model in models for channel in model.reads | model.writes]
        metrics = {(each.name, each.kind == "event") for each in channels}
        return cls(
            {key: telemetry.metrics.id_of(*key) for key in metrics},
            {each.device: fleet.names.id_of(each.device) for each in channels if each.device},
        )

    def metric_id(self, name: str, is_event: bool = False) -> int:
        return self.metrics[name, is_event] or NO_METRIC

    def device_id(self, name: str) -> int | None:
        return self.devices[name]


class ServerNames:
    def __init__(self, fleet: Fleet, telemetry: Telemetry) -> None:
        self._directory = fleet.names
        self._metrics = telemetry.metrics
        self._unknown: set[tuple[str, bool]] = set()
        self._devices: dict[str, int | None] = {}
        self._metric_count = 0

    def metric_id(self, name: str, is_event: bool = False) -> int:
        if (found := self._metrics.id_of(name, is_event)) is None:
            self._unknown.add((name, is_event))
        return found or NO_METRIC

    def device_id(self, name: str) -> int | None:
        found = self._devices[name] = self._directory.id_of(name)
        return found

    def outdated(self) -> bool:
        """Whether an answer has changed since it was given. If so, the runner must ask them all again."""
        count, known = len(self._metrics.ids) + len(self._metrics.event_ids), self._metric_count
        self._metric_count = count
        changed = count != known and any(self._metrics.id_of(*key) for key in self._unknown)
        if changed := changed or any(
            self._directory.id_of(name) != was for name, was in self._devices.items()
        ):
            self._unknown, self._devices = set(), {}
        return changed
