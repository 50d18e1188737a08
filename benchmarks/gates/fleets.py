"""Two days in the life of a fleet that nobody updates, minute by minute."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fleetward import files
from fleetward.errors import Invalid
from fleetward.times import MINUTE

MINUTES = 48 * 60


@dataclass
class Events:
    device: np.ndarray
    minute: np.ndarray


class Fleet:
    """`values` has a row for each minute and a column for each device, with NaN where there is no reading."""

    def __init__(self, values, random):
        self.size = size = values.shape[1]
        self.online = np.ones(values.shape, bool)
        # Dropouts: about one a day, far more on some devices, mostly short but some of hours.
        drops = _events(random, random.lognormal(-0.5, 1.2, size))
        lengths = random.lognormal(2, 1.4, len(drops.device))
        for device, start, length in zip(drops.device, drops.minute, lengths, strict=True):
            self.online[int(start) : int(start + length) + 1, device] = False
        self.online[:, random.random(size) < 0.03] = False
        self.connects = Events(drops.device, drops.minute + lengths)
        self.alarms = _events(random, random.lognormal(-2, 1.5, size))

        known = np.isfinite(values)
        mean = np.where(known, values, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
        squares = (np.where(known, values - mean, 0) ** 2).sum(axis=0)
        self.deviation = np.sqrt(squares / np.maximum(known.sum(axis=0), 1))
        self.values = np.where(self.online, values, np.nan).astype(np.float32)
        known &= self.online
        self.counts = np.pad(np.cumsum(known, axis=0, dtype=np.int16), ((1, 0), (0, 0)))
        self.sums = np.pad(np.cumsum(np.where(known, values, 0), axis=0), ((1, 0), (0, 0)))
        hours = self.values.reshape(-1, 60, size)
        self.hourly = np.fmin.reduce(hours, axis=1), np.fmax.reduce(hours, axis=1)


def _events(random, per_day):
    device = np.repeat(np.arange(len(per_day), dtype=np.uint32), random.poisson(per_day * MINUTES / 1440))
    return Events(device, random.uniform(0, MINUTES, len(device)))


def synthetic(size, random):
    """Each device has its own level, scale, daily cycle, drift, slow wander and heavy-tailed noise."""
    days = np.arange(MINUTES)[:, None] / 1440
    cycle = random.uniform(0, 2, size) * np.sin(2 * np.pi * (days + random.normal(0, 0.15, size)))
    drift = random.normal(0, 0.5, size) * days
    wander = random.standard_t(3, (MINUTES, size)) * random.uniform(0.01, 0.08, size)
    for minute in range(1, MINUTES):
        wander[minute] += 0.99 * wander[minute - 1]
    noise = random.standard_t(3, (MINUTES, size)) * random.uniform(0.2, 0.8, size)
    values = random.normal(55, 8, size) + random.lognormal(0.5, 0.5, size) * (cycle + drift + wander + noise)
    period = random.choice([1, 5], size)
    values[(np.arange(MINUTES)[:, None] + random.integers(0, 5, size)) % period != 0] = np.nan
    return Fleet(values, random)


def recordings(folder: Path):
    """For each numeric metric of each CSV file, its series: one value a minute, NaN where there is none."""
    found = defaultdict(list)
    for path in sorted(folder.glob("*.csv")):
        rows = defaultdict(list)
        for batch in _read(path):
            columns = [batch["device"], batch["metric"], batch["time"].cast("int64"), batch["value"]]
            for device, metric, time, value in zip(*(column.to_pylist() for column in columns), strict=True):
                if value is not None:
                    rows[metric, device].append((time // MINUTE, value))
        for (metric, _), readings in rows.items():
            minutes, values = np.array(readings).T
            series = np.full(int(np.ptp(minutes)) + 1, np.nan)
            series[(minutes - minutes.min()).astype(int)] = values
            found[f"{path.stem}: {metric}"].append(series)
    return found


def _read(path):
    try:
        return list(files.read_readings(path, timezone="UTC"))
    except Invalid as error:
        if error.details.get("needs") != "device":
            raise
        return list(files.read_readings(path, device=path.stem, timezone="UTC"))


def cut(series, size, random):
    """Each device replays one of the series from its own random minute, going round at the end."""
    values = np.empty((MINUTES, size))
    for device in range(size):
        one = series[random.integers(len(series))]
        values[:, device] = one.take(random.integers(len(one)) + np.arange(MINUTES), mode="wrap")
    return Fleet(values, random)
