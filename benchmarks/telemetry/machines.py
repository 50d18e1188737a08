"""The reference fleet's readings: rotations with two decimals, and their running total."""

import numpy as np
import pyarrow as pa

from fleetward.times import DAY, SECOND, parse_instant

START = parse_instant("2025-01-01")
METRICS = ("rotations", "total")
DESCRIPTION = (
    "Each device sends `rotations` (its own level of 20 to 30, a daily wave of ±2 and normal noise of 0.3, "
    "with two decimals) and `total`, their running sum."
)


class Machines:
    def __init__(self, count, start=START, period=SECOND, prefix="machine"):
        self.names = [f"{prefix}-{number:03}" for number in range(count)]
        self.time, self._period = start, period
        self._random = np.random.default_rng(count)
        self._levels = self._random.integers(2000, 3000, count)
        self._totals = np.zeros(count, np.int64)
        self._noise = self._random.normal(0, 30, 1 << 23).round().astype(np.int16)
        self._dictionary = pa.array(self.names)

    def hundredths(self, steps):
        """The next times, and each metric as [time, device]."""
        time = self.time + self._period * np.arange(steps)
        self.time += self._period * steps
        size = steps * len(self.names)
        at = self._random.integers(len(self._noise) - size)
        rotations = self._noise[at : at + size].reshape(steps, -1) + self._levels
        rotations += (200 * np.sin(time % DAY * (2 * np.pi / DAY))).astype(np.int64)[:, None]
        totals = rotations.cumsum(0)
        totals += self._totals
        self._totals = totals[-1]
        return time, rotations, totals

    def batches(self, span):
        """Rows in order of time, all devices mixed, as they arrive from a fleet."""
        end, count = self.time + span, len(self.names)
        steps = max(1, 120_000 // count)
        devices = pa.DictionaryArray.from_arrays(
            np.tile(np.arange(count, dtype=np.int32), steps), self._dictionary
        )
        while self.time < end:
            time, rotations, totals = self.hundredths(min(steps, (end - self.time) // self._period))
            time = pa.array(time.repeat(count), pa.timestamp("us", "UTC"))
            columns = devices[: len(time)], time, rotations.ravel() / 100, totals.ravel() / 100
            yield pa.record_batch(list(columns), ["device", "time", *METRICS])
