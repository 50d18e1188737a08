"""Plays registered devices against a server."""

import os
from typing import Annotated

import typer

from fleetward import defaults
from fleetward.cli.selection import Exclude, Group, Include, Query, selection
from fleetward.cli.terminal import connect, counted, say
from fleetward.errors import Invalid
from fleetward.process import raise_file_limit

app = typer.Typer()


@app.command()
def simulate(
    query: Query = None,
    group: Group = None,
    include: Include = None,
    exclude: Exclude = None,
    every: Annotated[float, typer.Option(min=0, help="Seconds between readings, or 0 for none.")] = 1,
    duration: Annotated[float | None, typer.Option(min=0, help="Stop after this many seconds.")] = None,
    mqtt_port: Annotated[
        int | None,
        typer.Option(help="By default a local server's, or 1883; with an HTTPS server, 8883 and TLS."),
    ] = None,
) -> None:
    """Play the selected devices over MQTT: they send readings, and report every update as installed.

    They are pumps, with `rotations`, `total_rotations` and `temperature`. To rehearse a bad release, roll out
    an artifact that holds `{"heat": 9}`: it makes them run 9 degrees hotter.
    """
    import asyncio
    import math
    from contextlib import suppress
    from urllib.parse import urlsplit

    from fleetward.simulator import Machine, Swarm

    client = connect()
    names = [
        device["name"] for device in client.selections.devices(selection(query, group, include, exclude))
    ]
    if not names:
        raise Invalid("the selection holds no device; `fleetward devices seed PREFIX N` makes some")
    raise_file_limit()
    tls, ports = client.connection.tls, client.connection.ports
    setting, usual = ("mqtts_port", defaults.MQTTS_PORT) if tls else ("mqtt_port", defaults.MQTT_PORT)
    port = mqtt_port or ports.get(setting) or int(os.environ.get(f"FLEETWARD_{setting.upper()}", usual))
    swarm = Swarm(urlsplit(client.connection.url).hostname or defaults.HOST, port, every, tls=tls)

    async def play() -> None:
        async with swarm.running(
            [Machine(name) for name in names], dict.fromkeys(names, client.connection.key)
        ):
            say(f"Playing {counted(len(names), 'device')}. Ctrl-C stops them.")
            await asyncio.sleep(math.inf if duration is None else duration)

    with suppress(KeyboardInterrupt):
        asyncio.run(play())
    say(f"They installed {sum(device.updates for device in swarm.devices):,} updates.")
