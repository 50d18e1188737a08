import inspect
import json
import subprocess
import sys
from unittest import mock

import botocore.session
import httpx
from botocore import xform_name

from fleetward import times
from fleetward.access import Access, Role
from fleetward.aws import routes
from fleetward.aws.handlers import HANDLERS
from fleetward.aws.http import find_handlers, request_shape
from fleetward.storage import Storage
from tests.aws.clients import aws_client, fails_with

MODELS = {
    model.signing_name: model
    for model in map(botocore.session.get_session().get_service_model, ("iot", "iot-data", "iot-jobs-data"))
}


def test_the_route_table_agrees_with_botocore():
    for route in routes.ROUTES:
        http = MODELS[route.service].operation_model(route.operation).http
        assert (route.method, route.path) == (http["method"], http["requestUri"])
        assert route.handler_name == xform_name(route.operation)


def test_each_handler_takes_the_members_of_botocores_model():
    for route, handler in find_handlers(HANDLERS).items():
        shape = MODELS[route.service].operation_model(route.operation).input_shape
        ours = {field.alias for field in request_shape(inspect.unwrap(handler)).model_fields.values()}
        assert set(shape.required_members) <= ours <= set(shape.members), route.operation


def test_a_wrong_secret_an_unknown_key_and_an_old_signature_are_told_apart(server, iot):
    with fails_with("InvalidSignatureException", "check the secret key"):
        aws_client(server, "iot", f"{server.key_id}:wrong").list_things()
    with fails_with("UnrecognizedClientException"):
        aws_client(server, "iot", "nobody:wrong").list_things()
    with (
        mock.patch.object(server[Storage], "clock", lambda: times.now() + 20 * times.MINUTE),
        fails_with("InvalidSignatureException", "expired"),
    ):
        iot.list_things()


def test_a_body_changed_after_signing_is_refused(server, iot):
    sent = []
    iot.meta.events.register("before-send", lambda request, **_: sent.append(request))
    iot.create_thing(thingName="a")
    headers = {name: value for name, value in sent[0].headers.items() if name != "Content-Length"}
    changed = httpx.post(sent[0].url, headers=headers, content=b'{"thingTypeName": "x"}')
    assert (changed.status_code, changed.headers["x-amzn-errortype"]) == (403, "InvalidSignatureException")


def test_what_is_not_supported_says_so(iot):
    with fails_with("UnknownOperationException", "docs/aws.md"):
        iot.list_topic_rules()
    with fails_with("InvalidRequestException", "billingGroupName: not supported"):
        iot.create_thing(thingName="a", billingGroupName="b")


def test_roles_and_device_tokens_hold(server, client):
    token = client.devices.add("mine")["token"]
    viewer = server[Storage].state.run(lambda tx: server[Access].issue_key(tx, "looks", Role.VIEWER))
    state = json.dumps({"state": {"reported": {"on": True}}})
    aws_client(server, "iot-data", token).update_thing_shadow(thingName="mine", payload=state)
    assert aws_client(server, "iot", viewer).describe_thing(thingName="mine")["version"] == 1
    for key, service, operation, members in [
        (token, "iot-data", "get_thing_shadow", {"thingName": "other"}),
        (token, "iot", "describe_thing", {"thingName": "mine"}),
        (token, "iot-data", "publish", {"topic": "devices/other/telemetry", "payload": b'{"a": 1}'}),
        (viewer, "iot", "delete_thing", {"thingName": "mine"}),
        (viewer, "iot-data", "update_thing_shadow", {"thingName": "mine", "payload": state}),
        (viewer, "iot-data", "publish", {"topic": "news"}),
    ]:
        with fails_with("UnauthorizedException"):
            getattr(aws_client(server, service, key), operation)(**members)


def test_the_aws_command_line_works_unchanged(server, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", server.key_id)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", server.key_secret)

    def aws(*arguments):
        command = [
            sys.executable,
            "-m",
            "awscli",
            "--region",
            "us-east-1",
            "--endpoint-url",
            server.url,
            "iot",
        ]
        return json.loads(subprocess.check_output([*command, *arguments]))

    aws("create-thing", "--thing-name", "a:b", "--attribute-payload", "attributes={site=north}")
    assert aws("search-index", "--query-string", "attributes.site:north")["things"][0]["thingName"] == "a:b"
