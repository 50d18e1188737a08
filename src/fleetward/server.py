"""Builds and wires the parts of a server. Nothing else knows them all."""

import asyncio
import gc
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from inspect import signature
from typing import TypeVar, cast

from starlette.types import ASGIApp

from fleetward import hawkbit, listeners, times
from fleetward.access import Access
from fleetward.access.tls import Tls
from fleetward.alarms import Alarms
from fleetward.api import console, threads
from fleetward.api.app import create_app
from fleetward.api.auditor import Auditor
from fleetward.api.freshness import Freshness
from fleetward.api.timing import Timing
from fleetward.aws import registration_tasks
from fleetward.aws.handlers import HANDLERS
from fleetward.aws.http import AwsApi
from fleetward.commands import Commands
from fleetward.databases import Databases
from fleetward.fleet import Fleet
from fleetward.ingest import Intake
from fleetward.monitoring import Monitoring
from fleetward.mqtt import Gateway
from fleetward.mqtt.commands import CommandTopics
from fleetward.operations.gauges import Gauges
from fleetward.operations.health import Health
from fleetward.process import return_free_memory
from fleetward.rollouts import Rollouts
from fleetward.rollouts.artifacts import Artifacts
from fleetward.rollouts.gates import Gates
from fleetward.settings import Settings
from fleetward.storage import Service, Storage
from fleetward.telemetry import Telemetry

Part = TypeVar("Part")

SERVICES: tuple[type[Service], ...] = (
    Fleet,
    Access,
    Tls,
    Commands,
    Alarms,
    Telemetry,
    Intake,
    Monitoring,
    Artifacts,
    Rollouts,
    Gates,
    Databases,
    Gateway,
    Health,
)

#: Seconds for which a busy thread keeps the GIL from the event loop. Python's own 5 ms show in every PUBACK.
SWITCH_INTERVAL = 0.0005
#: Allocations between garbage collections. At Python's own 700, collecting takes half of all bulk work.
COLLECTION_THRESHOLD = 100_000


class Server:
    def __init__(self, settings: Settings, clock: times.Clock = times.now) -> None:
        self.settings = settings
        self._clock = clock
        self._parts: dict[type, object] = {Settings: settings}

    def __getitem__(self, kind: type[Part]) -> Part:
        return cast(Part, self._parts[kind])

    def build(self, factory: Callable[..., Part]) -> Part:
        """Calls `factory` with the parts that its parameters' types name."""
        wanted = signature(factory, eval_str=True).parameters.values()
        return factory(**{p.name: self._parts[p.annotation] for p in wanted if p.default is p.empty})

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Serves for as long as the block runs. `settings` then holds the ports that were really taken."""
        sys.setswitchinterval(SWITCH_INTERVAL)
        gc.set_threshold(COLLECTION_THRESHOLD)
        settings = self.settings
        async with AsyncExitStack() as stack:
            parts = ExitStack()
            stack.push_async_callback(asyncio.to_thread, parts.close)
            storage = self._parts[Storage] = Storage(settings.layout, settings.secret_text, self._clock)
            parts.callback(storage.close)
            http, mqtt, mqtts = stack.enter_context(listeners.bound(self.settings))
            app = await asyncio.to_thread(self._start_parts, parts)
            await self[Gateway].listen(mqtt, None)
            stack.push_async_callback(self[Gateway].shutdown)
            if mqtts:
                await self[Gateway].listen(mqtts, self[Tls].mqtt)
            tls = self[Tls].http if self.settings.serves_https else None
            await stack.enter_async_context(listeners.serving_http(Timing(app), http, tls))
            stack.callback(storage.worker("ticks", storage.feed.tick, 1).close)
            self[Health].begin_heartbeat()
            stack.enter_context(listeners.advertised(settings))
            yield

    def _start_parts(self, parts: ExitStack) -> ASGIApp:
        storage = self[Storage]
        for kind in (*SERVICES, *HANDLERS, CommandTopics, Gauges):
            self._parts[kind] = self.build(kind)
        app = create_app(storage, self.settings, self[Access], self.build)
        app.include_router(self.build(hawkbit.router), include_in_schema=False)
        app.include_router(self.build(registration_tasks.router), include_in_schema=False)
        app.include_router(self.build(console.router), include_in_schema=False)
        parts.enter_context(threads.for_blocking_routes(app.router))
        try:
            storage.begin()
            for kind in SERVICES:
                self[kind].start()
                parts.callback(self[kind].close)
            storage.local_worker("log-trim", storage.trim_log, 1)
            # A few cycles can hold large buffers, long before the threshold is reached.
            storage.local_worker("garbage", lambda: gc.collect(1), 1)
            storage.local_worker("free-memory", return_free_memory, 10)
        finally:
            parts.callback(storage.stop_workers)
        apis = AwsApi(app, [self[kind] for kind in HANDLERS], storage, self[Access], self.settings)
        audited = Auditor(apis, storage)
        return Freshness(audited, storage) if storage.shared else audited
