import json

import pytest
from paho.mqtt import publish

from tests.support import until


@pytest.fixture
def bring(aws, cli):
    """Imports into `server`, and returns what changed."""

    def run(code=0):
        done = aws.run("import", "--json")
        assert done.code == code, done
        imported = json.loads(done.out)
        return {kind: count for kind, count in imported["changed"].items() if count}, imported["problems"]

    return run


def certify(aws, thing):
    made = aws.iot.create_keys_and_certificate(setAsActive=True)
    aws.iot.attach_thing_principal(thingName=thing, principal=made["certificateArn"])
    return made["certificateId"]


def certificates(client, device):
    return [found["id"] for found in client.credentials.list(device)["certificates"]]


def test_an_import_copies_the_account_and_then_only_its_changes(aws, client, bring):
    aws.iot.create_thing_type(thingTypeName="pump", thingTypeProperties={"thingTypeDescription": "Pumps"})
    aws.iot.create_thing(
        thingName="a", thingTypeName="pump", attributePayload={"attributes": {"rev": "007", "x": "1"}}
    )
    aws.iot.deprecate_thing_type(thingTypeName="pump")
    aws.add("b", "c")
    aws.client.groups.create("world")
    aws.client.groups.create("eu", parent="world", description="Europe")
    aws.client.groups.create("awake", query="shadow.reported.on:true")
    aws.client.groups.add("eu", {"include": ["a", "b"]})
    aws.client.shadows.update(
        "a", {"desired": {"on": True}, "reported": {"on": True, "net": {"ip": 1, "rssi": 2}}}
    )
    aws.client.shadows.update("b", {"reported": {"v": 1}}, name="firmware")
    kept, retired = certify(aws, "a"), certify(aws, "b")
    aws.iot.create_keys_and_certificate(setAsActive=True)
    assert aws.rollout("fw", "--query", "*").code == 0

    first = {"types": 1, "things": 3, "groups": 3, "memberships": 2, "shadows": 2, "certificates": 2}
    assert bring() == (first, [])
    a = client.devices.get("a")
    assert (a["type"], a["attributes"]) == ("pump", {"rev": "007", "x": "1"})
    assert sorted(a["groups"]) == ["awake", "eu", "world"]
    assert client.devices.types()[0]["deprecated_at"]
    assert client.shadows.get("a")["reported"] == {"on": True, "net": {"ip": 1, "rssi": 2}}
    assert (certificates(client, "a"), certificates(client, "b")) == ([kept], [retired])
    assert bring() == ({}, [])

    aws.client.devices.update("a", attributes={"rev": "8", "x": None})
    aws.client.shadows.update("a", {"desired": None, "reported": {"net": {"ip": None}}})
    aws.client.shadows.delete("b", "firmware")
    aws.client.groups.remove("eu", {"include": ["b"]})
    aws.client.groups.update("eu", description="EU")
    aws.iot.update_certificate(certificateId=retired, newStatus="REVOKED")
    aws.add("d")
    client.devices.update("a", attributes={"ours": "yes"})
    assert bring() == ({"things": 2, "groups": 1, "memberships": 1, "shadows": 2, "certificates": 1}, [])
    assert client.devices.get("a")["attributes"] == {"rev": "8", "ours": "yes"}
    shadow = client.shadows.get("a")
    assert not shadow["desired"] and shadow["reported"] == {"on": True, "net": {"rssi": 2}}
    b = client.devices.get("b")
    assert (b["groups"], b["shadows"], certificates(client, "b")) == ([], [], [])

    # The device has moved over, and AWS's copy has gone stale.
    client.shadows.update("a", {"reported": {"on": False}})
    client.credentials.revoke("a", kept)
    assert bring() == ({}, [])
    assert client.shadows.get("a")["reported"]["on"] is False and certificates(client, "a") == []


def test_what_the_server_refuses_is_named_and_the_rest_is_copied(aws, client, bring):
    aws.add("a")
    aws.client.groups.create("north")
    aws.client.groups.add("north", {"include": ["a"]})
    aws.client.shadows.update("a", {"reported": {"on": True}})
    client.groups.create("north", query="attributes.site:north")
    changed, [problem] = bring(code=1)
    assert problem.startswith("the group north: ")
    assert (changed["things"], changed["shadows"]) == (1, 1)


def test_a_device_that_has_moved_keeps_what_it_reported(aws, server, client, bring, tmp_path):
    aws.add("a")
    aws.client.shadows.update("a", {"desired": {"rate": 1}, "reported": {"version": 1}})
    bring()
    login = {"username": server.key_id, "password": server.key_secret}
    publish.single(
        "devices/a/telemetry", '{"on": true}', 1, False, server.host, server.mqtt_port, "a", auth=login
    )
    until(lambda: client.devices.get("a")["connection"]["at"])
    client.shadows.update("a", {"reported": {"version": 2}})
    aws.client.shadows.update("a", {"desired": {"rate": 5}})
    bring()
    shadow = client.shadows.get("a")
    assert (shadow["desired"], shadow["reported"]) == ({"rate": 5}, {"version": 2})

    client.shadows.update("a", {"desired": {"rate": 9}})
    (ledger,) = tmp_path.rglob("aws-import-*.json")
    ledger.unlink()
    assert bring() == ({}, [])
