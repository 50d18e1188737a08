"""`fleetward agent`."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

app = typer.Typer()


def _option(name: str, text: str) -> Any:
    return typer.Option(envvar=f"FLEETWARD_AGENT_{name}", help=text, show_default=False)


@app.command()
def agent(
    context: typer.Context,
    server: Annotated[str | None, _option("SERVER", "mqtts://HOST:PORT or mqtt://HOST:PORT.")] = None,
    device: Annotated[str | None, _option("DEVICE", "This device's name.")] = None,
    state: Annotated[Path | None, _option("STATE", "Its own folder; /var/lib/fleetward-agent.")] = None,
    hooks: Annotated[Path | None, _option("HOOKS", "The folder of hooks; /etc/fleetward/hooks.")] = None,
    keys: Annotated[
        Path | None, _option("KEYS", "A trusted signing key, or a folder of them; /etc/fleetward/keys.")
    ] = None,
    ca: Annotated[Path | None, _option("CA", "The authority that signed the server's certificate.")] = None,
    certificate: Annotated[Path | None, _option("CERTIFICATE", "Used in place of a token.")] = None,
    private_key: Annotated[Path | None, _option("PRIVATE_KEY", "The certificate's key.")] = None,
    collect_every: Annotated[str | None, _option("COLLECT_EVERY", "How often `collect` runs; 1m.")] = None,
    hook_timeout: Annotated[str | None, _option("HOOK_TIMEOUT", "How long a hook may run; 1h.")] = None,
    buffer_mb: Annotated[int | None, _option("BUFFER_MB", "Disk for telemetry while offline; 64.")] = None,
) -> None:
    """Run on a Linux device: send telemetry, take commands and install updates.

    The device's token is read from FLEETWARD_AGENT_TOKEN, since other users can see a command's options.
    """
    given = {
        f"FLEETWARD_AGENT_{name.upper()}": str(value)
        for name, value in context.params.items()
        if value is not None
    }
    # A fresh interpreter sheds the memory of the command line's libraries, for the months that this runs.
    os.execve(sys.executable, [sys.executable, "-P", "-m", "fleetward.agent"], os.environ | given)
