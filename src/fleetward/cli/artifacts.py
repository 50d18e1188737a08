"""`fleetward artifacts`."""

import base64
import os
from pathlib import Path
from typing import Annotated, Any

import typer

from fleetward.cli.terminal import AsJson, Yes, confirm, connect, print_record, print_table, say
from fleetward.errors import AlreadyExists, Invalid, NotFound

app = typer.Typer(help="The files that rollouts install, and the keys that sign them.")

File = Annotated[Path, typer.Argument(exists=True, dir_okay=False)]
Reference = Annotated[
    str, typer.Argument(help="A SHA-256 or its first 8 digits, PART:VERSION, or a file name.")
]
Version = Annotated[str | None, typer.Option(help="By default the version in the file's name, if any.")]
Types = Annotated[
    list[str] | None,
    typer.Option("--device-type", "--type", help="A device type that it fits; may be repeated."),
]
Part = Annotated[
    str | None, typer.Option(help="Releases of one part replace each other; `firmware` by default.")
]


@app.command()
def upload(
    file: File,
    version: Version = None,
    device_types: Types = None,
    part: Part = None,
    sign_with: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="Sign here, with this private key.")
    ] = None,
    signature: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="From `openssl dgst -sha256 -sign`.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Upload a file. The server signs it, unless you do."""
    if sign_with and signature:
        raise Invalid("give --sign-with or --signature, not both")
    signed = base64.b64encode(signature.read_bytes()).decode() if signature else None
    if sign_with:
        from fleetward import signatures
        from fleetward.client.artifacts import sha256_of

        key = signatures.load_private(sign_with.read_bytes(), os.environ.get("FLEETWARD_SIGNING_PASSWORD"))
        signed = signatures.sign(key, sha256_of(file))
    print_record(connect().artifacts.upload(file, version, device_types or (), part, signed), as_json)


@app.command("list")
def list_artifacts(as_json: AsJson = False) -> None:
    """List artifacts, newest first."""
    rows = connect().artifacts.list()
    if not as_json:
        rows = [
            {**row, "sha256": row["sha256"][:12], "fits": ", ".join(row["device_types"]) or "all"}
            for row in rows
        ]
    print_table(rows, ["sha256", "filename", "part", "version", "size", "fits", "created_at"], as_json)


@app.command()
def show(reference: Reference, as_json: AsJson = False) -> None:
    """Show one artifact."""
    print_record(connect().artifacts.get(reference), as_json)


@app.command()
def edit(
    reference: Reference,
    version: Annotated[str | None, typer.Option(help="The new version.")] = None,
    device_types: Types = None,
    part: Annotated[str | None, typer.Option(help="The new part.")] = None,
    as_json: AsJson = False,
) -> None:
    """Change an artifact that no rollout has used yet."""
    changes: dict[str, Any] = {"version": version, "device_types": device_types or None, "part": part}
    print_record(connect().artifacts.edit(reference, **changes), as_json)


@app.command()
def download(reference: Reference, file: Path) -> None:
    """Save an artifact's bytes in FILE."""
    connect().artifacts.download(reference, file)


@app.command()
def delete(reference: Reference, yes: Yes = False) -> None:
    """Delete an artifact that no rollout or device has."""
    artifacts = connect().artifacts
    artifact = artifacts.get(reference)
    confirm(f"Delete {artifact['filename']} ({artifact['sha256'][:12]})", yes)
    artifacts.delete(artifact["sha256"])


@app.command()
def keys(as_json: AsJson = False) -> None:
    """List the signing keys."""
    print_table(connect().artifacts.signing_keys(), ["id", "name", "offline", "created_at"], as_json)


@app.command("public-key")
def public_key(name: Annotated[str, typer.Argument()] = "server") -> None:
    """Print a public key, to be put on devices."""
    found = [key["public_key"] for key in connect().artifacts.signing_keys() if key["name"] == name]
    if not found:
        raise NotFound(f"no signing key is named {name!r}; see `fleetward artifacts keys`")
    say(found[0].strip())


@app.command()
def keygen(file: Path) -> None:
    """Make a key to keep offline in FILE, and print its public half. Needs no server."""
    from fleetward import signatures

    key = signatures.generate()
    try:
        with open(file, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as out:
            out.write(signatures.private_pem(key))
    except FileExistsError:
        raise AlreadyExists(f"{file} exists, and a key is never overwritten") from None
    say(signatures.public_pem(key.public_key()).strip())


@app.command()
def trust(name: str, file: File, as_json: AsJson = False) -> None:
    """Accept signatures made by the key whose public half is in FILE."""
    from fleetward import signatures

    # Read here first, so that a private key given by mistake never leaves this machine.
    pem = signatures.public_pem(signatures.load_public(file.read_bytes()))
    print_record(connect().artifacts.trust(name, pem), as_json)


@app.command()
def distrust(name: str) -> None:
    """Accept no more uploads signed by an offline key."""
    connect().artifacts.distrust(name)
