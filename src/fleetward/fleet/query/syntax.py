"""Reads the text of a query.

    any     = all {OR all}
    all     = operand {[AND] operand}
    operand = NOT operand | "(" any ")" | FIELD: "(" any ")" | [FIELD:] test | FIELD COMPARE value
    test    = value | COMPARE value | ("[" | "{") value TO value ("]" | "}")
    value   = WORD | PHRASE

A word means what its place allows: after `FIELD:`, `-5` and `http://host` are values.
"""

import re
from typing import Literal

from fleetward.errors import Invalid
from fleetward.fleet.query.conditions import VERSION, Condition, Exists, Pattern, Range, Words
from fleetward.fleet.query.leaves import NUMBER, fold
from fleetward.fleet.query.tree import And, Everything, Node, Not, Or, Term
from fleetward.limits import Limit

QUERY_SIZE = Limit("query_size", 262_144, "characters in a query")
QUERY_DEPTH = Limit("query_depth", 100, "levels of parentheses and NOT in a query")
TERM_SIZE = Limit("query_term_size", 1_000, "characters in one field or value of a query")
SLOW_TERMS = Limit("query_slow_terms", 200, "terms of a query that start with a wildcard or compare versions")

#: A parsed query takes some twenty times the memory of its text, so their number alone is no bound.
KEPT_QUERIES, KEPT_CHARACTERS = 4_096, 2_000_000
_parsed: dict[str, Node] = {}


def _token(pattern: str) -> re.Pattern[str]:
    """Its first group is the token, without the space that follows."""
    return re.compile(rf"({pattern})\s*", re.DOTALL)


def _unquoted(barred: str = "") -> str:
    return rf'(?:[^{barred}\s\\()\[\]{{}}<>"=&|]++|\\.|&(?!&)|\|(?!\|))++'


_OR = _token(r'OR(?![^\s("])|\|\|')
_AND = _token(r'AND(?![^\s("])|&&')
_NOT = _token(r'NOT(?![^\s("])|!(?!=)|-(?![0-9\s])')
_TO = _token(r'TO(?![^\s"])')
_FIELD = _token(rf"({_unquoted(':')})\s*(:|[<>]=?)")
_COMPARE = _token("[<>]=?")
_VALUE = _token(rf'{_unquoted()}|"(?:[^"\\]++|\\.)*+"')
_OPEN, _CLOSE, _OPEN_RANGE, _CLOSE_RANGE = map(_token, (r"\(", r"\)", r"[\[{]", r"[\]}]"))
_CHARACTER = re.compile(r"\\?.", re.DOTALL)
_KEYWORDS = ("AND", "OR", "NOT")
_RANGE_HINT = "write a range as [low TO high]"

_Token = re.Match[str]


def mistake(query: str, at: int, problem: str, **details: object) -> Invalid:
    """An error that shows its place in the query."""
    start = max(0, at - 40)
    shown = re.sub(r"\s", " ", query[start : at + 40])
    message = f"query, column {at + 1}: {problem}\n  {shown}\n  {' ' * (at - start)}^"
    return Invalid(message, position=at, problem=problem, **details)


def parse(query: str) -> Node:
    if (node := _parsed.get(query)) is None:
        QUERY_SIZE.check(len(query))
        if not query.strip():
            raise Invalid("the query is empty; write * for every device", position=0)
        node = _Parser(query).whole()
        if len(_parsed) >= KEPT_QUERIES or sum(map(len, _parsed.copy())) > KEPT_CHARACTERS:
            _parsed.clear()
        _parsed[query] = node
    return node


class _Parser:
    def __init__(self, query: str) -> None:
        self._query = query
        self._at = len(query) - len(query.lstrip())
        self._slow_terms = 0

    def whole(self) -> Node:
        node = self._any(None, 0)
        if self._at < len(self._query):
            raise self._unexpected()
        SLOW_TERMS.check(self._slow_terms)
        return node

    def _take(self, token: re.Pattern[str]) -> _Token | None:
        if found := token.match(self._query, self._at):
            self._at = found.end()
        return found

    def _any(self, field: _Token | None, depth: int) -> Node:
        choices, operands = [], [self._operand(field, depth)]
        while True:
            if (more := self._take(_OR)) or self._query[self._at : self._at + 1] in ("", ")"):
                choices.append(operands[0] if len(operands) == 1 else And(tuple(operands)))
                if not more:
                    return choices[0] if len(choices) == 1 else Or(tuple(choices))
                operands = []
            else:
                self._take(_AND)
            operands.append(self._operand(field, depth))

    def _operand(self, field: _Token | None, depth: int) -> Node:
        QUERY_DEPTH.check(depth)
        if self._take(_NOT):
            return Not(self._operand(field, depth + 1))
        own = self._take(_FIELD)
        field, start = own or field, self._at
        if own and own[3] != ":":
            return self._term(own, self._comparison(own[3]), start)
        if value := self._take(_VALUE):
            return self._term(field, self._value(value), start)
        if self._take(_OPEN):
            node = self._any(field, depth + 1)
            if not self._take(_CLOSE):
                raise self._unexpected("a ( is never closed; add a )")
            return node
        if operator := self._take(_COMPARE):
            return self._term(field, self._comparison(operator[1]), start)
        if opening := self._take(_OPEN_RANGE):
            low, _, high, closing = (
                self._bound(),
                self._of_range(_TO),
                self._bound(),
                self._of_range(_CLOSE_RANGE),
            )
            return self._term(field, _range(low, high, opening[1] == "[", closing == "]"), start)
        raise self._no_value()

    def _comparison(self, operator: str) -> Condition:
        bound, closed = self._bound(), operator.endswith("=")
        return (
            _range(bound, None, closed, closed) if operator[0] == ">" else _range(None, bound, closed, closed)
        )

    def _bound(self) -> str | None:
        if not (value := self._take(_VALUE)):
            raise self._no_value()
        return None if value[1] == "*" else _folded(value[1])

    def _of_range(self, token: re.Pattern[str]) -> str:
        if not (found := self._take(token)):
            raise self._unexpected(_RANGE_HINT)
        return found[1]

    def _term(self, field: _Token | None, condition: Condition, start: int) -> Node:
        self._slow_terms += _tries_every_value(condition)
        text = self._query[start : self._at].rstrip()
        if field:
            TERM_SIZE.check(len(field[2]))
            return Term(unescape(field[2]), condition, field.start(), field[0] + text)
        if isinstance(condition, Range):
            raise mistake(self._query, start, "a comparison needs a field, as in attributes.rev>9")
        return Everything() if condition == Exists() else Term(None, condition, start, text)

    def _value(self, token: _Token) -> Condition:
        TERM_SIZE.check(len(text := token[1]))
        if text[0] != '"':
            if problem := _word_problem(self._query, token.start(), text):
                raise mistake(self._query, token.start(), problem)
            if ("*" in text or "?" in text) and (pattern := _pattern(text)):
                return pattern
        return Words((_folded(text),))

    def _no_value(self) -> Invalid:
        follows = self._query[self._at : self._at + 1]
        return self._unexpected(
            {"": "a value must follow", ")": "a value must come before this )"}.get(follows)
        )

    def _unexpected(self, problem: str | None = None) -> Invalid:
        found = self._query[self._at : self._at + 1]
        if found == '"' and not _VALUE.match(self._query, self._at):
            problem = 'this quote is never closed; add a "'
        elif found == "=":
            problem = "write field:value for equal, and NOT field:value for not equal"
        problem = problem or f"{found} does not belong here; remove it, or put the value in double quotes"
        return mistake(self._query, min(self._at, len(self._query.rstrip())), problem)


def _word_problem(query: str, start: int, word: str) -> str | None:
    """Each of these would otherwise be searched for as it stands, and quietly match the wrong devices."""
    bare = re.sub(r"\\.", "", word) if "\\" in word else word
    if word in _KEYWORDS:
        return f'a value must come before {word}; to search for the word, write "{word}"'
    if word.upper() in _KEYWORDS and not query[:start].rstrip().endswith(":"):
        return f'write {word.upper()} in capitals; to search for the word, write "{word}"'
    if word[0] in "'\u2018\u201c\u201e":
        return 'put a phrase in plain double quotes: "like this"'
    if ":" in bare and query[start - 1 : start].isspace():
        return "a value must come before this field; a value with a colon goes in double quotes"
    if "," in bare:
        return "write field:(a OR b) for several values; a value with a comma goes in double quotes"
    return "write - directly before the term that it negates, or use NOT" if word == "-" else None


def _pattern(word: str) -> Condition | None:
    """None if all its wildcards are escaped."""
    pieces: list[list[str | None]] = [[]]
    for character in _CHARACTER.findall(word):
        if character == "*":
            pieces.append([])
        elif character == "?":
            pieces[-1].append(None)
        else:
            pieces[-1].extend(fold(character[-1]) or " ")
    if len(pieces) == 1 and None not in pieces[0]:
        return None
    return Pattern(tuple(map(tuple, pieces))) if any(pieces) else Exists()


def _range(low: str | None, high: str | None, with_low: bool, with_high: bool) -> Condition:
    given = [bound for bound in (low, high) if bound is not None]
    if not given:
        return Exists()
    order: Literal["number", "version", "text"] = "text"
    if all(NUMBER.fullmatch(bound) for bound in given):
        order = "number"
    elif all(VERSION.fullmatch(bound) for bound in given) and any("." in bound for bound in given):
        order = "version"
    return Range(order, low, high, with_low, with_high)


def _tries_every_value(condition: Condition) -> bool:
    if isinstance(condition, Pattern):
        return not condition.prefix
    return isinstance(condition, Range) and condition.order == "version"


def _folded(value: str) -> str:
    return fold(unescape(value[1:-1] if value[0] == '"' else value))


def unescape(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text, flags=re.DOTALL) if "\\" in text else text


def quote(value: str) -> str:
    """A value as it is written in a query."""
    if re.fullmatch(r"\w[\w.-]*", value) and value.upper() not in (*_KEYWORDS, "TO"):
        return value
    return '"' + re.sub(r'(["\\])', r"\\\1", value) + '"'


def quote_field(field: str) -> str:
    return re.sub(r"([^\w.-])", r"\\\1", field)
