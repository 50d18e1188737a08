"""RegisterThing: makes a thing and its certificate from one of AWS's provisioning templates."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import msgspec
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_pascal

from fleetward.access import Access
from fleetward.access.certificates import Certificate
from fleetward.api.failures import describe
from fleetward.aws.certificates import AwsStatus, native_status
from fleetward.aws.errors import AwsError
from fleetward.aws.shapes import AwsName, Json, arn
from fleetward.errors import AlreadyExists, Conflict, Invalid, NotFound
from fleetward.fleet import DeviceEdit, Fleet, NewDevice, check_document
from fleetward.storage import Storage, Transaction

Override = Literal["REPLACE", "MERGE", "DO_NOTHING", "FAIL"]


class _Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_pascal, coerce_numbers_to_str=True)


class _Resource(_Part):
    type: Literal["AWS::IoT::Thing", "AWS::IoT::Certificate", "AWS::IoT::Policy"]
    properties: Json = Field(default_factory=dict)
    override_settings: dict[str, Override] = Field(default_factory=dict)


class _Thing(_Part):
    thing_name: AwsName
    thing_type_name: str | None = None
    attribute_payload: dict[str, str] = Field(default_factory=dict)
    thing_groups: list[str] = Field(default_factory=list)


class _Certificate(_Part):
    certificate_signing_request: str | None = None
    certificate_pem: str | None = None
    certificate_id: str | None = None
    status: AwsStatus = "ACTIVE"


class Order(NamedTuple):
    """What a template asks for, with one set of parameters. Certificates go by their resources' names."""

    resource: str
    overrides: dict[str, Override]
    thing: _Thing
    certificates: dict[str, _Certificate]


class Template(_Part):
    parameters: dict[str, Json] = Field(default_factory=dict)
    resources: dict[str, _Resource]

    def fill(self, given: Json) -> Order:
        """Policies are passed over: a device's credential reaches that device's topics and no others."""
        values = {
            name: each["Default"] for name, each in self.parameters.items() if "Default" in each
        } | given
        certificates: dict[str, _Certificate] = {}
        try:
            for name, resource in self.resources.items():
                if resource.type == "AWS::IoT::Thing":
                    thing = _Thing.model_validate(_fill(resource.properties, values))
                    order = Order(name, resource.override_settings, thing, certificates)
                elif resource.type == "AWS::IoT::Certificate":
                    certificates[name] = _Certificate.model_validate(_fill(resource.properties, values))
        except ValidationError as error:
            raise describe(error) from None
        return order


def read_template(body: str) -> Template:
    try:
        document = msgspec.json.decode(body, type=Json)
        check_document(document)
        template = Template.model_validate(document)
    except ValidationError as error:
        raise Invalid(f"templateBody: {describe(error).message}") from None
    except (ValueError, RecursionError) as error:
        raise Invalid(f"templateBody is not a JSON object: {error}") from None
    if [resource.type for resource in template.resources.values()].count("AWS::IoT::Thing") != 1:
        raise Invalid("a template must have exactly one AWS::IoT::Thing")
    return template


class Registration:
    def __init__(self, storage: Storage, access: Access, fleet: Fleet) -> None:
        self._state = storage.state
        self._certificates = access.certificates
        self._fleet = fleet

    def register_thing(self, template_body: str, parameters: dict[str, str] | None = None) -> Json:
        order = read_template(template_body).fill(parameters or {})
        try:
            return self._state.run(lambda tx: self.apply(tx, [order]))[0]
        except (Conflict, NotFound) as error:
            raise AwsError("ResourceRegistrationFailureException", 400, error.message) from None

    def apply(self, tx: Transaction, orders: Sequence[Order]) -> list[Json]:
        """As if one after another, though the new things are made at one go."""
        known = self._fleet.devices.find(tx, [order.thing.thing_name for order in orders])
        new: dict[str, _Thing] = {}
        for order in orders:
            if order.thing.thing_name not in known:
                new.setdefault(order.thing.thing_name, order.thing)
        self._create(tx, new)
        answers = []
        for resource, overrides, thing, certificates in orders:
            if not new.pop(thing.thing_name, None):
                self._override(tx, thing, overrides)
            answer: Json = {"resourceArns": {resource: arn("thing", thing.thing_name)}}
            for name, wanted in certificates.items():
                made = self._certificate(tx, wanted, thing.thing_name)
                answer["resourceArns"][name], answer["certificatePem"] = arn("cert", made.id), made.pem
            answers.append(answer)
        return answers

    def _create(self, tx: Transaction, things: dict[str, _Thing]) -> None:
        devices, members = [], defaultdict(list)
        for name, thing in things.items():
            devices.append(
                NewDevice(name=name, type=thing.thing_type_name, attributes=thing.attribute_payload)
            )
            for group in thing.thing_groups:
                members[group].append(name)
        self._fleet.devices.put(tx, devices)
        for group, names in members.items():
            self._fleet.groups.add(tx, group, self._fleet.devices.find(tx, names).values())

    def _override(self, tx: Transaction, thing: _Thing, overrides: dict[str, Override]) -> None:
        devices, groups, name = self._fleet.devices, self._fleet.groups, thing.thing_name
        old = devices.get(name, tx)
        tree = groups.tree(tx)
        joined = {group for group in groups.of_device(old.id, False, tx) if tree.get(group).query is None}

        def action(member: str, differs: bool) -> Override:
            chosen = overrides.get(member, "FAIL")
            if differs and chosen == "FAIL":
                raise AlreadyExists(
                    f"the thing {name!r} exists already with another {member}; see OverrideSettings"
                )
            return chosen if differs else "DO_NOTHING"

        if action("ThingTypeName", old.type != thing.thing_type_name) != "DO_NOTHING":
            devices.update(tx, name, DeviceEdit(type=thing.thing_type_name))
        if (chosen := action("AttributePayload", old.attributes != thing.attribute_payload)) != "DO_NOTHING":
            devices.update(
                tx, name, DeviceEdit(attributes=dict(thing.attribute_payload), merge=chosen == "MERGE")
            )
        if (chosen := action("ThingGroups", joined != set(thing.thing_groups))) != "DO_NOTHING":
            for group in thing.thing_groups:
                groups.add(tx, group, [old.id])
            for group in joined - set(thing.thing_groups) if chosen == "REPLACE" else ():
                groups.remove(tx, group, [old.id])

    def _certificate(self, tx: Transaction, wanted: _Certificate, thing: str) -> Certificate:
        status, fingerprint = native_status(wanted.status), wanted.certificate_id
        if wanted.certificate_signing_request:
            return self._certificates.issue(tx, thing, wanted.certificate_signing_request, status)[0]
        if wanted.certificate_pem:
            try:
                return self._certificates.register(tx, wanted.certificate_pem, thing, status)
            except AlreadyExists as error:
                fingerprint = error.details["id"]
        if not fingerprint:
            raise Invalid("a certificate needs CertificateSigningRequest, CertificatePem or CertificateId")
        self._certificates.assign(tx, fingerprint, thing)
        self._certificates.set_status(tx, fingerprint, status)
        return self._certificates.get(tx, fingerprint)


def _fill(part: Any, values: Json) -> Any:
    """Puts the parameters' values in place of `Ref`, and carries out `Fn::Join`."""
    if isinstance(part, list):
        return [_fill(item, values) for item in part]
    if not isinstance(part, dict):
        return part
    if isinstance(name := part.get("Ref"), str):
        if name not in values:
            raise Invalid(f"the parameter {name!r} has no value")
        return values[name]
    match part.get("Fn::Join"):
        case [str(separator), list(pieces)]:
            return separator.join(str(_fill(piece, values)) for piece in pieces)
    for key in part:
        if key.startswith("Fn::"):
            raise Invalid(f"{key} is not supported here; templates may use Ref and Fn::Join")
    return {key: _fill(value, values) for key, value in part.items()}
