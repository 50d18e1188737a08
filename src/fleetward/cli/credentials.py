"""Devices' own tokens and certificates."""

import json
import os
from pathlib import Path
from typing import Annotated, Any

import typer

from fleetward.cli.terminal import AsJson, Yes, confirm, connect, print_table, say
from fleetward.errors import Invalid

app = typer.Typer(help="Devices' own tokens and certificates.")

_BUNDLE = typer.Option(
    metavar="DIR", help="Write a certificate, its key and the server's address into this new folder."
)
BundleFolder = Annotated[Path | None, _BUNDLE]
Request = Annotated[
    typer.FileText | None,
    typer.Option(encoding="latin-1", help="A signing request, so that the key stays on the device."),
]
_FILES = {"authority": "authority.pem", "certificate": "certificate.pem", "private_key": "private.key"}


def prepare_folder(folder: Path) -> None:
    """Comes before a credential is issued, since its key cannot be asked for again."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise Invalid(f"cannot make {folder}: {error.strerror}") from None
    if any(folder.iterdir()) or not os.access(folder, os.W_OK):
        raise Invalid(f"{folder} must be a new or empty folder that you can write to")


def write_bundle(bundle: dict[str, Any], folder: Path) -> None:
    files = {name: bundle[part] for part, name in _FILES.items() if bundle[part]}
    files["connection.json"] = json.dumps(
        {part: bundle[part] for part in ("device", "host", "mqtts_port")}, indent=2
    )
    for name, text in files.items():
        (folder / name).touch(mode=0o600, exist_ok=False)
        (folder / name).write_text(text)
    say(f"Wrote {', '.join(files)} into {folder}.")


@app.command()
def issue(device: str, bundle: Annotated[Path, _BUNDLE], request: Request = None) -> None:
    """Give a registered device a new certificate."""
    prepare_folder(bundle)
    write_bundle(connect().credentials.issue(device, request=request.read() if request else None), bundle)


@app.command()
def provision(device: str, bundle: Annotated[Path, _BUNDLE], request: Request = None) -> None:
    """Get a new device its certificate, with a provisioning token as FLEETWARD_KEY."""
    prepare_folder(bundle)
    write_bundle(connect().credentials.provision(device, request=request.read() if request else None), bundle)


@app.command()
def register(device: str, certificate: Annotated[typer.FileText, typer.Argument(encoding="latin-1")]) -> None:
    """Accept a PEM certificate that a device has already, from AWS or your own authority."""
    say(connect().credentials.register(device, certificate.read())["id"])


@app.command("list")
def list_credentials(device: str, as_json: AsJson = False) -> None:
    """List a device's tokens and certificates."""
    found = connect().credentials.list(device)
    rows = [{"kind": kind[:-1], "status": "active", **row} for kind in found for row in found[kind]]
    print_table(rows, ["id", "kind", "status", "created_at", "expires_at"], as_json)


@app.command()
def revoke(device: str, id: Annotated[str | None, typer.Argument()] = None, yes: Yes = False) -> None:
    """Revoke one credential of a device, or all of them, and close their connections."""
    if id is None:
        confirm(f"Revoke every credential of {device}", yes)
    connect().credentials.revoke(device, id)
