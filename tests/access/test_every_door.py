"""Tries every route and topic that the code declares, with every kind of credential.

A route's rule is read from its dependencies. One that has none must be listed here with its own rule.
"""

import re
from typing import get_args
from unittest import mock

import httpx
import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from fastapi.routing import iter_route_contexts
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from fleetward import server as wiring
from fleetward.api import auth, console
from fleetward.aws import routes
from fleetward.mqtt import Gateway
from tests.mqtt.peers import Paho
from tests.support import ServerThread

VIEWERS, OPERATORS = {"viewer", "operator", "admin"}, {"operator", "admin"}
SENDERS = {"ingest", "other device"} | OPERATORS
EVERYONE = {"nobody", "other device", "ingest", "provision"} | VIEWERS
RULES = {
    get_args(rule)[1].dependency: allowed
    for rule, allowed in [
        (auth.Viewer, VIEWERS),
        (auth.Operator, OPERATORS),
        (auth.Admin, {"admin"}),
        (auth.Sender, SENDERS),
        (auth.Provisioner, {"provision"}),
        (auth.DeviceOrViewer, VIEWERS),
        (auth.DeviceOrOperator, OPERATORS),
    ]
}
OWN_RULES = {
    r"/write|/api/v2/write": SENDERS,
    r"/\{tenant\}/controller/.*": OPERATORS,
    r"/downloads/.*|/registration-reports/.*": set(),  # the link is the credential
    r"/healthz|/ping|/mqtt|/api/v1/auth/.*": None,  # open; MQTT has its CONNECT, and signing in its own tests
    rf"/(assets/.*|({'|'.join(console.SECTIONS)})(/.*)?)?": None,  # the console's files
}
ADMIN_ONLY = r"/api/v1/(keys|users|audit|backup(?!s/latest$)).*"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    apps, create_app = [], wiring.create_app
    with (
        mock.patch.object(wiring, "create_app", lambda *parts: apps.append(create_app(*parts)) or apps[0]),
        mock.patch.object(Gateway, "route", autospec=True, side_effect=Gateway.route) as route,
        mock.patch.object(Gateway, "protect", autospec=True, side_effect=Gateway.protect) as protect,
        ServerThread(tmp_path_factory.mktemp("data")) as running,
    ):
        client = running.client()
        roles = EVERYONE - {"nobody", "other device"}
        running.keys = {role: client.keys.create(role, role)["token"] for role in roles}
        running.keys |= {"nobody": None, "other device": client.devices.add("other")["token"]}
        running.routes = list(iter_route_contexts(apps[0].routes))
        running.requests, running.announcements = (
            [call.args[1] for call in spy.call_args_list] for spy in (route, protect)
        )
        yield running


def rule_of(route):
    rules = [RULES[needed.call] for needed in route.dependant.dependencies if needed.call in RULES]
    rules += [allowed for pattern, allowed in OWN_RULES.items() if re.fullmatch(pattern, route.path)]
    assert len(rules) == 1, f"{route.path} needs exactly one rule"
    return rules[0]


def is_admitted(server, http, method, path, key):
    scheme = "GatewayToken" if "/controller/" in path else "Bearer"
    headers = {"Authorization": f"{scheme} {key}"} if key else {}
    if method == "WEBSOCKET":
        try:
            with connect(server.url.replace("http", "ws") + path, additional_headers=headers):
                return True
        except InvalidStatus:
            return False
    status = http.request(method, path, headers=headers).status_code
    assert status < 500, (method, path)
    return status not in (401, 403)


def test_every_http_route_admits_exactly_those_whom_its_rule_names(server):
    wrong = {}
    with httpx.Client(base_url=server.url, timeout=120) as http:
        for route in server.routes:
            allowed, path = rule_of(route), re.sub(r"\{.*?\}", "1", route.path)
            if allowed is None:
                continue
            assert allowed == {"admin"} or not re.fullmatch(ADMIN_ONLY, route.path), route.path
            for method in route.methods or ["WEBSOCKET"]:
                assert method not in ("DELETE", "PATCH") or "viewer" not in allowed, route.path
                admitted = {
                    who for who, key in server.keys.items() if is_admitted(server, http, method, path, key)
                }
                if admitted != allowed:
                    wrong[method, route.path] = admitted ^ allowed
    assert len(server.routes) > 150 and wrong == {}


def test_every_aws_operation_admits_exactly_the_roles_that_it_should(server):
    wrong = {}
    with httpx.Client(timeout=120) as http:
        for route in routes.ROUTES:
            allowed = OPERATORS
            if re.search("Certificate|Principal|Regist", route.operation):
                allowed = {"admin"}
            elif route.service != routes.JOBS_DATA and re.match("Describe|Get|List|Search", route.operation):
                allowed = VIEWERS
            admitted = set()
            for who, key in server.keys.items():
                path = re.sub(
                    r"\{.*?\}", "x", route.path.replace("{topic}", "devices%2Fx%2Fcommands%2F1%2Fstatus")
                )
                request = AWSRequest(route.method, server.url + path)
                SigV4Auth(Credentials(*(key or "no:body").split(":")), route.service, "us-east-1").add_auth(
                    request
                )
                status = http.request(route.method, request.url, headers=dict(request.headers)).status_code
                assert status < 500, route.operation
                admitted |= {who} if status not in (401, 403) else set()
            if admitted != allowed:
                wrong[route.operation] = admitted ^ allowed
    assert wrong == {}


def test_every_topic_family_of_a_device_is_closed_to_the_others(server):
    server.client().devices.add("victim")
    peers = {
        who: Paho(server, key=key, version=5)
        for who, key in server.keys.items()
        if who not in ("nobody", "provision")
    }

    def topic(family):
        return re.sub(r"[+#]", "1", family.replace("+", "victim", 1))

    def publishers(family):
        return {
            who
            for who, peer in peers.items()
            if peer.publish(topic(family), '{"type": "t"}')[0] != "Not authorized"
        }

    readings = ["devices/+/telemetry", "devices/+/events", "devices/+/time/get"]
    for family in {*readings, *server.requests}:
        assert publishers(family) == (OPERATORS | {"ingest"} if family in readings else OPERATORS), family
    for family in [*server.announcements, "$aws/things/+/shadow/update/delta", "$aws/events/thing/+/created"]:
        assert publishers(family) == set(), family
    for family in [*readings, *server.requests, *server.announcements, "#", "$aws/#"]:
        subscribers = {
            who for who, peer in peers.items() if peer.subscribe(topic(family) if "+" in family else family)
        }
        assert subscribers - ({"ingest"} if "/time" in family else set()) == VIEWERS, family
    for peer in peers.values():
        peer.close()
