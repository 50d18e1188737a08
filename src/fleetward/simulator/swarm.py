"""Many simulated devices on one event loop."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress

import httpx

from fleetward import times
from fleetward.errors import Unavailable
from fleetward.simulator.device import Device
from fleetward.simulator.machine import Machine

#: Devices take turns in this many batches, so that readings arrive evenly.
BATCHES = 10
CONNECTING_AT_ONCE = 200
#: httpx goes through all of its waiting requests each time that one ends, so they wait outside it.
DOWNLOADING_AT_ONCE = 8


class Swarm:
    def __init__(
        self,
        host: str,
        port: int,
        every: float = 1,
        install_time: float = 0.5,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        """`every` is the seconds between a device's readings, or 0 for none."""
        self._address = (host, port)
        self._every = every
        self._install_time = install_time
        self._tls = tls
        self.devices: list[Device] = []

    @asynccontextmanager
    async def running(self, machines: Sequence[Machine], keys: Mapping[str, str]) -> AsyncIterator[None]:
        """Runs the devices for as long as the block does. `keys` holds each one's `ID:SECRET`."""
        places = asyncio.Semaphore(DOWNLOADING_AT_ONCE)

        async def download(url: str) -> bytes:
            async with places:
                return (await http.get(url)).raise_for_status().content

        async with httpx.AsyncClient(timeout=120, verify=self._tls or True) as http:
            self.devices = [
                Device(each, keys[each.name], download, self._install_time, self._tls) for each in machines
            ]
            tasks = []
            try:
                await self._connect(self.devices)
                tasks = [asyncio.create_task(self._report()), asyncio.create_task(self._stay_connected())]
                yield
            finally:
                for task in tasks:
                    task.cancel()
                for device in self.devices:
                    device.close()

    async def _connect(self, devices: Sequence[Device]) -> None:
        for start in range(0, len(devices), CONNECTING_AT_ONCE):
            batch = devices[start : start + CONNECTING_AT_ONCE]
            await asyncio.gather(*(device.connect(*self._address) for device in batch))

    async def _report(self) -> None:
        loop = asyncio.get_running_loop()
        due = loop.time()
        while self._every:
            for batch in range(BATCHES):
                for device in self.devices[batch::BATCHES]:
                    if device.connected:
                        device.report(times.now(), self._every)
                due = max(due + self._every / BATCHES, loop.time() - self._every)
                await asyncio.sleep(due - loop.time())

    async def _stay_connected(self) -> None:
        while True:
            await asyncio.sleep(3)
            for device in self.devices:
                device.keep_alive()
            with suppress(Unavailable):
                await self._connect([device for device in self.devices if not device.connected])
