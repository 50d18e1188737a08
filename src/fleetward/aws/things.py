"""AWS's operations on things."""

from pyroaring import BitMap

from fleetward.aws.attributes import NO_ATTRIBUTES, AttributePayload, as_text
from fleetward.aws.shapes import MAX_PAGE, AwsName, Json, PageSize, arn, compact, page_of_ids
from fleetward.errors import AlreadyExists, Invalid
from fleetward.fleet import Device, DeviceEdit, Fleet, NewDevice, check_version, quote, quote_field
from fleetward.storage import Storage, Transaction


class Things:
    def __init__(self, storage: Storage, fleet: Fleet) -> None:
        self._state = storage.state
        self._fleet = fleet

    async def create_thing(
        self,
        thing_name: AwsName,
        thing_type_name: str | None = None,
        attribute_payload: AttributePayload = NO_ATTRIBUTES,
    ) -> Json:
        new = NewDevice(name=thing_name, type=thing_type_name, attributes=attribute_payload.initial)

        def create(tx: Transaction) -> Device:
            if new.type is not None:
                self._fleet.types.get(new.type, tx)
            if not self._fleet.devices.find(tx, [thing_name]):
                return self._fleet.devices.create(tx, new)
            old = self._fleet.devices.get(thing_name, tx)
            if (old.type, as_text(old.attributes)) != (new.type, new.attributes):
                raise AlreadyExists(
                    f"the thing {thing_name!r} exists already, with another type or attributes"
                )
            return old

        device = await self._state.write(create)
        return {"thingName": thing_name, "thingArn": arn("thing", thing_name), "thingId": str(device.id)}

    def describe_thing(self, thing_name: str) -> Json:
        device = self._fleet.devices.get(thing_name)
        return _summary(device) | {"thingId": str(device.id), "defaultClientId": thing_name}

    async def update_thing(
        self,
        thing_name: str,
        thing_type_name: str | None = None,
        attribute_payload: AttributePayload = NO_ATTRIBUTES,
        expected_version: int | None = None,
        remove_thing_type: bool = False,
    ) -> None:
        if remove_thing_type and thing_type_name:
            raise Invalid("give thingTypeName or removeThingType, not both")
        typed: Json = {"type": thing_type_name} if thing_type_name or remove_thing_type else {}
        edit = DeviceEdit(
            attributes=attribute_payload.patch,
            merge=attribute_payload.merge,
            version=expected_version,
            **typed,
        )

        def update(tx: Transaction) -> None:
            if thing_type_name:
                self._fleet.types.get(thing_type_name, tx)
            self._fleet.devices.update(tx, thing_name, edit)

        await self._state.write(update)

    async def delete_thing(self, thing_name: str, expected_version: int | None = None) -> None:
        def delete(tx: Transaction) -> None:
            for device in self._fleet.devices.read(self._fleet.devices.find(tx, [thing_name]).values(), tx):
                check_version(f"the thing {thing_name!r}", device.version, expected_version)
                self._fleet.devices.delete(tx, [device.id], keep_shadows=True)

        await self._state.write(delete)

    def list_things(
        self,
        next_token: str | None = None,
        max_results: PageSize = MAX_PAGE,
        attribute_name: str | None = None,
        attribute_value: str | None = None,
        thing_type_name: str | None = None,
        use_prefix_attribute_value: bool = False,
    ) -> Json:
        def matches(device: Device) -> bool:
            if thing_type_name and device.type != thing_type_name:
                return False
            value = as_text(device.attributes).get(attribute_name or "")
            if not attribute_name or value is None or attribute_value is None:
                return not attribute_name or value is not None
            return (
                value.startswith(attribute_value) if use_prefix_attribute_value else value == attribute_value
            )

        # The index ignores case and splits words, so it only narrows the search down.
        terms = [f"thingTypeName:{quote(thing_type_name)}"] if thing_type_name else []
        if attribute_name:
            exact = attribute_value and attribute_value.strip() and not use_prefix_attribute_value
            value = quote(attribute_value or "") if exact else "*"
            terms.append(f"attributes.{quote_field(attribute_name)}:{value}")
        candidates = self._fleet.search.match(" ".join(terms) or "*")
        found: dict[int, Device] = {}
        token = next_token
        while len(found) <= max_results:
            ids, token = page_of_ids(candidates, token, max_results + 1)
            found |= {device.id: device for device in self._fleet.devices.read(ids) if matches(device)}
            if token is None:
                break
        ids, token = page_of_ids(BitMap(found), None, max_results)
        return {"things": [_summary(found[device]) for device in ids], "nextToken": token}


def _summary(device: Device) -> Json:
    return compact(
        {
            "thingName": device.name,
            "thingArn": arn("thing", device.name),
            "thingTypeName": device.type,
            "attributes": as_text(device.attributes),
            "version": device.version,
        }
    )
