"""Matches terms against the stored rows of some devices, without the index."""

from collections import defaultdict
from collections.abc import Iterable

from pyroaring import BitMap

from fleetward.fleet.query import Term
from fleetward.fleet.query.leaves import Leaf, fold, leaves, spell
from fleetward.fleet.sources import Column, is_searched


class Scan:
    def __init__(self, columns: Iterable[Column]) -> None:
        self._fields: dict[str, dict[Leaf, list[int]]] = defaultdict(lambda: defaultdict(list))
        for column in columns:
            for owner, value in zip(column.ids, column.values, strict=True):
                for field, leaf in leaves({column.field: value}):
                    self._fields[field][leaf].append(owner)

    def values(self, field: str) -> list[Leaf]:
        return list(self._fields.get(field, ()))

    def find(self, term: Term) -> BitMap:
        fields = [term.field] if term.field else [name for name in self._fields if is_searched(name)]
        found = BitMap()
        for field in fields:
            for value, owners in self._fields.get(field, {}).items():
                if term.condition.accepts(fold(spell(value)), not isinstance(value, str)):
                    found.update(owners)
        return found
