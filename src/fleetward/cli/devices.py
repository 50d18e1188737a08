from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from fleetward.cli.assignments import Attributes, assignments
from fleetward.cli.credentials import BundleFolder, prepare_folder, write_bundle
from fleetward.cli.local_files import Encoding, write_out
from fleetward.cli.selection import (
    Devices,
    DryRun,
    Exclude,
    Group,
    Include,
    Query,
    agree,
    print_count,
    print_preview,
    selection,
)
from fleetward.cli.terminal import (
    AsJson,
    Yes,
    connect,
    counted,
    print_json,
    print_record,
    print_table,
    report,
    say,
    warn,
)
from fleetward.errors import Invalid

app = typer.Typer(help="Register, find and remove devices.")

Type = Annotated[str | None, typer.Option("--type", "-t", help="The device type.")]
Field = Annotated[
    str, typer.Argument(help="A query field such as attributes.site, or type, group or connected.")
]


def _or_everyone(query: Query, group: Group, include: Include, exclude: Exclude) -> dict[str, Any]:
    return selection("*" if query is None and not (group or include) else query, group, include, exclude)


@app.command()
def add(
    name: str,
    type: Type = None,
    attribute: Attributes = None,
    bundle: BundleFolder = None,
    as_json: AsJson = False,
) -> None:
    """Register a device, and print its token or write it a bundle."""
    client = connect()
    if bundle:
        prepare_folder(bundle)
        client.devices.add(name, type, assignments(attribute), token=False)
        write_bundle(client.credentials.issue(name), bundle)
        return
    device = client.devices.add(name, type, assignments(attribute))
    if as_json:
        print_json(device)
    else:
        warn(f"Added {name}. Its token acts for this device alone, and is shown only once:")
        say(device["token"])


@app.command()
def token(name: str) -> None:
    """Print a new token for a device."""
    say(connect().devices.issue_token(name))


@app.command()
def show(name: str, as_json: AsJson = False) -> None:
    """Show a device, with its groups and whether it is connected."""
    device = connect().devices.get(name)
    if not as_json:
        connected, since, reason = device["connection"].values()
        state = "connected" if connected else "disconnected" if since else "never connected"
        device["connection"] = (
            state + (f" since {since}" if since else "") + (f" ({reason})" if reason else "")
        )
    print_record(device, as_json)


@app.command("list")
def list_devices(
    query: Query = None,
    group: Group = None,
    include: Include = None,
    exclude: Exclude = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help="At most this many. A table shows 100 by default.")
    ] = None,
    names: Annotated[bool, typer.Option("--names", help="Print only names, one a line.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the selected devices, or all."""
    chosen, selections = _or_everyone(query, group, include, exclude), connect().selections
    limit = limit or (None if names or as_json else 100)
    devices: Iterable[dict[str, Any]] = islice(selections.devices(chosen), limit)
    if names:
        for device in devices:
            say(device["name"])
    elif as_json:
        print_json(list(devices))
    else:
        rows = [
            device | {"connected": "yes" if device["connection"]["connected"] else "no"} for device in devices
        ]
        print_table(rows, ["name", "type", "connected", "attributes"])
        if len(rows) == limit and (total := selections.count(chosen)) > limit:
            warn(f"{limit:,} of {total:,}; pass --limit for more, or --names or --json for all")


@app.command()
def count(query: Query = None, group: Group = None, include: Include = None, exclude: Exclude = None) -> None:
    """Count the selected devices, or all."""
    say(str(connect().selections.count(_or_everyone(query, group, include, exclude))))


@app.command()
def preview(
    query: Query = None,
    group: Group = None,
    include: Include = None,
    exclude: Exclude = None,
    as_json: AsJson = False,
) -> None:
    """Show what a selection picks, and the unknown names in its lists. Fails if a rollout would refuse it."""
    found = connect().selections.preview(selection(query, group, include, exclude))
    (print_json if as_json else print_preview)(found)
    if found["problems"]:
        raise Invalid("; ".join(found["problems"]))


@app.command()
def explain(
    device: str,
    query: Query = None,
    group: Group = None,
    include: Include = None,
    exclude: Exclude = None,
    as_json: AsJson = False,
) -> None:
    """Say why a device is in or out of a selection."""
    found = connect().selections.explain(selection(query, group, include, exclude), device)
    if as_json:
        print_json(found)
        return
    say(found["summary"])
    for reason in found["reasons"]:
        say(f"  {reason['text']}")
        for term in reason["terms"]:
            has = f" (it has {', '.join(term['values'])})" if term["values"] else ""
            say(f"    {'yes' if term['matches'] else 'no ':3}  {term['term']}{has}")


@app.command()
def facets(
    field: Field,
    query: Query = None,
    group: Group = None,
    include: Include = None,
    exclude: Exclude = None,
    limit: Annotated[int, typer.Option(min=1, help="Show this many of the most common values.")] = 20,
    as_json: AsJson = False,
) -> None:
    """Count devices by the values of a field."""
    [facet] = connect().selections.facets(_or_everyone(query, group, include, exclude), [field], limit)
    if as_json:
        print_json(facet)
    else:
        print_table(facet["buckets"], ["value", "count"])
        warn(f"{facet['distinct']:,} distinct; {counted(facet['missing'], 'device')} without a value")


@app.command()
def stats(
    field: Field,
    query: Query = None,
    group: Group = None,
    include: Include = None,
    exclude: Exclude = None,
    as_json: AsJson = False,
) -> None:
    """Show the minimum, maximum, average and percentiles of a field."""
    found = connect().selections.statistics(_or_everyone(query, group, include, exclude), field)
    if not as_json and (numbers := found.pop("numbers")):
        found |= {
            name: f"{numbers[name]:.10g}" for name in ("minimum", "maximum", "average", "standard_deviation")
        }
        found |= {f"p{item['percent']:g}": f"{item['value']:.10g}" for item in numbers["percentiles"]}
    print_record(found, as_json)


@app.command()
def fields() -> None:
    """List the query fields in which devices have values."""
    say("\n".join(connect().devices.fields()))


@app.command()
def types(as_json: AsJson = False) -> None:
    """List the device types."""
    print_table(connect().devices.types(), ["name", "description", "deprecated_at"], as_json)


@app.command()
def edit(
    devices: Devices = None,
    type: Type = None,
    attribute: Attributes = None,
    query: Query = None,
    group: Group = None,
    include: Include = None,
    exclude: Exclude = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Change the type or attributes of devices. KEY=null removes an attribute, and --type "" the type."""
    if type is None and not attribute:
        raise Invalid("say what to change with --type or --attribute")
    changes = {"attributes": assignments(attribute)} | ({} if type is None else {"type": type or None})
    client, chosen = connect(), selection(query, group, include, exclude, devices)
    expected = agree(client, chosen, "Edit", yes, dry_run, as_json)
    print_count("Edited", client.selections.edit(chosen, expected, **changes), as_json)


@app.command()
def delete(
    devices: Devices = None,
    query: Query = None,
    group: Group = None,
    include: Include = None,
    exclude: Exclude = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Delete devices, with their shadows, tokens and readings. Shows the count and asks first."""
    client, chosen = connect(), selection(query, group, include, exclude, devices)
    expected = agree(client, chosen, "Delete", yes, dry_run, as_json, ask_for_one=True)
    print_count("Deleted", client.selections.delete(chosen, expected), as_json)


@app.command("import")
def import_devices(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="CSV, Excel or JSON lines.")],
    encoding: Encoding = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Register the devices in a file, and merge it into those that exist."""
    result = connect().devices.import_file(file, preview=dry_run, encoding=encoding)
    if as_json:
        print_json(result)
    elif dry_run:
        print_table(result["sample"], ["name", "type", "attributes", "shadow"])
        say(f"Would add {counted(result['created'], 'device')} and merge into {result['existing']:,}.")
    else:
        say(f"Added {counted(result['created'], 'device')} and merged into {result['existing']:,}.")


@app.command()
def export(
    file: Annotated[Path | None, typer.Argument(dir_okay=False, help="By default, standard output.")] = None,
    query: Query = None,
    group: Group = None,
    include: Include = None,
    exclude: Exclude = None,
    as_json: Annotated[bool, typer.Option("--json", help="Write JSON lines, as for a .jsonl file.")] = False,
) -> None:
    """Write devices as CSV, or as JSON lines with classic shadows, in the form that import reads."""
    suffix = file.suffix.lower() if file else ""
    if suffix in (".xlsx", ".xls"):
        raise Invalid("export writes .csv, which Excel opens, or .jsonl")
    format: Literal["csv", "jsonl"] = (
        "jsonl" if as_json or suffix in (".jsonl", ".ndjson", ".json") else "csv"
    )
    write_out(connect().devices.export(_or_everyone(query, group, include, exclude), format), file)


@app.command()
def seed(prefix: str, count: Annotated[int, typer.Argument(min=1)], as_json: AsJson = False) -> None:
    """Make demo devices named PREFIX0, PREFIX1 and so on."""
    result = connect().devices.seed(prefix, count)
    existing = f" {result['existing']:,} existed already." if result["existing"] else ""
    report(
        result,
        f"Added {counted(result['created'], 'device')}, {prefix}0 to {prefix}{count - 1}.{existing}",
        as_json,
    )
