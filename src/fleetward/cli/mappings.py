from typing import Annotated, Any

import typer

from fleetward.cli.terminal import AsJson, connect, print_json, print_record, print_table, report, say, warn
from fleetward.errors import Invalid

app = typer.Typer(help="Read the topics and payloads of existing devices.")

Text = str | None

_AS_THEY_ARE = (
    "topic device device_field time_field time_unit timezone age_field rows values metric quoted_numbers"
)


@app.command("list")
def list_mappings(as_json: AsJson = False) -> None:
    """List the mappings."""
    mappings = connect().mappings.list()
    rows = mappings if as_json else [mapping | mapping["rule"] for mapping in mappings]
    print_table(rows, ["name", "topic", "version", "updated_at"], as_json)


@app.command()
def presets(as_json: AsJson = False) -> None:
    """List the ready-made mappings that `set --preset` starts from."""
    found = connect().mappings.presets()
    print_table([{"name": name, **rule} for name, rule in found.items()], ["name", "topic"], as_json)


@app.command()
def show(name: str, as_json: AsJson = False) -> None:
    """Show a mapping."""
    mapping = connect().mappings.get(name)
    print_record(mapping if as_json else {"name": name, **mapping["rule"]}, as_json)


@app.command("set")
def set_mapping(
    context: typer.Context,
    name: str,
    topic: Annotated[Text, typer.Option(help="A pattern such as 'tele/{device}/SENSOR'.")] = None,
    preset: Annotated[Text, typer.Option(help="Start from one of `mappings presets`.")] = None,
    device: Annotated[
        Text, typer.Option(help="The device's name, such as '{site}-{unit}' or '{sender}'.")
    ] = None,
    device_field: Annotated[Text, typer.Option(help="The field that names the device.")] = None,
    time_field: Annotated[Text, typer.Option(help="The field with the time.")] = None,
    time_unit: Annotated[Text, typer.Option(help="s, ms, us or ns, for a time that is a number.")] = None,
    timezone: Annotated[Text, typer.Option(help="The zone of a time without an offset.")] = None,
    age_field: Annotated[Text, typer.Option(help="The field with the reading's age in seconds.")] = None,
    rows: Annotated[Text, typer.Option(help="The field that holds an array of rows.")] = None,
    values: Annotated[Text, typer.Option(help="The field that holds the values.")] = None,
    metric: Annotated[Text, typer.Option(help="The metric of a bare value, or a prefix for all.")] = None,
    ignore: Annotated[list[str] | None, typer.Option(help="A field to leave out; * is a wildcard.")] = None,
    rename: Annotated[list[str] | None, typer.Option(help="OLD=NEW, for a metric.")] = None,
    quoted_numbers: Annotated[bool | None, typer.Option(help='Read text such as "21.5" as a number.')] = None,
    device_topic: Annotated[
        list[str] | None, typer.Option(help="A further pattern that a device may use.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Create a mapping, or change the given options of one. An empty value clears its option."""
    mappings = connect().mappings
    stored: Any = next(
        (mapping for mapping in mappings.list() if mapping["name"] == name), {"rule": {}, "version": 0}
    )
    rule: dict[str, Any] = stored["rule"]
    if preset:
        known = mappings.presets()
        if preset not in known:
            raise Invalid(f"there is no preset {preset!r}; there are {', '.join(known)}")
        rule = known[preset]
    if any(pair and "=" not in pair for pair in rename or ()):
        raise Invalid("--rename takes OLD=NEW")
    changes: dict[str, Any] = {
        **{option: context.params[option] for option in _AS_THEY_ARE.split()},
        "ignore": ignore and list(filter(None, ignore)),
        "device_topics": device_topic and list(filter(None, device_topic)),
        "rename": rename and dict(pair.rsplit("=", 1) for pair in rename if pair),
    }
    rule |= {key: value for key, value in changes.items() if value is not None}
    if not rule.get("topic"):
        raise Invalid("a new mapping needs --topic or --preset")
    saved = mappings.save(name, {key: value for key, value in rule.items() if value != ""}, stored["version"])
    report(saved, f"Mapping {name} reads {saved['rule']['topic']}", as_json)


@app.command()
def delete(name: str) -> None:
    """Delete a mapping. The readings that it stored stay."""
    connect().mappings.delete(name)
    say(f"Deleted mapping {name}")


@app.command()
def preview(
    topic: str,
    payload: Annotated[str, typer.Argument(help="The message, as the device sends it.")],
    as_json: AsJson = False,
) -> None:
    """Show the readings that a message would give, storing nothing. Exits with 1 if it would be refused."""
    result = connect().mappings.preview(topic, payload)
    if as_json:
        print_json(result)
    elif result["cause"]:
        warn(f"Refused: {result['cause']}")
    else:
        print_table(result["readings"], ["device", "metric", "time", "value"])
    if result["cause"]:
        raise typer.Exit(1)
