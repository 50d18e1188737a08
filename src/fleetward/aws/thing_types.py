"""AWS's operations on thing types."""

from contextlib import suppress

from fleetward.aws.shapes import (
    MAX_PAGE,
    AwsName,
    Json,
    PageSize,
    Shape,
    Tag,
    arn,
    compact,
    page_by_name,
    seconds,
)
from fleetward.aws.tags import Tags
from fleetward.errors import AlreadyExists, Conflict, NotFound
from fleetward.fleet import DeviceType, Fleet, TypeDetails
from fleetward.storage import Storage, Transaction


class ThingTypeProperties(Shape):
    thing_type_description: str | None = None
    searchable_attributes: list[str] | None = None
    mqtt5_configuration: Json | None = None

    def over(self, old: TypeDetails) -> TypeDetails:
        given = self.model_dump(by_alias=True, exclude_none=True)
        description = given.pop("thingTypeDescription", old.description)
        return TypeDetails(description=description, properties=old.properties | given)


_NO_PROPERTIES = ThingTypeProperties()


class ThingTypes:
    def __init__(self, storage: Storage, fleet: Fleet, tags: Tags) -> None:
        self._state = storage.state
        self._types = fleet.types
        self._tags = tags

    async def create_thing_type(
        self,
        thing_type_name: AwsName,
        thing_type_properties: ThingTypeProperties = _NO_PROPERTIES,
        tags: tuple[Tag, ...] = (),
    ) -> Json:
        details = thing_type_properties.over(TypeDetails())

        def create(tx: Transaction) -> DeviceType:
            with suppress(AlreadyExists):
                self._types.create(tx, thing_type_name, details)
                self._tags.add(tx, "thingtype", thing_type_name, tags)
            found = self._types.get(thing_type_name, tx)
            if (found.description, found.properties) != (details.description, details.properties):
                raise AlreadyExists(
                    f"the thing type {thing_type_name!r} exists already, with other properties"
                )
            return found

        return _identity(await self._state.write(create))

    def describe_thing_type(self, thing_type_name: str) -> Json:
        found = self._types.get(thing_type_name)
        return _identity(found) | _summary(found)

    async def update_thing_type(
        self, thing_type_name: str, thing_type_properties: ThingTypeProperties = _NO_PROPERTIES
    ) -> None:
        def update(tx: Transaction) -> None:
            old = self._types.get(thing_type_name, tx)
            self._types.update(tx, thing_type_name, thing_type_properties.over(old))

        await self._state.write(update)

    async def deprecate_thing_type(self, thing_type_name: str, undo_deprecate: bool = False) -> None:
        await self._state.write(lambda tx: self._types.deprecate(tx, thing_type_name, undo_deprecate))

    async def delete_thing_type(self, thing_type_name: str) -> None:
        def delete(tx: Transaction) -> None:
            if self._types.get(thing_type_name, tx).deprecated_at is None:
                raise Conflict(f"deprecate the thing type {thing_type_name!r} before deleting it")
            self._types.delete(tx, thing_type_name)

        with suppress(NotFound):
            await self._state.write(delete)

    def list_thing_types(
        self,
        next_token: str | None = None,
        max_results: PageSize = MAX_PAGE,
        thing_type_name: str | None = None,
    ) -> Json:
        types = [found for found in self._types.all() if thing_type_name in (None, found.name)]
        listed, token = page_by_name(types, lambda found: found.name, next_token, max_results)
        return {"thingTypes": [_summary(found) for found in listed], "nextToken": token}


def _identity(found: DeviceType) -> Json:
    return {
        "thingTypeName": found.name,
        "thingTypeArn": arn("thingtype", found.name),
        "thingTypeId": str(found.id),
    }


def _summary(found: DeviceType) -> Json:
    return {
        "thingTypeName": found.name,
        "thingTypeArn": arn("thingtype", found.name),
        "thingTypeProperties": compact(
            {"thingTypeDescription": found.description or None, **found.properties}
        ),
        "thingTypeMetadata": compact(
            {
                "deprecated": found.deprecated_at is not None,
                "deprecationDate": seconds(found.deprecated_at),
                "creationDate": seconds(found.created_at),
            }
        ),
    }
