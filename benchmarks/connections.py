"""`python -m benchmarks.connections [held] [storm]`: idle connections, and a fleet reconnecting at once."""

import argparse
import asyncio
import multiprocessing
import resource
import socket
import ssl
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import uvloop

from benchmarks import harness
from fleetward.access import Access
from fleetward.fleet import Fleet
from fleetward.process import raise_file_limit
from fleetward.storage import Storage
from tests.mqtt.peers import bare, connect, field, packet, puback, publish, stored
from tests.support import KEY, ServerProcess, ServerThread, free_port

_ACCEPTED = b"\x20\2\0\0"
_SPARE_FILES = 500
_PORTS_FOR_AN_ADDRESS = 10_000
_STORM_SECONDS = 600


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
        time.sleep(10)  # kernels load in the background, and their memory is not the connections'
        ours = _measure_held("Fleetward", server.process, server.mqtt_port, count)
    harness.publish(
        "Connections held",
        "`python -m benchmarks.connections held`. Each plain MQTT connection subscribes to one topic, and at "
        f"the end answers a ping. The aim is {options.connections:,}; this machine allows a process "
        f"{allowed:,} open files. Memory is resident, without the kernel's socket buffers.",
        ["Server", "Connections", "Seconds to connect", "MB before", "MB after", "kB each"],
        [ours, theirs],
    )


def _rush(port, authority, files):
    """All connect at once, and again after a failure. Returns when it began and ended, and the retries."""
    raise_file_limit()
    contexts = [ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) for _ in files]
    for context, file in zip(contexts, files, strict=True):
        context.load_verify_locations(cadata=authority)
        context.load_cert_chain(file)

    async def device(context, name):
        hello = packet(0x10, field("MQTT") + b"\4\2\0\0" + field(name))
        for retries in range(100):
            with suppress(OSError, asyncio.IncompleteReadError):
                reader, writer = await asyncio.open_connection(
                    "127.0.0.1", port, ssl=context, ssl_handshake_timeout=120
                )
                writer.write(hello + publish(f"devices/{name}/telemetry", '{"back":1}'))
                assert await reader.readexactly(8) == _ACCEPTED + b"\x40\2\0\1"
                return writer, retries
            await asyncio.sleep(1)
        raise ConnectionError(f"{name} never got in")

    async def fleet():
        began = time.time()
        async with asyncio.timeout(_STORM_SECONDS):
            done = await asyncio.gather(*map(device, contexts, (file.stem for file in files)))
        ended = time.time()
        for writer, _ in done:
            writer.transport.abort()
        return began, ended, sum(retries for _, retries in done)

    return uvloop.run(fleet())


@contextmanager
def _ingest(server):
    """One device publishes every 10 ms. Gives the list of each message's time and wait for its PUBACK."""
    stop, waits = threading.Event(), []

    def send():
        with bare(server, "steady") as peer:
            while not stop.wait(0.01) and len(waits) < 200 * _STORM_SECONDS:
                began = time.time()
                peer.send(publish("devices/steady/telemetry", f'{{"n":{len(waits)}}}'))
                assert peer.read() == puback(1)
                waits.append((began, time.time() - began))

    with ThreadPoolExecutor(1) as thread:
        sending = thread.submit(send)
        try:
            yield waits
        finally:
            stop.set()
    sending.result()
    assert [value for _, value in stored(server, "steady", "n")] == list(range(len(waits)))


def _issue(folder, files):
    """Leaves a data folder with a device for each file, and in the file its certificate and key."""
    with ServerThread(folder) as server:

        def issue(tx):
            server[Fleet].devices.ensure(tx, [file.stem for file in files])
            for file in files:
                certificate, key = server[Access].certificates.issue(tx, file.stem)
                file.write_text(certificate.pem + key)

        server[Storage].state.run(issue)
        return server[Access].authority.pem


def storm(folder, options):
    port, files = free_port(), [folder / f"tls-{number}.pem" for number in range(options.devices)]
    authority = _issue(folder / "storm", files)
    with ServerProcess(folder / "storm", "--mqtts-port", str(port)) as server, server.client() as client:
        with (
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as devices,
            _ingest(server) as waits,
        ):
            began, ended, retries = devices.submit(_rush, port, authority, files).result()
        peak = harness.peak_memory(server.process)
        assert len(client.telemetry.latest("back", query="*")) == len(files)
    during = np.array([wait for at, wait in waits if began <= at + wait and at <= ended]) * 1_000
    latencies = [f"{np.percentile(during, percent):,.0f}" for percent in (50, 99, 100)]
    harness.publish(
        "Connections: a fleet reconnects",
        "`python -m benchmarks.connections storm`. After a restart, devices with a certificate each begin "
        "a full mutual TLS handshake at once, and are back when their first reading is acknowledged. "
        "Meanwhile another device publishes every 10 ms; its waits are shown, and its readings checked.",
        ["Devices", "All back, s", "Retries", "Peak MB", "PUBACK median, ms", "99th percentile", "Longest"],
        [[f"{len(files):,}", f"{ended - began:.1f}", retries, f"{peak:,.0f}", *latencies]],
    )


def main():
    parts = {"held": held, "storm": storm}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--connections", type=int, default=50_000)
    parser.add_argument("--devices", type=int, default=10_000)
    options = parser.parse_args()
    raise_file_limit()
    with tempfile.TemporaryDirectory() as folder:
        for part in options.parts:
            parts[part](Path(folder), options)


if __name__ == "__main__":
    main()
