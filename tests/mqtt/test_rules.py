"""A device credential acts for that device alone, and each role keeps to its row of the table."""

import asyncio

import pytest

from fleetward.access import Access, Role
from fleetward.errors import Forbidden, Invalid
from fleetward.mqtt import Gateway
from tests.mqtt.peers import bare, key_for, publish, values

READING = '{"v":1}'


@pytest.fixture
def own(server):
    key_for(server, Role.DEVICE, "other")
    return key_for(server, Role.DEVICE, "own")


def test_who_may_publish_and_subscribe_where(server, client, mqtt, own):
    async def ignore(_):
        pass

    server[Gateway].route("$aws/things/+/test", ignore)
    server[Gateway].reserve("secret/#")
    client.mappings.save("tasmota", client.mappings.presets()["tasmota"])
    keys = {"d": own, "i": key_for(server, Role.INGEST), "v": key_for(server, Role.VIEWER), "a": server.key}
    peers = {letter: mqtt(key=key, version=5) for letter, key in keys.items()}
    publishers = {
        "devices/own/telemetry": "dia",
        "devices/other/telemetry": "ia",
        "$aws/rules/r/devices/other/telemetry": "ia",
        "tele/own/SENSOR": "dia",
        "tele/other/SENSOR": "ia",
        "stat/own/POWER": "da",
        "cmnd/other/POWER": "a",
        "devices/own/time/get": "dia",
        "devices/own/time": "",
        "$aws/things/own/test": "da",
        "$aws/things/other/test": "a",
        "$aws/things/own/unrouted": "",
        "free/topic": "a",
        "secret/x": "",
    }
    taken = ("Success", "No matching subscribers")
    assert publishers == {
        topic: "".join(letter for letter, peer in peers.items() if peer.publish(topic, READING)[0] in taken)
        for topic in publishers
    }
    subscribers = {
        "devices/own/#": "dva",
        "$aws/things/own/jobs/+": "dva",
        "cmnd/own/#": "dva",
        "devices/other/telemetry": "va",
        "devices/+/telemetry": "va",
        "tele/+/SENSOR": "va",
        "#": "va",
        "$aws/rules/r": "",
        "secret/+": "",
    }
    assert subscribers == {
        topic: "".join(letter for letter, peer in peers.items() if peer.subscribe(topic))
        for topic in subscribers
    }


def test_a_trespass_on_mqtt_3_ends_the_connection_unacknowledged(server, own):
    with bare(server, "own", own) as device:
        device.send(publish("devices/other/telemetry", READING))
        assert device.rest() == []
    assert values(server, "other", "v") == []


def test_a_payload_cannot_name_another_device(server, client, mqtt, own):
    client.mappings.save("shared", {"topic": "shared", "device_field": "id"})
    device = mqtt(key=own, version=5)
    assert device.publish("shared", '[{"id":"own","v":1},{"id":"other","v":1}]')[0] == "Not authorized"
    assert device.publish("shared", '{"id":"own","v":2}')[0] == "Success"
    assert not device.subscribe("shared")
    assert client.refused.replay() == {"accepted": 0, "refused": 1, "readings": 0}
    assert (values(server, "own", "v"), values(server, "other", "v")) == ([2], [])


def test_a_device_cannot_take_anothers_name_or_will(mqtt, own):
    assert mqtt("other", own).connack == "Not authorized"
    assert mqtt("own", own, will={"topic": "devices/other/telemetry"}).connack == "Not authorized"


@pytest.mark.parametrize("role", [Role.DEVICE, Role.INGEST, Role.VIEWER])
def test_nobody_takes_over_a_session_of_another(server, mqtt, own, role):
    backend = mqtt("backend", keep=True)
    backend.subscribe("news")
    intruder = mqtt("backend", own if role is Role.DEVICE else key_for(server, role), keep=True)
    assert (intruder.connack, intruder.resumed) == ("Success", False)
    backend.publish("news", "still here")
    assert backend.payloads(1) == [b"still here"]


def test_a_device_does_not_inherit_an_operators_session_under_its_name(server, mqtt, own):
    operator = mqtt("own", keep=True)
    operator.subscribe("#")
    operator.close()
    assert not mqtt("own", own, keep=True).resumed
    assert not server[Gateway].has_subscriber("anything")


def test_a_subscription_stops_delivering_when_its_topic_changes_hands(client, mqtt, own):
    client.mappings.save("m", {"topic": "x/{device}/+"})
    device, operator = mqtt("own", own), mqtt()
    assert device.subscribe("x/own/+") and device.subscribe("devices/own/note")
    client.mappings.save("m", {"topic": "x/+/{device}"})
    operator.publish("x/own/other", READING)
    operator.publish("devices/own/note", "marker")
    assert device.payloads(1) == [b"marker"]


def test_a_wrong_password_is_told_so(server, mqtt, version):
    assert mqtt(key=f"{server.key_id}:wrong", version=version).connack == "Bad user name or password"
    assert mqtt(key=f"{server.key_id}?SDK=PythonV2:{server.key_secret}", version=version).connack == "Success"


def test_an_injected_message_follows_the_same_rules(server, mqtt, own):
    def inject(topic, payload):
        work = server[Gateway].inject(server[Access].authenticate_token(own), topic, payload)
        return asyncio.run_coroutine_threadsafe(work, server.loop).exception(60)

    listener = mqtt()
    listener.subscribe("devices/#")
    assert isinstance(inject("devices/other/telemetry", b'{"v":1}'), Forbidden)
    assert isinstance(inject("devices/own/telemetry", b"{"), Invalid)
    assert inject("devices/own/telemetry", b'{"v":2}') is None
    assert (listener.payloads(1), values(server, "own", "v")) == ([b'{"v":2}'], [2])
