"""Turns an export into a document, and says what it could not carry over."""

import contextlib
import json
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from fleetward.errors import Invalid
from fleetward.models.analytics_builder import vocabulary
from fleetward.models.block import Block, InputBlock, OutputBlock, kind_of, schemas, snake_case
from fleetward.models.catalogue import find
from fleetward.models.document import BLOCKS, Document, read_data, wording
from fleetward.models.validation import check
from fleetward.values import Value

_CRON_FIELDS = {
    "second": "0",
    "minute": "*",
    "hour": "*",
    "day_of_month": "*",
    "month": "*",
    "day_of_week": "*",
}
_TRIGGER = "the trigger device"


class Imported(Value):
    document: Document
    notes: list[str] = Field(description="What was not carried over, or needs a look.")


class _Theirs(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class _Setting(_Theirs):
    id: str
    value: Any = None


class _Node(_Theirs):
    key: str
    id: str = ""  # a frame around blocks has none
    parameters: list[_Setting] = []
    location: str = Field("0 0", pattern=r"^-?\d{1,9}(\.\d+)? -?\d{1,9}(\.\d+)?$")


class _Link(_Theirs):
    source: str = Field(alias="from")
    target: str = Field(alias="to")
    source_port: str = Field(alias="inputId")  # sic: the input of the link
    target_port: str = Field(alias="outputId")


class _Graph(_Theirs):
    nodes: list[_Node] = Field(alias="nodeDataArray")
    links: list[_Link] = Field([], alias="linkDataArray")


class _Export(_Theirs):
    name: str
    description: str | None = None
    graph: _Graph = Field(alias="builderModel")
    template: list[dict[str, Any]] | None = Field(None, alias="templateParameters")


def import_analytics_builder(source: str | bytes, filename: str = "the export") -> Imported:
    try:
        export = _Export.model_validate(read_data(source, filename))
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"{'.'.join(map(str, first['loc'])) or 'it'} {wording(first)}"
        raise Invalid(f"{filename} is not a model exported from Analytics Builder: {problem}") from None
    BLOCKS.check(len(export.graph.nodes))
    return _Conversion(export).result


class _Conversion:
    """A block that is left out keeps its wires, so the model cannot run until someone deals with it."""

    def __init__(self, export: _Export) -> None:
        self._notes: list[str] = []
        self._names: dict[str, str] = {}
        self._definitions: dict[str, type[Block]] = {}
        self._blocks: dict[str, dict[str, Any]] = {}
        self._devices: dict[str, str] = {}
        layout = {}
        for node in export.graph.nodes:
            if node.id and (name := self._block(node)):
                layout[name] = dict(zip("xy", map(float, node.location.split()), strict=True))
        for link in export.graph.links:
            self._wire(link)
        for parameter in export.template or ():
            self._notes.append(f"the template parameter {parameter.get('name')} was not carried over")
        about = {"name": export.name, "description": export.description or "", "devices": self._selection()}
        document = Document.model_validate(about | {"blocks": self._blocks, "layout": layout})
        self._notes += [f"to be fixed: {fault}" for fault in check(document)]
        self.result = Imported(document=document, notes=self._notes)

    def _block(self, node: _Node) -> str | None:
        short = node.id.rpartition(".")[2]
        kind = vocabulary.TYPES.get(short, snake_case(short))
        definition = find(kind) if node.id.startswith(vocabulary.PREFIXES) else None
        name = stem = definition.type_name() if definition else vocabulary.words(short)
        count, taken = 1, set(self._names.values())
        while name in taken:
            count += 1
            name = f"{stem}_{count}"
        self._names[node.key] = name
        if definition is None:
            self._notes.append(f"the block {node.id} has no counterpart, and was left out as {name}")
            return None
        self._definitions[name] = definition
        settings = {each.id: each.value for each in node.parameters if each.value not in (None, "", [])}
        self._blocks[name] = {"type": stem} | self._parameters(name, definition, settings)
        return name

    def _parameters(self, name: str, definition: type[Block], settings: dict[str, Any]) -> dict[str, Any]:
        ours, found = schemas(definition), self._special(name, definition, settings)
        for theirs, value in settings.items():
            key = vocabulary.match(theirs, ours.keys() - {"device", "devices"})
            if key is not None:
                found[key] = _value(value, ours[key])
            elif value not in (False, "false"):
                self._notes.append(
                    f"block {name}: the parameter {theirs} ({json.dumps(value)}) was not carried over"
                )
        match definition.type_name():
            case "measurement" if "metric" in found:
                found["metric"] = str(found["metric"]).replace("=>", ".")
            case "shadow" | "write_shadow":
                found["path"] = ".".join(["reported", *([str(found["path"])] if "path" in found else [])])
            case "group_statistics" if "window" not in found:
                self._notes.append(
                    f"block {name}: without a window, each device counts with its latest value"
                )
        return found

    def _special(self, name: str, definition: type[Block], settings: dict[str, Any]) -> dict[str, Any]:
        """Takes out the settings that are not one parameter each."""
        found: dict[str, Any] = {}
        device = settings.pop("deviceId", None)
        if isinstance(device, dict):
            device = _TRIGGER if "currentDevice" in device else device.get("name") or device.get("id")
        if issubclass(definition, InputBlock | OutputBlock) and device is not None:
            self._devices[name] = str(device)
        if "time" in schemas(definition) and settings.pop("ignoreTimestamp", False) in (True, "true"):
            found["time"] = "arrival"
        if "start_value" in schemas(definition):
            found["start_value"] = settings.pop("captureStartValue", False) in (True, "true")
        if definition.type_name() == "write_measurement" and settings.keys() >= {"fragment", "series"}:
            found["metric"] = f"{settings.pop('fragment')}.{settings.pop('series')}"
        if definition.type_name() == "cron_timer":
            fields = dict(_CRON_FIELDS)
            for theirs in list(settings):
                if field := vocabulary.match(theirs.removesuffix("s").replace("sOf", "Of"), fields):
                    fields[field] = str(settings.pop(theirs))
            found["schedule"] = " ".join(fields.values())
        return found

    def _wire(self, link: _Link) -> None:
        source, target = self._names.get(link.source), self._names.get(link.target)
        if source is None or target is None:
            self._notes.append(f"the wire from {link.source} to {link.target} joins no two blocks")
        elif target in self._blocks:
            if source in self._blocks:
                outputs = [port.name for port in self._definitions[source].outputs if not port.hidden]
                if len(outputs) > 1:
                    source += f".{vocabulary.match(link.source_port, outputs, True) or link.source_port}"
            inputs = [port.name for port in self._definitions[target].inputs if not port.hidden]
            port = inputs[0] if len(inputs) == 1 else vocabulary.match(link.target_port, inputs, True)
            self._blocks[target].setdefault("inputs", {})[port or link.target_port] = source

    def _selection(self) -> dict[str, str] | None:
        """An id does not say whether it is a device's or a group's, but only a group has a trigger device."""
        ids = {name: device for name, device in self._devices.items() if device != _TRIGGER}
        read = {device for name, device in ids.items() if issubclass(self._definitions[name], InputBlock)}
        kind = "group" if _TRIGGER in self._devices.values() else "device"
        only = next(iter(read)) if len(read) == 1 else None
        for name, device in ids.items():
            reads = issubclass(self._definitions[name], InputBlock)
            if device != only or not (reads or kind == "device"):
                self._blocks[name] |= (
                    {"devices": {kind: device}} if reads and kind == "group" else {"device": device}
                )
        if ids:
            listed = ", ".join(sorted(set(ids.values())))
            self._notes.append(
                f"{listed}: replace each id from Cumulocity with the name of a device or group here"
            )
        return None if only is None else {kind: only}


def _value(value: Any, schema: dict[str, Any]) -> Any:
    """Numbers and booleans may come as text."""
    kind = kind_of(schema)
    if kind == "choice":
        return vocabulary.match(str(value), schema["enum"]) or value
    if kind != "text" and isinstance(value, str):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(value)
    return value
