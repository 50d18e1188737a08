"""The definitions of all groups at one moment, and how they depend on each other."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

from fleetward.errors import Invalid, NotFound
from fleetward.fleet.query import Node, Term, parse, terms
from fleetward.fleet.query.conditions import Words
from fleetward.fleet.query.fields import GROUP_FIELD
from fleetward.fleet.query.leaves import fold
from fleetward.fleet.query.syntax import mistake, quote
from fleetward.fleet.values import Group


def names_group(term: Term, name: str) -> bool:
    """Plain words give a group's whole name, so `eu` does not take in `eu west`."""
    if isinstance(term.condition, Words):
        return fold(name) in term.condition.texts
    return term.condition.accepts(fold(name), False)


def group_terms(node: Node) -> list[Term]:
    return [term for term in terms(node) if term.field == GROUP_FIELD]


class GroupTree:
    def __init__(self, groups: Mapping[str, Group]) -> None:
        self.groups = groups

    @cached_property
    def children(self) -> dict[str, list[str]]:
        children = defaultdict(list)
        for group in self.groups.values():
            if group.parent is not None:
                children[group.parent].append(group.name)
        return dict(children)

    @cached_property
    def _by_folded_name(self) -> dict[str, list[str]]:
        names = defaultdict(list)
        for name in self.groups:
            names[fold(name)].append(name)
        return dict(names)

    def get(self, name: str) -> Group:
        if name not in self.groups:
            raise NotFound(self._missing(name), group=name)
        return self.groups[name]

    def ancestors(self, name: str) -> list[str]:
        """The parent first."""
        found: list[str] = []
        while (parent := self.groups[found[-1] if found else name].parent) is not None:
            found.append(parent)
        return found

    def named_by(self, term: Term) -> list[str]:
        if isinstance(term.condition, Words):
            return [name for text in term.condition.texts for name in self._by_folded_name.get(text, ())]
        return [name for name in self.groups if names_group(term, name)]

    def named_in(self, node: Node) -> list[str]:
        return [name for term in group_terms(node) for name in self.named_by(term)]

    def named_exactly_in(self, node: Node) -> list[str]:
        """Those without which the query is an error."""
        exact = [term for term in group_terms(node) if isinstance(term.condition, Words)]
        return [name for term in exact for name in self.named_by(term)]

    def check_references(self, query: str) -> None:
        for term in group_terms(parse(query)):
            if isinstance(term.condition, Words) and not self.named_by(term):
                [name] = term.condition.texts
                raise mistake(query, term.at, self._missing(name), group=name)

    def sources_of(self, name: str) -> list[str]:
        """The groups from whose members this one's follow."""
        query = self.groups[name].query
        return self.children.get(name, []) if query is None else self.named_in(parse(query))

    def in_order(self, names: Iterable[str]) -> list[str]:
        """These groups and all that they depend on, each after its sources."""
        graph: dict[str, list[str]] = {}
        waiting = list(names)
        while waiting:
            if (name := waiting.pop()) not in graph:
                graph[name] = self.sources_of(name)
                waiting += graph[name]
        try:
            return list(TopologicalSorter(graph).static_order())
        except CycleError as error:
            raise Invalid(
                "groups cannot depend on themselves: " + " -> ".join(reversed(error.args[1]))
            ) from None

    def _missing(self, name: str) -> str:
        close = get_close_matches(fold(name[:200]), self._by_folded_name, 1)
        hint = f"; did you mean {quote(self._by_folded_name[close[0]][0])}?" if close else ""
        return f"no group is named {name!r}{hint}"
