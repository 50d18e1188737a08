"""Sets up a run of models over stored history."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pyroaring import AbstractBitMap, BitMap

from fleetward.alarms import AlarmFilter, Alarms, Step
from fleetward.fleet import Fleet, id_array, id_set
from fleetward.models import Model, Signal
from fleetward.monitoring.course import Beginning, Course, Stretch
from fleetward.monitoring.lineup import documents_used, selections_of
from fleetward.monitoring.names import NO_METRIC, FixedNames
from fleetward.monitoring.signals import alarm_signal, documents
from fleetward.storage import PARTITIONS
from fleetward.telemetry import Excerpt, Telemetry

#: A larger partition is cut into shares of this size, so that more than eight workers have something to do.
_DEVICES_IN_A_SHARE = 20_000
#: So little is done sooner in one share, since each loads the models anew.
_FEW_DEVICES, FEW_ROWS = 1_000, 100_000


@dataclass(frozen=True)
class Sources:
    fleet: Fleet
    telemetry: Telemetry
    alarms: Alarms


class Replay:
    """Members, shadows and attributes are those of today. Commands are not replayed."""

    def __init__(
        self,
        sources: Sources,
        models: Sequence[Model],
        start: int,
        end: int,
        among: AbstractBitMap | None = None,
    ) -> None:
        """Only the devices in `among` get an instance, unless their instances depend on the others."""
        self._sources = sources
        self._models = models
        self._start, self._end = start, end
        self._crosses = any(model.crosses_devices for model in models)
        self._members: dict[tuple[str, str], BitMap] = {}
        for model in models:
            for key, selection in selections_of(model).items():
                devices = sources.fleet.selections.resolve(selection)
                self._members[model.name, key] = (
                    devices if among is None or self._crosses else devices & among
                )
        self._names = FixedNames.of(sources.fleet, sources.telemetry, models)
        names = [name for model in models for name in model.named_devices]
        self._named = BitMap(filter(None, sources.fleet.names.ids_of(names)))

    def members(self, model: str) -> BitMap:
        return BitMap().union(*(devices for (name, _), devices in self._members.items() if name == model))

    def targets(self, model: Model) -> BitMap:
        """The named devices that it writes to."""
        return BitMap(filter(None, self._sources.fleet.names.ids_of(list(model.targets))))

    def shares(self) -> list[BitMap]:
        """Sets of devices that can run side by side."""
        everyone = BitMap().union(*self._members.values())
        together = self._crosses or any(model.targets for model in self._models)
        if together or (len(everyone) <= _FEW_DEVICES and self._rows(everyone) <= FEW_ROWS):
            return [everyone] if everyone else []
        ids = id_array(everyone)
        parts = (ids[ids % PARTITIONS == partition] for partition in range(PARTITIONS))
        return [
            id_set(part[start : start + _DEVICES_IN_A_SHARE])
            for part in parts
            for start in range(0, len(part), _DEVICES_IN_A_SHARE)
        ]

    def course(self, share: BitMap) -> Course:
        devices, kinds = share | self._named, set().union(*map(documents_used, self._models))
        members = {key: each & share for key, each in self._members.items()}
        return Course(
            self._models,
            self._names,
            devices,
            self._start,
            self._end,
            self._start,
            Beginning(members, list(documents(self._sources.fleet, kinds, devices))),
            self._alarm_signals(devices),
        )

    def history(self, course: Course) -> list[Excerpt]:
        return self._excerpts(course.devices, course.resumes_at)

    def run(self, share: BitMap) -> Iterator[Stretch]:
        course = self.course(share)
        return course.run(self.history(course))

    def _excerpts(self, devices: BitMap, start: int) -> list[Excerpt]:
        read = [
            each for model in self._models for each in model.reads if each.kind in ("measurement", "event")
        ]
        metrics = {self._names.metric_id(each.name, each.kind == "event") for each in read} - {NO_METRIC}
        return self._sources.telemetry.excerpts(devices, metrics, start, self._end) if metrics else []

    def _rows(self, devices: BitMap) -> int:
        return sum(excerpt.rows for excerpt in self._excerpts(devices, self._start))

    def _alarm_signals(self, devices: BitMap) -> list[Signal]:
        names = {channel.name for model in self._models for channel in model.reads if channel.kind == "alarm"}
        found = []
        for name in names:
            for alarm in self._sources.alarms.search.records(
                AlarmFilter(name=name, start=self._start, end=self._end)
            ):
                steps = (
                    (Step.RAISED, alarm.raised_at),
                    (Step.ACKNOWLEDGED, alarm.acknowledged_at),
                    (Step.CLEARED, alarm.cleared_at),
                )
                found += [
                    alarm_signal(alarm, step, alarm.model is not None and step != Step.ACKNOWLEDGED, time)
                    for step, time in steps
                    if alarm.device in devices and time is not None and self._start <= time < self._end
                ]
        return sorted(found, key=lambda signal: signal.time or 0)
