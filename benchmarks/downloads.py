"""Many devices download one artifact at once: python -m benchmarks.downloads [--devices N] [--megabytes N]"""

import argparse
import hashlib
import json
import os
import select
import socket
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from benchmarks.harness import memory, peer, publish
from tests.support import KEY_ID, KEY_SECRET, ServerProcess, free_port, until

TIME_LIMIT = 600
HASHED = 3
METHOD = """
`python -m benchmarks.downloads`: {devices:,} devices of one rollout each download a {megabytes} MB artifact
by their own link, all at once, over loopback, in one run. Fleetward
uses `sendfile` on one thread. nginx sends the same file with `sendfile` and a
worker for each core. The client counts every download's bytes, and hashes {hashed} of them. Meanwhile one
device publishes a reading at QoS 1 every 10 ms; the times are to its acknowledgement, which follows the
sync to disk.
"""
NGINX = """
daemon off; worker_processes auto; pid {folder}/nginx.pid; error_log {folder}/nginx.log;
worker_rlimit_nofile 8192;
events {{ worker_connections 4096; }}
http {{
    access_log off; sendfile on; send_timeout 600;
    client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
    uwsgi_temp_path {folder}; scgi_temp_path {folder};
    server {{ listen 127.0.0.1:{port} backlog=4096; root {folder}; }}
}}
"""


def download_all(port, paths, size, sha256, each_second):
    """Returns the seconds taken."""
    began, buffer = time.perf_counter(), bytearray(2**22)
    with ExitStack() as stack:
        poller, sockets, left, digests = stack.enter_context(select.epoll()), {}, {}, {}
        for path in paths:
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", port), TIME_LIMIT))
            connection.sendall(f"GET {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode())
            connection.settimeout(None)
            poller.register(connection, select.EPOLLIN)
            sockets[connection.fileno()] = connection
            if len(digests) < HASHED:
                digests[connection.fileno()] = hashlib.sha256()
        sampled = began
        while sockets:
            assert time.perf_counter() < began + TIME_LIMIT, "the downloads took too long"
            if time.perf_counter() > sampled + 1:
                sampled = time.perf_counter()
                each_second()
            for number, _ in poller.poll(1):
                connection = sockets[number]
                if number not in left:
                    head = connection.recv(connection.recv(4096, socket.MSG_PEEK).index(b"\r\n\r\n") + 4)
                    assert head.startswith(b"HTTP/1.1 200"), head
                    left[number] = size
                    continue
                # MSG_TRUNC discards without copying, which leaves the cores to the server.
                received = connection.recv_into(buffer, 0, 0 if number in digests else socket.MSG_TRUNC)
                assert received, "a download was cut short"
                if number in digests:
                    digests[number].update(memoryview(buffer)[:received])
                left[number] -= received
                if not left[number]:
                    poller.unregister(sockets.pop(number))
    assert {digest.hexdigest() for digest in digests.values()} == {sha256}
    return time.perf_counter() - began


def acknowledgement_times(port, stop, seconds):
    """In milliseconds, until the file `stop` exists."""
    client = Client(CallbackAPIVersion.VERSION2, "probe")
    client.username_pw_set(KEY_ID, KEY_SECRET)
    client.connect("127.0.0.1", port)
    times, end = [], time.monotonic() + seconds
    for number in count():
        if stop.exists() or time.monotonic() > end:
            break
        began = time.perf_counter()
        sent = client.publish("devices/probe/telemetry", json.dumps({"level": number}), qos=1)
        while not sent.is_published():
            assert not client.loop(1) and time.monotonic() < end + 60
        times.append(1000 * (time.perf_counter() - began))
        time.sleep(0.01)
    client.disconnect()
    return [f"{value:.1f}" for value in np.percentile(times[10:], [50, 99])]


def main(devices, megabytes):
    with tempfile.TemporaryDirectory() as name, ProcessPoolExecutor(1) as probe:
        folder, size = Path(name), megabytes * 10**6
        folder.chmod(0o755)
        (folder / "image.bin").write_bytes(os.urandom(size))

        def speed(seconds):
            return [f"{seconds:.1f}", f"{devices * size / seconds / 1e9:.2f}"]

        with ServerProcess(folder / "data") as server, server.client() as client:
            sha256 = client.artifacts.upload(folder / "image.bin")["sha256"]
            client.devices.seed("device", devices)
            client.rollouts.create("image", "*", artifact=sha256, all_at_once=True)
            until(lambda: client.rollouts.get("image")["counts"]["queued"] == devices)
            offers = (client.rollouts.next_update(f"device{number}") for number in range(devices))
            paths = [urlsplit(offer["document"]["artifact"]["url"]).path for offer in offers]

            timing = (acknowledgement_times, server.mqtt_port, folder / "stop")
            probe.submit(*timing, 2).result()
            idle, resident = probe.submit(*timing, 3).result(), [memory(server.process)]
            busy = probe.submit(*timing, TIME_LIMIT)
            try:
                ours = download_all(
                    server.http_port, paths, size, sha256, lambda: resident.append(memory(server.process))
                )
            finally:
                (folder / "stop").touch()
            rows = [
                ["Fleetward, idle", "", "", f"{resident[0]:.0f}", *idle],
                ["Fleetward", *speed(ours), f"{max(resident):.0f}", *busy.result()],
            ]

        port = free_port()
        (folder / "nginx.conf").write_text(NGINX.format(folder=folder, port=port))
        with peer(["nginx", "-e", folder / "nginx.log", "-c", folder / "nginx.conf"], port):
            theirs = download_all(port, ["/image.bin"] * devices, size, sha256, lambda: None)
        rows.append(["nginx", *speed(theirs), "", "", ""])

    header = [
        "Server",
        "Seconds",
        "GB/s",
        "Most memory (MB)",
        "Ingest median (ms)",
        "Ingest 99th percentile (ms)",
    ]
    publish(
        "Artifacts: downloads",
        METHOD.format(devices=devices, megabytes=megabytes, hashed=HASHED),
        header,
        rows,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--devices", type=int, default=1000)
    parser.add_argument("--megabytes", type=int, default=100)
    main(**vars(parser.parse_args()))
