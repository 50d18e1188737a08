"""One review of a rollout to 100,000 devices, through the real services."""

import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import publish, seconds
from fleetward.alarms import Alarms
from fleetward.fleet import Fleet
from fleetward.readings import Readings
from fleetward.rollouts import NewRollout, Report, Rollouts, Status, Wave
from fleetward.rollouts.artifacts import Artifacts
from fleetward.rollouts.gate_settings import GateSettings
from fleetward.rollouts.gates import Gates
from fleetward.settings import Settings
from fleetward.storage import Storage
from fleetward.telemetry import Telemetry
from fleetward.times import HOUR, MINUTE, SECOND
from tests.support import ManualClock

METHOD = """
`python -m benchmarks.gates speed`: a rollout of which half the devices have been updated, with the four
default gates and one metric. Each device has a reading every 5 minutes for the last 2 hours, and one an
hour for the day before. A review reads every execution, samples up to 2,500 devices on each side, queries
their stored telemetry, judges and commits. The times are of single reviews, after the same code has run
once on a small rollout.
"""


def measure(count):
    clock = ManualClock(1_780_000_000 * SECOND // HOUR * HOUR + 20 * MINUTE)
    with tempfile.TemporaryDirectory() as folder, closing(Storage(Path(folder), clock=clock)) as storage:
        fleet, artifacts = Fleet(storage), Artifacts(storage, Settings(data=folder))
        telemetry, rollouts = Telemetry(storage, fleet), Rollouts(storage, fleet, artifacts)
        gates = Gates(storage, fleet, Alarms(storage, fleet), telemetry, rollouts)
        for service in (fleet, telemetry):
            service.start()
        names = [f"device{number}" for number in range(count)]
        devices = np.array(storage.state.run(partial(fleet.devices.ensure, names=names)))
        [metric] = telemetry.metrics.register(["temperature"])
        random = np.random.default_rng(0)
        levels = random.normal(60, 10, count)

        def send(minutes, heat=0):
            values = levels + heat + random.normal(size=(len(minutes), count))
            times = np.repeat(clock.now + MINUTE * minutes, count)
            telemetry.load(Readings.numbers(np.tile(devices, len(minutes)), metric, times, values.ravel()))

        def update(tx, some):
            for name in some:
                rollouts.start_next(tx, name)
                rollouts.report(tx, name, "update", Report(status=Status.SUCCEEDED))

        send(np.concatenate([np.arange(-26 * 60, -120, 60), np.arange(-120, 0, 5)]))
        waves, settings = (Wave(percent=50, soak=3600),), GateSettings(watch=["temperature"])
        rollouts.create(NewRollout(name="update", selection="*", document={}, waves=waves, gates=settings))
        updated = random.permutation(count) < count // 2
        chosen = np.array(names)[updated].tolist()
        for first in range(0, len(chosen), 1000):
            storage.state.run(partial(update, some=chosen[first : first + 1000]))
        send(np.arange(1, 30, 5), heat=1.0 * updated)

        idle = seconds(lambda: gates.review("update"))
        clock.advance(32 * MINUTE)
        looking = seconds(lambda: gates.review("update"))
        assert gates.report("update").verdict.summary.startswith("temperature rose")
        return [f"{count:,}", f"{looking:.3f}", f"{idle:.3f}"]


def run():
    measure(200)
    header = ["Devices", "A review with a look (s)", "A review between looks (s)"]
    publish("Gates: time to evaluate", METHOD, header, [measure(5_000), measure(100_000)])
