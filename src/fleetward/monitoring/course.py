"""A replay for one share of the devices. It needs no server, and can be put down and taken up elsewhere."""

import copyreg
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from time import monotonic
from typing import NamedTuple

from pyroaring import BitMap

from fleetward.fleet import id_array
from fleetward.models import Effects, Model, Runner, Signal, build
from fleetward.monitoring.names import FixedNames
from fleetward.monitoring.signals import deliver
from fleetward.readings import EMPTY, Readings
from fleetward.telemetry import Excerpt

#: Time without readings passes in up to this many strides of the period, which bounds what timers pile up.
_STRIDES = 200
_QUICK_SECONDS = 0.02


# A model travels to another process as its document.
copyreg.pickle(Model, lambda model: (build, (model.document, dict(model.arguments))))


class Stretch(NamedTuple):
    """What was fed and what came of it, on the way to `reached`."""

    reached: int
    readings: Readings
    effects: Effects
    runner: Runner


class Beginning(NamedTuple):
    members: dict[tuple[str, str], BitMap]  # by model and key
    documents: list[Signal]


@dataclass(frozen=True)
class Course:
    models: Sequence[Model]
    names: FixedNames
    devices: BitMap  # whose readings it takes
    start: int
    end: int
    #: What is left begins here, with a runner's snapshot unless that is the start.
    resumes_at: int
    state: Beginning | bytes
    alarms: list[Signal]

    def after(self, stretch: Stretch) -> "Course":
        """What is left of it, if `stretch` is the last that was run."""
        alarms = [each for each in self.alarms if (each.time or 0) > stretch.reached]
        return replace(self, resumes_at=stretch.reached + 1, state=stretch.runner.snapshot(), alarms=alarms)

    def run(self, history: Sequence[Excerpt]) -> Iterator[Stretch]:
        """`history` holds the devices' readings from `resumes_at` to `end`."""
        runner, signals = self._runner(), deque(self.alarms)
        stride = max((self.end - self.start) // _STRIDES, 1)
        crosses = any(model.crosses_devices for model in self.models)

        def signal_until(time: int) -> None:
            while signals and (signals[0].time or 0) <= time:
                runner.signal(signals.popleft())

        def pass_until(time: int) -> Iterator[Stretch]:
            while runner.now < time:
                due = [runner.next_due(), signals[0].time if signals else None, time]
                quiet_until = runner.now if crosses else min(each for each in due if each is not None)
                signal_until(step := min(max(runner.now + stride, quiet_until), time))
                runner.advance(step)
                yield Stretch(runner.now, EMPTY, runner.take(), runner)

        scans = [excerpt.scan() for excerpt in history]
        batches = scans[0] if len(scans) == 1 else _merged(scans)
        for readings in _sliced(batches, stride) if any(each.has_timers for each in self.models) else batches:
            first, last = int(readings.time.min()), int(readings.time.max())
            yield from pass_until(first - 1)
            signal_until(last)
            runner.feed(readings, derived=len(self.models) > 1)
            runner.advance(last)
            yield Stretch(last, readings, runner.take(), runner)
        yield from pass_until(self.end - 2)
        signal_until(self.end)
        runner.advance(self.end - 1)
        yield Stretch(self.end, EMPTY, runner.take(), runner)

    def _runner(self) -> Runner:
        runner = Runner(self.names, self.start, live=False)
        runner.load(self.models)
        if isinstance(self.state, bytes):
            runner.restore(self.state)
            return runner
        for (name, key), devices in self.state.members.items():
            runner.set_members(name, key, id_array(devices))
        for signal in self.state.documents:
            deliver(runner, self.models, signal)
        return runner


def _sliced(batches: Iterator[Readings], stride: int) -> Iterator[Readings]:
    """Timers fire between sparse readings too, so a long batch is cut. Slices grow while they are quick."""
    strides = 1
    for rest in batches:
        while len(rest):
            began, due = monotonic(), rest.time <= rest.time.min() + strides * stride
            readings, rest = (rest, EMPTY) if due.all() else (rest[due], rest[~due])
            yield readings
            strides = min(4 * strides, _STRIDES) if monotonic() < began + _QUICK_SECONDS else 1


def _merged(scans: Sequence[Iterator[Readings]]) -> Iterator[Readings]:
    """Consecutive slices of time, each with the readings of all the scans."""
    held = dict.fromkeys(scans, EMPTY)
    while held := {scan: batch for scan in held if len(batch := held[scan] or next(scan, EMPTY))}:
        horizon = min(batch.time.max() for batch in held.values())
        ready = {scan: batch.time <= horizon for scan, batch in held.items()}
        yield Readings.concat([held[scan][rows] for scan, rows in ready.items()])
        held = {scan: held[scan][~rows] for scan, rows in ready.items()}
