"""The workloads on Fleetward's runner."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.models.workloads import AFTER, START, digest, signals
from fleetward.models import LocalNames, Runner, build, parse
from fleetward.readings import Readings
from fleetward.times import SECOND

MODELS = {
    "edge": """
name: edge
blocks:
  temperature: {type: measurement, metric: temperature}
  smooth: {type: exponential_average, alpha: 0.1, inputs: {value: temperature}}
  hot: {type: threshold, value: 78, inputs: {value: smooth}}
  edge: {type: latch_values, inputs: {value: hot}}
  write: {type: write_measurement, metric: first, inputs: {value: edge}}
""",
    "ten": """
name: ten
blocks:
  temperature: {type: measurement, metric: temperature}
  pressure: {type: measurement, metric: pressure}
  average: {type: average, window: 10, inputs: {value: temperature}}
  extremes: {type: min_max, window: 10, inputs: {value: pressure}}
  load: {type: expression, expression: heat * 0.7 + peak * 0.3, inputs: {heat: average, peak: extremes.max}}
  high: {type: threshold, value: 76, inputs: {value: load}}
  edge: {type: latch_values, inputs: {value: high}}
  write: {type: write_measurement, metric: first, inputs: {value: edge}}
  silent: {type: missing_data, duration: 3, inputs: {value: pressure}}
  last: {type: write_measurement, metric: second, inputs: {value: pressure, send: silent}}
""",
}
METRICS = ["first", "second", "temperature", "pressure"]


class Workload:
    def __init__(self, work, devices, seconds, workers=1, delivery=2_000):
        """Whole seconds of a worker's devices arrive together, as many as fit in `delivery` readings."""
        self.delivery = delivery
        self.model, self.seconds = build(parse(MODELS[work])), seconds
        self.names = LocalNames()
        for metric in METRICS:
            self.names.metric_id(metric)
        values = np.stack(signals(devices, seconds, 1 if work == "edge" else 2), axis=-1)
        self.count = values.size
        # Devices do not report in the order in which they were registered.
        order = np.random.default_rng(2).permutation(devices)
        self.shares = [order[order % workers == worker] for worker in range(workers)]
        self.deliveries = [list(self._deliveries(values, share)) for share in self.shares]

    def _deliveries(self, values, devices):
        step = max(self.delivery // values[0, devices].size, 1)
        for first in range(0, self.seconds, step):
            part = values[first : first + step, devices]
            second, device, metric = np.indices(part.shape).reshape(3, -1)
            yield Readings.numbers(
                devices[device], 2 + metric, (START + first + second) * SECOND, part.ravel()
            )

    def run(self, live):
        """The seconds that it takes, and the digest of the outputs."""
        runners = [Runner(self.names, START * SECOND, live=live) for _ in self.shares]
        for runner, share in zip(runners, self.shares, strict=True):
            runner.load([self.model])
            runner.set_members(self.model.name, "", np.asarray(share))

        def work(runner, deliveries):
            written = []
            for readings in deliveries:
                runner.feed(readings, int(readings.time[-1]))
                written.append(runner.take().readings)
            runner.advance((START + self.seconds + AFTER - 1) * SECOND)
            return Readings.concat([*written, runner.take().readings])

        with ThreadPoolExecutor(len(runners)) as pool:
            started = time.perf_counter()
            parts = list(pool.map(work, runners, self.deliveries))
            elapsed = time.perf_counter() - started
        rows = Readings.concat(parts)
        second = rows.time // SECOND - START
        compared = (rows.metric == 1) | (second < self.seconds)
        return elapsed, digest(
            *(column[compared] for column in (rows.metric, rows.device, second, rows.value))
        )
