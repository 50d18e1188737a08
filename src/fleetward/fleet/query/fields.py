"""The fields that a query may name."""

import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches

from fleetward.errors import Invalid
from fleetward.fleet.query.syntax import mistake
from fleetward.fleet.query.tree import Node, terms

GROUP_FIELD = "thingGroupNames"

#: A field that ends in a dot is followed by a key of the user's own.
DEVICE_FIELDS = {
    "thingName": "The device's name",
    "thingId": "The device's id",
    "thingTypeName": "The device's type",
    GROUP_FIELD: "A group that holds the device, directly or through a child group",
    "attributes.": "An attribute",
    "shadow.reported.": "A value that the device reported",
    "shadow.desired.": "A value that is desired of the device",
    "shadow.delta.": "A desired value that the device has not reported",
    "shadow.metadata.": "When a shadow value was written",
    "shadow.hasDelta": "Whether the desired and the reported state differ",
    "shadow.name.": "The same fields of a named shadow",
    "connectivity.connected": "Whether the device is connected",
    "connectivity.timestamp": "When it last connected or disconnected, in epoch milliseconds",
    "connectivity.disconnectReason": "Why it last disconnected",
}
GROUP_FIELDS = ("thingGroupName", "description", "attributes.", "parentGroupNames")

#: The words of the native API, for the fields that keep AWS's names in queries.
PLAIN_WORDS = {
    "name": "thingName",
    "device": "thingName",
    "id": "thingId",
    "type": "thingTypeName",
    "group": GROUP_FIELD,
    "groups": GROUP_FIELD,
    "connected": "connectivity.connected",
}

_NAMED_SHADOW = re.compile(r"^shadow\.name\.[^.]+\.(?!name\.)")


def as_classic(field: str) -> str:
    """The field of the classic shadow that corresponds to a field of a named one."""
    return _NAMED_SHADOW.sub("shadow.", field)


def field_problem(field: str, known: Iterable[str]) -> tuple[str, str | None] | None:
    """What is wrong with the field, if anything, and the field that was probably meant."""
    known = [name for name in known if name != "shadow.name."]
    plain = as_classic(field)
    if "*" in field and not field.strip("*").rpartition(".")[2]:
        return f"{field} is not a field, since wildcards work only in values", None
    if any(plain.startswith(name) and plain != name if name[-1] == "." else plain == name for name in known):
        return None
    if field.startswith("shadow.name."):
        return f"{field} is not a field; a named shadow's look like shadow.name.NAME.reported.KEY", None
    guess = _guess(field, known)
    return f"{field} is not a field; did you mean {guess}?", guess


def check_fields(query: str, node: Node, known: Mapping[str, str] | tuple[str, ...]) -> None:
    checked: set[str | None] = {None}
    for term in terms(node):
        if term.field not in checked and (problem := field_problem(term.field or "", known)):
            raise mistake(query, term.at, problem[0], suggestion=problem[1])
        checked.add(term.field)


def resolve_field(name: str, known: Iterable[str]) -> str:
    """The field to split or count by, which may also be given as `group`, `type` or `name`."""
    field = PLAIN_WORDS.get(name, name)
    if problem := field_problem(field, known):
        raise Invalid(problem[0], suggestion=problem[1])
    return field


def _guess(field: str, known: list[str]) -> str:
    if PLAIN_WORDS.get(field.lower()) in known:
        return PLAIN_WORDS[field.lower()]
    parts = field[:200].split(".")
    candidates = {name.lower(): name for name in known if name[-1] != "."}
    for name in known:
        if name[-1] == ".":
            candidate = name + (".".join(parts[name.count(".") :]) or "KEY")
            candidates[candidate.lower()] = candidate
    if parts[0] in ("reported", "desired", "delta"):
        return f"shadow.{field}"
    if close := get_close_matches(field[:200].lower(), candidates, 1, 0.8):
        return candidates[close[0]]
    if parts[0] == "shadow" and len(parts) > 1:
        return "shadow.reported." + ".".join(parts[1:])
    return f"attributes.{field}"
