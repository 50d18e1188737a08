import json
import random
import threading
from contextlib import contextmanager, suppress
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import httpx
import pytest
from awscrt.exceptions import AwsCrtError
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from fleetward.access.authority import new_key, private_pem
from fleetward.aws import registration_tasks
from fleetward.fleet import Fleet
from tests.access.test_tls import connect, foreign_certificate
from tests.aws.clients import fails_with
from tests.support import until

TEMPLATE = {
    "Parameters": {
        "Serial": {"Type": "String"},
        "Site": {"Type": "String", "Default": "north"},
        "CSR": {"Type": "String"},
    },
    "Resources": {
        "certificate": {
            "Type": "AWS::IoT::Certificate",
            "Properties": {"CertificateSigningRequest": {"Ref": "CSR"}},
        },
        "policy": {"Type": "AWS::IoT::Policy", "Properties": {"PolicyName": "any"}},
        "thing": {
            "Type": "AWS::IoT::Thing",
            "Properties": {
                "ThingName": {"Fn::Join": ["-", ["pump", {"Ref": "Serial"}]]},
                "AttributePayload": {"site": {"Ref": "Site"}},
                "ThingGroups": ["pumps"],
            },
        },
    },
}


def signing_request():
    key = new_key()
    request = x509.CertificateSigningRequestBuilder(x509.Name.from_rfc4514_string("CN=any")).sign(
        key, hashes.SHA256()
    )
    return request.public_bytes(serialization.Encoding.PEM).decode(), private_pem(key)


@contextmanager
def serving(folder):
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as files:
        threading.Thread(target=files.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{files.server_port}"
        files.shutdown()


def test_a_certificates_life(server, iot):
    for name in "ab":
        iot.create_thing(thingName=name)
    made = iot.create_keys_and_certificate(setAsActive=True)
    arn, named, pair = (
        made["certificateArn"],
        {"certificateId": made["certificateId"]},
        (made["certificatePem"], made["keyPair"]["PrivateKey"]),
    )
    with pytest.raises(AwsCrtError):
        connect(server, "a", *pair)
    iot.attach_thing_principal(thingName="a", principal=arn)
    connect(server, "a", *pair).disconnect().result(60)
    with fails_with("InvalidRequestException", "one device"):
        iot.attach_thing_principal(thingName="b", principal=arn)
    assert iot.list_thing_principals(thingName="a")["principals"] == [arn]
    assert iot.list_principal_things(principal=arn)["things"] == ["a"]
    with fails_with("CertificateStateException"):
        iot.delete_certificate(**named)
    iot.update_certificate(**named, newStatus="INACTIVE")
    with pytest.raises(AwsCrtError):
        connect(server, "a", *pair)
    assert iot.describe_certificate(**named)["certificateDescription"]["status"] == "INACTIVE"
    iot.detach_thing_principal(thingName="a", principal=arn)
    iot.delete_certificate(**named)
    iot.create_certificate_from_csr(certificateSigningRequest=signing_request()[0])
    iot.register_certificate_without_ca(certificatePem=foreign_certificate()[0], status="ACTIVE")
    with fails_with("CertificateValidationException"):
        iot.register_certificate_without_ca(certificatePem="no certificate")
    pages = iot.get_paginator("list_certificates").paginate(PaginationConfig={"PageSize": 1})
    assert sorted(page["certificates"][0]["status"] for page in pages) == ["ACTIVE", "INACTIVE"]


def test_registering_a_thing_is_all_or_nothing(server, iot):
    request, key = signing_request()
    register = partial(iot.register_thing, templateBody=json.dumps(TEMPLATE))
    with fails_with("ResourceRegistrationFailureException", "pumps"):
        register(parameters={"Serial": "1", "CSR": request})
    assert iot.list_things()["things"] == []
    iot.create_thing_group(thingGroupName="pumps")
    connect(
        server, "pump-1", register(parameters={"Serial": "1", "CSR": request})["certificatePem"], key
    ).disconnect().result(60)
    assert iot.describe_thing(thingName="pump-1")["attributes"] == {"site": "north"}
    with fails_with("ResourceRegistrationFailureException", "OverrideSettings"):
        register(parameters={"Serial": "1", "Site": "south", "CSR": request})


def test_a_thing_from_a_template_never_appears_without_its_attributes(server, iot):
    iot.create_thing_group(thingGroupName="pumps")
    fleet, seen = server[Fleet], []
    fleet.on_change(lambda tx, change: seen.extend(fleet.devices.attributes_of(change.devices, tx).values()))
    iot.register_thing(
        templateBody=json.dumps(TEMPLATE), parameters={"Serial": "1", "CSR": signing_request()[0]}
    )
    assert seen and all(attributes == {"site": "north"} for attributes in seen)


def test_a_bulk_task_reports_each_line(server, iot, tmp_path, monkeypatch):
    iot.create_thing_group(thingGroupName="pumps")
    lines = [json.dumps({"Serial": str(number), "CSR": signing_request()[0]}) for number in range(60)]
    (tmp_path / "bucket").mkdir()
    (tmp_path / "bucket" / "things").write_text("\r\n".join([*lines, "{", '{"Serial": "x"}', ""]))
    start = partial(
        iot.start_thing_registration_task,
        templateBody=json.dumps(TEMPLATE),
        inputFileBucket="bucket",
        inputFileKey="things",
        roleArn="arn:aws:iam::000000000000:role/any",
    )
    with fails_with("InvalidRequestException", "FLEETWARD_S3_ENDPOINT"):
        start()
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "dummy")
    with serving(tmp_path) as server.settings.s3_endpoint:
        task = start()["taskId"]
    until(lambda: iot.list_thing_registration_tasks(status="Completed")["taskIds"] == [task])
    described = iot.describe_thing_registration_task(taskId=task)
    assert (described["successCount"], described["failureCount"], described["percentageProgress"]) == (
        60,
        2,
        100,
    )
    (link,) = iot.list_thing_registration_task_reports(taskId=task, reportType="ERRORS")["resourceLinks"]
    assert [json.loads(line)["lineNumber"] for line in httpx.get(link).text.splitlines()] == [61, 62]
    assert httpx.get(link[:-8]).status_code == 403
    assert len(iot.list_things_in_thing_group(thingGroupName="pumps")["things"]) == 60


def test_a_bulk_task_ends_as_if_its_lines_were_registered_one_by_one(server, iot, tmp_path, monkeypatch):
    monkeypatch.setattr(registration_tasks, "LINES_AT_ONCE", 16)
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "dummy")
    for group in "ab":
        iot.create_thing_group(thingGroupName=group)
    chance, outcomes = random.Random(1), {}
    lines = [
        {"Name": str(chance.randrange(25)), "Site": chance.choice("nns"), "Group": chance.choice("aaaabbbc")}
        for _ in range(50)
    ]

    def template(stem):
        properties = {
            "ThingName": {"Fn::Join": ["", [stem, {"Ref": "Name"}]]},
            "AttributePayload": {"site": {"Ref": "Site"}},
            "ThingGroups": [{"Ref": "Group"}],
        }
        thing = {"Properties": properties, "OverrideSettings": {"ThingGroups": "REPLACE"}}
        return json.dumps({"Resources": {"thing": {"Type": "AWS::IoT::Thing", **thing}}})

    def things(stem):
        found = iot.search_index(queryString=f"thingName:{stem}*")["things"]
        return {each["thingName"][1:]: (each["attributes"], each["thingGroupNames"]) for each in found}

    for number, line in enumerate(lines, 1):
        outcomes[number] = "ERRORS"
        with suppress(iot.exceptions.ResourceRegistrationFailureException):
            iot.register_thing(templateBody=template("x"), parameters=line)
            outcomes[number] = "RESULTS"
    (tmp_path / "bucket").mkdir()
    (tmp_path / "bucket" / "things").write_text("\n".join(map(json.dumps, lines)))
    with serving(tmp_path) as server.settings.s3_endpoint:
        task = iot.start_thing_registration_task(
            templateBody=template("y"),
            inputFileBucket="bucket",
            inputFileKey="things",
            roleArn="arn:aws:iam::000000000000:role/any",
        )["taskId"]
    until(lambda: iot.describe_thing_registration_task(taskId=task)["status"] == "Completed")
    assert things("y") == things("x") != {}
    for kind in ("ERRORS", "RESULTS"):
        (link,) = iot.list_thing_registration_task_reports(taskId=task, reportType=kind)["resourceLinks"]
        reported = [json.loads(line)["lineNumber"] for line in httpx.get(link).text.splitlines()]
        assert reported == [number for number, outcome in outcomes.items() if outcome == kind]
