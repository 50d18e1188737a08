"""Matches terms against the stored rows of some devices, without the index."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from pyroaring import BitMap

from fleetward.fleet.query import Term
from fleetward.fleet.query.leaves import Leaf, fold, leaves, leaves_at, spell
from fleetward.fleet.sources import Column, is_searched


class Scan:
    def __init__(self, columns: Iterable[Column]) -> None:
        self._columns = list(columns)
        self._fields: dict[str | None, dict[Leaf, list[int]]] = {}

    def values(self, field: str | None) -> dict[Leaf, list[int]]:
        """Those in the field, or in any that is searched, each with the devices that have it."""
        if field not in self._fields:
            owners = self._fields[field] = defaultdict[Leaf, list[int]](list)
            for root, ids, values in self._columns:
                if field is None or field.startswith(root):
                    for owner, value in zip(ids, values, strict=True):
                        for leaf in (
                            _searched(root, value) if field is None else leaves_at(value, field[len(root) :])
                        ):
                            owners[leaf].append(owner)
        return self._fields[field]

    def find(self, term: Term) -> BitMap:
        found = BitMap()
        for value, owners in self.values(term.field).items():
            if term.condition.accepts(fold(spell(value)), not isinstance(value, str)):
                found.update(owners)
        return found


def _searched(root: str, value: Any) -> Iterator[Leaf]:
    return (leaf for field, leaf in leaves({root: value}) if is_searched(field))
