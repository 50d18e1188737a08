"""`fleetward telemetry`: queries, exports, deletion and retention."""

import shutil
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from fleetward import times
from fleetward.cli.assignments import assignments
from fleetward.cli.selection import Group, Query
from fleetward.cli.terminal import AsJson, Yes, confirm, connect, print_json, print_table, say, warn

app = typer.Typer(help="Send, query, import and export readings.")

Metrics = Annotated[list[str] | None, typer.Argument(help="Metrics. By default, all.", show_default=False)]
Device = Annotated[list[str] | None, typer.Option(help="A device. May be repeated.")]
Start = Annotated[
    str | None, typer.Option("--from", help="ISO 8601; how long ago, such as 1h; today, week, month or year.")
]
End = Annotated[str | None, typer.Option("--to", help="The end of the range, which is left out.")]
Zone = Annotated[str, typer.Option("--tz", "--timezone", help="The zone of buckets and of times.")]
Keep = Annotated[str | None, typer.Option(help="How long to keep this tier, such as 90d, or forever.")]

_FORMATS = {".parquet": "parquet", ".arrow": "arrow", ".arrows": "arrow"}
_TIERS = ("raw", "minute", "hour", "day")
_NOT_VALUES = ("device", "group", "metric", "label", "time", "digits")


@app.command()
def send(
    device: str,
    values: Annotated[list[str], typer.Argument(metavar="METRIC=VALUE...", help="Or a JSON object.")],
) -> None:
    """Send readings as the device would, so that live charts and models get them."""
    connect().telemetry.send(assignments(values) | {"device": device})


@app.command("query")
def query_series(
    metrics: Annotated[list[str], typer.Argument(help="Metrics.")],
    device: Device = None,
    group: Group = None,
    query: Query = None,
    start: Start = None,
    end: End = None,
    every: Annotated[
        str, typer.Option(help="raw, auto, all, or a step such as 1m, 1h, 1d, 1w or 1mo.")
    ] = "auto",
    agg: Annotated[str | None, typer.Option(help="Any of count,sum,avg,min,max,first,last,increase.")] = None,
    by: Annotated[str | None, typer.Option(help="device, group, type, attributes.NAME or none.")] = None,
    top: Annotated[int | None, typer.Option(help="Keep only so many series, the highest.")] = None,
    tz: Zone = "UTC",
    chart: Annotated[
        bool, typer.Option("--chart", help="Draw min to max, or else the first aggregate.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Print readings or their aggregates, as a table or a chart."""
    width = shutil.get_terminal_size().columns
    client = connect()
    found = client.telemetry.series(
        metrics,
        device=device,
        group=group,
        query=query,
        start=start,
        end=end,
        every=every,
        agg=agg,
        by=by,
        top=top,
        tz=tz,
        points=2 * width if chart else 1000 if as_json else 50,
    )
    if not found:
        _explain_nothing(metrics, [metric["name"] for metric in client.telemetry.metrics()])
    if as_json:
        print_json({"series": found})
    elif chart:
        for series in found:
            _draw(series, width, tz)
    elif found:
        names, key = [name for name in found[0] if name not in _NOT_VALUES], by or "device"
        rows = (
            {key: series["label"], "metric": series["metric"], "time": _local(time, tz)}
            | {name: _short(series[name][index], exact=name != "avg") for name in names}
            for series in found
            for index, time in enumerate(series["time"])
        )
        print_table(rows, [*([] if found[0]["label"] is None else [key]), "metric", "time", *names])


@app.command()
def latest(
    metrics: Metrics = None,
    device: Device = None,
    group: Group = None,
    query: Query = None,
    as_json: AsJson = False,
) -> None:
    """Print the newest reading of each series, of the selected devices or of all."""
    query = _or_everyone(device, group, query)
    found = connect().telemetry.latest(metrics or (), device=device, group=group, query=query)
    rows = (
        found
        if as_json
        else [row | {"time": _local(row["time"]), "value": _short(row["value"])} for row in found]
    )
    print_table(rows, ["device", "metric", "time", "value"], as_json)


@app.command()
def events(
    types: Annotated[list[str] | None, typer.Argument(help="Types of event. By default, all.")] = None,
    device: Device = None,
    group: Group = None,
    query: Query = None,
    start: Start = None,
    end: End = None,
    limit: Annotated[int, typer.Option(help="How many, from the newest.")] = 100,
    tz: Zone = "UTC",
    as_json: AsJson = False,
) -> None:
    """Print the events of the selected devices or of all, newest first."""
    query = _or_everyone(device, group, query)
    found = connect().telemetry.events(
        types or (), device=device, group=group, query=query, start=start, end=end, limit=limit, tz=tz
    )
    rows = found if as_json else [row | {"time": _local(row["time"], tz)} for row in found]
    print_table(rows, ["time", "device", "type", "data"], as_json)


@app.command()
def metrics(device: Device = None, group: Group = None, query: Query = None, as_json: AsJson = False) -> None:
    """List all metrics, or those that some devices have."""
    print_table(
        connect().telemetry.metrics(device=device, group=group, query=query),
        ["name", "unit", "label"],
        as_json,
    )


@app.command()
def describe(
    metric: Annotated[str, typer.Argument(help="The metric.")],
    unit: Annotated[str | None, typer.Option(help="Its unit, such as °C. Empty removes it.")] = None,
    label: Annotated[str | None, typer.Option(help="Its name on charts. Empty removes it.")] = None,
    as_json: AsJson = False,
) -> None:
    """Set a metric's unit or label."""
    fields = {name: text or None for name, text in {"unit": unit, "label": label}.items() if text is not None}
    print_table([connect().telemetry.describe(metric, **fields)], ["name", "unit", "label"], as_json)


@app.command()
def export(
    metrics: Metrics = None,
    device: Device = None,
    group: Group = None,
    query: Query = None,
    start: Start = None,
    end: End = None,
    tz: Zone = "UTC",
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", dir_okay=False, help="A .csv, .parquet or .arrow file. By default, prints CSV."
        ),
    ] = None,
) -> None:
    """Write raw readings to a file that `telemetry import` reads back."""
    kind = _FORMATS.get(output.suffix.lower(), "csv") if output else "csv"
    where: dict[str, Any] = {"device": device, "group": group, "query": query, "start": start, "end": end}
    connect().telemetry.export(output or sys.stdout.buffer, metrics or (), kind, tz=tz, **where)


@app.command()
def delete(
    start: Annotated[str, typer.Option("--from", help="The first instant to delete.")],
    end: Annotated[str, typer.Option("--to", help="The first instant to keep.")],
    metrics: Metrics = None,
    device: Device = None,
    group: Group = None,
    query: Query = None,
    tz: Zone = "UTC",
    yes: Yes = False,
) -> None:
    """Delete a range of readings for good. Without metrics, events go too."""
    confirm(
        f"Delete {', '.join(metrics or ['all readings and events'])} of these devices from {start} to {end}",
        yes,
    )
    connect().telemetry.delete(
        metrics or (), device=device, group=group, query=query, start=start, end=end, tz=tz
    )
    say("Deleted.")


@app.command()
def retention(
    raw: Keep = None,
    minute: Keep = None,
    hour: Keep = None,
    day: Keep = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Show what each tier holds and how long it is kept, or change that."""
    given = {
        tier: keep for tier, keep in zip(_TIERS, (raw, minute, hour, day), strict=True) if keep is not None
    }
    if limited := [f"{tier} data older than {keep}" for tier, keep in given.items() if keep != "forever"]:
        confirm(f"Delete {' and '.join(limited)}, now and from now on", yes)
    client = connect()
    changes = {tier: None if keep == "forever" else keep for tier, keep in given.items()}
    kept = client.telemetry.set_retention(**changes) if changes else client.telemetry.retention()
    rows = client.telemetry.usage()["tiers"]
    for row in rows:
        row["kept"] = seconds = kept[row["tier"]]
        if not as_json:
            row["kept"] = times.format_duration(round(seconds * times.SECOND)) if seconds else "forever"
    print_table(rows, ["tier", "kept", "rows", "bytes", "segments"], as_json)


def _or_everyone(device: list[str] | None, group: list[str] | None, query: str | None) -> str | None:
    return "*" if query is None and not (device or group) else query


def _explain_nothing(asked: list[str], known: list[str]) -> None:
    import difflib

    names = {name.partition("{")[0] for name in known} | set(known)
    for name in (unknown := [name for name in asked if name not in names]):
        near = difflib.get_close_matches(name, names, 1)
        warn(f"There is no metric {name!r}." + (f" Did you mean {near[0]!r}?" if near else ""))
    if not unknown:
        warn("Those devices have no such readings in that range.")


def _draw(series: dict[str, Any], width: int, tz: str) -> None:
    from fleetward.cli.telemetry_chart import draw

    names = [name for name in series if name not in _NOT_VALUES]
    names = ["min", "max"] if "min" in names and "max" in names else names[:1]
    points = [
        (time, series[name][index])
        for index, time in enumerate(series["time"])
        for name in names
        if isinstance(series[name][index], int | float)
    ]
    say(" ".join(filter(None, [series["label"], series["metric"], f"({' to '.join(names)})"])))
    say("\n".join(draw(points, width, lambda time: _local(time, tz))) if points else "No numbers to draw.")


def _local(milliseconds: float, tz: str = "UTC") -> str:
    moment = times.to_datetime(round(milliseconds * 1000)).astimezone(times.parse_zone(tz))
    return moment.isoformat().replace("+00:00", "Z")


def _short(value: Any, exact: bool = True) -> Any:
    if isinstance(value, float):
        return repr(value).removesuffix(".0") if exact else f"{value:.8g}"
    return str(value).lower() if isinstance(value, bool) else value
