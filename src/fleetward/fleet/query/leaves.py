"""The searchable values of a JSON document, and the forms in which they are compared."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

Leaf = str | int | float

NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?")


def leaves(document: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Leaf]]:
    """Nested keys join with dots. Each scalar of an array counts; nulls and objects in arrays do not."""
    for key, value in document.items():
        if isinstance(value, dict):
            yield from leaves(value, f"{prefix}{key}.")
        else:
            for leaf in scalars(value):
                yield prefix + key, leaf


def leaves_at(value: Any, path: str) -> Iterator[Leaf]:
    """Those of one field. `path` is the rest of its name, such as `.power.level`; a key may hold dots too."""
    if not isinstance(value, dict):
        yield from () if path else scalars(value)
    elif path.startswith("."):
        end = 0
        while end < len(path):
            end = f"{path}.".index(".", end + 1)
            if (key := path[1:end]) in value:
                yield from leaves_at(value[key], path[end:])


def scalars(value: Any) -> list[Leaf]:
    items = value if isinstance(value, list) else [value]
    return [
        ("true" if item else "false") if isinstance(item, bool) else item
        for item in items
        if isinstance(item, Leaf)
    ]


def spell(value: Leaf) -> str:
    """Equal numbers are spelled alike."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def fold(text: str) -> str:
    """Case and the kind of white space between words do not count."""
    return " ".join(text.casefold().split())


def number_in(text: str) -> float | None:
    return float(text) if NUMBER.fullmatch(text) else None
