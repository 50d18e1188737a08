"""Acknowledged means durable."""

import multiprocessing
import os
import random
import re
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx

from fleetward.cli import main
from tests.mqtt.peers import bare, field, packet, puback, publish, stored
from tests.support import ServerProcess, until

START = 1_700_000_000_000
WINDOW = 16
MOST_MESSAGES = 60_000


def serve(command, environment):
    sys.argv = command[command.index("fleetward") :]
    os.environ.update(environment)
    main()


class ForkedServer(ServerProcess):
    """Forked from a process that has done the imports, which are most of a start."""

    def start(self):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["tests.mqtt.warmed", __name__])
        self.process = context.Process(target=serve, args=(self._command, self._env), daemon=True)
        self.process.start()
        with self.http() as http:
            until(lambda: self._ready(http), timeout=180)

    def _ready(self, http):
        assert self.process.is_alive(), "the server ended at start-up"
        with suppress(httpx.TransportError):
            return http.get("/healthz").is_success

    def kill(self):
        self.process.kill()
        self.process.join()

    stop = kill


class Device:
    """Sends 0, 1, 2… a second apart. After a failure it goes back to its first unacknowledged reading."""

    def __init__(self, name):
        self.name, self.acknowledged, self.sent = name, 0, 0

    def _row(self, number, extra=""):
        return f'{{{extra}"ts":{START + number * 1_000},"v":{number}}}'

    def by_mqtt(self, server, progress):
        with suppress(OSError, TypeError), bare(server, self.name) as peer:
            while self.acknowledged < MOST_MESSAGES:
                numbers = range(self.acknowledged, self.acknowledged + WINDOW)
                self.sent = max(self.sent, numbers.stop)
                topic = f"devices/{self.name}/telemetry"
                peer.send(b"".join(publish(topic, self._row(number), number + 1) for number in numbers))
                for number in numbers:
                    if (answer := peer.read()) is None:
                        return
                    assert answer == puback(number + 1)
                    self.acknowledged += 1
                progress.set()

    def by_http(self, server, _):
        with suppress(httpx.TransportError), server.http() as http:
            while self.acknowledged < MOST_MESSAGES:
                self.sent = self.acknowledged + 1
                row = self._row(self.acknowledged, f'"device":"{self.name}",')
                http.post("/api/v1/telemetry", content=row).raise_for_status()
                self.acknowledged += 1


def test_twenty_kills_under_load_lose_and_double_no_acknowledged_reading(tmp_path):
    rng, poster, devices = random.Random(7), Device("poster"), [Device("first"), Device("second")]
    with ForkedServer(tmp_path) as server:
        for kill in range(20):
            devices.append(Device(f"new-{kill}"))  # so that each kill may also meet a registration
            progress = threading.Event()
            with ThreadPoolExecutor() as threads:
                senders = [poster.by_http, *(device.by_mqtt for device in [devices[0], *devices[-2:]])]
                sending = [threads.submit(send, server, progress) for send in senders]
                moving = progress.wait(120)
                time.sleep(rng.uniform(0, 0.15))
                server.kill()
            assert moving and [each.result() for each in sending]
            server.start()

        for device in [poster, *devices]:
            found = stored(server, device.name, "v")
            assert device.acknowledged <= len(found) <= device.sent
            assert found == [(START + number * 1_000, number) for number in range(len(found))]
        with server.http() as http:
            span = {"from": "2023-11-14", "to": "2023-11-17", "every": "1d", "agg": "count"}
            [daily] = http.get("/api/v1/series", params={"device": "first", "metric": "v", **span}).json()[
                "series"
            ]
        assert sum(daily["count"]) == len(stored(server, "first", "v")) > 20 * WINDOW


def test_the_sync_comes_before_the_acknowledgement(tmp_path):
    """A kill spares the page cache, so this reads the order of the system calls, with each sync slowed."""
    trace = tmp_path / "trace"
    tracer = ["strace", "-Df", "--seccomp-bpf", "-y", "-s", "17000", "-o", trace]
    tracer += [
        "-e",
        "trace=pwrite64,write,writev,sendto,sendmsg,fsync,fdatasync",
        "-e",
        "inject=fsync,fdatasync:delay_enter=20000",
    ]
    with (
        ServerProcess(tmp_path / "data", prefix=tracer) as server,
        bare(server) as peer,
        server.http() as http,
    ):
        for data in [
            publish("devices/p/telemetry", '{"v":"a-reading"}', int.from_bytes(b"Q1")),
            publish("devices/p/telemetry", "{a-refusal", int.from_bytes(b"Q2")),
            packet(0x33, field("t") + b"Q3a-retained"),
        ]:
            peer.send(data)
            peer.read()
        http.post("/api/v1/telemetry", json={"device": "p", "v": "a-post"})
        http.post("/write", content='m,device=p v="a-line"')
    until(lambda: "204 No Content" in trace.read_text())
    calls = trace.read_text().splitlines()

    def first(pattern, start=0):
        return next(at for at in range(start, len(calls)) if re.search(pattern, calls[at]))

    answers = {"a-reading": r"@\\2Q1", "a-refusal": r"@\\2Q2", "a-retained": r"@\\2Q3"}
    for marker, answer in (answers | {"a-post": r'readings\\":1', "a-line": "204 No Content"}).items():
        written = first(f"pwrite64.*{marker}")
        file = re.search("<.*?>", calls[written])[0]
        begun = first(rf"sync\(\d+{re.escape(file)}", written)
        synced = first(rf"^{calls[begun].split()[0]} .*sync.* = 0", begun)
        assert synced < first(f"socket:.*{answer}"), marker
