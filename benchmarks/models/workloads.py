"""The input that Fleetward and its peers all get. Peers import this in an environment of their own."""

import hashlib

import numpy as np

START = 1_780_000_000
#: After the last reading, time runs on for this many seconds, so that the timers fire.
AFTER = 5
#: csp takes minutes to build a graph for more devices. It runs these, and outputs are compared on them.
SAMPLE = 10_000


def signals(devices, seconds, count):
    """For each of `count` metrics, a reading a second from each device, as an array of seconds by devices."""
    rng = np.random.default_rng(1)
    time = np.arange(seconds)[:, None]
    return [
        70 + 12 * np.sin(time / 30 + rng.uniform(0, 7, devices)) + rng.normal(0, 2, (seconds, devices))
        for _ in range(count)
    ]


def digest(output, device, second, value):
    """Of the sample's outputs, in any order."""
    rows = np.column_stack([output, device, second, np.round(value, 6)]).astype(np.float64)[device < SAMPLE]
    return f"{len(rows)} {hashlib.sha256(rows[np.lexsort(rows.T)].tobytes()).hexdigest()[:16]}"
