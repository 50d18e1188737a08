"""Paths into properties, such as `users[0].age`."""

import functools
import re
from typing import Any

_PART = re.compile(r"\[(\d{1,9})\]|([^.\[\]]+)")


@functools.lru_cache(maxsize=4096)
def _parts(path: str) -> tuple[int | str, ...]:
    return tuple(key or int(index) for index, key in _PART.findall(path))


def lookup(data: Any, path: str) -> Any:
    """What is at the path, or None."""
    for part in _parts(path):
        if isinstance(part, int):
            data = data[part] if isinstance(data, list) and part < len(data) else None
        else:
            data = data.get(part) if isinstance(data, dict) else None
    return data


def nest(path: str, value: Any) -> dict[str, Any]:
    """`a.b` and 1 give `{"a": {"b": 1}}`."""
    first, dot, rest = path.partition(".")
    return {first: nest(rest, value) if dot else value}
