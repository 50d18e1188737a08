import json
import queue
import threading
from contextlib import contextmanager

import paho.mqtt.client as paho
import pytest

from fleetward.mqtt import Gateway
from fleetward.times import MINUTE
from tests.support import ServerThread, until


@pytest.fixture
def server(tmp_path, clock):
    with ServerThread(tmp_path / "server", clock) as running:
        yield running


@contextmanager
def listening(server, name, key, topic=None, clean=True, answer=None):
    """A connection, and the queue of the commands that reach it."""
    received, subscribed = queue.Queue(), threading.Event()
    device = paho.Client(paho.CallbackAPIVersion.VERSION2, client_id=name, clean_session=clean)

    def receive(_, __, message):
        received.put(command := json.loads(message.payload))
        if answer:
            device.publish(f"{message.topic}/{command['id']}/status", json.dumps(answer), qos=1)

    device.username_pw_set(*key.split(":"))
    device.on_message, device.on_subscribe = receive, lambda *_: subscribed.set()
    others = server[Gateway].connection_count
    device.connect(server.host, server.mqtt_port)
    device.subscribe(topic or f"devices/{name}/commands", qos=1)
    device.loop_start()
    try:
        assert subscribed.wait(60)
        yield received
    finally:
        device.disconnect()
        device.loop_stop()
    until(lambda: not server[Gateway].connection_count > others)


def test_the_command_line_waits_for_the_answer(server, client, cli):
    token = client.devices.add("lamp")["token"]
    with listening(server, "lamp", token, answer={"status": "succeeded", "result": "blinked"}) as received:
        outcome = cli("commands", "send", "blink", "lamp", "-p", "times=3", "--wait")
        assert received.get(timeout=60)["parameters"] == {"times": 3}
    assert (outcome.code, "blinked" in outcome.out) == (0, True)
    with listening(server, "lamp", token, answer={"status": "failed", "message": "no bulb"}):
        assert cli("commands", "send", "blink", "lamp", "--wait").code == 1
    assert "no bulb" in cli("commands", "show", 2).out
    assert "1 failed" in cli("commands", "list").out


@pytest.mark.parametrize("clean", [True, False])
def test_a_device_that_returns_gets_each_live_command_once_and_no_expired_one(server, client, clock, clean):
    token = client.devices.add("lamp")["token"]
    with listening(server, "lamp", token, clean=clean):
        pass
    client.commands.send("stale", {"device": "lamp"}, expires_in="1m")
    until(lambda: clean or client.commands.get(1)["counts"] == {"sent": 1})
    clock.advance(2 * MINUTE)
    client.commands.send("fresh", {"device": "lamp"})
    with listening(server, "lamp", token, clean=clean) as received:
        assert received.get(timeout=60)["name"] == "fresh"
        client.commands.send("last", {"device": "lamp"})
        assert received.get(timeout=60)["name"] == "last"


def test_a_watcher_of_all_devices_does_not_use_up_a_command(server, client):
    token = client.devices.add("lamp")["token"]
    with listening(server, "watcher", server.key, "devices/+/commands") as watched:
        client.commands.send("blink", {"device": "lamp"})
        assert watched.get(timeout=60)["name"] == "blink"
        with listening(server, "lamp", token) as received:
            assert received.get(timeout=60)["name"] == "blink"
