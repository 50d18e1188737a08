"""Readings over MQTT: stored, acknowledged in order, or refused with their cause."""

import base64
import json
import random
import socket
import subprocess
from itertools import pairwise

import pytest

from fleetward import times
from fleetward.access import Role
from fleetward.fleet import Fleet
from fleetward.storage import Storage
from tests.mqtt.peers import Paho, bare, connect, field, key_for, packet, puback, publish, stored, values
from tests.support import ServerThread, until

TOPIC = "devices/p/telemetry"


def reading(number):
    return json.dumps({"ts": 1_700_000_000_000 + number, "v": number})


@pytest.mark.parametrize("protocol", ["311", "5"])
def test_mosquitto_pub(server, protocol):
    login = ["-h", server.host, "-p", str(server.mqtt_port), "-u", server.key_id, "-P", server.key_secret]
    for qos in (0, 1):
        command = ["mosquitto_pub", *login, "-V", protocol, "-q", str(qos), "-t", TOPIC, "-m", reading(qos)]
        subprocess.run(command, check=True, timeout=60)
    until(lambda: values(server, "p", "v") == [0, 1])


def test_any_mix_of_packets_cut_anywhere_is_answered_in_order(server, version):
    rng, stream, answers, numbers = random.Random(version), [connect("c", server.key, version)], [], []
    for number in range(1, 3_000):
        kind = rng.choices(
            ["reading", "unacknowledged", "large", "other", "refused", "ping"], [200, 20, 1, 2, 1, 2]
        )[0]
        if kind == "ping":
            stream.append(packet(0xC0))
            continue
        payload = "{" if kind == "refused" else reading(number) + " " * (90_000 if kind == "large" else 0)
        packet_id = 0 if kind == "unacknowledged" else number
        stream.append(publish("other" if kind == "other" else TOPIC, payload, packet_id, version))
        answers += [number.to_bytes(2)] * bool(packet_id)
        numbers += [number] * (kind not in ("other", "refused"))
    data = b"".join(stream)
    cuts = [0, *sorted(rng.sample(range(len(data)), 300)), len(data)]
    with bare(server, None) as peer:
        for start, end in pairwise(cuts):
            peer.send(data[start:end])
        peer.socket.shutdown(socket.SHUT_WR)
        assert [body[:2] for header, body in peer.rest() if header == 0x40] == answers
    assert values(server, "p", "v") == numbers


def test_untimed_messages_that_arrive_together_stay_apart(server):
    with bare(server) as peer:
        peer.send(b"".join(publish(TOPIC, f'{{"v":{number}}}', number) for number in range(1, 201)))
        assert [peer.read() for _ in range(200)] == [puback(number) for number in range(1, 201)]
    assert values(server, "p", "v") == list(range(1, 201))


BROKEN = [
    (b"\x32\xff\xff\xff\xff\x01", 0x81, "more than four bytes"),
    (b"\x32\xff\xff\xff\x01", 0x95, "mqtt_packet_size"),
    (packet(0x82, b"\0\1\0" + (field("a") + b"\0") * 1_001), 0x95, "mqtt_subscriptions"),
    (packet(0x32, b"\xff\xff"), 0x81, "middle of a field"),
    (packet(0x32, field(TOPIC) + b"\0\0\0{}"), 0x81, "cannot be 0"),
    (packet(0x34, field(TOPIC) + b"\0\1\0{}"), 0x9B, "publish at QoS 1"),
    (publish(b"\xff", "{}", 1, 5), 0x81, "not UTF-8"),
    (publish("devices/+/telemetry", "{}", 1, 5), 0x90, "wildcard"),
    (packet(0x10), 0x82, "0x10"),
]


def test_a_broken_packet_ends_only_its_connection_with_the_cause(server, caplog):
    with bare(server, "sound") as other:
        for broken, reason, text in BROKEN:
            with bare(server, "broken", version=5) as peer:
                peer.send(publish(TOPIC, reading(1), 9, 5) + broken)
                acknowledged, (header, body) = peer.rest()
            assert (acknowledged, header, body[0]) == (puback(9), 0xE0, reason)
            assert text in body.decode(errors="replace")
            other.send(publish(TOPIC, reading(2)))
            assert other.read() == puback(1)
            assert any("'broken'" in line and text in line for line in caplog.messages)


def test_random_bytes_never_trouble_the_server(server, caplog):
    rng = random.Random(6)
    sound = (
        connect("c", server.key, 5)
        + packet(0x82, b"\0\1\0" + field("a/#") + b"\1")
        + publish("a/b", "x", 1, 5)
    )
    sound += publish(TOPIC, reading(1), 2, 5) + packet(0xA2, b"\0\1\0" + field("a/#")) + packet(0xE0, b"\0\0")
    for _ in range(300):
        damaged = bytearray(sound)
        damaged[rng.randrange(len(sound))] = rng.randrange(256)
        with bare(server, None) as peer:
            peer.send(damaged)
            peer.socket.shutdown(socket.SHUT_WR)
            peer.rest()
    assert [record for record in caplog.records if record.levelname == "ERROR"] == []


def test_mqtt_5_says_why_a_message_is_refused(server, mqtt):
    device = mqtt(version=5)
    assert device.publish(TOPIC, '{"v":1,}') == ("Payload format invalid", "malformed JSON at byte 8: '}'")
    assert "looks like seconds" in device.publish(TOPIC, '{"v":1,"ts":1780000000}')[1]
    assert "cannot name a device" in device.publish("devices/ p/telemetry", '{"v":1}')[1]
    assert device.publish("$aws/rules/r/x", '{"v":1}')[1].startswith("no mapping reads $aws/rules/r/x")
    assert server[Fleet].names.id_of("p") is None


def test_a_refused_message_is_kept_over_a_restart_and_replayed_once_the_mapping_is_fixed(
    tmp_path, database, clock
):
    sent = b'{"t":1779999000,"v":5,"pad":"%b"}' % (b"x" * 5_000)
    with ServerThread(tmp_path, clock, database=database) as server:
        server.client().mappings.save("m", {"topic": "in/{device}", "time_field": "t"})
        device = Paho(server, "gateway")
        for topic, payload in [("in/a", sent), ("in/b", b"\xff{"), ("unmapped/c", b"7")]:
            device.publish(topic, payload)
        device.close()
        arrived = clock.now // 1_000
        clock.advance(times.HOUR)
        server.restart()
        client = server.client()

        first = client.refused.devices(limit=2)
        devices = first["items"] + client.refused.devices(first["next"])["items"]
        assert [(each["device"], each["messages"]) for each in devices] == [
            ("a", 1),
            ("b", 1),
            ("gateway", 1),
        ]
        [message] = client.refused.messages("a")["items"]
        assert "set the mapping's time_unit to s" in message["cause"]
        assert base64.b64decode(client.refused.get(message["id"])["payload_base64"]) == sent

        client.mappings.save(
            "m", {"topic": "in/{device}", "time_field": "t", "time_unit": "s", "ignore": ["pad"]}
        )
        client.mappings.save("n", {"topic": "unmapped/{device}", "metric": "v"})
        assert client.refused.replay() == {"accepted": 2, "refused": 1, "readings": 2}
        assert (stored(server, "a", "v"), int(stored(server, "c", "v")[0][0])) == (
            [(1779999000000, 5)],
            arrived,
        )
        assert client.refused.discard("b") == 1
        assert client.refused.devices()["items"] == []


def test_a_device_whose_share_is_full_is_disconnected_unacknowledged(server, client):
    key = key_for(server, Role.DEVICE, "p")
    junk = [publish(TOPIC, b"{" * 500_000, number) for number in range(1, 11)]
    with bare(server, "p", key) as device, bare(server, "q") as other:
        device.send(b"".join(junk))
        assert device.rest() == [puback(number) for number in range(1, 10)]
        other.send(publish("devices/q/telemetry", "{"))
        assert other.read() == puback(1)
    assert [(each["messages"], each["full"]) for each in client.refused.devices()["items"]] == [
        (9, True),
        (1, False),
    ]
    client.refused.discard("p")
    with bare(server, "p", key) as device:
        device.send(junk[-1])
        assert device.read() == puback(10)


def test_ordinary_traffic_that_nobody_reads_never_disconnects(server, client):
    with bare(server, "app") as peer:
        peer.send(b"".join(publish("nobody/listens", "x", number) for number in range(1, 2_001)))
        assert [peer.read() for _ in range(2_000)][-1] == puback(2_000)
    [listed] = client.refused.devices()["items"]
    assert (listed["messages"] + listed["dropped"], listed["full"]) == (2_000, False)


def test_a_mapping_can_name_the_device_after_its_sender(server, client, mqtt):
    client.mappings.save("tb", client.mappings.presets()["thingsboard"])
    for value, device in enumerate([mqtt("by-id"), mqtt("ignored", key_for(server, Role.DEVICE, "by-key"))]):
        device.publish("v1/devices/me/telemetry", reading(value))
    assert "needs a client id" in mqtt(version=5).publish("v1/devices/me/telemetry", reading(2))[1]
    assert (values(server, "by-id", "v"), values(server, "by-key", "v")) == ([0], [1])


def test_a_deleted_device_is_registered_afresh(server, mqtt):
    device, fleet = mqtt(), server[Fleet]
    device.publish(TOPIC, reading(1))
    device.publish(TOPIC, reading(2))
    server[Storage].state.run(lambda tx: fleet.devices.delete(tx, [fleet.names.id_of("p")]))
    device.publish(TOPIC, reading(3))
    assert values(server, "p", "v") == [3]


def test_nothing_is_acknowledged_while_the_log_cannot_be_written(server, monkeypatch):
    def full(_):
        raise OSError("No space left on device")

    with bare(server) as peer, monkeypatch.context() as patch:
        patch.setattr(server[Storage].feed.log, "append", full)
        peer.send(publish(TOPIC, reading(1)))
        assert peer.rest() == []
    with bare(server) as peer:
        peer.send(publish(TOPIC, reading(2)))
        assert peer.read() == puback(1)
    assert values(server, "p", "v") == [2]
