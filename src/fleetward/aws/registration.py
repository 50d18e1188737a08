"""RegisterThing: makes a thing and its certificate from one of AWS's provisioning templates."""

from typing import Any, Literal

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


class Template(_Part):
    parameters: dict[str, Json] = Field(default_factory=dict)
    resources: dict[str, _Resource]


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
        template = read_template(template_body)
        try:
            return self._state.run(lambda tx: self.apply(tx, template, parameters or {}))
        except (Conflict, NotFound) as error:
            raise AwsError("ResourceRegistrationFailureException", 400, error.message) from None

    def apply(self, tx: Transaction, template: Template, given: Json) -> Json:
        """Policies are passed over: a device's credential reaches that device's topics and no others."""
        values = {
            name: declared["Default"]
            for name, declared in template.parameters.items()
            if "Default" in declared
        }
        values |= given
        answer: Json = {"resourceArns": {}}
        thing = ""
        try:
            for name, resource in sorted(
                template.resources.items(), key=lambda item: item[1].type, reverse=True
            ):
                if resource.type == "AWS::IoT::Thing":
                    thing = self._thing(
                        tx, _Thing.model_validate(_fill(resource.properties, values)), resource
                    )
                    answer["resourceArns"][name] = arn("thing", thing)
                elif resource.type == "AWS::IoT::Certificate":
                    certificate = self._certificate(
                        tx, _Certificate.model_validate(_fill(resource.properties, values)), thing
                    )
                    answer["resourceArns"][name], answer["certificatePem"] = (
                        arn("cert", certificate.id),
                        certificate.pem,
                    )
        except ValidationError as error:
            raise describe(error) from None
        return answer

    def _thing(self, tx: Transaction, thing: _Thing, resource: _Resource) -> str:
        devices, groups, name = self._fleet.devices, self._fleet.groups, thing.thing_name
        if not devices.find(tx, [name]):
            new = NewDevice(name=name, type=thing.thing_type_name, attributes=dict(thing.attribute_payload))
            device = devices.create(tx, new).id
            for group in thing.thing_groups:
                groups.add(tx, group, [device])
            return name
        old = devices.get(name, tx)
        tree = groups.tree(tx)
        joined = {group for group in groups.of_device(old.id, False, tx) if tree.get(group).query is None}

        def action(member: str, differs: bool) -> Override:
            chosen = resource.override_settings.get(member, "FAIL")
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
        return name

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
    match part:
        case {"Ref": str(name)}:
            if name not in values:
                raise Invalid(f"the parameter {name!r} has no value")
            return values[name]
        case {"Fn::Join": [str(separator), list(pieces)]}:
            return separator.join(str(_fill(piece, values)) for piece in pieces)
        case dict():
            if functions := [key for key in part if key.startswith("Fn::")]:
                raise Invalid(f"{functions[0]} is not supported here; templates may use Ref and Fn::Join")
            return {key: _fill(value, values) for key, value in part.items()}
        case list():
            return [_fill(item, values) for item in part]
    return part
