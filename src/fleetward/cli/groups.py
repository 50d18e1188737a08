from collections.abc import Iterator
from typing import Annotated, Any

import typer

from fleetward.cli.assignments import Attributes, assignments
from fleetward.cli.selection import (
    Devices,
    Exclude,
    Group,
    Include,
    Query,
    print_count,
    selection,
)
from fleetward.cli.terminal import (
    AsJson,
    connect,
    counted,
    print_record,
    print_table,
    report,
    say,
)

app = typer.Typer(help="Static groups, which nest, and dynamic groups, which follow a query.")

Parent = Annotated[str | None, typer.Option(help="The static group that this one is inside.")]
GroupQuery = Annotated[str | None, typer.Option("--query", "-q", help="The query of a dynamic group.")]
Description = Annotated[str | None, typer.Option(help="What the group is for.")]


def _print_saved(group: dict[str, Any], as_json: bool) -> None:
    report(group, f"The group {group['name']} holds {counted(group['count'], 'device')}.", as_json)


@app.command()
def create(
    name: str,
    query: GroupQuery = None,
    parent: Parent = None,
    description: Description = None,
    attribute: Attributes = None,
    as_json: AsJson = False,
) -> None:
    """Make a static group, or with --query a dynamic one."""
    details = {"description": description or "", "attributes": assignments(attribute)}
    _print_saved(connect().groups.create(name, query=query, parent=parent, **details), as_json)


@app.command()
def edit(
    name: str,
    query: GroupQuery = None,
    parent: Parent = None,
    description: Description = None,
    attribute: Attributes = None,
    as_json: AsJson = False,
) -> None:
    """Change a group. --parent "" moves it to the top."""
    changes: dict[str, Any] = {
        "query": query,
        "description": description,
        "attributes": assignments(attribute),
    }
    if parent is not None:
        changes["parent"] = parent or None
    _print_saved(connect().groups.update(name, **changes), as_json)


@app.command("list")
def list_groups(as_json: AsJson = False) -> None:
    """List the groups as a tree, with how many devices each holds."""
    groups = {group["name"]: group for group in connect().groups.list()}

    def branch(names: list[str], indent: str) -> Iterator[dict[str, Any]]:
        for name in filter(groups.__contains__, names):
            yield groups[name] | {"name": indent + name, "devices": groups[name]["count"]}
            yield from branch(groups[name]["children"], indent + "  ")

    rows = groups.values() if as_json else branch([name for name in groups if not groups[name]["parent"]], "")
    print_table(rows, ["name", "devices", "query", "description"], as_json)


@app.command()
def show(name: str, as_json: AsJson = False) -> None:
    """Show a group and what uses it. `devices list --group NAME` lists its devices."""
    print_record(connect().groups.get(name), as_json)


@app.command()
def add(
    name: str,
    devices: Devices = None,
    query: Query = None,
    group: Group = None,
    include: Include = None,
    exclude: Exclude = None,
    as_json: AsJson = False,
) -> None:
    """Add devices to a static group."""
    print_count(
        "Added", connect().groups.add(name, selection(query, group, include, exclude, devices)), as_json
    )


@app.command()
def remove(
    name: str,
    devices: Devices = None,
    query: Query = None,
    group: Group = None,
    include: Include = None,
    exclude: Exclude = None,
    as_json: AsJson = False,
) -> None:
    """Take devices out of a static group."""
    print_count(
        "Removed", connect().groups.remove(name, selection(query, group, include, exclude, devices)), as_json
    )


@app.command()
def delete(name: str) -> None:
    """Delete a group that nothing uses. Its devices stay."""
    connect().groups.delete(name)
    say(f"Deleted the group {name}.")
