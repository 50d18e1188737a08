"""Suggests the field or the value that is being typed at the end of a query."""

import re
from collections.abc import Callable, Mapping
from typing import Literal

from pydantic import Field

from fleetward.fleet.query.fields import PLAIN_WORDS, as_classic, field_problem
from fleetward.fleet.query.syntax import quote, quote_field, unescape
from fleetward.values import Value

_TOKEN = re.compile(r'"(?:\\.|[^"\\])*"?|(?:\\.|[^\s\\:()<>="])+|[<>]=?|\S', re.DOTALL)


class Suggestion(Value):
    text: str
    kind: Literal["field", "value"]
    description: str = ""
    count: int | None = Field(None, description="Devices that have the value.")


class Completions(Value):
    start: int = Field(description="A suggestion replaces the text from here to its end.")
    suggestions: list[Suggestion]


def complete(
    text: str,
    limit: int,
    known: Mapping[str, str],
    fields: Callable[[], list[str]],
    values: Callable[[str, str, int], list[tuple[str, int]]],
) -> Completions:
    tokens = list(_TOKEN.finditer(text))
    start = len(text)
    if tokens and tokens[-1].end() == len(text) and tokens[-1][0][0] not in ":()<>=":
        start = tokens.pop().start()
    field = _field_in_force([token[0] for token in tokens])
    if field is None:
        start += len(text[start:]) - len(text[start:].lstrip("-!"))
        suggestions = _suggest_fields(unescape(text[start:]).lower(), known, fields())
    elif field_problem(field, known):
        suggestions = []
    else:
        found = values(field, unescape(text[start:].strip('"')), limit)
        suggestions = [Suggestion(text=quote(value), kind="value", count=count) for value, count in found]
    return Completions(start=start, suggestions=suggestions[:limit])


def _field_in_force(tokens: list[str]) -> str | None:
    """The field just before the end, or that of the open parenthesis around it."""
    scopes: list[str | None] = [None]
    field = None
    for before, token in zip(["", *tokens], tokens, strict=False):
        if token == "(":
            scopes.append(field or scopes[-1])
        elif token == ")" and len(scopes) > 1:
            scopes.pop()
        if token[0] not in ":<>":
            field = None
        elif field is None:
            field = unescape(before.lstrip("-!"))
    return field or scopes[-1]


def _suggest_fields(typed: str, known: Mapping[str, str], fields: list[str]) -> list[Suggestion]:
    fields = sorted({*fields, *(name for name in known if name[-1] != ".")})
    meant = {field for word, field in PLAIN_WORDS.items() if word.startswith(typed)}
    found = [field for field in fields if typed in field.lower() or field in meant]
    found.sort(key=lambda field: not (field in meant or field.lower().startswith(typed)))
    return [
        Suggestion(text=f"{quote_field(field)}:", kind="field", description=_describe(field, known))
        for field in found[:1000]
    ]


def _describe(field: str, known: Mapping[str, str]) -> str:
    return next((text for name, text in known.items() if as_classic(field).startswith(name)), "")
