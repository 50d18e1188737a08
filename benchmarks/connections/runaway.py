"""One device misbehaves as fast as it can, and another must not notice."""

import json
import multiprocessing
import selectors
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, suppress
from types import SimpleNamespace

from benchmarks import harness
from benchmarks.connections.steady import latencies, steady
from tests.mqtt.peers import bare, field, packet, publish
from tests.support import ServerProcess, until

_SECONDS = 2
_CONNECTIONS = 16  # as many as a device may have
_TOPIC = "devices/runaway/telemetry"
_FLOODS = {
    "Readings": publish(_TOPIC, '{"v":1}', 0),
    "Messages of 1 MB": publish(_TOPIC, json.dumps([{"age": age, "v": 1} for age in range(40_000)]), 0),
    "Broken JSON": publish(_TOPIC, "{", 0),
    "Retained messages": b"\x31" + publish("devices/runaway/state", "on", 0)[1:],
    "Shadow updates": publish("$aws/things/runaway/shadow/update", '{"state":{"reported":{"v":1}}}', 0),
    "Subscriptions": packet(0x82, b"\0\1" + field("devices/runaway/commands") + b"\1"),
    "Pings": b"\xc0\0",
}


def _flood(server, token, name):
    """Returns when it began and ended."""
    data = memoryview(_FLOODS[name] * (1 + (64 << 10) // len(_FLOODS[name])))
    with ExitStack() as stack, selectors.DefaultSelector() as selector:
        for number in range(_CONNECTIONS):
            connection = stack.enter_context(bare(server, f"{name} {number}", token)).socket
            connection.setblocking(False)
            selector.register(connection, selectors.EVENT_READ | selectors.EVENT_WRITE, [0])
        began = time.time()
        while time.time() < began + _SECONDS:
            for (connection, _, _, sent), events in selector.select(0.1):
                with suppress(BlockingIOError):
                    if events & selectors.EVENT_READ:
                        assert connection.recv(1 << 20), "the server closed a connection"
                    if events & selectors.EVENT_WRITE:
                        sent[0] += connection.send(data[sent[0] % len(data) :])
        return began, time.time()


def runaway(folder, _options):
    with (
        ServerProcess(folder / "runaway") as server,
        server.client() as client,
        server.http() as http,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as device,
        steady(server) as waits,
    ):
        address = SimpleNamespace(host=server.host, mqtt_port=server.mqtt_port)
        device.submit(
            _flood, address, client.devices.add("runaway")["token"], "Readings"
        ).result()  # warms up
        spans = {}
        for name in _FLOODS:
            client.credentials.revoke("runaway")  # which drops what the last flood left unread
            until(lambda: http.get("/api/v1/ingest").json()["connections"] == 1)
            token = client.credentials.issue("runaway", "token")["token"]
            spans[name] = device.submit(_flood, address, token, name).result()
        client.credentials.revoke("runaway")
    harness.publish(
        "Connections: one device runs away",
        f"`python -m benchmarks.connections runaway`. One device sends one kind of packet without pause on "
        f"{_CONNECTIONS} connections, for {_SECONDS} seconds. Meanwhile another publishes every 10 ms; "
        "its waits are shown, and its readings checked.",
        ["Flood", "PUBACK median, ms", "99th percentile", "Longest"],
        [[name, *latencies(waits, *span)] for name, span in spans.items()],
    )
