"""Finds the devices that a misspelled name probably means, such as `pump-007` for `PUMP_7`."""

import re
import threading
import unicodedata
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyroaring import AbstractBitMap

from fleetward.fleet.names import Directory
from fleetward.fleet.sets import id_set

#: Names are loosened as one text, this many at a time, which bounds how long other threads wait.
_NAMES_AT_A_TIME = 2_048
_PLAIN = bytes(set(range(128)) - set(b" _"))
_DASHES = re.compile("--+")
_POINT = re.compile(r"(\n[0-9]+)\.0+(?=\n)")
_LEADING_ZEROS = re.compile("0(?<![0-9]0)0*(?=[0-9])")


def loosen(names: Sequence[str]) -> pa.Int64Array:
    """A number for each name, the same for names that differ only in what spreadsheets and typing change.

    That is case, leading zeros, a final `.0`, and kinds of dash. The numbers hold only in this process.
    """
    keys = np.empty(len(names), np.int64)
    for start in range(0, len(names), _NAMES_AT_A_TIME):
        some = slice(start, start + _NAMES_AT_A_TIME)
        keys[some] = np.fromiter(map(hash, _loose_spellings(names[some])), np.int64)
    return pa.array(keys)


def _loose_spellings(names: Sequence[str]) -> list[str]:
    text = unicodedata.normalize("NFKC", "\n".join(["", *names, ""])).casefold()
    for character in set(text.encode().translate(None, _PLAIN).decode()):
        kind = unicodedata.category(character)
        if kind in ("Cf", "Pd", "Zs", "Zl", "Zp") or character == "_":
            text = text.replace(character, "" if kind == "Cf" else "-")
    text = _DASHES.sub("-", text).replace("\n'", "\n")
    if ".0" in text:
        text = _POINT.sub(r"\1", text)
    return _LEADING_ZEROS.sub("", text).split("\n")[1:-1]


class NearMisses:
    def __init__(self, directory: Directory) -> None:
        self._directory = directory
        self._lock = threading.Lock()
        # An id never changes its name, so its key is worked out once. Position n holds that of id n.
        self._keys: NDArray[np.int64] = np.empty(0, np.int64)

    def keys(self) -> NDArray[np.int64]:
        with self._lock:
            everyone = self._directory.all()
            if new := range(len(self._keys), everyone.max() + 1 if everyone else 0):
                names = [name or "" for name in self._directory.names_of(new)]
                self._keys = np.concatenate((self._keys, loosen(names)))
            return self._keys

    def close_to_any(self, loose: pa.Int64Array, first: int) -> list[int]:
        """The places of those that nearly match a device, perhaps a deleted one, from the id `first` on."""
        keys = pa.array(self.keys()[first:])
        if not len(keys) or not len(loose):
            return []
        met = keys.filter(pc.is_in(keys, loose)) if len(keys) > len(loose) else keys
        return list(np.flatnonzero(pc.is_in(loose, met)))

    def find(self, unknown: Sequence[str], among: AbstractBitMap) -> list[tuple[str, int]]:
        """Pairs each device of `among` with an unknown name that it nearly has."""
        if not unknown or not among:
            return []
        places = pc.index_in(self.keys(), loosen(unknown)).fill_null(-1).to_numpy()
        return [(unknown[places[device]], device) for device in id_set(np.flatnonzero(places >= 0)) & among]
