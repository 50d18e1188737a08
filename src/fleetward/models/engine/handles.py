"""The table behind the words that stand for text, properties and the state of Python blocks."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fleetward.models import wires
from fleetward.models.wires import ABSENT_WORD, BOXED, FALSE_WORD, HANDLE, PROPERTIES, STATE, TEXT, TRUE_WORD

_PLAIN: dict[int, Any] = {ABSENT_WORD: None, FALSE_WORD: False, TRUE_WORD: True}


def _handles_in(words: NDArray[np.int64]) -> NDArray[np.bool_]:
    return np.asarray((words > TEXT) & (words <= STATE + HANDLE) & (words & HANDLE != 0))


class Handles:
    """Equal texts have equal words. A handle is never used twice, so a stale word is harmless."""

    def __init__(self) -> None:
        self._objects: dict[int, Any] = {TEXT: "", PROPERTIES: {}}
        self._texts: dict[str, int] = {"": TEXT}
        self._count = 0

    def __len__(self) -> int:
        return len(self._objects)

    def add(self, tag: int, value: Any) -> int:
        self._count += 1
        self._objects[tag + self._count] = value
        return tag + self._count

    def word(self, value: Any) -> int:
        """A Python value as an `any` wire carries it. A dict is a pulse with those properties."""
        if isinstance(value, str):
            if value not in self._texts:
                self._texts[value] = self.add(TEXT, value)
            return self._texts[value]
        if isinstance(value, dict):
            return self.add(PROPERTIES, value) if value else PROPERTIES
        if isinstance(value, bool | np.bool_):
            return TRUE_WORD if value else FALSE_WORD
        if value is None:
            return ABSENT_WORD
        return wires.NAN_WORD if math.isnan(value) else wires.to_word(value)

    def value(self, word: int) -> Any:
        if word < BOXED:
            return wires.to_number(word)
        return self._objects[word] if word >= TEXT else _PLAIN.get(word)

    def export(self, memory: Iterable[NDArray[np.int64]]) -> dict[int, Any]:
        """The entries that the words in `memory` refer to."""
        if not self._count:
            return {}
        large = np.concatenate([np.empty(0, np.int64), *(words[words > TEXT] for words in memory)])
        used = np.unique(large[_handles_in(large)]).tolist()
        return {word: self._objects[word] for word in used if word in self._objects}

    def keep_only(self, memory: Iterable[NDArray[np.int64]]) -> None:
        self._objects = {TEXT: "", PROPERTIES: {}} | self.export(memory)
        self._texts = {text: word for text, word in self._texts.items() if word in self._objects}

    def adopt(self, exported: dict[int, Any], memory: Iterable[NDArray[np.int64]]) -> None:
        """Takes in another table's entries, and rewrites the words in `memory` to match."""
        words = {
            old: self.add(STATE, value) if old >= STATE else self.word(value)
            for old, value in exported.items()
        }
        for each in memory if words else ():
            found = _handles_in(each)
            each[found] = [words.get(old, ABSENT_WORD) for old in each[found].tolist()]
