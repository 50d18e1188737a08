"""The first workload in Bytewax. Prints the seconds of the run and the outputs' digest."""

import sys
import time

import bytewax.operators as op
import numpy as np
from bytewax.dataflow import Dataflow
from bytewax.testing import TestingSink, TestingSource, run_main
from workloads import digest, signals

devices, seconds = int(sys.argv[2]), int(sys.argv[3])
(temperature,) = signals(devices, seconds, 1)
keys = [str(device) for device in range(devices)]
items = [
    (key, (second, value))
    for second, row in enumerate(temperature.tolist())
    for key, value in zip(keys, row, strict=True)
]


def edge(state, item):
    second, value = item
    smooth, before = (value, None) if state is None else (state[0] + 0.1 * (value - state[0]), state[1])
    hot = smooth > 78
    return (smooth, hot), () if hot is before else ((second, hot),)


flow, results = Dataflow("edge"), []
source = op.input("readings", flow, TestingSource(items, batch_size=max(devices, 10_000)))
op.output("edges", op.stateful_flat_map("edge", source, edge), TestingSink(results))
started = time.perf_counter()
run_main(flow)
elapsed = time.perf_counter() - started
print(elapsed, digest(*np.array([(0, int(key), *edge) for key, edge in results]).T))
