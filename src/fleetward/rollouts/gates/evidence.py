"""What the gates need to know of a fleet. The server answers from its stores, a simulation from arrays."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from fleetward.rollouts.gate_settings import GateSettings, Watch

Devices = NDArray[np.uint32]
Times = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class Grid:
    """One metric's aggregates: a row for each device, a column for each bucket. Empty cells hold anything."""

    #: Of the readings that are numbers.
    count: NDArray[np.int64]
    sum: Floats
    min: Floats
    max: Floats


@dataclass(frozen=True, slots=True)
class Contact:
    """For each device: whether it is connected, when it first and last was or checked in (0 = never),
    and the longest that it has lately been away. `cut_off` is when its server last went away under it."""

    connected: Mask
    first: Times
    last: Times
    usual_gap: Times
    cut_off: Times


class Evidence(Protocol):
    """`devices` is always sorted."""

    @property
    def since(self) -> int:
        """Connections and check-ins before this time are unknown."""

    def grid(self, metric: str, devices: Devices, start: int, every: int, buckets: int) -> Grid: ...

    def heard(self, devices: Devices, start: int, every: int, buckets: int) -> Mask:
        """Whether each device has a reading of any metric in each bucket."""

    def contact(self, devices: Devices) -> Contact: ...

    def connects(self, start: int) -> tuple[Devices, Times]:
        """The connections made since `start`."""

    def alarms(self, start: int) -> tuple[Devices, Times, Times]:
        """The alarms raised since `start`: the device, when raised, and when cleared (0 = not yet)."""


@dataclass(frozen=True, slots=True)
class Trial:
    """A rollout as the gates see it. The arrays before `waiting` have a row for each device that started."""

    settings: GateSettings
    watch: tuple[Watch, ...]
    soaks: tuple[int, ...]
    wave: int
    soaked: bool
    continuous: bool
    device: Devices
    device_wave: NDArray[np.int64]
    started_at: Times
    finished_at: Times
    succeeded: Mask
    failed: Mask
    waiting: Devices
    #: The wave is past its gates, and its devices are only still watched.
    passed: bool = False
    #: Tests that an operator has overridden. They are still shown, but stop nothing.
    waived: frozenset[str] = frozenset()
