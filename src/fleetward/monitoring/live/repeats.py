"""Keeps a replay from appending the derived readings that are in the log already.

History would hold each once all the same. But the log's other readers, such as a model that counts them,
would get them twice.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from fleetward.monitoring.digests import row_digests
from fleetward.readings import Readings
from fleetward.storage import Feed, Origin


class Repeats:
    def __init__(self, feed: Feed, partitions: Iterable[int], offsets: list[int]) -> None:
        keys, heads = [np.empty(0, np.uint64)], feed.heads()
        for partition in partitions:
            offset = offsets[partition]
            while offset < heads[partition] and (entries := feed.read(partition, offset)):
                offset = entries[-1].offset
                keys += (_keys(entry.readings) for entry in entries if entry.origin == Origin.MODEL)
        self._logged = np.sort(np.concatenate(keys))

    def without(self, readings: Readings) -> Readings:
        if not len(self._logged):
            return readings
        keys = _keys(readings)
        return readings[self._logged.take(self._logged.searchsorted(keys), mode="clip") != keys]

    def forget(self) -> None:
        self._logged = np.empty(0, np.uint64)


def _keys(readings: Readings) -> NDArray[np.uint64]:
    series = readings.device.astype(np.uint64) << np.uint64(32) | readings.metric
    return row_digests(series, readings)
