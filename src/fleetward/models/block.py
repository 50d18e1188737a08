"""What a block's definition consists of. The validator, the palette and the manual all come from it."""

import functools
import math
import re
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema
from pydantic.json_schema import SkipJsonSchema

from fleetward import times
from fleetward.errors import Invalid
from fleetward.models.steps import NEVER, Fields
from fleetward.models.wires import Wire

if TYPE_CHECKING:
    from fleetward.models.effects import Action, Origin

#: The most ports that a block may have on either side.
MAX_PORTS = 16


@functools.lru_cache(256)
def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


class Category(StrEnum):
    INPUT = "input"
    OUTPUT = "output"
    LOGIC = "logic"
    CALCULATION = "calculation"
    AGGREGATE = "aggregate"
    FLOW = "flow"
    UTILITY = "utility"


@dataclass(frozen=True)
class Port:
    name: str
    type: Wire
    description: str = ""
    optional: bool = False
    hidden: bool = False  # fed or read by the runner, never wired in a document


def numbered(stem: str, type: Wire, description: str, count: int = 5) -> tuple[Port, ...]:
    return tuple(Port(f"{stem}{n}", type, description, optional=True) for n in range(1, count + 1))


@dataclass(frozen=True)
class Channel:
    """Something outside a model that it reads or writes."""

    kind: str  # measurement, event, alarm, command, shadow, attribute, notification or log
    name: str = ""  # empty for all of its kind
    device: str | None = None  # None for the instance's own


@dataclass(frozen=True)
class Boxed:
    """A constant of any type for a compiled step, as an `any` wire would carry it. None is absent.

    A list of them is an array.
    """

    value: Any


def _duration(given: Any) -> int:
    try:
        duration = times.parse_duration(given)
    except Invalid as error:
        raise ValueError(error.message) from None
    if duration < times.MILLISECOND:
        raise ValueError("must be a millisecond or longer")
    return duration


#: Seconds or text such as `5m` in a document; microseconds in a block.
Duration = Annotated[int, BeforeValidator(_duration), WithJsonSchema({"format": "duration"})]
#: A name that decides where data comes from or goes to, and so is the same for every device.
Name = Annotated[str, Field(min_length=1, max_length=256)]


def parameter(description: str, default: Any = ..., **rules: Any) -> Any:
    """Declares a parameter. `rules` are those of pydantic's `Field`, such as `gt=0`."""
    return Field(default, description=description, **rules)


class Block(BaseModel):
    """A kind of block: subclass it. The fields are its parameters, and the docstring its description."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True
    )

    category: ClassVar[Category] = Category.UTILITY
    inputs: ClassVar[tuple[Port, ...]] = ()
    outputs: ClassVar[tuple[Port, ...]] = ()
    #: Other names that a document may use for the type.
    aliases: ClassVar[tuple[str, ...]] = ()
    #: Whether a document may give the inputs names of its own. They then have the type of the first.
    named_inputs: ClassVar[bool] = False
    #: Whether Numba compiles `step`. If not, it gets and gives Python values, and may raise.
    compiled: ClassVar[bool] = True
    #: Whether `step` ever asks to be woken.
    timers: ClassVar[bool] = False
    #: Whether `step` also runs, with nothing fresh, when an instance starts or its model is edited.
    starts: ClassVar[bool] = False
    #: Whether the first field of `state` is when a silence will have lasted too long. Downtime puts it off.
    times_silence: ClassVar[bool] = False
    #: Parameters that shape the graph, and so cannot differ between devices.
    fixed: ClassVar[tuple[str, ...]] = ()

    #: The type that arrives on each wired input.
    sources: SkipJsonSchema[dict[str, Wire]] = Field(default_factory=dict, exclude=True)

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        """Runs when an input is fresh or the time it last returned has come. Returns when to wake next."""
        raise NotImplementedError

    @classmethod
    def type_name(cls) -> str:
        return snake_case(cls.__name__)

    def state(self) -> dict[str, Any]:
        """Each device's state at the start: numbers and arrays if compiled, else what JSON can hold."""
        return {}

    def constants(self) -> dict[str, Any]:
        """The `params` of a compiled step: the parameters, and `PORT_wired` for each input.

        A choice becomes `NAME_CHOICE` for each choice. A duration that is not set is NEVER, a number NaN.
        """
        found: dict[str, Any] = {f"{port.name}_wired": port.name in self.sources for port in self.inputs}
        for name, schema in schemas(type(self)).items():
            value = getattr(self, name)
            match kind_of(schema):
                case "duration":
                    found[name] = NEVER if value is None else value
                case "number":
                    found[name] = math.nan if value is None else float(value)
                case "integer" | "boolean":
                    found[name] = value or 0
                case "choice":
                    found |= {f"{name}_{choice}": value == choice for choice in schema["enum"]}
        return found

    def has_timers(self) -> bool:
        return self.timers

    def ports(self) -> tuple[Port, ...]:
        if self.named_inputs:
            return tuple(Port(name, self.inputs[0].type) for name in self.sources)
        return self.inputs

    def output_type(self, port: Port) -> Wire:
        return port.type

    def implementation(self) -> "type[Block]":
        """The class whose `step` and `compiled` apply to these parameters."""
        return type(self)

    def memory(self) -> int:
        """How far back the block's input still shows in its output, where that is bounded."""
        durations = (name for name, schema in schemas(type(self)).items() if kind_of(schema) == "duration")
        return max((getattr(self, name) or 0 for name in durations), default=0)


class InputBlock(Block):
    """Brings something into a model, through hidden inputs that the runner feeds."""

    category = Category.INPUT

    device: Name | None = parameter("Read this one device, for every instance of the model.", None)
    devices: dict[str, Any] | str | None = parameter(
        "Read this selection in place of the model's.", None, json_schema_extra={"format": "selection"}
    )

    def feeds(self) -> dict[str, Channel]:
        """What each hidden input receives."""
        raise NotImplementedError

    def by_arrival(self) -> bool:
        return False

    def transparent(self) -> bool:
        """Whether what is fed may go straight to the first output, without a step."""
        return False


class OutputBlock(Block):
    """Has an effect, which it puts on the hidden output `effect`, dated by `time` if it sets that."""

    category = Category.OUTPUT

    def target(self) -> Channel:
        raise NotImplementedError

    def action(self, origin: "Origin", effect: dict[str, Any]) -> "Action":
        """For effects that are neither measurements nor events."""
        raise NotImplementedError


#: The hidden inputs of a cross-device block, all fresh together. `own` is this device's share in them.
STATISTICS = tuple(
    Port(name, Wire.FLOAT, hidden=True) for name in ("count", "mean", "variance", "least", "most", "own")
)


class CrossDeviceBlock(Block):
    """Keeps a number in `share`, the first field of its state. Each period it gets the STATISTICS of all."""

    category = Category.AGGREGATE
    fixed = ("period",)
    #: Whether the outputs come from those statistics alone, and so are the same for every device.
    uniform: ClassVar[bool] = False

    period: Duration = parameter("How often the devices are compared.", 5 * times.SECOND, ge=times.SECOND)


@functools.cache
def schemas(definition: type[Block]) -> dict[str, dict[str, Any]]:
    """The JSON schema of each parameter, less the null of one that is optional."""
    found = {}
    for name, schema in definition.model_json_schema().get("properties", {}).items():
        choices = [choice for choice in schema.get("anyOf", ()) if choice.get("type") != "null"]
        found[name] = schema | choices[0] if len(choices) == 1 else schema
    return found


def kind_of(schema: dict[str, Any]) -> str:
    """Which form field suits a parameter."""
    if "enum" in schema:
        return "choice"
    kinds = {"string": "text", "array": "list", None: "value"}
    return str(schema.get("format") or kinds.get(schema.get("type"), schema.get("type")))
