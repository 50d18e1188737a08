import base64
import sys
from typing import Annotated

import typer

from fleetward.cli.terminal import (
    AsJson,
    Yes,
    confirm,
    connect,
    counted,
    print_record,
    print_table,
    report,
    say,
)
from fleetward.errors import Invalid

app = typer.Typer(help="See, replay and discard the MQTT messages that were refused.")

Device = Annotated[str | None, typer.Argument(help="A device, as `refused list` names it.")]
Ids = Annotated[list[int] | None, typer.Option("--id", help="One message.")]
Everything = Annotated[bool, typer.Option("--all", help="Those of every device.")]


@app.command("list")
def list_refused(
    device: Device = None,
    limit: Annotated[int, typer.Option(min=1, max=1_000, help="The most rows to show.")] = 100,
    as_json: AsJson = False,
) -> None:
    """List the devices that have refused messages, or one device's messages, newest first."""
    refused = connect().refused
    if device is None:
        columns = ["device", "messages", "full", "dropped", "last_arrival", "last_topic", "last_cause"]
        print_table(refused.devices(limit=limit)["items"], columns, as_json)
    else:
        print_table(
            refused.messages(device, limit=limit)["items"], ["id", "arrival", "topic", "cause"], as_json
        )


@app.command()
def show(
    message_id: Annotated[int, typer.Argument(metavar="ID")],
    raw: Annotated[bool, typer.Option("--raw", help="Write only the whole payload, as it was sent.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show a message and why it was refused."""
    message = connect().refused.get(message_id)
    if raw:
        sys.stdout.buffer.write(base64.b64decode(message["payload_base64"]))
    else:
        print_record(message if as_json else message | {"payload_base64": None}, as_json)


@app.command()
def replay(
    device: Device = None, ids: Ids = None, everything: Everything = False, as_json: AsJson = False
) -> None:
    """Read messages again under the present mappings. Exits with 1 if some are still refused."""
    _require_choice(device, ids, everything)
    result = connect().refused.replay(device, ids)
    accepted = f"{counted(result['accepted'], 'message')} ({counted(result['readings'], 'reading')})"
    report(result, f"Accepted {accepted}; {result['refused']:,} still refused", as_json)
    if result["refused"]:
        raise typer.Exit(1)


@app.command()
def discard(device: Device = None, ids: Ids = None, everything: Everything = False, yes: Yes = False) -> None:
    """Delete messages for good, which makes room for more."""
    _require_choice(device, ids, everything)
    if not ids:
        confirm(f"Discard all refused messages of {device or 'every device'}", yes)
    say(f"Discarded {counted(connect().refused.discard(device, ids), 'message')}")


def _require_choice(device: str | None, ids: list[int] | None, everything: bool) -> None:
    if everything == bool(device is not None or ids):
        raise Invalid("name a device or pass --id, or else pass --all")
