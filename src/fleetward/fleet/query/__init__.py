"""The query language: its syntax, its fields, and what each term accepts. Nothing here does I/O."""

from fleetward.fleet.query.syntax import parse
from fleetward.fleet.query.tree import And, Everything, Node, Not, Or, Term, evaluate, terms

__all__ = ["And", "Everything", "Node", "Not", "Or", "Term", "evaluate", "parse", "terms"]
