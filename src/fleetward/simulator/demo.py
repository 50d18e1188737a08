"""The demo's story, told through the public API: a fleet, an alarm, and three releases."""

import asyncio
import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from fleetward import times
from fleetward.client import Client
from fleetward.simulator.demo_dashboard import DASHBOARD
from fleetward.simulator.machine import Machine
from fleetward.simulator.swarm import Swarm

PUMPS = 200
SITES = ("Aarhus", "Bremen", "Gdansk", "Porto")
CATEGORIES = ("booster", "coolant", "drainage")
EXCLUDE_LIST = "do-not-update"
METRICS = {
    "rotations": ("Rotations", "1/s"),
    "total_rotations": ("Total rotations", None),
    "temperature": ("Temperature", "°C"),
    "temperature_smooth": ("Smoothed temperature", "°C"),
}
MODEL = {
    "name": "overheating",
    "devices": {"group": "pumps"},
    "blocks": {
        "temperature": {"type": "measurement", "metric": "temperature"},
        "smooth": {"type": "average", "window": 10, "inputs": {"value": "temperature"}},
        "hot": {"type": "threshold", "value": 80, "direction": "above", "inputs": {"value": "smooth"}},
        "keep": {"type": "write_measurement", "metric": "temperature_smooth", "inputs": {"value": "smooth"}},
        "warn": {
            "type": "raise_alarm",
            "name": "overheating",
            "inputs": {"create": "hot.breached", "clear": "hot.within"},
        },
    },
}
#: Real waves soak for an hour.
WAVES = [{"percent": 10, "soak": 20}, {"percent": 30, "soak": 20}, {"soak": 20}]


class Demo:
    def __init__(self, client: Client, swarm: Swarm, say: Callable[[str], None]) -> None:
        self._client = client
        self._swarm = swarm
        self._say = say
        self._machines = [Machine(f"pump-{number:03}") for number in range(1, PUMPS + 1)]

    async def play(self) -> None:
        """Runs until it is cancelled."""
        keys = await asyncio.to_thread(self._register)
        await asyncio.to_thread(self._fill_history)
        async with self._swarm.running(self._machines, keys):
            await asyncio.to_thread(self._draw_once)
            link = await asyncio.to_thread(self._client.keys.sign_in_link)
            self._say(
                f"{PUMPS} pumps are sending readings. This link opens the console, once:\n\n    {link}\n"
            )
            # Last, since a first run compiles its blocks, and the charts would wait for that.
            saving = asyncio.create_task(asyncio.to_thread(self._client.models.save, MODEL, "production"))
            try:
                await asyncio.shield(saving)
            finally:
                await saving  # even after Ctrl-C, or the server would stop in the middle of the request
            await asyncio.to_thread(self._describe_metrics)
            await asyncio.gather(self._overheat(), self._release_three())
            self._say("That was the story. The pumps go on until Ctrl-C.")
            await asyncio.Event().wait()

    def _register(self) -> dict[str, str]:
        client, keys = self._client, {}
        for number, machine in enumerate(self._machines):
            attributes = {
                "site": SITES[number % len(SITES)],
                "category": CATEGORIES[number % len(CATEGORIES)],
            }
            keys[machine.name] = client.devices.add(machine.name, "pump", attributes)["token"]
        client.groups.create("pumps")
        for site in SITES:
            client.groups.create(site, parent="pumps")
            client.groups.add(site, f"attributes.site:{site}")
        client.lists.save(EXCLUDE_LIST, [machine.name for machine in self._machines[19::20]])
        return keys

    def _fill_history(self) -> None:
        """Gives each pump a day's past, by the minute, for the charts and for the gates to compare with."""
        now = times.now()
        moments = np.arange(now - times.DAY, now, times.MINUTE)
        time = pa.array(moments, pa.timestamp("us", "UTC"))
        tables = (
            pa.table({"device": pa.repeat(each.name, len(time)), "time": time, **each.past(moments, 60)})
            for each in self._machines
        )
        self._client.telemetry.load(pa.concat_tables(tables).combine_chunks())
        self._describe_metrics()
        self._client.dashboards.save("pumps", DASHBOARD)

    def _describe_metrics(self) -> None:
        for metric in self._client.telemetry.metrics():
            label, unit = METRICS[metric["name"]]
            self._client.telemetry.describe(metric["name"], label=label, unit=unit)

    def _draw_once(self) -> None:
        """The first query after an install compiles its kernels. The link then opens on charts at once."""
        self._client.telemetry.series("total_rotations", query="*", start="now-1h", agg="avg,increase")

    async def _overheat(self) -> None:
        machine = self._machines[19]
        machine.fault_heat = 35
        await self._until(lambda: self._client.alarms.list()["total"])
        self._say(f"{machine.name} overheats, and the model {MODEL['name']} has raised an alarm.")

    async def _release_three(self) -> None:
        first = await self._roll_out("1.0", 0, all_at_once=True, rate={"per_minute": 1200})
        self._say(
            f"Release 1.0 has reached {first['counts']['succeeded']} pumps: all but those on {EXCLUDE_LIST}."
        )
        gated = {"waves": WAVES, "spread": "site", "gates": {"watch": ["temperature"]}}
        self._say("Release 1.1 installs fine, but makes pumps run hot. Its first wave begins.")
        bad = await self._roll_out("1.1", 9, **gated)
        status = "halted" if bad["halted"] else bad["status"]
        self._say(f"Release 1.1 is {status} after {bad['counts']['succeeded']} pumps. {bad['reason']}")
        undone = await self._settled(f"{bad['name']}-rollback")
        self._say(
            f"{undone['counts']['succeeded']} pumps are back on 1.0. Release 1.2 has the fix, and begins."
        )
        good = await self._roll_out("1.2", 0, **gated)
        self._say(f"Release 1.2 is {good['status']}, on {good['counts']['succeeded']} pumps.")

    async def _roll_out(self, version: str, heat: float, **plan: Any) -> Any:
        name = f"firmware-{version.replace('.', '-')}"

        def create() -> None:
            with tempfile.TemporaryDirectory() as folder:
                file = Path(folder) / f"pump-{version}.json"
                file.write_text(json.dumps({"version": version, "heat": heat}))
                artifact = self._client.artifacts.upload(file, version, ["pump"])["sha256"]
            selection = {"groups": ["pumps"], "exclude": EXCLUDE_LIST}
            self._client.rollouts.create(name, selection, artifact=artifact, **plan)

        await asyncio.to_thread(create)
        return await self._settled(name)

    async def _settled(self, name: str) -> Any:
        await self._until(lambda: self._client.rollouts.get(name)["status"] != "running")
        return await asyncio.to_thread(self._client.rollouts.get, name)

    async def _until(self, condition: Callable[[], object]) -> None:
        while not await asyncio.to_thread(condition):
            await asyncio.sleep(0.5)
