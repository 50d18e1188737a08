"""Demo things. They carry an attribute of ours, so deleting them spares a real thing of a like name."""

import re

from fleetward.aws_account.account import Account, Refused, each
from fleetward.errors import Invalid

_ATTRIBUTE = "fleetward_demo"


async def create_seeds(account: Account, prefix: str, count: int) -> int:
    """Makes `prefix0` and so on, and returns how many were new. Things that exist are left alone."""
    if not re.fullmatch(r"[a-zA-Z0-9:_-]{1,128}", f"{prefix}{count - 1}"):
        raise Invalid(
            f"{prefix!r} cannot begin a thing's name, which is up to 128 letters, digits, :, _ and -"
        )
    existing = {name async for page in account.thing_names() for name in page if name.startswith(prefix)}
    created = 0

    async def create(number: int) -> None:
        nonlocal created
        # A thing without a type has room for three attributes, and one is left for a marker.
        attributes = {_ATTRIBUTE: "true", "site": ("north", "east", "south", "west")[number % 4]}
        try:
            await account.call(
                "CreateThing", thingName=f"{prefix}{number}", attributePayload={"attributes": attributes}
            )
            created += 1
        except Refused as error:
            if error.name != "ResourceAlreadyExistsException":
                raise

    await each((number for number in range(count) if f"{prefix}{number}" not in existing), create)
    return created


async def find_seeds(account: Account, prefix: str) -> list[str]:
    return [
        thing["thingName"]
        async for page in account.pages("ListThings", "things")
        for thing in page
        if _ATTRIBUTE in thing.get("attributes", {})
        and re.fullmatch(rf"{re.escape(prefix)}\d+", thing["thingName"])
    ]


async def delete_seeds(account: Account, names: list[str]) -> None:
    async def delete(name: str) -> None:
        # A shadow outlives its thing.
        await account.find("DeleteThingShadow", thingName=name)
        await account.find("DeleteThing", thingName=name)

    await each(names, delete)
