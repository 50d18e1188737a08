"""The workloads in csp, from its C++ nodes alone. Prints the seconds of the run and the outputs' digest."""

import sys
import time
from datetime import UTC, datetime, timedelta

import csp
import numpy as np
from workloads import AFTER, SAMPLE, START, digest, signals

work, devices, seconds = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
inputs = [np.ascontiguousarray(each.T) for each in signals(devices, seconds, 1 if work == "edge" else 2)]
instants = ((START + np.arange(seconds)) * 10**9).astype("datetime64[ns]")
marks = []


@csp.node
def mark(tick: csp.ts[bool]):
    """Building, starting and stopping the graph are left out of the time."""
    marks.append(time.perf_counter())


def edge(temperature):
    smooth = csp.stats.ema(temperature, alpha=0.1, adjust=False)
    return [csp.drop_dups(smooth > csp.const(78.0))]


def ten(temperature, pressure):
    mean = csp.stats.mean(temperature, interval=10, min_window=1)
    # A time-weighted average gives the newest value no weight yet.
    average = csp.merge(csp.delay(mean, timedelta(seconds=1)), csp.firstN(mean, 1))
    peak = csp.stats.max(pressure, interval=11, min_window=1)
    load = average * csp.const(0.7) + peak * csp.const(0.3)
    count = csp.count(pressure)
    silent = csp.delay(count, timedelta(seconds=3)) == count
    return [csp.drop_dups(load > csp.const(76.0)), csp.sample(csp.filter(silent, silent), pressure)]


@csp.graph
def fleet():
    mark(csp.curve(bool, [(timedelta(0), True), (timedelta(seconds=seconds + AFTER), True)]))
    for device in range(min(devices, SAMPLE)):
        curves = [csp.curve(float, (instants, each[device])) for each in inputs]
        for index, output in enumerate((edge if work == "edge" else ten)(*curves)):
            csp.add_graph_output(f"{index} {device}", output)


start = datetime.fromtimestamp(START - 1, UTC).replace(tzinfo=None)
results = csp.run(fleet, starttime=start, endtime=timedelta(seconds=seconds + AFTER), output_numpy=True)
rows = np.array(
    [
        (*map(int, name.split()), second, value)
        for name, (times, values) in results.items()
        for second, value in zip(times.astype(np.int64) // 10**9 - START, values, strict=True)
    ]
)
print(
    (marks[1] - marks[0]) * devices / min(devices, SAMPLE),
    digest(*rows[(rows[:, 0] == 1) | (rows[:, 2] < seconds)].T),
)
