"""Sets of device ids: to and from arrays and stored bytes, and a page at a time."""

from array import array
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray
from pyroaring import AbstractBitMap, BitMap

Ids = NDArray[np.uint32]


def id_array(devices: AbstractBitMap) -> Ids:
    return np.frombuffer(devices.to_array(), np.uint32)


def id_set(ids: Iterable[int]) -> BitMap:
    if isinstance(ids, np.ndarray):
        return BitMap(array("I", ids.astype(np.uint32, copy=False).tobytes()), optimize=False)
    return BitMap(ids)


def id_mask(devices: AbstractBitMap, size: int) -> NDArray[np.bool_]:
    """`mask[id]` says whether the id is in the set, for ids below `size`."""
    ids = id_array(devices)
    mask = np.zeros(size, np.bool_)
    mask[ids[: np.searchsorted(ids, size)]] = True
    return mask


def union(sets: Iterable[AbstractBitMap]) -> BitMap:
    return BitMap().union(*sets)


def page(devices: AbstractBitMap, limit: int, offset: int = 0, after: int = 0) -> list[int]:
    """Skips the ids up to `after`, and `offset` more."""
    start = devices.rank(after) + offset
    return list(devices[start : start + limit]) if limit and start < len(devices) else []


def slices(devices: AbstractBitMap, size: int) -> Iterator[BitMap]:
    ids = id_array(devices)
    for start in range(0, len(ids), size):
        yield id_set(ids[start : start + size])
