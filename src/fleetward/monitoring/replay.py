"""Runs models over stored history."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pyroaring import AbstractBitMap, BitMap

from fleetward.alarms import AlarmFilter, Alarms, Step
from fleetward.fleet import Fleet, id_array, id_set
from fleetward.models import Effects, Model, Runner, Signal
from fleetward.monitoring.lineup import documents_used, selections_of
from fleetward.monitoring.names import NO_METRIC, ServerNames
from fleetward.monitoring.signals import alarm_signal, deliver, documents
from fleetward.readings import EMPTY, Readings
from fleetward.storage import PARTITIONS
from fleetward.telemetry import Telemetry

#: Time without readings passes in this many strides of the whole period, which bounds what timers pile up.
_STRIDES = 200


@dataclass(frozen=True)
class Sources:
    fleet: Fleet
    telemetry: Telemetry
    alarms: Alarms


class Stretch(NamedTuple):
    """What was fed and what came of it, on the way to `reached`."""

    reached: int
    readings: Readings
    effects: Effects
    runner: Runner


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
        return [everyone] if everyone and together else _by_partition(everyone)

    def run(self, share: BitMap) -> Iterator[Stretch]:
        runner = self._runner(share)
        signals = deque(self._alarm_signals(share | self._named))
        stride = max((self._end - self._start) // _STRIDES, 1)

        def signal_until(time: int) -> None:
            while signals and (signals[0].time or 0) <= time:
                runner.signal(signals.popleft())

        def pass_until(time: int) -> Iterator[Stretch]:
            while runner.now < time:
                signal_until(step := min(runner.now + stride, time))
                runner.advance(step)
                yield Stretch(runner.now, EMPTY, runner.take(), runner)

        for readings in self._scan(share | self._named, runner.metrics - {NO_METRIC}):
            first, last = int(readings.time.min()), int(readings.time.max())
            yield from pass_until(first - 1)
            signal_until(last)
            runner.feed(readings, derived=len(self._models) > 1)
            runner.advance(last)
            yield Stretch(last, readings, runner.take(), runner)
        yield from pass_until(self._end - 2)
        signal_until(self._end)
        runner.advance(self._end - 1)
        yield Stretch(self._end, EMPTY, runner.take(), runner)

    def _runner(self, share: BitMap) -> Runner:
        fleet = self._sources.fleet
        runner = Runner(ServerNames(fleet, self._sources.telemetry), self._start, live=False)
        runner.load(self._models)
        for (name, key), devices in self._members.items():
            runner.set_members(name, key, id_array(devices & share))
        kinds = set().union(*map(documents_used, self._models))
        for signal in documents(fleet, kinds, share | self._named):
            deliver(runner, self._models, signal)
        return runner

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

    def _scan(self, devices: BitMap, metrics: frozenset[int]) -> Iterator[Readings]:
        """Consecutive slices of time, each with the readings of all the devices."""
        parts = _by_partition(devices) if metrics else []
        scans = [
            filter(len, self._sources.telemetry.scan(part, metrics, self._start, self._end)) for part in parts
        ]
        return scans[0] if len(scans) == 1 else _merged(scans)


def _by_partition(devices: AbstractBitMap) -> list[BitMap]:
    ids = id_array(devices)
    return [part for partition in range(PARTITIONS) if (part := id_set(ids[ids % PARTITIONS == partition]))]


def _merged(scans: Sequence[Iterator[Readings]]) -> Iterator[Readings]:
    held = dict.fromkeys(scans, EMPTY)
    while held := {scan: batch for scan in held if len(batch := held[scan] or next(scan, EMPTY))}:
        horizon = min(batch.time.max() for batch in held.values())
        ready = {scan: batch.time <= horizon for scan, batch in held.items()}
        yield Readings.concat([held[scan][rows] for scan, rows in ready.items()])
        held = {scan: held[scan][~rows] for scan, rows in ready.items()}
