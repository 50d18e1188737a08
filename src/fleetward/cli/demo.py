"""Runs a server with a simulated fleet."""

import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from fleetward import defaults
from fleetward.cli.serve import (
    Bus,
    Dask,
    Data,
    Database,
    Host,
    HttpPort,
    Log,
    MqttPort,
    MqttsPort,
    Objects,
    run_server,
)
from fleetward.cli.terminal import say
from fleetward.errors import Conflict

if TYPE_CHECKING:
    from fleetward.settings import Settings

app = typer.Typer()


@app.command()
def demo(
    data: Data = None,
    host: Host = None,
    http_port: HttpPort = None,
    mqtt_port: MqttPort = None,
    mqtts_port: MqttsPort = None,
    database: Database = None,
    log: Log = None,
    bus: Bus = None,
    objects: Objects = None,
    dask: Dask = None,
) -> None:
    """Run a server with 200 simulated pumps, in a temporary folder unless --data names one."""
    flags = dict(locals())
    with tempfile.TemporaryDirectory(prefix="fleetward-demo-") as folder:
        run_server(flags | {"data": data or Path(folder)}, _play)


async def _play(settings: "Settings") -> None:
    import asyncio

    from fleetward.client import Client
    from fleetward.simulator import Swarm
    from fleetward.simulator.demo import Demo

    key = (settings.data / defaults.ADMIN_KEY_FILE).read_text().strip()
    os.environ["FLEETWARD_DATA"] = str(settings.data)  # where the client finds the server's authority
    with Client(settings.local_url, key) as client:
        if await asyncio.to_thread(client.selections.count, "*"):
            raise Conflict(f"{settings.data} already holds devices; the demo needs a folder of its own")
        say(f"Fleetward is at {settings.base_url}. For commands in another terminal:\n")
        say(f"    export FLEETWARD_URL={settings.local_url} FLEETWARD_DATA={settings.data}\n")
        await Demo(
            client,
            Swarm(settings.local_host if settings.serves_plain else defaults.HOST, settings.mqtt_port),
            say,
        ).play()
