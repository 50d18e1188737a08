"""How an update changes a shadow. Objects merge, all else replaces, and null removes."""

from typing import Any, NamedTuple

from fleetward.errors import Invalid
from fleetward.limits import Limit

Json = dict[str, Any]

SECTIONS = ("desired", "reported")
DOCUMENT_DEPTH = Limit("document_depth", 16, "levels of nesting in a shadow or in attributes")


def check_patch(patch: Any) -> None:
    if patch is None:
        return
    if not isinstance(patch, dict):
        raise Invalid("a shadow's state must be an object with desired, reported or both")
    for section, content in patch.items():
        if section not in SECTIONS:
            raise Invalid(f"a shadow's state holds only desired and reported, not {section[:50]!r}")
        if content is not None and not isinstance(content, dict):
            raise Invalid(f"a shadow's {section} state must be an object, or null to remove it")
        check_document(content or {}, null_items=False)


def check_document(
    document: Json | list[Any], depth: int = 1, null_items: bool = True, deepest: Limit = DOCUMENT_DEPTH
) -> None:
    deepest.check(depth)
    for value in document if isinstance(document, list) else document.values():
        kind = type(value)
        if kind is str:
            continue
        if kind is dict or kind is list:
            check_document(value, depth + 1, null_items, deepest)
        elif value is None and not null_items and isinstance(document, list):
            raise Invalid("an array in a shadow may not hold null")
        elif kind is float and value - value != 0:
            raise Invalid(f"{value} is not a JSON number")


def merge(document: Json, patch: Json) -> Json:
    """Leaves both as they are."""
    merged = dict(document)
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict):
            old = merged.get(key)
            merged[key] = merge(old if isinstance(old, dict) else {}, value)
        else:
            merged[key] = value
    return merged


def apply(state: Json, patch: Json | None) -> Json:
    """An empty section is dropped, while an empty object inside one stays."""
    return {} if patch is None else {name: part for name, part in merge(state, patch).items() if part}


def delta(desired: Json, reported: Json) -> Json:
    """What is desired and not reported. Arrays are compared whole."""
    difference = {}
    for key, value in desired.items():
        other = reported.get(key)
        if isinstance(value, dict) and isinstance(other, dict):
            if nested := delta(value, other):
                difference[key] = nested
        elif not _same(value, other):
            difference[key] = value
    return difference


def _same(one: Any, other: Any) -> bool:
    """Python holds that true equals 1. JSON does not."""
    if one != other:
        return False
    if isinstance(one, list):
        return all(map(_same, one, other))
    if isinstance(one, dict):
        return all(_same(value, other[key]) for key, value in one.items())
    return isinstance(one, bool) == isinstance(other, bool)


# Stamps say when each leaf was written, in seconds. They mirror the state, except that a number
# stands for everything below it, so a shadow written at one go needs just one.
Stamps = int | dict[str, Any]


def restamp(stamps: Stamps, state: Json, patch: Json, now: int) -> Stamps:
    """The stamps of `state`, which is the result of `patch`."""
    result = {}
    for key, value in state.items():
        old = stamps if isinstance(stamps, int) else stamps.get(key, now)
        if key not in patch:
            result[key] = old
        else:
            result[key] = restamp(old, value, patch[key], now) if isinstance(value, dict) else now
    return now if all(stamp == now for stamp in result.values()) else result


def metadata(value: Any, stamps: Stamps) -> Any:
    """Mirrors `value`, with `{"timestamp": seconds}` for each leaf."""
    if isinstance(value, dict):
        return {
            key: metadata(item, stamps if isinstance(stamps, int) else stamps[key])
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [metadata(item, stamps) for item in value]
    return {"timestamp": stamps}


class Shadow(NamedTuple):
    state: Json
    stamps: Stamps
    version: int
    updated_at: int

    @property
    def desired(self) -> Json:
        return self.state.get("desired") or {}

    @property
    def reported(self) -> Json:
        return self.state.get("reported") or {}

    @property
    def delta(self) -> Json:
        return delta(self.desired, self.reported)

    @property
    def metadata(self) -> Json:
        return dict(metadata(self.state, self.stamps))

    @property
    def delta_metadata(self) -> Json:
        difference = self.delta
        return dict(metadata({"desired": difference}, self.stamps)["desired"]) if difference else {}
