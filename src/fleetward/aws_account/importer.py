"""Copies types, things, groups, shadows and certificates into a server. It only reads the account.

Only what has changed on AWS since the last import is written, so a device that has moved to the server
keeps its newer state, and a certificate that was revoked there stays so.
"""

import asyncio
import json
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from fleetward.aws_account import records
from fleetward.aws_account.account import Account, Json, Tell, each
from fleetward.aws_account.ledger import Ledger
from fleetward.aws_account.plan import digest
from fleetward.aws_account.target import without_markers
from fleetward.client import Client
from fleetward.errors import AlreadyExists, Conflict, Invalid, LimitExceeded, NotFound
from fleetward.values import Value

KINDS = ("types", "things", "groups", "memberships", "shadows", "certificates")
_THINGS_IN_A_FILE = 50_000


class Imported(Value):
    found: dict[str, int]
    changed: dict[str, int]
    problems: list[str]


class Importer:
    def __init__(self, account: Account, client: Client, ledger: Ledger, tell: Tell) -> None:
        self._account = account
        self._client = client
        self._ledger = ledger
        self._tell = tell
        self._found: Counter[str] = Counter()
        self._changed: Counter[str] = Counter()
        self._problems: list[str] = []
        #: The ledger's notes on each of the account's things.
        self._notes: dict[str, Json] = {}
        #: The things that have connected to the server. What they report there is newer than AWS's copy.
        self._moved: set[str] = set()

    async def run(self) -> Imported:
        try:
            await self._copy_registry()
            self._tell(f"Reading the groups, shadows and certificates of {len(self._notes):,} things")
            await self._copy_groups()
            await each(self._notes, self._copy_shadows)
            await self._copy_certificates()
        finally:
            self._ledger.save()
        return Imported(
            found={kind: self._found[kind] for kind in KINDS},
            changed={kind: self._changed[kind] for kind in KINDS},
            problems=self._problems,
        )

    @contextmanager
    def _or_report(self, what: str) -> Iterator[None]:
        try:
            yield
        except (Invalid, Conflict, NotFound, LimitExceeded) as error:
            self._problems.append(f"{what}: {error.message}")

    async def _copy_registry(self) -> None:
        types = {
            listed["thingTypeName"]: _type(listed)
            for listed in await self._account.items("ListThingTypes", "thingTypes")
        }
        things = {
            thing["thingName"]: {
                "type": thing.get("thingTypeName") or None,
                "attributes": without_markers(thing.get("attributes") or {}),
            }
            for thing in await self._account.items("ListThings", "things")
        }
        self._found.update(types=len(types), things=len(things))
        self._copy_types(types)
        # No device can be given a deprecated type, so such types are opened while the things are written.
        devices = self._devices()
        given = {
            thing["type"]
            for name, thing in things.items()
            if devices.get(name, {}).get("type") != thing["type"]
        }
        closed = [
            kept for kept in self._client.devices.types() if kept["deprecated_at"] and kept["name"] in given
        ]
        try:
            self._deprecate(closed, False)
            self._copy_things(things, devices)
        finally:
            self._deprecate(closed, True)

    def _devices(self) -> dict[str, Json]:
        return {device["name"]: device for device in self._client.selections.devices("*")}

    def _deprecate(self, types: list[Json], deprecated: bool) -> None:
        for kept in types:
            details = {"description": kept["description"], "properties": kept["properties"]}
            self._client.devices.save_type(kept["name"], deprecated=deprecated, **details)

    def _copy_types(self, types: dict[str, Json]) -> None:
        kept = {found["name"]: found for found in self._client.devices.types()}
        for name, settings in types.items():
            if name not in kept or self._ledger.of("type", kept[name]).get("settings") != settings:
                with self._or_report(f"the type {name}"):
                    self._ledger.of("type", self._client.devices.save_type(name, **settings))["settings"] = (
                        settings
                    )
                    self._changed["types"] += 1

    def _copy_things(self, things: dict[str, Json], devices: dict[str, Json]) -> None:
        new = [name for name in things if name not in devices]
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "things.jsonl")
            for start in range(0, len(new), _THINGS_IN_A_FILE):
                part = new[start : start + _THINGS_IN_A_FILE]
                file.write_text("".join(json.dumps({"name": name, **things[name]}) + "\n" for name in part))
                self._changed["things"] += self._client.devices.import_file(file)["created"]
        devices = self._devices() if new else devices
        for name, thing in things.items():
            device = devices[name]
            if device["connection"]["at"]:
                self._moved.add(name)
            notes = self._notes[name] = self._ledger.of("device", device)
            before = notes.get("thing", {"type": None, "attributes": {}})
            attributes = {
                key: value
                for key, value in _patch(before["attributes"], thing["attributes"]).items()
                if device["attributes"].get(key) != value
            }
            typed = {} if thing["type"] in (before["type"], device["type"]) else {"type": thing["type"]}
            with self._or_report(f"the thing {name}"):
                if attributes or typed:
                    self._client.devices.update(name, attributes=attributes, **typed)
                    self._changed["things"] += 1
                notes["thing"] = thing

    async def _copy_groups(self) -> None:
        groups: list[Json] = []

        async def describe(listed: Json) -> None:
            group = await self._account.find("DescribeThingGroup", thingGroupName=listed["groupName"])
            if group and not records.read(group):
                groups.append(group)

        await each(await self._account.items("ListThingGroups", "thingGroups"), describe)
        self._found["groups"] = len(groups)
        kept = {group["name"]: group for group in self._client.groups.list()}
        for group in sorted(groups, key=_creation_order):
            name, settings = group["thingGroupName"], _group(group)
            with self._or_report(f"the group {name}"):
                if name not in kept:
                    kept[name] = self._client.groups.create(name, **settings)
                    self._changed["groups"] += 1
                notes = self._ledger.of("group", kept[name])
                differs = {key: value for key, value in settings.items() if kept[name][key] != value}
                if differs and notes.get("settings") != settings:
                    self._client.groups.update(name, merge=False, **differs)
                    self._changed["groups"] += 1
                notes["settings"] = settings
                if settings["query"] is None:
                    await self._copy_members(name, notes)

    async def _copy_members(self, group: str, notes: Json) -> None:
        listed = await self._account.items(
            "ListThingsInThingGroup", "things", thingGroupName=group, recursive=False
        )
        members, before = set(listed) & self._notes.keys(), set(notes.get("members", ()))
        self._found["memberships"] += len(members)
        for change, names in (
            (self._client.groups.add, members - before),
            (self._client.groups.remove, before - members),
        ):
            if names:
                self._changed["memberships"] += change(group, {"include": sorted(names)})
        notes["members"] = sorted(members)

    async def _copy_shadows(self, thing: str) -> None:
        brought = self._notes[thing].setdefault("shadows", {})
        named = await self._account.items("ListNamedShadowsForThing", "results", thingName=thing)
        for name in {"", *named, *brought}:
            which = {"shadowName": name} if name else {}
            found = await self._account.find("GetThingShadow", thingName=thing, **which)
            state = _state(json.loads(found["payload"]).get("state") or {}) if found else {}
            self._found["shadows"] += bool(state)
            if digest(state) != brought.get(name, digest({})):
                with self._or_report(f"the shadow {name or '(classic)'} of {thing}"):
                    changed = await asyncio.to_thread(self._write_shadow, thing, name, state, name in brought)
                    self._changed["shadows"] += changed
                    brought[name] = digest(state)

    def _write_shadow(self, thing: str, name: str, state: Json, brought_before: bool) -> bool:
        kept: Json = {}
        with suppress(NotFound):
            kept = _state(self._client.shadows.get(thing, name))
        if not brought_before:
            # What the server has then came from elsewhere, or the ledger is lost. Either way it may be newer.
            state = state | kept
        elif "reported" in kept and thing in self._moved:
            state = state | {"reported": kept["reported"]}
        if patch := _patch(kept, state):
            if state:
                self._client.shadows.update(thing, patch, name)
            else:
                self._client.shadows.delete(thing, name)
        return bool(patch)

    async def _copy_certificates(self) -> None:
        holders: dict[str, str] = {}

        async def find_holder(listed: Json) -> None:
            things = await self._account.items(
                "ListPrincipalThings", "things", principal=listed["certificateArn"]
            )
            if len(things) > 1:
                self._problems.append(
                    f"the certificate {listed['certificateId']}: {len(things):,} things share it, "
                    "and here a credential acts for one device; issue each its own"
                )
            elif things and things[0] in self._notes:
                holders[listed["certificateId"]] = things[0]

        async def bring(certificate: str) -> None:
            thing = holders[certificate]
            brought = self._notes[thing].setdefault("certificates", [])
            if certificate not in brought:
                found = await self._account.call("DescribeCertificate", certificateId=certificate)
                with self._or_report(f"the certificate {certificate} of {thing}"):
                    changed = await asyncio.to_thread(self._register, thing, found["certificateDescription"])
                    self._changed["certificates"] += changed
                    brought.append(certificate)

        listed = await self._account.items("ListCertificates", "certificates")
        await each((certificate for certificate in listed if certificate["status"] == "ACTIVE"), find_holder)
        self._found["certificates"] = len(holders)
        # This takes in the devices whose things are gone from AWS, as their certificates must end too.
        for thing, device in self._devices().items():
            brought = self._ledger.of("device", device).get("certificates", [])
            for certificate in [certificate for certificate in brought if holders.get(certificate) != thing]:
                with suppress(NotFound):
                    self._client.credentials.revoke(thing, certificate)
                    self._changed["certificates"] += 1
                brought.remove(certificate)
        await each(holders, bring)

    def _register(self, thing: str, certificate: Json) -> bool:
        try:
            self._client.credentials.register(thing, certificate["certificatePem"])
        except AlreadyExists as error:
            held = self._client.credentials.list(thing)["certificates"]
            if not any(found["id"] == error.details["id"] for found in held):
                raise
            return False
        return True


def _type(listed: Json) -> Json:
    properties = dict(listed.get("thingTypeProperties") or {})
    return {
        "description": properties.pop("thingTypeDescription", ""),
        "properties": properties,
        "deprecated": bool(listed.get("thingTypeMetadata", {}).get("deprecated")),
    }


def _group(group: Json) -> Json:
    properties = group.get("thingGroupProperties") or {}
    return {
        "parent": group.get("thingGroupMetadata", {}).get("parentGroupName"),
        "query": group.get("queryString"),
        "description": properties.get("thingGroupDescription", ""),
        "attributes": properties.get("attributePayload", {}).get("attributes") or {},
    }


def _creation_order(group: Json) -> tuple[bool, int, str]:
    """Parents before children, and static groups before the queries that may name them."""
    metadata = group.get("thingGroupMetadata", {})
    depth = len(metadata.get("rootToParentThingGroups") or ())
    return bool(group.get("queryString")), depth, str(metadata.get("creationDate"))


def _state(shadow: Json) -> Json:
    sections = {section: without_markers(shadow.get(section) or {}) for section in ("desired", "reported")}
    return {section: values for section, values in sections.items() if values}


def _patch(old: Json, new: Json) -> Json:
    """What turns `old` into `new`, where objects merge and None removes."""
    patch: dict[str, Any] = dict.fromkeys(old.keys() - new.keys())
    for key, value in new.items():
        if isinstance(value, dict) and isinstance(old.get(key), dict):
            if inner := _patch(old[key], value):
                patch[key] = inner
        elif key not in old or digest(old[key]) != digest(value):
            patch[key] = value
    return patch
