"""The base of the frozen values that cross packages and the API, and their time fields."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainSerializer, WithJsonSchema

from fleetward import times
from fleetward.errors import Invalid


class Value(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", json_schema_serialization_defaults_required=True)


def _instant(given: Any) -> Any:
    try:
        return times.parse_instant(given) if isinstance(given, str) else given
    except Invalid as error:
        raise ValueError(error.message) from None


def _seconds(given: Any) -> float:
    try:
        return times.parse_duration(given) / times.SECOND
    except Invalid as error:
        raise ValueError(error.message) from None


#: Microseconds since 1970 in Python, ISO 8601 in JSON.
Instant = Annotated[
    int,
    BeforeValidator(_instant),
    PlainSerializer(times.format_instant, return_type=str, when_used="json"),
    WithJsonSchema({"type": "string", "format": "date-time"}),
]

#: Seconds in Python and in answers. Requests may also spell it as text, such as `5m`.
Seconds = Annotated[float, BeforeValidator(_seconds, json_schema_input_type=float | str)]


def is_deeper(data: Any, levels: int) -> bool:
    """Whether dicts and lists nest beyond so many levels. It does not recurse."""
    level = [data] if isinstance(data, dict | list) else []
    for _ in range(levels):
        inner = (part for outer in level for part in (outer.values() if isinstance(outer, dict) else outer))
        level = [part for part in inner if isinstance(part, dict | list)]
    return bool(level)
