from typing import Annotated, Any

import typer

from fleetward.cli.assignments import assignments
from fleetward.cli.selection import DryRun, Exclude, Group, Include, Query, agree, print_count, selection
from fleetward.cli.terminal import AsJson, Yes, connect, print_record, say
from fleetward.errors import Invalid

app = typer.Typer(help="The desired and the reported state of devices.")

Name = Annotated[str, typer.Option(help="A named shadow, in place of the classic one.", show_default=False)]
Values = Annotated[
    list[str] | None, typer.Option(metavar="KEY=VALUE", help="Or a JSON object. May be repeated.")
]


def _print(shadow: dict[str, Any], as_json: bool) -> None:
    print_record(shadow if as_json else shadow | {"metadata": None}, as_json)


@app.command()
def get(device: str, name: Name = "", as_json: AsJson = False) -> None:
    """Show a shadow, with what is desired and not yet reported."""
    _print(connect().shadows.get(device, name), as_json)


@app.command()
def update(
    device: Annotated[str | None, typer.Argument(help="One device. For several, give a selection.")] = None,
    desired: Values = None,
    reported: Values = None,
    name: Name = "",
    version: Annotated[int | None, typer.Option(help="Fail unless the shadow is at this version.")] = None,
    query: Query = None,
    group: Group = None,
    include: Include = None,
    exclude: Exclude = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Merge values into shadows. KEY=null removes a key."""
    state = {
        section: assignments(given)
        for section, given in (("desired", desired), ("reported", reported))
        if given
    }
    if not state:
        raise Invalid("say what to change with --desired or --reported")
    client = connect()
    if device is not None and query is None and not (group or include or exclude or dry_run):
        _print(client.shadows.update(device, state, name, version), as_json)
        return
    if version is not None:
        raise Invalid("--version is for one device")
    chosen = selection(query, group, include, exclude, None if device is None else [device])
    expected = agree(client, chosen, "Update the shadows of", yes, dry_run, as_json)
    print_count(
        "Updated the shadows of", client.selections.update_shadows(chosen, state, name, expected), as_json
    )


@app.command()
def delete(device: str, name: Name = "") -> None:
    """Delete a shadow. If it is written again, its version goes on counting."""
    connect().shadows.delete(device, name)
    say(f"Deleted the shadow of {device}.")
