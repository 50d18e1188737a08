"""Reads the text of a query. NOT binds tightest, then AND (or nothing), then OR."""

import re
from functools import cache, lru_cache
from typing import Literal

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from fleetward.errors import Invalid
from fleetward.fleet.query.conditions import VERSION, Condition, Exists, Pattern, Range, Words
from fleetward.fleet.query.leaves import NUMBER, fold
from fleetward.fleet.query.tree import And, Everything, Node, Not, Or, Term, terms
from fleetward.limits import Limit

QUERY_SIZE = Limit("query_size", 262_144, "characters in a query")
QUERY_DEPTH = Limit("query_depth", 50, "levels of parentheses and NOT in a query")
TERM_SIZE = Limit("query_term_size", 1_000, "characters in one value of a query")
SLOW_TERMS = Limit("query_slow_terms", 200, "terms of a query that start with a wildcard or compare versions")

_GRAMMAR = r"""
    ?start: any
    ?any: all (_OR all)*
    ?all: operand (_AND? operand)*
    ?operand: (_NOT | _MINUS) operand          -> negation
            | "(" any ")"
            | FIELD "(" any ")"                -> scope
            | FIELD test                       -> scope
            | COMPARED bound                   -> comparison
            | test
    ?test: WORD                                -> value
         | PHRASE                              -> value
         | OPEN bound _TO bound CLOSE          -> range
         | COMPARE bound                       -> comparison
    ?bound: WORD | PHRASE

    _OR.4: /OR(?![^\s("])|\|\|/
    _AND.4: /AND(?![^\s("])|&&/
    _NOT.4: /NOT(?![^\s("])|!(?!=)/
    _TO.4: /TO(?![^\s"])/
    _MINUS.4: /-(?![0-9\s])/
    FIELD.3: NAME /\s*:/
    COMPARED.3: NAME /\s*[<>]=?/
    COMPARE: /[<>]=?/
    OPEN: "[" | "{"
    CLOSE: "]" | "}"
    NAME: /(?:\\[\s\S]|(?!&&|\|\|)[^\s\\:()\[\]{}<>"=])+/
    WORD: /(?:\\[\s\S]|(?!&&|\|\|)[^\s\\()\[\]{}<>"=])+/
    PHRASE: /"(?:\\[\s\S]|[^"\\])*"/
    %ignore /\s+/
"""
_CHARACTER = re.compile(r"\\?.", re.DOTALL)
_KEYWORDS = ("AND", "OR", "NOT")


def mistake(query: str, at: int, problem: str, **details: object) -> Invalid:
    """An error that shows its place in the query."""
    start = max(0, at - 40)
    shown = re.sub(r"\s", " ", query[start : at + 40])
    message = f"query, column {at + 1}: {problem}\n  {shown}\n  {' ' * (at - start)}^"
    return Invalid(message, position=at, problem=problem, **details)


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr")


@lru_cache(maxsize=4096)
def parse(query: str) -> Node:
    QUERY_SIZE.check(len(query))
    if not query.strip():
        raise Invalid("the query is empty; write * for every device", position=0)
    try:
        tree = _parser().parse(query)
    except UnexpectedCharacters as error:
        raise _unexpected(query, error.pos_in_stream or 0, error.char, error.allowed) from None
    except UnexpectedToken as error:
        at = len(query.rstrip()) if error.token.type == "$END" else error.token.start_pos or 0
        raise _unexpected(query, at, str(error.token), error.expected) from None
    node = _Reader(query).read(tree, None, 0)
    SLOW_TERMS.check(sum(_tries_every_value(term.condition) for term in terms(node)))
    return node


def _tries_every_value(condition: Condition) -> bool:
    if isinstance(condition, Pattern):
        return not condition.prefix
    return isinstance(condition, Range) and condition.order == "version"


def _unexpected(query: str, at: int, found: str, expected: set[str]) -> Invalid:
    if found == '"':
        problem = 'this quote is never closed; add a "'
    elif found == "=":
        problem = "write field:value for equal, and NOT field:value for not equal"
    elif "_TO" in expected or "CLOSE" in expected:
        problem = "write a range as [low TO high]"
    elif not found:
        problem = "a ( is never closed; add a )" if "RPAR" in expected else "a value must follow"
    elif found == ")" and "WORD" in expected and "RPAR" not in expected:
        problem = "a value must come before this )"
    else:
        problem = f"{found} does not belong here; remove it, or put the value in double quotes"
    return mistake(query, at, problem)


class _Reader:
    def __init__(self, query: str) -> None:
        self._query = query

    def read(self, tree: Tree[Token], field: Token | None, depth: int) -> Node:
        QUERY_DEPTH.check(depth // 2)
        tokens = [child for child in tree.children if isinstance(child, Token)]
        if tree.data == "scope":
            field = tokens[0]
        nodes = tuple(
            self.read(child, field, depth + 1) for child in tree.children if isinstance(child, Tree)
        )
        match tree.data:
            case "any":
                return Or(nodes)
            case "all":
                return And(nodes)
            case "negation":
                return Not(nodes[0])
            case "scope":
                return nodes[0]
            case "range":
                condition: Condition = self._range(tokens[1], tokens[2], tokens[0] == "[", tokens[3] == "]")
            case "comparison":
                if tokens[0].type == "COMPARED":
                    field = tokens[0]
                closed = tokens[0].endswith("=")
                above = tokens[0].rstrip("=").endswith(">")
                low, high = (tokens[1], None) if above else (None, tokens[1])
                condition = self._range(low, high, closed, closed)
            case _:
                condition = self._value(tokens[0])
        return self._term(field, condition, tokens)

    def _term(self, field: Token | None, condition: Condition, tokens: list[Token]) -> Node:
        start = tokens[0].start_pos or 0
        text = self._query[start : tokens[-1].end_pos]
        if field is None:
            if isinstance(condition, Range):
                raise mistake(self._query, start, "a comparison needs a field, as in attributes.rev>9")
            return Everything() if condition == Exists() else Term(None, condition, start, text)
        name = unescape(re.sub(r"\s*(?::|[<>]=?)$", "", field))
        return Term(name, condition, field.start_pos or 0, text if field is tokens[0] else field + text)

    def _value(self, token: Token) -> Condition:
        TERM_SIZE.check(len(token))
        if token.type == "PHRASE":
            return Words(fold(unescape(token[1:-1])))
        self._check_word(token)
        pieces: list[list[str | None]] = [[]]
        for character in _CHARACTER.findall(token):
            if character == "*":
                pieces.append([])
            elif character == "?":
                pieces[-1].append(None)
            else:
                pieces[-1].extend(fold(character[-1]) or " ")
        if len(pieces) == 1 and None not in pieces[0]:
            return Words(fold(unescape(token)))
        return Pattern(tuple(map(tuple, pieces))) if any(pieces) else Exists()

    def _check_word(self, token: Token) -> None:
        bare = re.sub(r"\\.", "", token)
        # Each of these would otherwise be searched for as it stands, and quietly match the wrong devices.
        if token in _KEYWORDS:
            problem = f'a value must come before {token}; to search for the word, write "{token}"'
        elif token.upper() in _KEYWORDS and not self._query[: token.start_pos].rstrip().endswith(":"):
            problem = f'write {token.upper()} in capitals; to search for the word, write "{token}"'
        elif token[0] in "'\u2018\u201c\u201e":
            problem = 'put a phrase in plain double quotes: "like this"'
        elif ":" in bare and self._query[(token.start_pos or 1) - 1].isspace():
            problem = "a value must come before this field; a value with a colon goes in double quotes"
        elif "," in bare:
            problem = "write field:(a OR b) for several values; a value with a comma goes in double quotes"
        elif token == "-":
            problem = "write - directly before the term that it negates, or use NOT"
        else:
            return
        raise mistake(self._query, token.start_pos or 0, problem)

    def _range(self, low: Token | None, high: Token | None, with_low: bool, with_high: bool) -> Condition:
        tokens = [None if token == "*" else token for token in (low, high)]
        bounds = [
            token and fold(unescape(token[1:-1] if token.type == "PHRASE" else token)) for token in tokens
        ]
        given = [bound for bound in bounds if bound is not None]
        if not given:
            return Exists()
        order: Literal["number", "version", "text"] = "text"
        if all(NUMBER.fullmatch(bound) for bound in given):
            order = "number"
        elif all(VERSION.fullmatch(bound) for bound in given) and any("." in bound for bound in given):
            order = "version"
        return Range(order, bounds[0], bounds[1], with_low, with_high)


def unescape(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text, flags=re.DOTALL)


def quote(value: str) -> str:
    """A value as it is written in a query."""
    if re.fullmatch(r"\w[\w.-]*", value) and value.upper() not in (*_KEYWORDS, "TO"):
        return value
    return '"' + re.sub(r'(["\\])', r"\\\1", value) + '"'


def quote_field(field: str) -> str:
    return re.sub(r"([^\w.-])", r"\\\1", field)
