"""AWS's presigned-URL placeholders in a job document."""

import json
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

from fleetward.limits import Limit

PLACEHOLDERS = Limit("document_placeholders", 100, "different placeholders in a rollout's document")

_PLACEHOLDER = re.compile(r'\$\{aws:iot:s3-presigned-url(?:-v2)?:([^${}"\\]{1,2048})\}')


def locations(document: dict[str, Any]) -> set[str]:
    found = set(_PLACEHOLDER.findall(json.dumps(document, ensure_ascii=False)))
    PLACEHOLDERS.check(len(found))
    return found


def file_name(location: str) -> str:
    """The last part of the object's key, by which the artifact is found."""
    return unquote(location.partition("?")[0].rpartition("/")[2])


def resolve(document: dict[str, Any], url_for: Callable[[str], str]) -> dict[str, Any]:
    text, count = _PLACEHOLDER.subn(
        lambda match: json.dumps(url_for(match[1]))[1:-1], json.dumps(document, ensure_ascii=False)
    )
    return json.loads(text) if count else dict(document)
