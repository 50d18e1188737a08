import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from fleetward.access import Role
from fleetward.errors import Throttled
from fleetward.mqtt import Gateway
from fleetward.storage import Storage
from tests.access.test_tls import connect, foreign_certificate
from tests.mqtt.peers import Paho, key_for, properties, values
from tests.support import until


@pytest.fixture
def mqtt():
    with ExitStack() as clients:
        yield lambda *arguments, **options: clients.enter_context(closing(Paho(*arguments, **options)))


@pytest.fixture
def deaf(nodes, monkeypatch):
    """Call it, and the bus loses all that the gateway sends for the rest of the test."""

    def begin():
        for bus in (node[Storage].bus for node in nodes):
            monkeypatch.setattr(bus, "send", lambda *_: None)

    return begin


def connected(node, device):
    with node.client() as client:
        return client.devices.get(device)["connection"]["connected"]


@pytest.mark.parametrize("qos", [0, 1])
def test_a_wildcard_gets_the_first_reading_after_its_suback_from_another_node(nodes, mqtt, qos):
    sender, watcher = mqtt(nodes[0]), mqtt(nodes[1])
    for number in range(5):
        watcher.subscribe(f"devices/w{qos}-{number}/+", qos=qos)
        sender.publish(f"devices/w{qos}-{number}/telemetry", f'{{"v":{number}}}')
        message = watcher.receive()
        assert (message.payload, message.qos) == (b'{"v":%d}' % number, qos)


def test_readings_stay_on_their_node_unless_another_wants_them(nodes, mqtt, monkeypatch):
    sender, here, there = mqtt(nodes[0]), mqtt(nodes[0]), mqtt(nodes[1])
    here.subscribe("devices/quiet/telemetry")
    there.subscribe("devices/loud/telemetry", qos=0)
    crossed, bus = [], nodes[0][Storage].bus
    for verb in ("send", "tell_others", "publish"):
        real = getattr(bus, verb)
        monkeypatch.setattr(bus, verb, lambda *sent, real=real: (crossed.append(repr(sent)), real(*sent)))
    for device in ("quiet", "unheard", "loud"):
        sender.publish(f"devices/{device}/telemetry", '{"v":1}')
    assert (here.receive().topic, there.receive().topic) == (
        "devices/quiet/telemetry",
        "devices/loud/telemetry",
    )
    assert ["devices/loud" in each for each in crossed if "devices/" in each] == [True]


def test_a_session_follows_its_client_with_all_that_it_has_not_acknowledged(nodes, mqtt):
    first = mqtt(nodes[0], "rover", keep=True, manual_ack=True)
    first.subscribe("orders/rover")
    senders = [mqtt(node) for node in nodes]
    senders[1].publish("orders/rover", "unacknowledged")
    assert first.payloads(1) == [b"unacknowledged"]
    first.vanish()
    for number in range(4):
        senders[number % 2].publish("orders/rover", str(number))
    second = mqtt(nodes[1], "rover", keep=True)
    assert second.resumed
    assert second.payloads(5) == [b"unacknowledged", b"0", b"1", b"2", b"3"]
    senders[0].publish("orders/rover", "live")
    assert second.payloads(1) == [b"live"]

    assert not mqtt(nodes[0], "rover").resumed
    until(lambda: not any(node[Gateway].has_subscriber("orders/rover") for node in nodes))


def test_no_message_is_lost_while_a_session_hops_between_nodes(nodes, mqtt):
    hopper = mqtt(nodes[0], "hopper", keep=True)
    hopper.subscribe("orders/hopper")
    senders, seen, sent, stop = [mqtt(node) for node in nodes], set(), [], threading.Event()

    def send(sender):
        for number in range(2_000):
            if stop.is_set():
                return
            sender.publish("orders/hopper", payload := f"{id(sender)}-{number}".encode())
            sent.append(payload)

    hoppers = [hopper]
    with ThreadPoolExecutor(2) as threads:
        sending = [threads.submit(send, sender) for sender in senders]
        for hop in range(1, 11):
            hoppers.append(mqtt(nodes[hop % 2], "hopper", keep=True))
        stop.set()
    for each in sending:
        each.result()

    def has_all():
        for each in hoppers:
            seen.update(message.payload for message in each.received())
        return seen == set(sent)

    assert sent and until(has_all)


def test_the_bus_may_lose_everything_but_no_message_or_command(nodes, mqtt, deaf):
    device = mqtt(nodes[1], "lamp", key_for(nodes[0], Role.DEVICE, "lamp"))
    device.subscribe("devices/lamp/commands", qos=0)
    device.subscribe("devices/lamp/news")
    sender = mqtt(nodes[0])
    deaf()
    sender.publish("devices/lamp/news", "dusk")
    assert device.payloads(1) == [b"dusk"]
    with nodes[0].client() as client:
        command = client.commands.send("blink", {"device": "lamp"})["id"]
        assert json.loads(device.receive().payload)["name"] == "blink"
        device.publish(f"devices/lamp/commands/{command}/status", '{"status": "succeeded"}')
        assert client.commands.get(command)["counts"] == {"succeeded": 1}


def test_a_take_over_puts_the_old_will_before_the_new_greeting(nodes, mqtt):
    key, topic = key_for(nodes[0], Role.DEVICE, "twin"), "devices/twin/status"
    watcher = mqtt(nodes[0])
    watcher.subscribe(topic)
    old = mqtt(
        nodes[0], "twin", key, version=5, will={"topic": topic, "payload": "away", "qos": 1, "retain": True}
    )
    new = mqtt(nodes[1], "twin", key)
    new.publish(topic, "here", retain=True)
    assert str(old.wait_until_closed()[0]) == "Session taken over"
    assert watcher.payloads(2) == [b"away", b"here"]
    for node in nodes:
        late = mqtt(node)
        late.subscribe(topic)
        assert late.payloads(1) == [b"here"]
    assert until(lambda: connected(nodes[0], "twin"))
    new.close()
    until(lambda: not connected(nodes[0], "twin"))


def test_a_return_on_another_node_withdraws_a_delayed_will(nodes, mqtt):
    watcher = mqtt(nodes[0])
    watcher.subscribe("wills/+")
    for name, resume in (("back", True), ("anew", False)):
        will = {
            "topic": f"wills/{name}",
            "qos": 1,
            "properties": properties("WILLMESSAGE", WillDelayInterval=500),
        }
        mqtt(nodes[0], name, version=5, keep=True, will=will).vanish()
        mqtt(nodes[1], name, version=5, keep=resume)
    assert watcher.receive().topic == "wills/anew"


def test_clearing_a_retained_message_clears_it_everywhere(nodes, mqtt):
    mqtt(nodes[0]).publish("signs/a", "open", retain=True)
    other = mqtt(nodes[1])
    other.publish("signs/a", "", retain=True)
    other.publish("signs/b", "shut", retain=True)
    late = mqtt(nodes[0])
    late.subscribe("signs/a")
    late.subscribe("signs/b")
    assert late.payloads(1) == [b"shut"]


@pytest.mark.parametrize("told", [True, False])
def test_revoking_closes_connections_and_sessions_on_other_nodes(nodes, mqtt, monkeypatch, told):
    key = key_for(nodes[0], Role.DEVICE, "thief")
    device = mqtt(nodes[1], "thief", key, keep=True)
    device.subscribe("devices/thief/news")
    if not told:  # so the other node learns of it in the middle of the next CONNECT
        monkeypatch.setattr(nodes[0][Storage].bus, "tell_others", lambda *_: None)
    with nodes[0].client() as client:
        client.credentials.revoke("thief")
    assert mqtt(nodes[1], "thief", key).connack.is_failure
    device.wait_until_closed()
    until(lambda: not nodes[0][Gateway].has_subscriber("devices/thief/news"))


def test_mappings_refusals_and_counts_are_the_clusters(nodes, mqtt):
    sender = mqtt(nodes[1], "old-firmware")
    sender.publish("plant/mill/data", '{"v":1}')
    with nodes[0].client() as client, nodes[0].http() as http:
        client.mappings.save("plant", {"topic": "plant/{device}/data"})
        mqtt(nodes[1]).publish("plant/mill/data", '{"v":2}')
        assert http.post("/api/v1/refused/replay", json={"device": "old-firmware"}).json()["accepted"] == 1
        assert http.get("/api/v1/ingest").json()["connections"] >= 2
    assert values(nodes[0], "mill", "v") == [1, 2]


def test_wrong_guesses_count_on_all_nodes(nodes):
    with nodes[0].client() as client:
        client.users.add("ada", "viewer", "a long enough password")

    def refusal(node, password):
        with node.http() as http:
            return http.post("/api/v1/auth/session", json={"name": "ada", "password": password}).status_code

    statuses = (refusal(nodes[number % 2], f"guess {number}") for number in range(10))
    assert Throttled.status in statuses


def test_nodes_that_start_together_share_one_authority_and_first_key(cluster):
    with ThreadPoolExecutor(3) as threads:
        three = list(threads.map(lambda _: cluster.thread(admin_key=None, mqtts_port=0), range(3)))
    [key] = {(node.folder / "admin.key").read_text().strip() for node in three}
    assert len({(node.folder / "authority.pem").read_text() for node in three}) == 1

    certificate, private_key = foreign_certificate()
    with three[0].client(key) as client:
        client.devices.add("import")
        client.credentials.register("import", certificate)
    connect(three[2], "import", certificate, private_key).disconnect().result(60)


def test_a_dead_nodes_wills_are_published_and_its_sessions_go_on(cluster, mqtt):
    doomed = cluster.process(lease=4)
    survivor = cluster.thread(lease=4)
    key = key_for(survivor, Role.DEVICE, "buoy")
    device = mqtt(
        doomed, "buoy", key, keep=True, will={"topic": "devices/buoy/status", "payload": "lost", "qos": 1}
    )
    device.subscribe("devices/buoy/news")
    device.subscribe("devices/buoy/commands")
    watcher = mqtt(survivor)
    watcher.subscribe("devices/+/status")
    until(lambda: connected(survivor, "buoy"))
    doomed.kill()

    watcher.publish("devices/buoy/news", "before")
    with survivor.client() as client:
        client.commands.send("flash", {"device": "buoy"})
    assert watcher.payloads(1) == [b"lost"]
    until(lambda: not connected(survivor, "buoy"))
    watcher.publish("devices/buoy/news", "after")
    back = mqtt(survivor, "buoy", key, keep=True)
    assert back.resumed
    assert back.payloads(2) == [b"before", b"after"]
    assert json.loads(back.receive().payload)["name"] == "flash"
