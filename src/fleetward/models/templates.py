"""Fills the parameters of a template: once for the model, and again for each device that has its own."""

from collections.abc import Mapping
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from fleetward.models.document import Parameter, wording
from fleetward.values import Seconds

_RULES = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)
_TYPES: dict[str, Any] = {"number": float, "integer": int, "boolean": bool, "text": str, "duration": Seconds}
_ADAPTERS = {name: TypeAdapter(kind, config=_RULES) for name, kind in _TYPES.items()}
#: What a block is checked with where only the devices will have a value.
_STAND_INS = {"number": 1.0, "integer": 1, "boolean": False, "text": "text", "duration": 60.0}


def typed(parameter: Parameter, value: Any) -> Any:
    """Raises ValueError for a value that does not suit the parameter."""
    try:
        return _ADAPTERS[parameter.type].validate_python(value)
    except ValidationError as error:
        raise ValueError(wording(error.errors()[0])) from None


def resolve(
    parameters: Mapping[str, Parameter], arguments: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, str]]:
    """The value of each parameter that has one, and what is wrong with the others."""
    values = {}
    problems = {name: "the model has no such parameter" for name in arguments if name not in parameters}
    for name, parameter in parameters.items():
        value = parameter.default if arguments.get(name) is None else arguments[name]
        if parameter.attribute is not None and parameter.shadow is not None:
            problems[name] = "give attribute or shadow, not both"
        elif parameter.shadow is not None and not parameter.shadow.startswith(("reported.", "desired.")):
            problems[name] = "a path in the shadow starts with reported. or desired."
        elif value is not None:
            try:
                values[name] = typed(parameter, value)
            except ValueError as error:
                problems[name] = str(error)
        elif not (parameter.optional or parameter.per_device):
            problems[name] = "needs a value"
    return values, problems


def fill(
    written: Mapping[str, Any], parameters: Mapping[str, Parameter], values: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, str], dict[str, str]]:
    """A block's parameters with each `$name` replaced; those that are per device; those left blank."""
    given, per_device, blank = {}, {}, {}

    def reference(value: Any) -> str | None:
        return value[1:] if isinstance(value, str) and value[:1] == "$" and value[1:] in parameters else None

    def nested(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: nested(each) for key, each in value.items()}
        if isinstance(value, list):
            return [nested(each) for each in value]
        name = reference(value)
        return value if name is None or parameters[name].per_device else values.get(name)

    for key, value in written.items():
        name = reference(value)
        if name is None:
            given[key] = nested(value)
            continue
        if parameters[name].per_device:
            per_device[key] = name
        if name in values:
            given[key] = values[name]
        elif parameters[name].per_device and not parameters[name].optional:
            given[key] = _STAND_INS[parameters[name].type]
        else:
            blank[key] = name
    return given, per_device, blank
