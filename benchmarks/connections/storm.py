"""A fleet reconnects at once, over mutual TLS."""

import asyncio
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial

import uvloop
from cryptography import x509
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from OpenSSL import SSL

from benchmarks import harness
from benchmarks.connections.steady import latencies, steady
from fleetward.access import Access
from fleetward.fleet import Fleet
from fleetward.process import raise_file_limit
from fleetward.storage import Storage
from tests.mqtt.peers import field, packet, publish
from tests.support import ServerProcess, ServerThread, free_port

_ACCEPTED = b"\x20\2\0\0"
_STORM_SECONDS = 600


async def _exchange(step, tls, reader, writer):
    """Repeats a step of a TLS connection until it has the bytes that it needs."""
    while True:
        with suppress(SSL.WantReadError):
            return step()
        with suppress(SSL.WantReadError):
            writer.write(tls.bio_read(1 << 16))
        if not (data := await reader.read(1 << 16)):
            raise ConnectionResetError
        tls.bio_write(data)


def _rush(port, authority, files):
    """All connect at once, and again after a failure. Returns when it began and ended, and the retries.

    One core plays the whole fleet, so it shares one context, which the standard library's TLS cannot do.
    """
    raise_file_limit()
    context = SSL.Context(SSL.TLS_CLIENT_METHOD)
    context.load_verify_locations(authority)
    context.set_verify(SSL.VERIFY_PEER)
    connections = [partial(_connection, context, *_read(file.read_bytes())) for file in files]

    async def device(connection, name):
        hello = packet(0x10, field("MQTT") + b"\4\2\0\0" + field(name))
        for retries in range(100):
            with suppress(OSError):
                reader, writer = await asyncio.open_connection("127.0.0.1", port)
                tls, answers = connection(), b""
                await _exchange(tls.do_handshake, tls, reader, writer)
                tls.sendall(hello + publish(f"devices/{name}/telemetry", '{"back":1}'))
                while len(answers) < 8:
                    answers += await _exchange(partial(tls.recv, 8), tls, reader, writer)
                assert answers == _ACCEPTED + b"\x40\2\0\1"
                return writer, retries
            await asyncio.sleep(1)
        raise ConnectionError(f"{name} never got in")

    async def fleet():
        began = time.time()
        async with asyncio.timeout(_STORM_SECONDS):
            done = await asyncio.gather(*map(device, connections, (file.stem for file in files)))
        ended = time.time()
        for writer, _ in done:
            writer.transport.abort()
        return began, ended, sum(retries for _, retries in done)

    return uvloop.run(fleet())


def _read(pem):
    return x509.load_pem_x509_certificate(pem), load_pem_private_key(pem, None)


def _connection(context, certificate, key):
    tls = SSL.Connection(context)
    tls.use_certificate(certificate)
    tls.use_privatekey(key)
    tls.set_connect_state()
    return tls


def _issue(folder, files):
    """Leaves a data folder with a device for each file, and in the file its certificate and key."""
    with ServerThread(folder) as server:

        def issue(tx):
            server[Fleet].devices.ensure(tx, [file.stem for file in files])
            for file in files:
                certificate, key = server[Access].certificates.issue(tx, file.stem)
                file.write_text(certificate.pem + key)

        server[Storage].state.run(issue)
    return folder / "authority.pem"


def storm(folder, options):
    port, files = free_port(), [folder / f"tls-{number}.pem" for number in range(options.devices)]
    authority = _issue(folder / "storm", files)
    with ServerProcess(folder / "storm", "--mqtts-port", str(port)) as server, server.client() as client:
        with (
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as devices,
            steady(server) as waits,
        ):
            began, ended, retries = devices.submit(_rush, port, authority, files).result()
        peak = harness.peak_memory(server.process)
        assert len(client.telemetry.latest("back", query="*")) == len(files)
    harness.publish(
        "Connections: a fleet reconnects",
        "`python -m benchmarks.connections storm`. After a restart, devices with a certificate each begin "
        "a full mutual TLS handshake at once, and are back when their first reading is acknowledged. "
        "Meanwhile another device publishes every 10 ms; its waits are shown, and its readings checked.",
        ["Devices", "All back, s", "Retries", "Peak MB", "PUBACK median, ms", "99th percentile", "Longest"],
        [
            [
                f"{len(files):,}",
                f"{ended - began:.1f}",
                retries,
                f"{peak:,.0f}",
                *latencies(waits, began, ended),
            ]
        ],
    )
