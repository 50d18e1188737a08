"""A replay for one share of the devices. It needs no server, and can be put down and taken up elsewhere."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from pydantic import JsonValue
from pyroaring import BitMap

from fleetward.fleet import id_array
from fleetward.models import Document, Effects, Model, Runner, Signal, build
from fleetward.monitoring.names import FixedNames
from fleetward.monitoring.signals import deliver
from fleetward.readings import EMPTY, Readings
from fleetward.telemetry import Excerpt
from fleetward.values import Value

#: Time without readings passes in this many strides of the whole period, which bounds what timers pile up.
_STRIDES = 200


class Recipe(Value):
    document: Document
    arguments: dict[str, JsonValue]

    @classmethod
    def of(cls, model: Model) -> "Recipe":
        return cls(document=model.document, arguments=dict(model.arguments))

    def build(self) -> Model:
        return build(self.document, self.arguments)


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
    recipes: list[Recipe]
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

        def signal_until(time: int) -> None:
            while signals and (signals[0].time or 0) <= time:
                runner.signal(signals.popleft())

        def pass_until(time: int) -> Iterator[Stretch]:
            while runner.now < time:
                signal_until(step := min(runner.now + stride, time))
                runner.advance(step)
                yield Stretch(runner.now, EMPTY, runner.take(), runner)

        scans = [excerpt.scan() for excerpt in history]
        for readings in scans[0] if len(scans) == 1 else _merged(scans):
            first, last = int(readings.time.min()), int(readings.time.max())
            yield from pass_until(first - 1)
            signal_until(last)
            runner.feed(readings, derived=len(self.recipes) > 1)
            runner.advance(last)
            yield Stretch(last, readings, runner.take(), runner)
        yield from pass_until(self.end - 2)
        signal_until(self.end)
        runner.advance(self.end - 1)
        yield Stretch(self.end, EMPTY, runner.take(), runner)

    def _runner(self) -> Runner:
        models = [recipe.build() for recipe in self.recipes]
        runner = Runner(self.names, self.start, live=False)
        runner.load(models)
        if isinstance(self.state, bytes):
            runner.restore(self.state)
            return runner
        for (name, key), devices in self.state.members.items():
            runner.set_members(name, key, id_array(devices))
        for signal in self.state.documents:
            deliver(runner, models, signal)
        return runner


def _merged(scans: Sequence[Iterator[Readings]]) -> Iterator[Readings]:
    """Consecutive slices of time, each with the readings of all the scans."""
    held = dict.fromkeys(scans, EMPTY)
    while held := {scan: batch for scan in held if len(batch := held[scan] or next(scan, EMPTY))}:
        horizon = min(batch.time.max() for batch in held.values())
        ready = {scan: batch.time <= horizon for scan, batch in held.items()}
        yield Readings.concat([held[scan][rows] for scan, rows in ready.items()])
        held = {scan: held[scan][~rows] for scan, rows in ready.items()}
