"""Turns a document into a model, or into the list of everything that is wrong with it."""

import difflib
import functools
import graphlib
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import ValidationError

from fleetward.errors import Invalid
from fleetward.models import templates
from fleetward.models.block import MAX_PORTS, Block, InputBlock, OutputBlock, Port, schemas
from fleetward.models.catalogue import definitions, find
from fleetward.models.chains import links
from fleetward.models.document import BLOCKS, DOCUMENT_SIZE, BlockEntry, Document, wording
from fleetward.models.model import Model, Node, Source
from fleetward.models.wires import ANY, Wire, conversion
from fleetward.values import Value

_MODEL_NAME = re.compile(r"[^\s/\x00-\x1f]([^/\x00-\x1f]{0,126}[^\s/\x00-\x1f])?")
_BLOCK_NAME = re.compile(r"[^.\x00-\x1f]{1,128}")
_PORT_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,63}")


class Fault(Value):
    block: str | None = None
    port: str | None = None
    parameter: str | None = None
    message: str

    def __str__(self) -> str:
        places = {"block": self.block, "input": self.port, "parameter": self.parameter}
        where = ", ".join(f"{kind} {name}" for kind, name in places.items() if name is not None)
        return f"{where}: {self.message}" if where else self.message


def name_problem(name: str) -> str | None:
    rule = "a model's name is 1 to 128 characters, with no / and no space at either end"
    return None if _MODEL_NAME.fullmatch(name) else rule


def check(document: Document, arguments: Mapping[str, Any] | None = None) -> list[Fault]:
    return Validation(document, arguments).faults


def build(document: Document, arguments: Mapping[str, Any] | None = None) -> Model:
    """`arguments` are the values for a template's parameters."""
    found = Validation(document, arguments)
    if found.faults:
        lines = "".join(f"\n  {fault}" for fault in found.faults)
        faults = [fault.model_dump() for fault in found.faults]
        raise Invalid(f"the model {document.name} cannot run:{lines}", faults=faults)
    return found.model


def _hint(name: str, choices: Iterable[str], plural: str) -> str:
    choices = list(choices)
    if close := difflib.get_close_matches(name[:64], choices, 1):
        return f"did you mean {close[0]}?"
    if len(choices) > MAX_PORTS:
        return f"check the list of {plural}"
    return f"the {plural} are {', '.join(choices)}" if choices else f"there are no {plural}"


@functools.cache
def _visible(definition: type[Block], side: str) -> dict[str, Port]:
    """The ports that a document can wire, by their names less underscores: `value_1` is `value1`."""
    return {port.name.replace("_", ""): port for port in getattr(definition, side) if not port.hidden}


def _names(ports: dict[str, Port]) -> list[str]:
    return [port.name for port in ports.values()]


class Validation:
    """A block at fault is left out, but what depends on it is still checked."""

    def __init__(self, document: Document, arguments: Mapping[str, Any] | None = None) -> None:
        BLOCKS.check(len(document.blocks))
        DOCUMENT_SIZE.check(len(json.dumps(document.model_dump(), ensure_ascii=False)))
        self.document = document
        self.faults: list[Fault] = []
        self.nodes: dict[str, Node] = {}
        if problem := name_problem(document.name):
            self._fault(problem)
        self.values, problems = templates.resolve(document.parameters, arguments or {})
        self.unresolved = problems.keys()
        for name, problem in problems.items():
            self._fault(problem, parameter=name)
        for name in self._order():
            self._block(name, document.blocks[name])
        self.model = Model(document, tuple(self.nodes.values()), self.values)
        if not document.blocks:
            self._fault("the model has no blocks")
        self._loops()

    def _fault(self, message: str, block: str | None = None, **where: str | None) -> None:
        self.faults.append(Fault(block=block, message=message, **where))

    def _order(self) -> list[str]:
        blocks = self.document.blocks
        needs = {
            name: [source for wire in entry.inputs.values() if (source := wire.split(".")[0]) in blocks]
            for name, entry in blocks.items()
        }
        while True:
            try:
                return list(graphlib.TopologicalSorter(needs).static_order())
            except graphlib.CycleError as error:
                cycle = error.args[1]
                wires = blocks[cycle[1]].inputs.items()
                port = next(port for port, wire in wires if wire.split(".")[0] == cycle[0])
                self._fault(f"the wires form a cycle: {' → '.join(cycle)}", cycle[1], port=port)
                needs[cycle[1]] = []

    def _block(self, name: str, entry: BlockEntry) -> None:
        if not _BLOCK_NAME.fullmatch(name):
            self._fault("a block's name is 1 to 128 characters, with no dot", name)
        definition = find(entry.type)
        if definition is None:
            self._fault(f"{entry.type!r} is not a type; {_hint(entry.type, definitions(), 'types')}", name)
            return
        sources, types = self._wires(name, entry, definition)
        written, known = entry.model_extra or {}, schemas(definition)
        for key in written.keys() - known.keys():
            self._fault(f"is unknown; {_hint(key, known, 'parameters')}", name, parameter=key)
        written = {key: value for key, value in written.items() if key in known}
        given, per_device, blank = templates.fill(written, self.document.parameters, self.values)
        for key in per_device:
            if key in definition.fixed or issubclass(definition, InputBlock) or key == "device":
                self._fault("must be the same for every device", name, parameter=key)
        try:
            block = definition.model_validate(given | {"sources": types})
        except ValidationError as error:
            for each in error.errors():
                key, message = str(each["loc"][0]) if each["loc"] else "", wording(each)
                if isinstance(each["input"], str) and each["input"].startswith("$"):
                    message = f"{each['input']} is not among the model's parameters"
                if blank.get(key) not in self.unresolved:
                    self._fault(message, name, parameter=key or None)
            return
        if isinstance(block, InputBlock) and block.device and block.devices is not None:
            self._fault("give device or devices, not both", name, parameter="devices")
        self.nodes[name] = Node(name, block, sources, given, per_device)

    def _wires(
        self, name: str, entry: BlockEntry, definition: type[Block]
    ) -> tuple[dict[str, Source], dict[str, Wire]]:
        sources, types, inputs = {}, {}, _visible(definition, "inputs")
        for written, wire in entry.inputs.items():
            port = inputs.get(written.replace("_", ""))
            if port is None and definition.named_inputs and _PORT_NAME.fullmatch(written):
                port = Port(written, definition.inputs[0].type)
            if port is None:
                hint = _hint(written, _names(inputs), "inputs")
                self._fault(f"{entry.type} has no such input; {hint}", name, port=written)
                continue
            if port.name in types:
                self._fault("is wired twice", name, port=written)
            types[port.name] = ANY
            if found := self._source(wire, name, written):
                sources[port.name], types[port.name] = found
                if conversion(found[1], port.type) is None:
                    self._fault(f"takes a {port.type}, and {found[0]} is a {found[1]}", name, port=written)
        for port in inputs.values():
            if not (port.optional or port.name in types):
                self._fault("needs a wire", name, port=port.name)
        if inputs and not (entry.inputs or definition.starts):
            if all(port.optional for port in definition.inputs):
                self._fault("needs a wire on at least one input", name)
        elif len(types) > MAX_PORTS:
            self._fault(f"has over {MAX_PORTS} inputs", name)
        return sources, types

    def _source(self, wire: str, block: str, port: str) -> tuple[Source, Wire] | None:
        name, _, written = wire.partition(".")
        if name not in self.document.blocks:
            hint = _hint(name, list(self.document.blocks)[:100], "blocks")
            self._fault(f"there is no block {name!r}; {hint}", block, port=port)
            return None
        definition = find(self.document.blocks[name].type)
        if definition is None:
            return None
        outputs = _visible(definition, "outputs")
        output = outputs.get(written.replace("_", "") if written else next(iter(outputs), ""))
        if output is None:
            hint = _hint(written, _names(outputs), "outputs")
            self._fault(f"{name} has no output{f' {written!r}' if written else ''}; {hint}", block, port=port)
            return None
        node = self.nodes.get(name)
        return Source(name, output.name), node.block.output_type(output) if node else output.type

    def _loops(self) -> None:
        read = {channel.name for channel in self.model.reads}
        for node in self.nodes.values():
            if isinstance(node.block, OutputBlock):
                written = node.block.target()
                if read & {written.name, ""} and any(links(written, each) for each in self.model.reads):
                    cycle = f"writes the {written.kind} {written.name}, which this model also reads"
                    self._fault(f"{cycle}; give it another name", node.name)
