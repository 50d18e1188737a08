"""The names of a list, in memory. Nothing here changes once it is made, so any thread may read it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, compress, filterfalse

from pyroaring import AbstractBitMap, BitMap

from fleetward.fleet.names import Directory


class NameSet:
    """Names in order, each once."""

    def __init__(self, names: Sequence[str] = ()) -> None:
        self.names = names
        self._resolved: tuple[AbstractBitMap, BitMap] = BitMap(), BitMap()

    @cached_property
    def members(self) -> frozenset[str]:
        return frozenset(self.names)

    def registered(self, directory: Directory) -> BitMap:
        """An id never changes its name, so only devices that are new since the last call are looked at."""
        everyone, (earlier, found) = directory.all(), self._resolved
        if everyone is not earlier and self.names:
            if len(new := everyone - earlier) < len(self.names):
                found = found | BitMap(compress(new, map(self.members.__contains__, directory.names_of(new))))
            else:
                found = directory.set_of(self.names)
            found = found & everyone
            self._resolved = everyone, found
        return found


@dataclass(frozen=True)
class Listing:
    """The names as they were last written whole, less some of them, and then some more."""

    whole: NameSet
    removed: frozenset[str] = frozenset()
    added: NameSet = field(default_factory=NameSet)

    @staticmethod
    def of(names: Iterable[str]) -> "Listing":
        return Listing(NameSet(list(dict.fromkeys(names))))

    def __len__(self) -> int:
        return len(self.whole.names) - len(self.removed) + len(self.added.names)

    def __contains__(self, name: str | None) -> bool:
        return name in self.added.members or (name in self.whole.members and name not in self.removed)

    @cached_property
    def names(self) -> Sequence[str]:
        return list(self.join(self.whole.names, self.added.names)) if self.edits else self.whole.names

    @property
    def edits(self) -> int:
        return len(self.removed) + len(self.added.names)

    def join(self, of_whole: Iterable[str], of_added: Iterable[str]) -> Iterator[str]:
        """Those that are still listed, of some names from each part."""
        return chain(filterfalse(self.removed.__contains__, of_whole), of_added)

    def registered(self, directory: Directory) -> BitMap:
        kept = self.whole.registered(directory) - directory.set_of(self.removed)
        return kept | self.added.registered(directory)

    def plus(self, new: Iterable[str]) -> "Listing":
        """None of them may be listed yet."""
        return Listing(self.whole, self.removed, NameSet([*self.added.names, *new]))

    def minus(self, gone: frozenset[str]) -> "Listing":
        """All of them must be listed."""
        added = NameSet(list(filterfalse(gone.__contains__, self.added.names)))
        return Listing(self.whole, self.removed | (gone - self.added.members), added)
