"""A slow, obvious telemetry store for the real one to be compared with."""

import math
from bisect import bisect_right

from fleetward.readings import Kind


def steps(values):
    """What each reading of a series adds to `increase`."""
    found, before = [], None
    for index, value in enumerate(values):
        lone_zero = value == 0 and 0 < index < len(values) - 1 and 0 < values[index - 1] <= values[index + 1]
        if before is None or lone_zero:
            found.append(0)
        elif value < before and round((before - value) * 10, 6) >= abs(before):
            found.append(value)
        else:
            found.append(value - before)
        before = before if lone_zero else value
    return found


class Twin:
    def __init__(self):
        self.series = {}

    def write(self, readings):
        texts = [None] * len(readings) if readings.text is None else readings.text.to_pylist()
        columns = readings.metric, readings.device, readings.time, readings.value, readings.kind
        for metric, device, time, value, kind, text in zip(
            *(each.tolist() for each in columns), texts, strict=True
        ):
            self.series.setdefault((metric, device), {})[time] = text if kind == Kind.TEXT else value

    def delete(self, devices, metrics, start, end):
        for (metric, device), readings in self.series.items():
            if device in devices and (metrics is None or metric in metrics):
                for time in [time for time in readings if start <= time < end]:
                    del readings[time]

    def latest(self):
        return {key: max(readings.items()) for key, readings in self.series.items() if readings}

    def aggregate(self, devices, metric, edges):
        """All aggregates of the devices together, by the index of each bucket that has readings."""
        buckets = {}
        for device in devices:
            readings = sorted(self.series.get((metric, device), {}).items())
            numbers = [(time, value) for time, value in readings if not isinstance(value, str)]
            increases = dict(zip(dict(numbers), steps([value for _, value in numbers]), strict=True))
            for time, value in readings:
                if edges[0] <= time < edges[-1]:
                    buckets.setdefault(bisect_right(edges, time) - 1, []).append(
                        (time, value, increases.get(time))
                    )
        return {bucket: _aggregates(rows) for bucket, rows in sorted(buckets.items())}


def _aggregates(rows):
    numbers = sorted(row for row in rows if not isinstance(row[1], str))
    if not numbers:
        return {"count": len(rows)} | dict.fromkeys(
            ("sum", "avg", "min", "max", "first", "last", "increase"), math.nan
        )
    values = [value for _, value, _ in numbers]
    return {
        "count": len(rows),
        "sum": math.fsum(values),
        "avg": math.fsum(values) / len(values),
        "min": min(values),
        "max": max(values),
        "first": values[0],
        "last": values[-1],
        "increase": math.fsum(step for _, _, step in numbers),
    }
