"""The commands that run a server."""

from pathlib import Path
from typing import Annotated, Any

import typer

from fleetward.cli.terminal import say

app = typer.Typer()

Data = Annotated[Path | None, typer.Option(metavar="DIR", help="The data folder.")]
Host = Annotated[str | None, typer.Option(help="The address on which to listen. By default, loopback.")]
HttpPort = Annotated[int | None, typer.Option(help="The port of the console and the APIs. By default, 8080.")]
MqttPort = Annotated[int | None, typer.Option(help="The port for plain MQTT. By default, 1883.")]
Database = Annotated[str | None, typer.Option(metavar="URL", help="PostgreSQL, in place of SQLite.")]


@app.command()
def serve(
    data: Data = None,
    host: Host = None,
    http_port: HttpPort = None,
    mqtt_port: MqttPort = None,
    database: Database = None,
) -> None:
    """Run the server."""
    _run(locals())


def _run(flags: dict[str, Any]) -> None:
    import asyncio
    import logging
    import signal

    import uvloop

    from fleetward.server import Server
    from fleetward.settings import Settings

    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    settings = Settings(**{name: value for name, value in flags.items() if value is not None})

    async def main() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        async with Server(settings).running():
            say(f"Fleetward is at {settings.base_url}, with MQTT on port {settings.mqtt_port}")
            await stop.wait()

    uvloop.run(main())
