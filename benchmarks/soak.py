"""`python -m benchmarks.soak`: a steady mixed load, to show whether memory, files or waits grow with time."""

import argparse
import asyncio
import itertools
import math
import random
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import psutil
import uvloop

from benchmarks import harness
from fleetward.process import raise_file_limit
from tests.mqtt.peers import connect, publish
from tests.support import KEY, ServerProcess

PERIODS = 6
MODEL = """
name: racing
blocks:
  rotations: {type: measurement, metric: rotations}
  smooth: {type: average, window: 10, inputs: {value: rotations}}
  fast: {type: threshold, value: 29.5, inputs: {value: smooth}}
  keep: {type: write_measurement, metric: rotations_smooth, inputs: {value: smooth}}
  warn: {type: raise_alarm, name: racing, inputs: {create: fast.breached, clear: fast.within}}
"""
METHOD = """
`python -m benchmarks.soak`. For {minutes:g} minutes, {devices:,} devices each send two readings a second by
MQTT. A model smooths one of them, stores that, and raises and clears alarms ({alarms:,} in all). Each second,
users chart a device and the whole fleet, search, and change a shadow, and a device goes through an update.
Afterwards all {messages:,} acknowledged messages are counted by a query. Waits are the median and the 99th
percentile, in milliseconds. Stored files include replaced segments, which are deleted after two minutes.
"""


class Load:
    def __init__(self, server, client, devices, seconds):
        self._server, self._client, self._rng = server, client, random.Random(1)
        self._names = [f"m{number}" for number in range(devices)]
        self._seconds, self._updates, self._waits = seconds, itertools.count(), defaultdict(list)
        self.messages = 0

    async def run(self):
        links = [await self._connect(name) for name in self._names]
        self._began = time.time()
        async with asyncio.timeout(self._seconds + 600), asyncio.TaskGroup() as tasks:
            for name, link in zip(self._names, links, strict=True):
                tasks.create_task(self._device(name, *link))
            for work in (self._chart_device, self._chart_fleet, self._search, self._shadow, self._update):
                tasks.create_task(self._user(work))
            return [await self._period(number) for number in range(1, PERIODS + 1)]

    async def _connect(self, name):
        reader, writer = await asyncio.open_connection("127.0.0.1", self._server.mqtt_port)
        writer.write(connect(name, KEY))
        assert await reader.readexactly(4) == b"\x20\2\0\0"
        return reader, writer

    async def _each_second(self):
        phase = self._rng.random()
        for second in range(self._seconds):
            if time.time() > self._began + self._seconds:
                return
            await asyncio.sleep(max(0, (due := self._began + second + phase) - time.time()))
            yield due

    async def _device(self, name, reader, writer):
        total, angle = 0, self._rng.uniform(0, math.tau)
        async for due in self._each_second():
            total += (rotations := 20 + 10 * math.sin(angle + due / 100))
            row = f'{{"ts":{int(due * 1_000)},"rotations":{rotations:.2f},"total":{total:.0f}}}'
            writer.write(publish(f"devices/{name}/telemetry", row))
            assert await reader.readexactly(4) == b"\x40\2\0\1"
            self._waits["puback"].append(time.time() - due)
            self.messages += 1
        writer.close()

    async def _user(self, work):
        async for _ in self._each_second():
            self._waits[work.__name__].append(await asyncio.to_thread(harness.seconds, work))

    def _chart_device(self):
        self._client.telemetry.series("rotations", device=self._rng.choice(self._names), start="now-1h")

    def _chart_fleet(self):
        self._client.telemetry.series("total", query="*", start="now-1h", every="1m", agg="increase")

    def _search(self):
        self._client.devices.search("shadow.desired.speed>50 AND NOT alarms.racing:active")

    def _shadow(self):
        self._client.shadows.update(
            self._rng.choice(self._names), {"desired": {"speed": self._rng.randrange(99)}}
        )

    def _update(self):
        turn, at = divmod(next(self._updates), min(60, len(self._names)))
        if at == 0:
            self._client.rollouts.create(f"r{turn}", {"devices": self._names[:60]}, document={"turn": turn})
        if offer := self._client.rollouts.next_update(name := self._names[at]):
            for status in ("in_progress", "succeeded"):
                self._client.rollouts.report(name, offer["execution"]["rollout"], status)

    async def _period(self, number):
        # The last period ends before the devices leave.
        await asyncio.sleep(max(0, self._began + (self._seconds - 1.5) * number / PERIODS - time.time()))
        waits, self._waits = self._waits, defaultdict(list)
        process = self._server.process
        row = [
            f"{(time.time() - self._began) / 60:.1f}",
            f"{harness.memory(process):.0f}",
            psutil.Process(process.pid).num_fds(),
            sum(1 for _ in (self._server.folder / "objects").rglob("*.*")),
            *(
                "{:.0f} / {:.0f}".format(*np.percentile(waits[kind] or [math.nan], [50, 99]) * 1_000)
                for kind in ("puback", "_chart_device", "_chart_fleet", "_shadow")
            ),
        ]
        print(*row, sep=" | ", flush=True)
        return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--devices", type=int, default=2_000)
    options = parser.parse_args()
    raise_file_limit()
    with (
        tempfile.TemporaryDirectory() as folder,
        ServerProcess(Path(folder)) as server,
        server.client() as client,
    ):
        rows = [{"device": f"m{number}", "rotations": 20, "total": 0} for number in range(options.devices)]
        client.connection.call(
            "POST", "/telemetry", json=[row | {"ts": "2020-01-01T00:00:00Z"} for row in rows]
        )
        client.models.save(MODEL, mode="production")
        load = Load(server, client, options.devices, round(options.minutes * 60))
        periods = uvloop.run(load.run())
        [series] = client.telemetry.series("total", query="*", start="2021-01-01", every="1d", agg="count")
        assert sum(series["count"]) == load.messages
        alarms = client.alarms.list((), 1)["total"]
    header = ["Minute", "MB", "Open files", "Stored files", "PUBACK", "Device chart", "Fleet chart", "Shadow"]
    harness.publish(
        "Soak", METHOD.format(**vars(options), alarms=alarms, messages=load.messages), header, periods
    )


if __name__ == "__main__":
    main()
