"""Rollouts in a fleet of a million devices: python -m benchmarks.rollouts [release] [mqtt]"""

import argparse
import asyncio
import json
import random
import statistics
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path

import uvloop

from benchmarks.fleet import median_and_tail, probing, write_devices
from benchmarks.harness import peak_memory, publish
from fleetward.mqtt.wire import sized, varint
from fleetward.process import raise_file_limit
from tests.support import ServerProcess, until

DOCUMENT = {"operation": "install", "version": "2.2.0"}
QUERY = "NOT shadow.reported.firmware:2.2.0"
ROUNDS = 3
PATIENCE = 200


def packet(header, *parts):
    body = b"".join(parts)
    return bytes([header]) + varint(len(body)) + body


class Device(asyncio.Protocol):
    """Just enough MQTT to take a job at QoS 1, so that the devices leave the cores to the server."""

    def __init__(self, server, name, swarm):
        self.server, self.name, self.swarm = server, name, swarm
        self.jobs, self.buffer = f"$aws/things/{name}/jobs/", b""
        self.subscribed = asyncio.get_running_loop().create_future()

    def connection_made(self, transport):
        self.transport = transport
        login = map(sized, (self.name, self.server.key_id, self.server.key_secret))
        transport.write(packet(0x10, sized("MQTT"), b"\x04\xc2\x00\x00", *login))

    def data_received(self, data):
        self.buffer += data
        while len(self.buffer) >= 2:
            start = 3 if self.buffer[1] & 0x80 else 2  # no packet here reaches 16 kB
            end = start + (self.buffer[1] & 0x7F) + 128 * int.from_bytes(self.buffer[2:start])
            if len(self.buffer) < end:
                return
            kind, body, self.buffer = self.buffer[0] >> 4, self.buffer[start:end], self.buffer[end:]
            if kind == 2:
                self.transport.write(packet(0x82, b"\x00\x01", sized(self.jobs + "notify-next"), b"\x01"))
            elif kind == 9:
                self.subscribed.set_result(None)
            elif kind == 3:
                topic_end = 2 + int.from_bytes(body[:2])
                self.receive(body[2:topic_end].decode().removeprefix(self.jobs), json.loads(body[topic_end:]))

    def receive(self, topic, message):
        assert not topic.endswith("rejected"), message
        if topic == "notify-next" and "execution" in message:
            self.swarm.told.append(time.perf_counter())
            if self.swarm.working:
                self.send("start-next", {})
        elif topic == "start-next/accepted":
            assert message["execution"]["jobDocument"] == DOCUMENT
            self.send(f"{message['execution']['jobId']}/update", {"status": "SUCCEEDED"})
        elif topic.endswith("update/accepted"):
            self.swarm.finished.append(time.perf_counter())

    def send(self, topic, message):
        self.transport.write(
            packet(0x32, sized(self.jobs + topic), b"\x00\x02", json.dumps(message).encode())
        )


class Swarm:
    def __init__(self, working):
        self.working, self.told, self.finished = working, [], []

    @asynccontextmanager
    async def connected(self, server, names):
        async def connect(name):
            address = server.host, server.mqtt_port
            _, device = await loop.create_connection(lambda: Device(server, name, self), *address)
            devices.append(device)
            await device.subscribed

        loop, devices = asyncio.get_running_loop(), []
        try:
            for first in range(0, len(names), 200):
                await asyncio.wait_for(asyncio.gather(*map(connect, names[first : first + 200])), PATIENCE)
            await asyncio.sleep(1)
            yield
        finally:
            for device in devices:
                device.transport.close()


async def wait_until(condition, every=0.005):
    await asyncio.to_thread(until, condition, PATIENCE, every)


async def discard(client, name):
    client.rollouts.delete(name, force=True)
    await wait_until(lambda: name not in [each["name"] for each in client.rollouts.list()], 0.2)


async def release(server, client, names):
    excluded, firsts, busy = names[: len(names) // 10], [], []
    selection, swarm = {"query": QUERY, "exclude": excluded}, Swarm(working=False)

    async def create(name):
        swarm.told.clear()
        started = time.perf_counter()
        await asyncio.to_thread(client.rollouts.create, name, selection, document=DOCUMENT)
        await wait_until(lambda: swarm.told)
        firsts.append(swarm.told[0] - started)
        return started

    async with swarm.connected(server, names[-100:]):
        for trial in range(ROUNDS - 1):
            await create(f"trial-{trial}")
            await discard(client, f"trial-{trial}")
        with probing(server, busy):
            started = await create("all")
            await wait_until(lambda: not client.rollouts.get("all")["waiting"], 0.25)
            elapsed = time.perf_counter() - started
    peak = peak_memory(server.process)
    server.kill()
    server.start()
    queued = client.rollouts.get("all")["counts"]["queued"]
    assert queued == client.selections.count(selection)
    assert not any(list(client.rollouts.executions_of(name)) for name in excluded[:200])
    publish(
        "Rollouts: first device and release",
        f"`python -m benchmarks.rollouts release`. Of {len(names):,} devices with attributes and shadows, "
        f"the rollout takes `{QUERY}` less {len(excluded):,} random names, which travel in the request. "
        "100 random devices are connected. The executions are counted after a kill and a restart. No peer "
        "is measured; AWS's default rate is 1,000 a minute.",
        ["Work", "Result"],
        [
            [
                f"From the request until a device is told: median of {ROUNDS}; slowest",
                f"{statistics.median(firsts):.2f} s; {max(firsts):.2f} s",
            ],
            [
                f"Releasing {queued:,} executions durably",
                f"{elapsed:.1f} s, {60 * queued / elapsed:,.0f} a minute",
            ],
            ["The server's most memory", f"{peak:,.0f} MB"],
            ["A reading over HTTP meanwhile: median; 99th percentile", median_and_tail(busy)],
        ],
    )


async def mqtt(server, client, names):
    chosen, swarm, runs, busy = names[-min(10_000, len(names)) :], Swarm(working=True), [], []
    async with swarm.connected(server, chosen):
        for trial in range(ROUNDS):
            swarm.told, swarm.finished = [], []
            with probing(server, busy):
                started = time.perf_counter()
                await asyncio.to_thread(
                    client.rollouts.create, f"mqtt-{trial}", {"devices": chosen}, document=DOCUMENT
                )
                await wait_until(lambda: len(swarm.finished) == len(chosen), 0.05)
            runs.append((swarm.finished[-1] - started, swarm.told[-1] - started))
            rollout = client.rollouts.get(f"mqtt-{trial}")
            assert (rollout["status"], rollout["counts"]["succeeded"]) == ("completed", len(chosen))
            await discard(client, f"mqtt-{trial}")
    finished, told = sorted(runs)[ROUNDS // 2]
    publish(
        "Rollouts: connected devices",
        f"`python -m benchmarks.rollouts mqtt`. Of {len(names):,} devices, {len(chosen):,} random ones each "
        "have an MQTT connection without TLS. Each is told by `notify-next`, then sends `start-next` and "
        "`update` at QoS 1; each answer follows a sync to disk. Times run from the request that creates "
        f"the rollout. Median of {ROUNDS}.",
        ["Work", "Result"],
        [
            ["All told", f"{told:.1f} s"],
            ["All started and finished", f"{finished:.1f} s"],
            ["A reading over HTTP meanwhile: median; 99th percentile", median_and_tail(busy)],
        ],
    )


def main():
    parts = {"mqtt": mqtt, "release": release}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--devices", type=int, default=1_000_000)
    parser.add_argument("--folder", type=Path, help="keep the fleet here, and import it only once")
    options = parser.parse_args()
    raise_file_limit()
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.folder or Path(temporary)
        file = folder / "devices.jsonl"
        if fresh := not file.exists():
            folder.mkdir(exist_ok=True)
            write_devices(file, options.devices)
        with file.open() as lines:
            names = [line.split('"', 4)[3] for line in lines]
        random.Random(2).shuffle(names)
        with ServerProcess(folder / "data") as server, server.client() as client:
            if fresh:
                client.devices.import_file(file)
            client.selections.count(QUERY)
            with probing(server, []):  # the first readings load and compile code
                time.sleep(5)
            for rollout in list(client.rollouts.list()):
                uvloop.run(discard(client, rollout["name"]))
            for part in filter(options.parts.__contains__, parts):
                uvloop.run(parts[part](server, client, names))


if __name__ == "__main__":
    main()
