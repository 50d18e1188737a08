"""What AWS's operations share: request shapes, names, ARNs, times and pages."""

import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel
from pyroaring import AbstractBitMap

from fleetward.access import Principal
from fleetward.errors import Invalid
from fleetward.fleet import page
from fleetward.times import SECOND

Json = dict[str, Any]
Item = TypeVar("Item")

ARN_PREFIX = "arn:aws:iot:us-east-1:000000000000:"
MAX_PAGE = 250

AwsName = Annotated[str, Field(pattern=r"^[a-zA-Z0-9:_-]{1,128}$")]
PageSize = Annotated[int, Field(ge=1, le=MAX_PAGE)]


class Shape(BaseModel):
    """A structure in a request. Its fields are AWS's members, in snake case."""

    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", frozen=True)


class Tag(Shape):
    key: str = Field(alias="Key", min_length=1, max_length=128, pattern=r"^[^\x00]*$")
    value: str = Field("", alias="Value", max_length=256, pattern=r"^[^\x00]*$")


@dataclass(frozen=True)
class Caller:
    """A handler gets this by naming a parameter `caller`."""

    principal: Principal
    base_url: str


def arn(kind: str, name: str) -> str:
    return f"{ARN_PREFIX}{kind}/{name}"


def parse_arn(text: str, *kinds: str) -> tuple[str, str]:
    """The kind and name. Any region and account pass, so that scripts may keep the ARNs that they build."""
    match = re.fullmatch(r"arn:[\w-]+:iot:[^:]*:[^:]*:(\w+)/(.+)", text)
    if not match or match[1] not in kinds:
        raise Invalid(f"{text!r} is not the ARN of a {' or '.join(kinds)}")
    return match[1], match[2]


def seconds(instant: int | None) -> float | None:
    """A time in the control API."""
    return None if instant is None else instant // 1000 * 1000 / SECOND


def compact(members: Json) -> Json:
    """Leaves out the members that are None."""
    return {name: value for name, value in members.items() if value is not None}


def page_by_name(
    items: Sequence[Item], name: Callable[[Item], str], token: str | None, size: int
) -> tuple[Sequence[Item], str | None]:
    """A page of items that are sorted by name, and the next token. Changes between pages skip nothing."""
    try:
        start = bisect_right(items, bytes.fromhex(token).decode(), key=name) if token else 0
    except ValueError:
        raise Invalid("nextToken is not one that this operation gave") from None
    found = items[start : start + size]
    return found, name(found[-1]).encode().hex() if start + size < len(items) else None


def page_of_ids(ids: AbstractBitMap, token: str | None, size: int) -> tuple[list[int], str | None]:
    if token and not re.fullmatch(r"[0-9]{1,9}", token):
        raise Invalid("nextToken is not one that this operation gave")
    found = page(ids, size, after=int(token or 0))
    return found, str(found[-1]) if found and found[-1] != ids.max() else None
