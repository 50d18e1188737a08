"""Attributes: a JSON object of the user's own on a device or a group."""

from typing import Any

from fleetward.errors import VersionConflict
from fleetward.fleet.rows import dump
from fleetward.fleet.shadow_rules import Json, check_document, merge
from fleetward.limits import Limit

ATTRIBUTES_SIZE = Limit(
    "attributes_size", 65_536, "characters of JSON in the attributes of a device or group"
)


def encode_document(value: Any, size: Limit) -> str:
    check_document([value], 0)
    text = dump(value)
    size.check(len(text))
    return text


def encode_attributes(attributes: Json) -> str:
    return encode_document(attributes, ATTRIBUTES_SIZE)


def edit_attributes(old: Json, given: Json | None, merging: bool) -> Json:
    if given is None:
        return old
    check_document(given)
    return merge(old if merging else {}, given)


def check_version(what: str, current: int, expected: int | None) -> None:
    if expected is not None and expected != current:
        raise VersionConflict(
            f"{what} is at version {current}, not {expected}; read it again", version=current
        )
