"""What goes into a runner besides readings, and what comes out of it."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypedDict

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from fleetward.models.block import snake_case
from fleetward.readings import EMPTY, Readings


class Names(Protocol):
    def metric_id(self, name: str, is_event: bool = False) -> int: ...

    def device_id(self, name: str) -> int | None: ...


class LocalNames:
    """Numbers names as they come, for running models without a server."""

    def __init__(self) -> None:
        self.metrics: list[str] = []
        self.devices: list[str] = []
        self._metric_ids: dict[str, int] = {}
        self._device_ids: dict[str, int] = {}

    def metric_id(self, name: str, is_event: bool = False) -> int:
        return self._id(name, self._metric_ids, self.metrics)

    def device_id(self, name: str) -> int:
        return self._id(name, self._device_ids, self.devices)

    def device_name(self, device: int) -> str:
        return self.devices[device]

    @staticmethod
    def _id(name: str, ids: dict[str, int], names: list[str]) -> int:
        if name not in ids:
            ids[name] = len(names)
            names.append(name)
        return ids[name]


@dataclass(frozen=True)
class Signal:
    """A change to an alarm or command, or the whole shadow or attributes of a device."""

    kind: str
    device: int
    payload: dict[str, Any]
    name: str = ""
    time: int | None = None  # None for the device's clock
    derived: bool = False  # a model made the change, so a chain may have had it already


class Origin(TypedDict):
    model: str
    block: str
    device: int
    trigger: int
    time: int
    evaluated: int


class Action(Struct, frozen=True):
    model: str
    block: str
    device: int  # the device to act on
    trigger: int  # the device whose instance acted; `device` where all instances would act alike
    time: int
    evaluated: int  # the instance's time, which `time` equals unless the block's time input is wired

    @property
    def kind(self) -> str:
        """Such as `raise_alarm`."""
        return snake_case(type(self).__name__)

    @property
    def details(self) -> dict[str, Any]:
        """The fields that its kind adds."""
        return {name: getattr(self, name) for name in self.__struct_fields__[len(Action.__struct_fields__) :]}


class RaiseAlarm(Action, frozen=True):
    name: str
    severity: str
    message: str
    properties: dict[str, Any]
    always_activate: bool


class ClearAlarm(Action, frozen=True):
    """Comes whether or not the alarm is open: an instance cannot know what came before it."""

    name: str


class SendCommand(Action, frozen=True):
    name: str
    parameters: dict[str, Any]
    description: str


class WriteShadow(Action, frozen=True):
    section: str
    patch: dict[str, Any]


class WriteAttributes(Action, frozen=True):
    patch: dict[str, Any]


class Notify(Action, frozen=True):
    subject: str
    text: str
    route: str | None
    severity: str


class Log(Action, frozen=True):
    level: str
    tag: str
    text: str


class Output(NamedTuple):
    model: str
    block: str


@dataclass(frozen=True)
class Late:
    """Readings that came after their time had been evaluated, and so did not touch the instance."""

    model: str
    device: NDArray[np.uint32]
    time: NDArray[np.int64]


@dataclass(slots=True)  # not frozen, since that takes as long as evaluating fifty readings
class Effects:
    """`output`, `trigger` and `evaluated` are further columns of `readings`. `output` indexes `outputs`."""

    readings: Readings = EMPTY
    output: NDArray[np.int32] = field(default_factory=lambda: np.empty(0, np.int32))
    trigger: NDArray[np.uint32] = field(default_factory=lambda: EMPTY.device)
    evaluated: NDArray[np.int64] = field(default_factory=lambda: EMPTY.time)
    outputs: tuple[Output, ...] = ()
    actions: list[Action] = field(default_factory=list)
    late: list[Late] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(len(self.readings) or self.actions or self.late)
