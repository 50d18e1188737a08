"""From a reading sent over MQTT to the viewers' updates."""

import asyncio
import json
import time

import numpy as np
import paho.mqtt.client as mqtt
import uvloop
from websockets.asyncio.client import connect

from benchmarks.harness import publish
from benchmarks.telemetry import stores
from benchmarks.telemetry.machines import Machines
from fleetward import times

DEVICES, VIEWERS, SECONDS, WARM_UP = 200, 100, 20, 3


async def measure(server, names):
    # Each reading of `sequence` is its own number, so a bucket's maximum says which readings it has seen.
    sent, delays = [], []
    queries = [{"query": "*"}] * (VIEWERS // 2) + [{"device": name} for name in names[: VIEWERS // 2]]
    url, headers = (
        f"ws://{server.host}:{server.http_port}/api/v1/series/live",
        {"Authorization": f"Bearer {server.key}"},
    )

    async def view(devices):
        query = devices | {
            "metric": ["rotations", "sequence"],
            "from": "now-6h",
            "every": "1m",
            "agg": "avg,max",
        }
        upcoming, stride = (names.index(devices["device"]), DEVICES) if "device" in devices else (0, 1)
        async with connect(url, additional_headers=headers, max_size=None, compression=None) as socket:
            await socket.send(json.dumps({"id": "chart", "query": query}))
            while upcoming < SECONDS * DEVICES:
                found, now = json.loads(await socket.recv())["series"], time.perf_counter()
                seen = max(
                    (max(series["max"]) for series in found if series["metric"] == "sequence"), default=-1
                )
                while upcoming <= seen:
                    if upcoming >= WARM_UP * DEVICES:
                        delays.append(now - sent[upcoming])
                    upcoming += stride

    def send():
        client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
        client.username_pw_set(server.key_id, server.key_secret)
        client.max_inflight_messages_set(DEVICES)
        client.connect(server.host, server.mqtt_port)
        client.loop_start()
        began = time.perf_counter() + 1
        for number in range(SECONDS * DEVICES):
            time.sleep(max(0, began + number / DEVICES - time.perf_counter()))
            sent.append(time.perf_counter())
            message = client.publish(
                f"devices/{names[number % DEVICES]}/telemetry",
                json.dumps({"rotations": 23.66, "sequence": number}),
                1,
            )
        message.wait_for_publish(10)
        client.disconnect()
        client.loop_stop()

    async with asyncio.timeout(SECONDS + 30):
        await asyncio.gather(asyncio.to_thread(send), *map(view, queries))
    return np.array(delays) * 1000


def main():
    machines = Machines(DEVICES, times.now() // times.SECOND * times.SECOND - 6 * times.HOUR)
    with stores.fleetward() as ours:
        ours.telemetry.load(machines.batches(6 * times.HOUR))
        ours.settle()
        delays = uvloop.run(measure(ours.server, machines.names))
    publish(
        "Telemetry: live push",
        f"`python -m benchmarks.telemetry live`. {DEVICES} devices each send a reading a second (QoS 1, "
        f"through one MQTT connection) for {SECONDS} s, of which the first {WARM_UP} are left out. Of "
        f"{VIEWERS} WebSocket viewers, half watch the whole fleet and half a different device each: two "
        "metrics, six hours by the minute. The time runs from publishing a reading until a viewer has "
        "parsed an update that counts it; drawing is not included.",
        ["Readings seen", "Median", "99th percentile", "Longest"],
        [[f"{len(delays):,}", *(f"{delay:.0f} ms" for delay in np.percentile(delays, [50, 99, 100]))]],
    )
