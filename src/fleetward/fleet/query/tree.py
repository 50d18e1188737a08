"""A parsed query, and its logic over sets."""

import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from pyroaring import AbstractBitMap, BitMap

from fleetward.fleet.query.conditions import Condition


@dataclass(frozen=True)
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


Node = Term | Everything | Not | And | Or


def terms(node: Node) -> Iterator[Term]:
    match node:
        case Term():
            yield node
        case Not(operand):
            yield from terms(operand)
        case And(operands) | Or(operands):
            for operand in operands:
                yield from terms(operand)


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
        case Or(operands):
            found = BitMap()
            for operand in operands:
                found |= evaluate(operand, among, find)
            return found
    return among
