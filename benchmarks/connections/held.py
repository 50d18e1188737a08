"""Idle connections, and the memory that each takes, beside Mosquitto."""

import resource
import socket
import time
from contextlib import ExitStack

from benchmarks import harness
from tests.mqtt.peers import bare, connect, field, packet, publish
from tests.support import KEY, ServerProcess, free_port

_ACCEPTED = b"\x20\2\0\0"
_SPARE_FILES = 500
_PORTS_FOR_AN_ADDRESS = 10_000


def _hold(port, count, sockets):
    """Connects so many devices, each subscribed to its commands, and returns their sockets."""
    held = []
    for first in range(0, count, 100):
        for number in range(first, min(first + 100, count)):
            peer = sockets.enter_context(socket.socket())
            peer.setsockopt(socket.IPPROTO_IP, 24, 1)  # IP_BIND_ADDRESS_NO_PORT
            peer.bind((f"127.0.0.{1 + number // _PORTS_FOR_AN_ADDRESS}", 0))
            peer.settimeout(120)
            peer.connect(("127.0.0.1", port))
            wanted = packet(0x82, b"\0\1" + field(f"devices/d{number}/commands") + b"\1")
            peer.sendall(connect(f"d{number}", KEY) + wanted)
            held.append(peer)
        for peer in held[first:]:
            with peer.makefile("rb") as answers:
                assert answers.read(9) == _ACCEPTED + b"\x90\3\0\1\1"
    return held


def _measure_held(name, process, port, count):
    with ExitStack() as sockets:
        before, began = harness.memory(process), time.perf_counter()
        held = _hold(port, count, sockets)
        took = time.perf_counter() - began
        for peer in held:
            peer.sendall(b"\xc0\0")
        assert all(peer.recv(2) == b"\xd0\0" for peer in held)
        after = harness.memory(process)
    each = (after - before) * 1_000 / count
    return name, f"{count:,}", f"{took:.1f}", f"{before:.0f}", f"{after:.0f}", f"{each:.1f}"


def held(folder, options):
    allowed = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    count = min(options.connections, allowed - _SPARE_FILES)
    port, settings = free_port(), folder / "mosquitto.conf"
    settings.write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\nlog_type none\n")
    with harness.peer(["mosquitto", "-c", settings], port) as mosquitto:
        theirs = _measure_held("Mosquitto", mosquitto, port, count)
    with ServerProcess(folder / "held") as server:
        with bare(
            server
        ) as peer:  # the first reading loads the kernels, whose memory is not the connections'
            peer.send(publish("devices/first/telemetry", '{"v":1}'))
            peer.read()
        time.sleep(2)
        ours = _measure_held("Fleetward", server.process, server.mqtt_port, count)
    harness.publish(
        "Connections held",
        "`python -m benchmarks.connections held`. Each plain MQTT connection subscribes to one topic, and at "
        f"the end answers a ping. The aim is {options.connections:,}; this machine allows a process "
        f"{allowed:,} open files. Memory is resident, without the kernel's socket buffers.",
        ["Server", "Connections", "Seconds to connect", "MB before", "MB after", "kB each"],
        [ours, theirs],
    )
