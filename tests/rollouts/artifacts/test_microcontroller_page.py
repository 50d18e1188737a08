"""Plays the messages of docs/microcontrollers.md against a server."""

import hashlib
import json
import os
import queue
import re
from pathlib import Path

import httpx
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from fleetward import signatures

PAGE = Path(__file__).parents[3] / "docs" / "microcontrollers.md"
MESSAGE = re.compile(r"(?:Publish to|The reply comes on) `([^`]+)`.*?```json(.*?)```", re.DOTALL)


def has_shape(received, shown):
    if not isinstance(shown, dict):
        return type(received) is type(shown)
    return all(key in received and has_shape(received[key], value) for key, value in shown.items())


def test_the_exchange_works_as_written(server, client, tmp_path):
    image = tmp_path / "pump-1.5.0.bin"
    image.write_bytes(os.urandom(10_000))
    device, replies = Client(CallbackAPIVersion.VERSION2, "pump-17"), queue.Queue()
    device.username_pw_set(*client.devices.add("pump-17")["token"].split(":"))
    device.on_message = lambda _client, _data, message: replies.put(message)
    client.rollouts.create("pump-1-5", "*", artifact=client.artifacts.upload(image)["sha256"])
    device.connect(server.host, server.mqtt_port)
    device.loop_start()
    try:
        messages, received = MESSAGE.findall(PAGE.read_text()), []
        for (topic, body), (reply_topic, shown) in zip(messages[::2], messages[1::2], strict=True):
            device.publish(topic, body)
            reply = replies.get(timeout=60)
            received.append(json.loads(reply.payload))
            assert (reply.topic, has_shape(received[-1], json.loads(shown))) == (reply_topic, True)
            assert len(reply.payload) < 1500
    finally:
        device.disconnect()
        device.loop_stop()

    artifact = received[0]["execution"]["jobDocument"]["artifact"]
    key = signatures.load_public(client.artifacts.signing_keys()[0]["public_key"].encode())
    assert signatures.is_valid(key, artifact["sha256"], artifact["signature"])
    ranges = [{"Range": f"bytes={first}-{first + 4095}"} for first in range(0, artifact["size"], 4096)]
    slot = b"".join(httpx.get(artifact["url"], headers=piece, verify=False).content for piece in ranges)
    assert hashlib.sha256(slot).hexdigest() == artifact["sha256"]
    assert client.rollouts.get("pump-1-5")["counts"]["succeeded"] == 1
