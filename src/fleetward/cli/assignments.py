"""Values given on the command line as KEY=VALUE, or as a JSON object."""

import json
from typing import Annotated, Any

import typer

from fleetward.errors import Invalid

Attributes = Annotated[
    list[str] | None,
    typer.Option("--attribute", "-a", metavar="KEY=VALUE", help="Set an attribute. May be repeated."),
]


def assignments(given: list[str] | None) -> dict[str, Any]:
    """Dots in a key nest. `null` removes a key where the values are merged."""
    result: dict[str, Any] = {}
    for text in given or ():
        if text.lstrip().startswith("{"):
            result |= _object(text)
            continue
        key, equals, value = text.partition("=")
        if not key or not equals:
            raise Invalid(f"{text!r} is neither KEY=VALUE nor a JSON object")
        *parents, last = key.split(".")
        place = result
        for parent in parents:
            place = place.setdefault(parent, {})
            if not isinstance(place, dict):
                raise Invalid(f"{parent} is given both a value and keys of its own")
        place[last] = _value(value)
    return result


def _object(text: str) -> Any:
    try:
        return json.loads(text, parse_constant=str)
    except ValueError as error:
        raise Invalid(f"{text!r} is not valid JSON: {error}") from None


def _value(text: str) -> Any:
    """JSON, except that what would not be written back the same, such as `1.10` or `007`, stays text."""
    try:
        value = json.loads(text, parse_constant=str)
    except ValueError:
        return text
    return text if isinstance(value, int | float) and json.dumps(value) != text else value
