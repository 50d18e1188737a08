"""Blocks through which a model acts."""

import math
from typing import Any, ClassVar, Literal, Self, get_args

from pydantic import JsonValue, model_validator

from fleetward.models import effects, paths
from fleetward.models.block import Channel, Name, OutputBlock, Port, parameter
from fleetward.models.blocks.inputs import Severity
from fleetward.models.effects import Action, Origin
from fleetward.models.steps import CAUSES, NEVER, Fields, as_text, failure, known
from fleetward.models.wires import ANY, FLOAT, PULSE, STRING

_EFFECT = (Port("effect", ANY, hidden=True), Port("time", FLOAT, hidden=True))
_TIME = Port("time", FLOAT, "Seconds since 1970; by default, the model's time.", optional=True)
_PROPERTIES = Port("properties", ANY, "A pulse whose properties are added.", optional=True)

_SEVERITIES = get_args(Severity)
_YEAR_9999 = 253_370_764_800
_BAD_TIME = failure("the time is not in seconds between 1970 and the year 9999")


def _date(inputs: Fields, out: Fields) -> None:
    if inputs.time is not None and not 0 <= inputs.time < _YEAR_9999:
        raise ValueError(CAUSES[_BAD_TIME])
    out.time = inputs.time


def _plain(value: Any) -> Any:
    """Wires hold every number as a float, and JSON has no NaN."""
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, float):
        if not math.isfinite(value):
            return None
        return int(value) if value.is_integer() and abs(value) < 2**53 else value
    return value


def _properties(value: Any) -> Any:
    return _plain(value) if isinstance(value, dict) else {}


class _ToDevice(OutputBlock):
    outputs: ClassVar[tuple[Port, ...]] = _EFFECT
    compiled = False

    device: Name | None = parameter("The device to act on; by default, the instance's own.", None)


def _one_source(block: OutputBlock, **ports: str) -> None:
    for name, port in ports.items():
        if name in block.model_fields_set and port in block.sources:
            raise ValueError(f"give the parameter {name} or wire the input {port}, not both")


class WriteMeasurement(_ToDevice):
    """Writes a reading, which is stored and can feed other models. It skips NaN and infinity."""

    inputs = (
        Port("value", FLOAT, "What to write."),
        Port("send", PULSE, "If wired, it writes only on this pulse.", optional=True),
        _TIME,
    )
    compiled = True
    fixed = ("metric",)

    metric: Name = parameter("The metric to write.")

    def target(self) -> Channel:
        return Channel("measurement", self.metric, self.device)

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        if (fresh.send if params.send_wired else fresh.value) and math.isfinite(inputs.value):
            if params.time_wired and known(inputs.time):
                if not 0 <= inputs.time < _YEAR_9999:
                    return _BAD_TIME
                out.time = inputs.time
            out.effect = inputs.value
        return NEVER


class WriteEvent(_ToDevice):
    """Records an event, which can feed other models. Its message is the property `text`."""

    inputs = (
        Port("create", PULSE, "Records the event."),
        Port("text", STRING, "The message, in place of the parameter.", optional=True),
        _TIME,
        _PROPERTIES,
    )
    fixed = ("event",)

    event: Name = parameter("The type of the event.")
    message: str | None = parameter("The message; by default, the type.", None)

    @model_validator(mode="after")
    def _check(self) -> Self:
        _one_source(self, message="text")
        return self

    def target(self) -> Channel:
        return Channel("event", self.event, self.device)

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        if fresh.create:
            _date(inputs, out)
            own = _properties(inputs.properties)
            out.effect = own | {"text": inputs.text or params.message or own.get("text", params.event)}
        return NEVER


class RaiseAlarm(_ToDevice):
    """Raises and clears an alarm. Raising one that is open adds to its count.

    A boolean wired to `create` raises it once, on turning true. With both pulses at once, it is raised.
    """

    inputs = (
        Port("create", PULSE, "Raises the alarm.", optional=True),
        Port("clear", PULSE, "Clears the alarm.", optional=True),
        Port("severity", STRING, "In place of the parameter. `cleared` clears the alarm.", optional=True),
        Port("message", STRING, "In place of the parameter.", optional=True),
        _TIME,
        _PROPERTIES,
    )
    outputs = (*_EFFECT, Port("chained", PULSE, hidden=True))
    fixed = ("name", "always_activate")

    name: Name = parameter("The alarm's name.")
    severity: Severity = parameter("How serious it is.", "major")
    message: str | None = parameter("What it says; by default, the model's name.", None)
    always_activate: bool = parameter("Whether raising it again undoes an acknowledgement.", False)

    @model_validator(mode="after")
    def _check(self) -> Self:
        _one_source(self, severity="severity", message="message")
        if not self.sources.keys() & {"create", "clear"}:
            raise ValueError("needs a wire on create or clear")
        return self

    def target(self) -> Channel:
        return Channel("alarm", self.name, self.device)

    def state(self) -> dict[str, Any]:
        return {"open": False}

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        severity = (inputs.severity or params.severity).lower()
        if severity not in _SEVERITIES and severity != "cleared":
            raise ValueError(f"{severity!r:.40} is not a severity: use {', '.join(_SEVERITIES)}")
        if fresh.create or fresh.clear:
            _date(inputs, out)
            raised = fresh.create and severity != "cleared"
            out.effect = {
                "name": params.name,
                "status": "active" if raised else "cleared",
                "severity": severity,
                "message": inputs.message or params.message,
                "properties": _properties(inputs.properties),
                "new": raised and not state.open,
            }
            if raised or state.open:
                out.chained = out.effect
            state.open = raised
        return NEVER

    def action(self, origin: Origin, effect: dict[str, Any]) -> Action:
        if effect["status"] == "cleared":
            return effects.ClearAlarm(**origin, name=self.name)
        return effects.RaiseAlarm(
            **origin,
            name=self.name,
            severity=effect["severity"],
            message=effect["message"] or origin["model"],
            properties=effect["properties"],
            always_activate=self.always_activate,
        )


class SendCommand(_ToDevice):
    """Sends a command to the device."""

    inputs = (
        Port("create", PULSE, "Sends the command."),
        Port("properties", ANY, "A pulse whose properties are added to the parameters.", optional=True),
    )
    fixed = ("name", "description")

    name: Name = parameter("The command's name.")
    parameters: dict[str, JsonValue] = parameter("What the command carries.", {})
    description: str = parameter("Why it is sent, for people.", "")

    def target(self) -> Channel:
        return Channel("command", self.name, self.device)

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        if fresh.create:
            out.effect = params.parameters | _properties(inputs.properties)
        return NEVER

    def action(self, origin: Origin, effect: dict[str, Any]) -> Action:
        return effects.SendCommand(**origin, name=self.name, parameters=effect, description=self.description)


class _Store(_ToDevice):
    inputs = (
        Port("value", ANY, "What to write."),
        Port("update", PULSE, "If wired, it writes only on this pulse.", optional=True),
    )

    def patch(self, inputs: Fields, fresh: Fields, place: str) -> Any:
        """What to write, if it is time to."""
        if not (fresh.update if "update" in self.sources else fresh.value):
            return None
        if not place and not isinstance(inputs.value, dict | None):
            raise ValueError("the value has no properties, so the block must say where it goes")
        return _plain(inputs.value)


class WriteShadow(_Store):
    """Writes a value into the device's shadow."""

    fixed = ("path",)

    path: str = parameter(
        "Such as `desired.fan`. With `desired` or `reported` alone, it writes the value's properties.",
        pattern=r"^(reported|desired)(\.[^.]+){0,8}$",
    )

    def target(self) -> Channel:
        return Channel("shadow", "", self.device)

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        path = params.path.partition(".")[2]
        if (value := params.patch(inputs, fresh, path)) not in (None, {}):
            out.effect = paths.nest(path, value) if path else value
        return NEVER

    def action(self, origin: Origin, effect: dict[str, Any]) -> Action:
        return effects.WriteShadow(**origin, section=self.path.partition(".")[0], patch=effect)


class WriteAttribute(_Store):
    """Sets an attribute of the device, by which it can then be selected."""

    name: Name | None = parameter("The attribute. Without it, the value's properties are written.", None)

    def target(self) -> Channel:
        return Channel("attribute", "", self.device)

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        if (value := params.patch(inputs, fresh, params.name)) not in (None, {}):
            out.effect = {params.name: value} if params.name else value
        return NEVER

    def action(self, origin: Origin, effect: dict[str, Any]) -> Action:
        return effects.WriteAttributes(**origin, patch=effect)


class Notify(OutputBlock):
    """Sends a message through the server's notification routes: e-mail, SMS, chat or a webhook."""

    aliases = ("email", "sms")
    inputs = (
        Port("send", PULSE, "Sends the message."),
        Port("subject", STRING, "In place of the parameter.", optional=True),
        Port("text", STRING, "In place of the parameter.", optional=True),
    )
    outputs = _EFFECT
    compiled = False
    fixed = ("route", "severity")

    route: Name | None = parameter("The route; by default, all that match the severity and device.", None)
    severity: Severity = parameter("How serious it is.", "major")
    subject: str | None = parameter("The subject; by default, the model's name.", None)
    text: str = parameter("The message.", "")

    @model_validator(mode="after")
    def _check(self) -> Self:
        _one_source(self, subject="subject", text="text")
        return self

    def target(self) -> Channel:
        return Channel("notification")

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        if fresh.send:
            out.effect = {"subject": inputs.subject or params.subject, "text": inputs.text or params.text}
        return NEVER

    def action(self, origin: Origin, effect: dict[str, Any]) -> Action:
        subject = effect["subject"] or origin["model"]
        return effects.Notify(
            **origin, subject=subject, text=effect["text"], route=self.route, severity=self.severity
        )


class Logger(OutputBlock):
    """Writes each value to the server's log."""

    inputs = (Port("value", ANY, "What to log."),)
    outputs = _EFFECT
    compiled = False
    fixed = ("tag", "level")

    tag: str = parameter("Marks its lines.", "logger")
    level: Literal["debug", "info", "warning", "error"] = parameter("The level of its lines.", "info")
    disabled: bool = parameter("Whether it is switched off.", False)

    def target(self) -> Channel:
        return Channel("log")

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        if not params.disabled:
            out.effect = {"text": as_text(inputs.value)}
        return NEVER

    def action(self, origin: Origin, effect: dict[str, Any]) -> Action:
        return effects.Log(**origin, level=self.level, tag=self.tag, text=effect["text"])
