"""AWS's operations on static and dynamic thing groups, and their members."""

from collections.abc import Sequence
from contextlib import suppress

from fleetward.aws.attributes import NO_ATTRIBUTES, AttributePayload, as_text
from fleetward.aws.index import QUERY_VERSION, THINGS, ThingIndex, query_errors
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
    page_of_ids,
    parse_arn,
    seconds,
)
from fleetward.aws.tags import Tags
from fleetward.errors import AlreadyExists, Invalid, NotFound
from fleetward.fleet import Fleet, Group, GroupEdit, NewGroup
from fleetward.storage import Storage, Transaction


class GroupProperties(Shape):
    thing_group_description: str | None = None
    attribute_payload: AttributePayload = NO_ATTRIBUTES

    def new(self, name: str, parent: str | None = None, query: str | None = None) -> NewGroup:
        description, attributes = self.thing_group_description or "", self.attribute_payload.initial
        return NewGroup(name=name, parent=parent, query=query, description=description, attributes=attributes)

    def edit(self, version: int | None, query: str | None = None) -> GroupEdit:
        return GroupEdit(
            query=query,
            description=self.thing_group_description,
            attributes=self.attribute_payload.patch,
            merge=self.attribute_payload.merge,
            version=version,
        )


_NO_PROPERTIES = GroupProperties()


class ThingGroups:
    def __init__(self, storage: Storage, fleet: Fleet, tags: Tags) -> None:
        self._state = storage.state
        self._fleet = fleet
        self._groups = fleet.groups
        self._tags = tags

    async def create_thing_group(
        self,
        thing_group_name: AwsName,
        parent_group_name: str | None = None,
        thing_group_properties: GroupProperties = _NO_PROPERTIES,
        tags: tuple[Tag, ...] = (),
    ) -> Json:
        return _identity(
            await self._create(thing_group_properties.new(thing_group_name, parent_group_name), tags)
        )

    async def create_dynamic_thing_group(
        self,
        thing_group_name: AwsName,
        query_string: str,
        thing_group_properties: GroupProperties = _NO_PROPERTIES,
        index_name: ThingIndex = THINGS,
        query_version: str = QUERY_VERSION,
        tags: tuple[Tag, ...] = (),
    ) -> Json:
        with query_errors():
            group = await self._create(thing_group_properties.new(thing_group_name, query=query_string), tags)
        return _identity(group) | _query(group)

    def describe_thing_group(self, thing_group_name: str) -> Json:
        tree = self._groups.tree()
        group = tree.get(thing_group_name)
        properties = {
            "thingGroupDescription": group.description or None,
            "attributePayload": {"attributes": as_text(group.attributes)} if group.attributes else None,
        }
        metadata = {
            "parentGroupName": group.parent,
            "rootToParentThingGroups": [_reference(name) for name in tree.ancestors(group.name)[::-1]]
            or None,
            "creationDate": seconds(group.created_at),
        }
        return {
            **_identity(group),
            **({} if group.query is None else _query(group) | {"status": "ACTIVE"}),
            "version": group.version,
            "thingGroupProperties": compact(properties),
            "thingGroupMetadata": compact(metadata),
        }

    async def update_thing_group(
        self,
        thing_group_name: str,
        thing_group_properties: GroupProperties,
        expected_version: int | None = None,
    ) -> Json:
        return await self._update(thing_group_name, thing_group_properties.edit(expected_version))

    async def update_dynamic_thing_group(
        self,
        thing_group_name: str,
        thing_group_properties: GroupProperties,
        expected_version: int | None = None,
        index_name: ThingIndex = THINGS,
        query_string: str | None = None,
        query_version: str = QUERY_VERSION,
    ) -> Json:
        with query_errors():
            return await self._update(
                thing_group_name, thing_group_properties.edit(expected_version, query_string)
            )

    async def delete_thing_group(self, thing_group_name: str, expected_version: int | None = None) -> None:
        with suppress(NotFound):
            await self._state.write(lambda tx: self._groups.delete(tx, thing_group_name, expected_version))

    delete_dynamic_thing_group = delete_thing_group

    def list_thing_groups(
        self,
        next_token: str | None = None,
        max_results: PageSize = MAX_PAGE,
        parent_group: str | None = None,
        name_prefix_filter: str = "",
        recursive: bool = True,
    ) -> Json:
        tree = self._groups.tree()
        if parent_group is not None:
            tree.get(parent_group)

        def is_below(group: Group) -> bool:
            if not recursive:
                return group.parent == parent_group
            return parent_group is None or parent_group in tree.ancestors(group.name)

        names = [
            name
            for name, group in tree.groups.items()
            if name.startswith(name_prefix_filter) and is_below(group)
        ]
        return _page(names, next_token, max_results)

    def list_thing_groups_for_thing(
        self, thing_name: str, next_token: str | None = None, max_results: PageSize = MAX_PAGE
    ) -> Json:
        names = self._groups.of_device(self._fleet.names.require(thing_name), inherited=False)
        return _page(names, next_token, max_results)

    def list_things_in_thing_group(
        self,
        thing_group_name: str,
        recursive: bool = False,
        next_token: str | None = None,
        max_results: PageSize = MAX_PAGE,
    ) -> Json:
        ids, token = page_of_ids(self._groups.members(thing_group_name, recursive), next_token, max_results)
        return {"things": [name for name in self._fleet.names.names_of(ids) if name], "nextToken": token}

    async def add_thing_to_thing_group(
        self,
        thing_group_name: str | None = None,
        thing_group_arn: str | None = None,
        thing_name: str | None = None,
        thing_arn: str | None = None,
        override_dynamic_groups: bool = False,
    ) -> None:
        group = _named(thing_group_name, thing_group_arn, "thinggroup")
        await self.update_thing_groups_for_thing(_named(thing_name, thing_arn, "thing"), (group,))

    async def remove_thing_from_thing_group(
        self,
        thing_group_name: str | None = None,
        thing_group_arn: str | None = None,
        thing_name: str | None = None,
        thing_arn: str | None = None,
    ) -> None:
        group = _named(thing_group_name, thing_group_arn, "thinggroup")
        await self.update_thing_groups_for_thing(_named(thing_name, thing_arn, "thing"), (), (group,))

    async def update_thing_groups_for_thing(
        self,
        thing_name: str,
        thing_groups_to_add: tuple[str, ...] = (),
        thing_groups_to_remove: tuple[str, ...] = (),
        override_dynamic_groups: bool = False,
    ) -> None:
        def move(tx: Transaction) -> None:
            device = [self._fleet.devices.get(thing_name, tx).id]
            for name in thing_groups_to_add:
                self._groups.add(tx, name, device)
            for name in thing_groups_to_remove:
                self._groups.remove(tx, name, device)

        await self._state.write(move)

    async def _create(self, new: NewGroup, tags: Sequence[Tag]) -> Group:
        def create(tx: Transaction) -> Group:
            old = self._groups.tree(tx).groups.get(new.name)
            if old is None:
                self._tags.add(tx, "thinggroup", new.name, tags)
                return self._groups.create(tx, new)
            if any(getattr(old, field) != value for field, value in new):
                raise AlreadyExists(f"the thing group {new.name!r} exists already, with other properties")
            return old

        return await self._state.write(create)

    async def _update(self, name: str, edit: GroupEdit) -> Json:
        group = await self._state.write(lambda tx: self._groups.update(tx, name, edit))
        return {"version": group.version}


def _named(name: str | None, given_arn: str | None, kind: str) -> str:
    if not name and not given_arn:
        raise Invalid(f"give the name or the ARN of the {kind}")
    return name or parse_arn(given_arn or "", kind)[1]


def _identity(group: Group) -> Json:
    return {
        "thingGroupName": group.name,
        "thingGroupArn": arn("thinggroup", group.name),
        "thingGroupId": str(group.id),
    }


def _query(group: Group) -> Json:
    return {"indexName": THINGS, "queryString": group.query, "queryVersion": QUERY_VERSION}


def _reference(name: str) -> Json:
    return {"groupName": name, "groupArn": arn("thinggroup", name)}


def _page(names: list[str], token: str | None, size: int) -> Json:
    listed, token = page_by_name(sorted(names), str, token, size)
    return {"thingGroups": [_reference(name) for name in listed], "nextToken": token}
