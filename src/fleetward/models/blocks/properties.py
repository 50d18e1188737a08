"""Blocks for text, and for the properties that pulses carry."""

import re
from typing import Any, Literal, Self

from pydantic import model_validator

from fleetward import times
from fleetward.errors import Invalid
from fleetward.models import paths
from fleetward.models.block import Block, Port, numbered, parameter
from fleetward.models.steps import NEVER, Fields, as_text
from fleetward.models.wires import ANY, BOOLEAN, PULSE, STRING, Wire

_BLANK = re.compile(r"#\{([^{}]*)\}")
_OPTION = re.compile(r'(TZ|FORMAT)="([^"]*)"')


class ExtractProperty(Block):
    """Takes one property out of a pulse, such as a field of an event."""

    inputs = (Port("value", ANY, "A pulse with properties."),)
    outputs = (Port("value", ANY, "The property."),)
    compiled = False
    fixed = ("value_type",)

    path: str = parameter("Such as `users[0].age`; by default, the value itself.", "")
    value_type: Literal["string", "boolean", "float", "properties"] = parameter(
        "The output's type.", "string"
    )
    clear_on_missing: bool = parameter("Whether a missing property gives empty text, false or 0.", False)
    ignore_separators: bool = parameter("Whether the path is one name, dots and brackets and all.", False)

    def output_type(self, port: Port) -> Wire:
        return PULSE if self.value_type == "properties" else Wire(self.value_type)

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        if params.ignore_separators and isinstance(inputs.value, dict):
            found = inputs.value.get(params.path)
        else:
            found = paths.lookup(inputs.value, params.path)
        if found is None and not params.clear_on_missing:
            return NEVER
        match params.value_type, found:
            case "string", _:
                out.value = "" if found is None else found
            case "boolean", _:
                out.value = bool(found) and str(found).lower() != "false"
            case "properties", dict() | None:
                out.value = found or {}
            case _:
                try:
                    out.value = float(found or 0) if params.value_type == "float" else {**(found or {})}
                except (TypeError, ValueError):
                    raise ValueError(
                        f"{params.path} is {as_text(found):.80}, not {params.value_type}"
                    ) from None
        return NEVER


class SetProperties(Block):
    """Makes a pulse whose properties are its inputs, each under the name of its port.

    Inputs named `input1` to `input5`, and last `merge`, add the properties that they carry themselves.
    """

    inputs = (
        *numbered("input", ANY, "A value. Inputs may have any names."),
        Port("merge", ANY, "A pulse.", True),
    )
    outputs = (Port("value", PULSE, "The pulse, for each input."),)
    named_inputs = True
    compiled = False

    names: dict[str, str] = parameter("A property's name for any input, such as `{input1: speed}`.", {})

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        merged: dict[str, Any] = {}
        named, values = {}, vars(inputs).copy()
        for port in params.inputs:
            if port.name not in params.names and isinstance(carried := values.pop(port.name, None), dict):
                merged = carried | merged
        for name, value in values.items():
            if value is not None:
                named[params.names.get(name, name)] = value
        out.value = merged | named
        return NEVER


class TextSubstitution(Block):
    """Fills in a text, such as the message of an alarm.

    `#{name}` is a property of `object`, or an input of that name. `#{source.name}` is one of `source`, and
    `#{#}` is `#`. An unknown name stays as it is. A number whose name has `time` in it is shown as a date:
    `#{time:TZ="Europe/Berlin",FORMAT="%H:%M"}`.
    """

    inputs = (
        Port("object", ANY, "A pulse with properties. Further inputs may have any names.", optional=True),
        Port("source", ANY, "Another, such as the device's attributes.", optional=True),
    )
    outputs = (Port("text", STRING, "The text, for each input."),)
    named_inputs = True
    compiled = False

    template: str = parameter("The text, with its blanks.", max_length=10_000)

    @model_validator(mode="after")
    def _check(self) -> Self:
        for option, value in _OPTION.findall(self.template):
            try:
                times.parse_zone(value if option == "TZ" else "UTC")
            except Invalid as error:
                raise ValueError(error.message) from None
        return self

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        values = {name: value for name, value in vars(inputs).items() if value is not None}
        carried = values.get("object", {})
        known = {"#": "#"} | (carried if isinstance(carried, dict) else {"value": carried}) | values

        def fill(blank: re.Match[str]) -> str:
            path, _, rest = blank[1].partition(":")
            value = paths.lookup(known, path) if path else None
            if value is None:
                return blank[0]
            if "time" in path.lower() and type(value) in (int, float) and 0 <= value < 1e11:
                options = dict(_OPTION.findall(rest))
                moment = times.to_datetime(round(value * times.SECOND))
                moment = moment.astimezone(times.parse_zone(options.get("TZ", "UTC")))
                return moment.strftime(options["FORMAT"]) if "FORMAT" in options else moment.isoformat()
            return as_text(value)

        out.text = _BLANK.sub(fill, params.template)
        return NEVER


def _inside(polygon: list[tuple[float, float]], lat: float, lng: float) -> bool:
    inside = False
    for (lat1, lng1), (lat2, lng2) in zip(polygon, [*polygon[1:], polygon[0]], strict=True):
        side = (lng2 - lng1) * (lat - lat1) - (lng - lng1) * (lat2 - lat1)
        if (
            side == 0
            and min(lat1, lat2) <= lat <= max(lat1, lat2)
            and min(lng1, lng2) <= lng <= max(lng1, lng2)
        ):
            return False
        if (lat1 > lat) != (lat2 > lat) and (side > 0) == (lat2 > lat1):
            inside = not inside
    return inside


class Geofence(Block):
    """Whether a position lies within a polygon. The edge is outside."""

    inputs = (Port("position", ANY, "A pulse with the properties `lat` and `lng`."),)
    outputs = (
        Port("within", BOOLEAN, "Whether it is inside."),
        Port("entered", PULSE, "On coming in."),
        Port("exited", PULSE, "On going out."),
    )
    compiled = False

    polygon: list[tuple[float, float]] = parameter(
        "The corners, each `[lat, lng]`. It may not cross the date line.", min_length=3, max_length=10_000
    )
    initially_outside: bool = parameter("Whether a first fix that is inside counts as entering.", False)

    @model_validator(mode="after")
    def _check(self) -> Self:
        for lat, lng in self.polygon:
            if abs(lat) > 90 or abs(lng) > 180:
                raise ValueError(f"[{lat:g}, {lng:g}] is not on the globe; a corner is [lat, lng]")
        return self

    def state(self) -> dict[str, Any]:
        return {"within": False if self.initially_outside else None}

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        lat, lng = (paths.lookup(inputs.position, name) for name in ("lat", "lng"))
        if not isinstance(lat, int | float) or not isinstance(lng, int | float):
            raise ValueError("the position has no numbers named lat and lng")
        out.within = _inside(params.polygon, lat, lng)
        if state.within is not None and out.within != state.within:
            out.entered, out.exited = out.within, state.within
        state.within = out.within
        return NEVER
