"""A parsed query, and its logic over sets."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from pyroaring import AbstractBitMap, BitMap

from fleetward.fleet.query.conditions import Condition, Words


@dataclass(frozen=True, slots=True)
class Term:
    """A term without a field looks in every field. `at` is where it starts in the query."""

    field: str | None
    condition: Condition
    at: int = dataclasses.field(default=0, compare=False)
    text: str = dataclasses.field(default="", compare=False)


@dataclass(frozen=True)
class Everything:
    pass


@dataclass(frozen=True)
class Not:
    operand: "Node"


@dataclass(frozen=True)
class And:
    operands: tuple["Node", ...]


@dataclass(frozen=True)
class Or:
    operands: tuple["Node", ...]

    @cached_property
    def merged(self) -> list["Node"]:
        """The same, with one term for all the words that are sought in a field."""
        texts: dict[str | None, list[str]] = defaultdict(list)
        others = []
        for operand in self.operands:
            if isinstance(operand, Term) and isinstance(operand.condition, Words):
                texts[operand.field] += operand.condition.texts
            else:
                others.append(operand)
        return [*(Term(field, Words(tuple(some))) for field, some in texts.items()), *others]


Node = Term | Everything | Not | And | Or


def terms(node: Node) -> Iterator[Term]:
    waiting = [node]
    while waiting:
        if isinstance(node := waiting.pop(), Term):
            yield node
        elif isinstance(node, Not):
            waiting.append(node.operand)
        elif isinstance(node, And | Or):
            waiting += reversed(node.operands)


def evaluate(node: Node, among: AbstractBitMap, find: Callable[[Term], AbstractBitMap]) -> AbstractBitMap:
    """Those of `among` that match. `find` gives those that match a term, and may give others too."""
    match node:
        case Term():
            return among & find(node)
        case Not(operand):
            return among - evaluate(operand, among, find)
        case And(operands):
            for operand in operands:
                among = among and evaluate(operand, among, find)
        case Or():
            found = BitMap()
            for operand in node.merged:
                found |= evaluate(operand, among, find)
            return found
    return among
