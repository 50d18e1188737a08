"""Finds the devices that a misspelled name probably means, such as `pump-007` for `PUMP_7`."""

import threading
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyroaring import AbstractBitMap

from fleetward.fleet.names import Directory
from fleetward.fleet.sets import id_array

_NAMES_AT_A_TIME = 65_536


def loosen(names: Sequence[str | None] | pa.Array) -> pa.Array:
    """Drops what spreadsheets and typing change: case, leading zeros, a final `.0`, and kinds of dash."""
    keys = pc.utf8_lower(pc.utf8_normalize(pa.array(names, pa.string()), "NFKC"))
    for pattern, replacement in (
        (r"[\pZ\p{Pd}_]+", "-"),
        (r"\p{Cf}", ""),
        (r"^'|^([0-9]+)\.0+$", r"\1"),
        (r"(^|[^0-9])0+([0-9])", r"\1\2"),
    ):
        keys = pc.replace_substring_regex(keys, pattern, replacement)
    return keys


class NearMisses:
    def __init__(self, directory: Directory) -> None:
        self._directory = directory
        self._lock = threading.Lock()
        # An id never changes its name, so its key is worked out once. Position n holds that of id n.
        self._chunks: list[pa.Array] = []
        self._size = 0
        # A list is checked again after each small edit, so the last one's names and keys are kept.
        self._last: tuple[pa.Array, pa.Array] | None = None

    def keys(self) -> pa.ChunkedArray:
        with self._lock:
            everyone = self._directory.all()
            while everyone and self._size <= everyone.max():
                ids = range(self._size, min(self._size + _NAMES_AT_A_TIME, everyone.max() + 1))
                chunk = loosen(self._directory.names_of(ids))
                if self._chunks and len(self._chunks[-1]) < _NAMES_AT_A_TIME:
                    chunk = pa.concat_arrays([self._chunks.pop(), chunk])
                self._chunks.append(chunk)
                self._size = ids.stop
            return pa.chunked_array(self._chunks, pa.string())

    def _loosen(self, unknown: Sequence[str]) -> pa.Array:
        names = pa.array(unknown, pa.string())
        if (last := self._last) is None or len(last[0]) > 4 * len(names):
            keys = loosen(names)
        else:
            keys = last[1].take(pc.index_in(names, last[0]))
            keys = pc.replace_with_mask(keys, new := keys.is_null(), loosen(names.filter(new)))
        self._last = names, keys
        return keys

    def find(self, unknown: Sequence[str], among: AbstractBitMap) -> list[tuple[str, int]]:
        """Pairs each device of `among` with an unknown name that it nearly has."""
        if not unknown or not among:
            return []
        keys, ids = self.keys(), id_array(among)
        ids = ids[ids < len(keys)]
        places = pc.index_in(keys, self._loosen(unknown)).fill_null(-1).to_numpy()[ids]
        hits = np.flatnonzero(places >= 0)
        return [
            (unknown[place], device)
            for place, device in zip(places[hits].tolist(), ids[hits].tolist(), strict=True)
        ]
