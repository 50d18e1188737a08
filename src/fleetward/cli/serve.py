"""Runs a server, and opens its console."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fleetward.cli.terminal import connect, say

if TYPE_CHECKING:
    from fleetward.settings import Settings

app = typer.Typer()

Config = Annotated[Path | None, typer.Option(metavar="FILE", help="A TOML file of settings.")]
Data = Annotated[Path | None, typer.Option(metavar="DIR", help="The data folder.")]
Host = Annotated[str | None, typer.Option(help="The address on which to listen. By default, loopback.")]
HttpPort = Annotated[int | None, typer.Option(help="The port of the console and the APIs. By default, 8080.")]
MqttPort = Annotated[int | None, typer.Option(help="The port for plain MQTT. By default, 1883.")]
MqttsPort = Annotated[int | None, typer.Option(help="The port for MQTT over TLS. By default, 8883.")]
Database = Annotated[str | None, typer.Option(metavar="URL", help="PostgreSQL, in place of SQLite.")]
Log = Annotated[
    list[str] | None,
    typer.Option(metavar="URL", help="Another PostgreSQL for the log. Repeat it for several."),
]
Bus = Annotated[str | None, typer.Option(metavar="URL", help="NATS, which makes this a node of a cluster.")]
Objects = Annotated[str | None, typer.Option(metavar="URL", help="s3://bucket/prefix, or file:///folder.")]
Dask = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler, for long jobs.")]


@app.command()
def serve(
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
    config: Config = None,
) -> None:
    """Run the server."""
    run_server(locals(), _announce)


@app.command("open")
def open_console() -> None:
    """Print a link that opens the console signed in, once."""
    say(connect().keys.sign_in_link())


async def _announce(settings: "Settings") -> None:
    plain = f"{settings.mqtt_port}{'' if settings.serves_plain else ' of loopback'}"
    secure = f", and over TLS on port {settings.mqtts_port}" if settings.mqtts_port else ""
    say(f"Fleetward is at {settings.base_url}, with MQTT on port {plain}{secure}.")
    say(f"Its data is in {settings.data}. `fleetward open` signs you in to the console.")


def read_settings(flags: dict[str, Any]) -> "Settings":
    from pydantic import ValidationError

    from fleetward.settings import Settings

    try:
        return Settings.load(flags)
    except ValidationError as error:
        from fleetward.api.failures import describe

        raise describe(error) from None


def run_server(flags: dict[str, Any], beside: Callable[["Settings"], Awaitable[None]]) -> None:
    """Serves until SIGINT or SIGTERM. `beside` starts once the server is ready, and is ended before it."""
    import asyncio
    import gc
    import logging
    import os
    import signal
    import sys
    from contextlib import suppress

    gc.disable()  # starting makes many objects and little garbage
    import uvloop

    from fleetward.operations import logs
    from fleetward.process import raise_file_limit, share_one_heap
    from fleetward.server import Server
    from fleetward.storage import Storage

    gc.freeze()
    gc.enable()
    settings, logger = read_settings(flags), logging.getLogger("fleetward.server")
    logs.configure(settings)
    raise_file_limit()
    share_one_heap()

    async def serve_for_ever() -> None:
        await beside(settings)
        await asyncio.Event().wait()

    def start_anew() -> None:
        """Nothing that an expelled node holds in memory can be trusted, and it can save nothing."""
        logger.error("this node was silent for too long, and the others took over its work; starting anew")
        os.execv(sys.executable, sys.orig_argv)

    async def main() -> None:
        server = Server(settings)
        async with server.running():
            server[Storage].expelled.add_done_callback(lambda _: start_anew())
            gc.freeze()
            work = asyncio.create_task(serve_for_ever())
            loop, signals = asyncio.get_running_loop(), (signal.SIGINT, signal.SIGTERM)
            for number in signals:
                loop.add_signal_handler(number, work.cancel)
            logger.info("serving at %s", settings.base_url)
            with suppress(asyncio.CancelledError):
                await work
            # A second signal ends the process at once, which loses nothing that was acknowledged.
            for number in signals:
                signal.signal(number, signal.SIG_DFL)
            logger.info("stopping")
        logger.info("stopped")

    uvloop.run(main())
