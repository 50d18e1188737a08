"""Hashes that are the same in every process, which Python's own are not."""

import zlib

import numpy as np
from numpy.typing import NDArray

from fleetward.readings import Readings

_MIXER = np.uint64(0x9E3779B97F4A7C15)


def digest(value: object) -> int:
    return zlib.crc32(repr(value).encode())


def row_digests(seeds: NDArray[np.uint64], readings: Readings) -> NDArray[np.uint64]:
    """Of each row's seed, time and value."""
    mixed = np.zeros(len(seeds), np.uint64)
    for column in (seeds, readings.time.view(np.uint64), readings.value.view(np.uint64)):
        mixed = (mixed ^ column) * _MIXER
        mixed ^= mixed >> np.uint64(32)
    return mixed
