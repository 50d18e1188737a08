"""Publishing and subscribing, sessions, retained messages and wills."""

import asyncio
import json
from contextlib import ExitStack

import pytest
from paho.mqtt.subscribeoptions import SubscribeOptions

from fleetward import times
from fleetward.errors import Invalid
from fleetward.fleet import Fleet
from fleetward.mqtt import Departure, Gateway
from tests.mqtt.peers import Paho, bare, field, packet, properties, puback, publish
from tests.support import ServerThread, until


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ServerThread(tmp_path_factory.mktemp("broker")) as running:
        yield running


@pytest.mark.parametrize("websocket", [False, True], ids=["tcp", "websocket"])
def test_subscribers_get_each_matching_message_once_at_the_lower_qos(mqtt, version, websocket):
    listener, speaker = mqtt(version=version, websocket=websocket), mqtt(version=version, websocket=websocket)
    assert listener.subscribe("a/+/c", qos=0) and listener.subscribe("a/b/#", qos=2)
    large = bytes(range(256)) * 2_000
    for topic, payload in [("a/b/c", b"both"), ("a/b", b"neither"), ("a/x/c", b"first"), ("a/b/c/d", large)]:
        speaker.publish(topic, payload)
    got = [listener.receive() for _ in range(3)]
    assert [(each.payload, each.qos) for each in got] == [(b"both", 1), (b"first", 0), (large, 1)]
    listener.unsubscribe("a/b/#")
    speaker.publish("a/b/z", "missed")
    speaker.publish("a/y/c", "last")
    assert listener.payloads(1) == [b"last"]


def test_readings_reach_a_subscriber_that_comes_later(mqtt):
    listener, speaker = mqtt(), mqtt()
    speaker.publish("devices/p/telemetry", '{"v":1}')
    listener.subscribe("devices/+/telemetry")
    speaker.publish("devices/p/telemetry", '{"v":2}')
    assert listener.payloads(1) == [b'{"v":2}']


def test_mqtt_5_properties_and_subscription_options(mqtt):
    listener, speaker = mqtt(version=5), mqtt(version=5)
    assert (listener.properties.MaximumQoS, bool(listener.properties.AssignedClientIdentifier)) == (1, True)
    listener.subscribe("t", options=SubscribeOptions(1, noLocal=True, retainAsPublished=True))
    assert listener.publish("t", "own")[0] == "No matching subscribers"
    sent = {"ResponseTopic": "r", "CorrelationData": b"\1", "UserProperty": [("k", "1"), ("k", "2")]}
    speaker.publish("t", "other", retain=True, properties=properties("PUBLISH", **sent))
    message = listener.receive()
    assert (message.payload, message.retain) == (b"other", True)
    assert {name: getattr(message.properties, name) for name in sent} == sent
    assert not listener.subscribe("$share/group/t")


def test_sessions_and_retained_messages_survive_a_restart(tmp_path, database, version):
    with ServerThread(tmp_path, database=database) as server:
        sleeper, speaker = Paho(server, "s", version=version, keep=True, manual_ack=True), Paho(server)
        sleeper.subscribe("news/#")
        speaker.publish("news/1", "read")
        sleeper.client.ack(sleeper.receive().mid, 1)
        speaker.publish("news/2", "unacknowledged")
        sleeper.receive()
        sleeper.close()
        speaker.publish("news/3", "queued")
        for topic, payload in [("kept", "old"), ("kept", "new"), ("cleared", "x"), ("cleared", "")]:
            speaker.publish(topic, payload, retain=True)
        speaker.close()
        server.restart()

        woken = Paho(server, "s", version=version, keep=True)
        assert woken.resumed
        assert woken.payloads(2) == [b"unacknowledged", b"queued"]
        for topic_filter in ("+", "cleared", "kept"):
            woken.subscribe(topic_filter)
        woken.publish("news/4", "live")
        assert [(each.payload, each.retain) for each in (woken.receive(), woken.receive())] == [
            (b"new", True),
            (b"live", False),
        ]
        woken.close()
        fresh = Paho(server, "s", version=version)
        assert not fresh.resumed
        assert not server[Gateway].has_subscriber("news/5")
        fresh.close()


def test_sessions_and_queued_messages_expire(tmp_path, clock):
    with ServerThread(tmp_path, clock) as server:

        def visit():
            until(lambda: not server[Gateway].connection_count)
            return Paho(server, "s", version=5, keep=True)

        first = visit()
        first.subscribe("t")
        first.close()
        until(lambda: not server[Gateway].connection_count)
        server[Gateway].publish("t", b"stale", expires_at=clock.now + times.SECOND)
        server[Gateway].publish("t", b"fresh", expires_at=clock.now + times.HOUR)
        clock.advance(times.MINUTE)
        second = visit()
        message = second.receive()
        assert (message.payload, message.properties.MessageExpiryInterval) == (b"fresh", 3_540)
        second.close()
        until(lambda: not server[Gateway].connection_count)
        clock.advance(times.HOUR)
        last = visit()
        assert not last.resumed
        last.close()


def test_a_will_goes_out_unless_the_client_says_goodbye(mqtt, version):
    listener = mqtt()
    listener.subscribe("wills/+")
    mqtt(version=version, will={"topic": "wills/a", "payload": "polite"}).close()
    mqtt(version=version, will={"topic": "wills/b", "payload": "lost", "qos": 1, "retain": True}).vanish()
    assert listener.payloads(1) == [b"lost"]
    listener.subscribe("wills/b")
    assert listener.receive().retain


def test_a_delayed_will_is_dropped_if_the_session_resumes_and_sent_if_it_ends(mqtt):
    listener = mqtt()
    listener.subscribe("will")
    for payload in ("resumed", "ended"):
        will = {
            "topic": "will",
            "payload": payload,
            "properties": properties("WILLMESSAGE", WillDelayInterval=500),
        }
        mqtt("c", version=5, keep=True, will=will).vanish()
    mqtt("c", version=5)
    assert listener.payloads(1) == [b"ended"]


def test_a_second_connection_takes_over_and_the_device_stays_connected(server, mqtt):
    departures, fleet = [], server[Fleet]
    server[Gateway].on_disconnect(lambda peer, departure: departures.append((peer.client_id, departure)))
    mqtt().publish("devices/pump/telemetry", '{"v":1}')

    def connected():
        return [each.connected for each in fleet.presence.get([fleet.names.id_of("pump")]).values()]

    with bare(server, "pump", version=5) as old:
        new = mqtt("pump")
        [(header, body)] = old.rest()
    assert (header, body[0], dict(departures)["pump"]) == (0xE0, 0x8E, Departure.TAKEN_OVER)
    until(lambda: connected() == [True])
    new.close()
    until(lambda: connected() == [False])


def test_a_silent_client_is_dropped_after_its_keep_alive(server):
    with bare(server, version=5, keep_alive=1) as silent:
        [(header, body)] = silent.rest()
    assert (header, body[0]) == (0xE0, 0x8D)


def test_a_subscriber_that_does_not_read_holds_nobody_up(server, mqtt):
    with bare(server, "stalled") as stalled, bare(server, "speaker") as speaker:
        stalled.send(packet(0x82, b"\0\1" + field("flood") + b"\0"))
        stalled.read()
        healthy = mqtt()
        healthy.subscribe("flood")
        for number in range(1, 81):
            speaker.send(publish("flood", bytes([number]) * 500_000, number))
            assert speaker.read() == puback(number)
            assert healthy.receive().payload[0] == number
        with server.http() as http:
            assert "fleetward_mqtt_dropped_messages_total 0.0" not in http.get("/metrics").text


def test_a_routes_reply_comes_before_its_news_and_its_puback(server):
    gateway = server[Gateway]

    async def handler(request):
        if request.payload == b"bad":
            raise Invalid("no good")
        gateway.publish("$test/news", b"news", qos=0)
        await asyncio.sleep(0.01)
        request.reply("$test/reply", "|".join(request.parts).encode())

    gateway.route("$test/+/ask/#", handler)
    with bare(server, version=5) as peer:
        peer.send(packet(0x82, b"\0\1\0" + field("$test/#") + b"\0"))
        peer.read()
        peer.send(publish("$test/a/ask/b/c", "", 7, 5) + publish("$test/a/ask/b", "bad", 8, 5))
        reply, news, first, second = (peer.read() for _ in range(4))
    assert (reply[1].endswith(b"a|b/c"), news[1].endswith(b"news"), first) == (True, True, puback(7))
    assert second[1].startswith(b"\0\x08\x99") and second[1].endswith(b"no good")


def test_a_device_asks_the_time(mqtt):
    device, before = mqtt(), times.now() // 1_000
    device.publish("devices/p/time/get")
    answer = device.receive()
    assert answer.topic == "devices/p/time"
    assert before <= json.loads(answer.payload)["ts"] <= times.now() // 1_000


def test_a_flood_of_tiny_packets_is_answered_in_full_over_several_turns(server):
    with bare(server) as peer:
        peer.send(b"\xc0\0" * 5_000 + publish("devices/p/telemetry", '{"v":1}'))
        assert [peer.read() for _ in range(5_001)] == [(0xD0, b"")] * 5_000 + [puback(1)]


def test_requests_beyond_those_served_at_once_wait_and_hold_up_no_reading(server, monkeypatch):
    monkeypatch.setattr("fleetward.mqtt.turns._REQUESTS_AT_ONCE", 2)
    served, release = [], asyncio.Event()

    async def handler(request):
        served.append(request.payload)
        await release.wait()

    server[Gateway].route("$test/slow", handler)
    with ExitStack() as stack:
        *askers, sensor = (stack.enter_context(bare(server, f"c{number}")) for number in range(6))
        for asker in askers:
            asker.send(publish("$test/slow", "?"))
        until(lambda: len(served) == 2)
        sensor.send(publish("devices/p/telemetry", '{"v":1}'))
        assert (sensor.read(), len(served)) == (puback(1), 2)
        server.loop.call_soon_threadsafe(release.set)
        assert [asker.read() for asker in askers] == [puback(1)] * 5
