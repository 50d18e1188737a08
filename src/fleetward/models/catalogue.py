"""All types of block: those in `blocks/`, and those that installed packages add."""

import functools
import importlib
import inspect
import logging
import pkgutil
from importlib.metadata import entry_points
from types import ModuleType
from typing import Any

from pydantic import JsonValue

from fleetward import times
from fleetward.models import blocks
from fleetward.models.block import MAX_PORTS, Block, Category, InputBlock, Port, kind_of, schemas
from fleetward.models.wires import Wire
from fleetward.values import Value

ENTRY_POINT = "fleetward.blocks"

log = logging.getLogger(__name__)


class PortDescription(Value):
    name: str
    type: Wire
    description: str
    required: bool


class ParameterDescription(Value):
    name: str
    #: number, integer, boolean, text, duration, choice, selection, list, object, or value (any JSON)
    kind: str
    description: str
    required: bool
    default: JsonValue
    choices: list[str]
    per_device: bool


class BlockDescription(Value):
    type: str
    title: str
    category: Category
    description: str
    aliases: list[str]
    inputs: list[PortDescription]
    named_inputs: bool
    outputs: list[PortDescription]
    parameters: list[ParameterDescription]


def _defined_in(module: ModuleType) -> list[type[Block]]:
    return [
        each
        for name, each in vars(module).items()
        if inspect.isclass(each) and issubclass(each, Block) and each.__module__ == module.__name__
        if each.step is not Block.step and not name.startswith("_")
    ]


@functools.cache
def definitions() -> dict[str, type[Block]]:
    found: dict[str, type[Block]] = {}
    for module in pkgutil.iter_modules(blocks.__path__, f"{blocks.__name__}."):
        found |= {each.type_name(): each for each in _defined_in(importlib.import_module(module.name))}
    for point in entry_points(group=ENTRY_POINT):
        # A broken package must not keep the server and every other model from starting.
        try:
            loaded = point.load()
            added = _defined_in(loaded) if isinstance(loaded, ModuleType) else [loaded]
            for each in added:
                if each.type_name() in found:
                    raise ValueError(f"there is already a block {each.type_name()}")
                if max(len(each.inputs), len(each.outputs)) > MAX_PORTS:
                    raise ValueError(f"{each.type_name()} has over {MAX_PORTS} inputs or outputs")
                schemas(each)
        except Exception:
            log.exception("the blocks of %s were not loaded", point.value)
        else:
            found |= {each.type_name(): each for each in added}
    return found


def find(name: str) -> type[Block] | None:
    known = definitions()
    return known.get(name) or next((each for each in known.values() if name in each.aliases), None)


def catalogue() -> list[BlockDescription]:
    described = map(_describe, definitions().values())
    return sorted(described, key=lambda block: (list(Category).index(block.category), block.type))


def _describe(definition: type[Block]) -> BlockDescription:
    paragraphs = inspect.cleandoc(definition.__doc__ or "").split("\n\n")
    parameters = [_parameter(definition, name, schema) for name, schema in schemas(definition).items()]
    return BlockDescription(
        type=definition.type_name(),
        title=definition.type_name().replace("_", " ").capitalize(),
        category=definition.category,
        description="\n\n".join(" ".join(paragraph.split()) for paragraph in paragraphs),
        aliases=list(definition.aliases),
        inputs=_ports(definition.inputs, wired=True),
        named_inputs=definition.named_inputs,
        outputs=_ports(definition.outputs, wired=False),
        parameters=sorted(
            parameters, key=lambda each: (not each.required, each.name in ("device", "devices"))
        ),
    )


def _ports(ports: tuple[Port, ...], wired: bool) -> list[PortDescription]:
    return [
        PortDescription(
            name=port.name, type=port.type, description=port.description, required=wired and not port.optional
        )
        for port in ports
        if not port.hidden
    ]


def _parameter(definition: type[Block], name: str, schema: dict[str, Any]) -> ParameterDescription:
    kind, default = kind_of(schema), schema.get("default")
    return ParameterDescription(
        name=name,
        kind=kind,
        description=schema.get("description", ""),
        required=definition.model_fields[name].is_required(),
        default=times.format_duration(default) if kind == "duration" and default else default,
        choices=schema.get("enum", []),
        per_device=not (name in definition.fixed or name == "device" or issubclass(definition, InputBlock)),
    )
