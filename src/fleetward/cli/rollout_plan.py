"""The options that describe a rollout, and the request that they make."""

import json
import re
from pathlib import Path
from typing import Annotated, Any

import typer

from fleetward.errors import Invalid


def _option(name: str, panel: str, help: str, metavar: str | None = None, **settings: Any) -> Any:
    return typer.Option(f"--{name}", help=help, metavar=metavar, rich_help_panel=panel, **settings)


DocumentFile = Annotated[
    Path | None,
    _option("document", "What", "The JSON that each device gets.", "FILE", exists=True, dir_okay=False),
]
Artifact = Annotated[
    str | None, _option("artifact", "What", "A file to upload and install, or one uploaded before.", "FILE")
]
Version = Annotated[
    str | None, _option("version", "What", "The artifact's version, if not in its file name.")
]
Part = Annotated[str | None, _option("part", "What", "What the artifact replaces; `firmware` by default.")]
DeviceType = Annotated[list[str] | None, _option("device-type", "What", "A type that the artifact fits.")]
AllowDowngrade = Annotated[bool, _option("allow-downgrade", "What", "Also install over a newer release.")]
Description = Annotated[str | None, _option("description", "What", "A note for people.")]
Template = Annotated[str | None, _option("template", "What", "Take what is not given here from a template.")]
Continuous = Annotated[bool, _option("continuous", "Pace", "Also reach devices that match later.")]
Rate = Annotated[float | None, _option("rate", "Pace", "The most devices to release a minute.", "PER_MINUTE")]
Ramp = Annotated[
    str | None,
    _option(
        "ramp", "Pace", "50x2/1000 starts at 50 a minute and doubles with every 1,000 successes.", "RAMP"
    ),
]
MaxInProgress = Annotated[
    int | None, _option("max-in-progress", "Pace", "The most devices to update at once.")
]
Start = Annotated[
    str | None, _option("start", "When", "When to begin, such as 2027-03-04T22:00+01:00.", "TIME")
]
End = Annotated[str | None, _option("end", "When", "When to cancel what has not started.", "TIME")]
Window = Annotated[
    list[str] | None,
    _option("window", "When", "When devices may start: 'Mon-Fri 22:00-04:00 Europe/Berlin'."),
]
Waves = Annotated[
    str | None, _option("waves", "Safety", "Their sizes, such as 5,10%. The rest come last.", "SIZES")
]
Soak = Annotated[
    str | None, _option("soak", "Safety", "The wait after each wave; 1h by default.", "DURATION")
]
Approve = Annotated[bool, _option("approve", "Safety", "Wait for `rollout approve` between waves.")]
Spread = Annotated[
    str | None, _option("spread", "Safety", "Spread each wave over this attribute.", "ATTRIBUTE")
]
Watch = Annotated[list[str] | None, _option("watch", "Safety", "Halt if this metric gets worse.", "METRIC")]
RestartTime = Annotated[
    str | None, _option("restart-time", "Safety", "How long an install may keep a device silent.", "DURATION")
]
NoRollBack = Annotated[bool, _option("no-roll-back", "Safety", "When a gate fails, only pause.")]
AllAtOnce = Annotated[bool, _option("all-at-once", "Safety", "No default waves, gates or timeout.")]
AbortAt = Annotated[
    float | None,
    _option("abort-at", "Safety", "Cancel when this share of finished devices has failed.", "PERCENT"),
]
AbortAfter = Annotated[int, _option("abort-after", "Safety", "How many must have finished for --abort-at.")]
Timeout = Annotated[str | None, _option("timeout", "Safety", "How long a device may take.", "DURATION")]
Retries = Annotated[int | None, _option("retries", "Safety", "Attempts after a failure or a timeout.")]


def read_document(file: Path) -> dict[str, Any]:
    try:
        document = json.loads(file.read_bytes())
        json.dumps(document, allow_nan=False)
    except (ValueError, RecursionError) as error:
        raise Invalid(f"{file} is not valid JSON: {error}") from None
    if not isinstance(document, dict):
        raise Invalid(f'{file} must hold a JSON object, such as {{"operation": "reboot"}}')
    return document


def plan(options: dict[str, Any]) -> dict[str, Any]:
    """The API's fields for a command's parameters. What was not given is left out."""
    given = {
        name: value for name, value in options.items() if value is not False and value not in (None, (), [])
    }
    as_they_are = (
        "artifact description template continuous max_in_progress spread timeout all_at_once allow_downgrade"
    )
    fields = {name: given[name] for name in as_they_are.split() if name in given}
    if "document" in given:
        fields["document"] = read_document(Path(given["document"]))
    if given.keys() & {"rate", "ramp"}:
        fields["rate"] = {"per_minute": given.get("rate"), "growth": _growth(given.get("ramp"))}
    if given.keys() & {"start", "end", "window"}:
        fields["schedule"] = {
            "start": _time(given.get("start")),
            "end": _time(given.get("end")),
            "windows": given.get("window", []),
        }
    if given.keys() & {"waves", "soak", "approve"}:
        soak = {"soak": given.get("soak", "1h")}
        sizes = [size.strip() for size in given.get("waves", "1%,10%").split(",")]
        early = [_size(size) for size in sizes if size not in ("rest", "100%")]
        fields["waves"] = [*({**size, **soak, "approval": "approve" in given} for size in early), soak]
    if given.keys() & {"watch", "no_roll_back", "restart_time"}:
        fields["gates"] = {
            "watch": given.get("watch", []),
            "roll_back": "no_roll_back" not in given,
            "restart_time": given.get("restart_time"),
        }
    if "abort_at" in given:
        fields["abort"] = [{"percent": given["abort_at"], "after": given["abort_after"]}]
    if "retries" in given:
        fields["retries"] = [{"times": given["retries"]}]
    return fields


def _time(text: str | None) -> str | None:
    if text and not re.search(r"[T ].*(Z|[+-][\d:]+)$", text):
        raise Invalid(
            f"{text!r} could be in any zone; give a time with Z or an offset, as in 2027-03-04T22:00+01:00"
        )
    return text


def _size(text: str) -> dict[str, float]:
    if not re.fullmatch(r"\d+|\d*\.?\d+ ?%", text):
        raise Invalid(f"{text!r} is not the size of a wave; write --waves like 5,10%,50%")
    return {"percent": float(text[:-1])} if text.endswith("%") else {"count": int(text)}


def _growth(ramp: str | None) -> dict[str, float] | None:
    if ramp is None:
        return None
    if not (match := re.fullmatch(r"(\d+)x(\d+(?:\.\d+)?)/(\d+)", ramp)):
        raise Invalid(
            f"{ramp!r} is not a ramp; 50x2/1000 starts at 50 a minute and doubles every 1,000 successes"
        )
    return {"start": int(match[1]), "factor": float(match[2]), "every_succeeded": int(match[3])}
