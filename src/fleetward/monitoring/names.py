"""Gives a runner the server's ids for the names in its models."""

from fleetward.fleet import Fleet
from fleetward.telemetry import Telemetry

#: No reading has this metric. It stands in for one that does not exist, so that reading it registers nothing.
NO_METRIC = 0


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

    def device_name(self, device: int) -> str:
        return self._directory.name_of(device) or ""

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
