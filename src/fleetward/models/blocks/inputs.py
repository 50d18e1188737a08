"""Blocks that bring readings, events, alarms, commands and a device's documents into a model."""

from typing import Any, Literal

from fleetward.models import paths
from fleetward.models.block import Channel, InputBlock, Name, Port, parameter
from fleetward.models.steps import NEVER, Fields, known
from fleetward.models.wires import ANY, FLOAT, PULSE

Severity = Literal["critical", "major", "minor", "warning"]

_SOURCE = (Port("source", ANY, hidden=True),)


def _allowed(properties: dict[str, Any], names: tuple[str, ...] | None) -> dict[str, Any]:
    return properties if names is None else {name: properties[name] for name in names if name in properties}


class _Timed(InputBlock):
    time: Literal["source", "arrival"] = parameter(
        "Whether a reading counts at its timestamp, or at its arrival, for a device with a bad clock.",
        "source",
    )

    def by_arrival(self) -> bool:
        return self.time == "arrival"


class Measurement(_Timed):
    """The readings of one metric: numbers, booleans or text."""

    inputs = _SOURCE
    outputs = (Port("value", ANY, "Each reading."),)
    starts = True

    metric: Name = parameter("The metric to read.")

    def feeds(self) -> dict[str, Channel]:
        return {"source": Channel("measurement", self.metric, self.device)}

    def transparent(self) -> bool:
        return self.device is None

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        if known(inputs.source):
            out.value = inputs.source
        return NEVER


class Event(_Timed):
    """The events of one type."""

    inputs = _SOURCE
    outputs = (Port("value", PULSE, "Each event, with its fields as properties."),)
    compiled = False

    event: Name = parameter("The type of event to read.")
    properties: tuple[str, ...] | None = parameter("The properties to keep; by default, all.", None)

    def feeds(self) -> dict[str, Channel]:
        return {"source": Channel("event", self.event, self.device)}

    def transparent(self) -> bool:
        return self.properties is None

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        out.value = _allowed(inputs.source, params.properties)
        return NEVER


class _Changes(InputBlock):
    inputs = _SOURCE
    compiled = False

    changes: Literal["all", "new", "updates"] = parameter("Which changes to pass.", "all")
    properties: tuple[str, ...] | None = parameter("The properties to keep; by default, all.", None)

    def passes(self, change: dict[str, Any], **wanted: str | None) -> dict[str, Any] | None:
        if self.changes != "all" and bool(change.get("new")) != (self.changes == "new"):
            return None
        if any(value and str(change.get(key)).lower() != value.lower() for key, value in wanted.items()):
            return None
        return _allowed(change, self.properties)


class Alarm(_Changes):
    """Changes to a device's alarms, whether a model or a person made them."""

    outputs = (Port("value", PULSE, "Each change, with `name`, `status`, `severity` and `message`."),)

    name: Name = parameter("The alarm to follow.")
    severity: Severity | None = parameter("Only alarms of this severity.", None)
    status: Literal["active", "acknowledged", "cleared"] | None = parameter("Only this status.", None)

    def feeds(self) -> dict[str, Channel]:
        return {"source": Channel("alarm", self.name, self.device)}

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        out.value = params.passes(inputs.source, severity=params.severity, status=params.status)
        return NEVER


class Command(_Changes):
    """Commands sent to a device, and their progress."""

    aliases = ("operation",)
    outputs = (Port("value", PULSE, "Each change, with the command's `name` and `status`."),)

    name: Name | None = parameter("Only commands of this name.", None)
    status: Name | None = parameter("Only this status, such as `failed`.", None)

    def feeds(self) -> dict[str, Channel]:
        return {"source": Channel("command", self.name or "", self.device)}

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        out.value = params.passes(inputs.source, status=params.status)
        return NEVER


class _Stored(InputBlock):
    inputs = _SOURCE
    compiled = False
    starts = True

    start_value: bool = parameter("Whether to give the value that it has when the instance starts.", True)

    def state(self) -> dict[str, Any]:
        return {"seen": False, "last": None}

    def news(self, value: Any, changed: bool, state: Fields) -> Any:
        """The value, if it is to be given. With nothing changed, the instance is starting or was edited."""
        wanted = value != state.last if changed and state.seen else self.start_value
        state.seen, state.last = True, value
        return value if wanted else None


class Shadow(_Stored):
    """A value in a device's shadow, whenever it changes."""

    aliases = ("managed_object",)
    outputs = (Port("value", ANY, "The value. An object is a pulse with properties."),)

    path: str = parameter(
        "Such as `reported.mode`; by default, the whole shadow.",
        "",
        pattern=r"^((reported|desired)(\..+)?)?$",
    )

    def feeds(self) -> dict[str, Channel]:
        return {"source": Channel("shadow", "", self.device)}

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        if inputs.source is not None:
            out.value = params.news(paths.lookup(inputs.source, params.path), fresh.source, state)
        return NEVER


class Attribute(_Stored):
    """One of a device's attributes, whenever it changes."""

    outputs = (Port("value", ANY, "The attribute's value."),)

    name: Name | None = parameter("The attribute; by default all of them, as a pulse with properties.", None)

    def feeds(self) -> dict[str, Channel]:
        return {"source": Channel("attribute", "", self.device)}

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        if inputs.source is not None:
            value = inputs.source.get(params.name) if params.name else inputs.source
            out.value = params.news(value, fresh.source, state)
        return NEVER


class Position(_Timed):
    """Where a device is, from its readings of latitude and longitude. A fix off the globe is skipped."""

    inputs = tuple(Port(name, ANY, hidden=True) for name in ("lat", "lng", "alt"))
    outputs = (
        Port("position", PULSE, "Each fix, with the properties `lat`, `lng` and `alt`."),
        Port("lat", FLOAT, "Degrees north."),
        Port("lng", FLOAT, "Degrees east."),
        Port("alt", FLOAT, "The altitude."),
    )
    compiled = False

    lat: Name = parameter("The metric that holds the latitude.", "position.lat")
    lng: Name = parameter("The metric that holds the longitude.", "position.lng")
    alt: Name | None = parameter("The metric that holds the altitude.", None)

    def feeds(self) -> dict[str, Channel]:
        metrics = {"lat": self.lat, "lng": self.lng, "alt": self.alt}
        return {
            port: Channel("measurement", metric, self.device) for port, metric in metrics.items() if metric
        }

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        fix = {name: value for name, value in vars(inputs).items() if isinstance(value, float)}
        if abs(fix.get("lat", 91)) <= 90 and abs(fix.get("lng", 181)) <= 180:
            out.position, out.lat, out.lng, out.alt = fix, fix["lat"], fix["lng"], fix.get("alt")
        return NEVER
