"""The gates' evidence, as the running server has it."""

import numpy as np

from fleetward.alarms import Alarms
from fleetward.fleet import id_set
from fleetward.rollouts.gates.contacts import Contacts
from fleetward.rollouts.gates.evidence import Contact, Devices, Grid, Mask, Times
from fleetward.telemetry import Telemetry


class LiveEvidence:
    def __init__(self, telemetry: Telemetry, alarms: Alarms, contacts: Contacts) -> None:
        self._telemetry, self._alarms, self._contacts = telemetry, alarms, contacts

    @property
    def since(self) -> int:
        return self._contacts.since

    def grid(self, metric: str, devices: Devices, start: int, every: int, buckets: int) -> Grid:
        found = self._telemetry.aggregate(
            id_set(devices),
            self._telemetry.metrics.matching(metric),
            start + every * np.arange(buckets + 1),
            ["sum", "min", "max"],
        )
        return Grid(found["numbers"].astype(np.int64), found["sum"], found["min"], found["max"])

    def heard(self, devices: Devices, start: int, every: int, buckets: int) -> Mask:
        edges = start + every * np.arange(buckets + 1)
        return self._telemetry.aggregate(id_set(devices), None, edges, ["count"])["count"] > 0

    def have_sent(self, metric: str, devices: Devices) -> bool:
        metrics = self._telemetry.metrics.matching(metric)
        return bool(metrics) and bool(self._telemetry.last_seen(id_set(devices), metrics).any())

    def contact(self, devices: Devices) -> Contact:
        return self._contacts.contact(devices)

    def connects(self, start: int) -> tuple[Devices, Times]:
        return self._contacts.connects(start)

    def alarms(self, start: int) -> tuple[Devices, Times, Times]:
        raised = self._alarms.search.raised_since(start)
        return raised.device, raised.time, raised.cleared
