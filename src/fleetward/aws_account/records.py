"""Notes that are kept in the account, each as the description of a thing group that we made."""

import json
from contextlib import suppress

from fleetward.aws_account.account import Json

_OPENING = "Made by fleetward aws, which needs this text as it is: "


def properties(record: Json) -> Json:
    return {"thingGroupDescription": _OPENING + json.dumps(record)}


def read(group: Json) -> Json | None:
    """None if the group, as DescribeThingGroup gives it, is somebody else's."""
    description = group.get("thingGroupProperties", {}).get("thingGroupDescription", "")
    if description.startswith(_OPENING):
        with suppress(ValueError):
            return dict(json.loads(description.removeprefix(_OPENING)))
    return None
