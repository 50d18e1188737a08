"""A model as its author wrote it, in YAML or JSON. A document may be a draft that does not work yet."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import Any, Literal

import yaml
from pydantic import ConfigDict, Field, JsonValue, ValidationError, model_validator

from fleetward.errors import Invalid
from fleetward.limits import Limit
from fleetward.values import Value, is_deeper

DOCUMENT_SIZE = Limit("model_size", 500_000, "characters in a model's document")
DOCUMENT_DEPTH = Limit("model_depth", 32, "levels of nesting in a model's document")
BLOCKS = Limit("model_blocks", 1_000, "blocks in a model")


class Parameter(Value):
    """A blank in a template. Blocks use it as `$name`."""

    type: Literal["number", "integer", "boolean", "text", "duration"] = "number"
    description: str = ""
    default: JsonValue = None
    optional: bool = Field(False, description="Without a value, the blocks use their own defaults.")
    attribute: str | None = Field(None, description="Each device's value is this attribute of it.")
    shadow: str | None = Field(None, description="Each device's value is at this path, as `desired.limit`.")

    @property
    def per_device(self) -> bool:
        return self.attribute is not None or self.shadow is not None


class BlockEntry(Value):
    """Its other keys are the block's parameters."""

    model_config = ConfigDict(extra="allow")

    type: str
    inputs: dict[str, str] = Field({}, description="The source of each input: `block` or `block.port`.")


class Position(Value):
    x: float
    y: float


class Document(Value):
    name: str
    description: str = ""
    devices: dict[str, Any] | str | None = Field(None, description="A selection. Without one, every device.")
    parameters: dict[str, Parameter] = Field({}, description="The blanks of a template.")
    blocks: dict[str, BlockEntry] = Field({}, description="The blocks, by name.")
    layout: dict[str, Position] = Field({}, description="Where the editor draws each block.")

    @model_validator(mode="before")
    @classmethod
    def _is_shallow(cls, data: Any) -> Any:
        if is_deeper(data, DOCUMENT_DEPTH.value):
            raise ValueError(DOCUMENT_DEPTH.exceeded().message)
        return data


#: Scalars as YAML 1.2 reads them, so that `off`, `no`, `007` and `12:30` stay text.
_SCALARS: dict[str, tuple[str, Callable[[str], Any]]] = {
    "null": (r"~|null|Null|NULL|", lambda _: None),
    "bool": (r"true|True|TRUE|false|False|FALSE", lambda text: text[0] in "tT"),
    "int": (r"[-+]?(?:0|[1-9][0-9]{0,30})", int),
    "float": (r"[-+]?(?:\.[0-9]+|(?:0|[1-9][0-9]*)(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?", float),
}
_SCALAR = re.compile("|".join(f"(?P<{tag}>{pattern})" for tag, (pattern, _) in _SCALARS.items()))
#: JSON escapes a rare character as two halves, which YAML refuses.
_HALVES = re.compile(r"(\\u(?i:d[89ab][0-9a-f]{2})\\u(?i:d[c-f][0-9a-f]{2}))|\\\\")
#: libyaml escapes one too, such as an emoji, though YAML need not.
_RARE = re.compile(r"\\U([0-9A-F]{8})|\\\\")


class _Dumper(yaml.CSafeDumper):
    """Quotes text that either version of YAML would read as something else."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        # Only between double quotes can `_RARE` tell such text from an escape.
        return super().represent_scalar(tag, value, '"' if "\\U" in value else style)


for _tag, (_pattern, _) in _SCALARS.items():
    _Dumper.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"^(?:{_pattern})$"), None)


def _refusal(event: Any, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)


def _checked(events: Iterator[Any]) -> Iterator[Any]:
    for event in events:
        if type(event) is yaml.AliasEvent:
            raise _refusal(event, "YAML aliases are not allowed; put text that starts with * in quotes")
        if tag := getattr(event, "tag", None):
            advice = "put text that starts with ! in quotes"
            raise _refusal(event, f"a model cannot use YAML tags such as {tag}; {advice}")
        yield event


def _data(event: Any, events: Iterator[Any], depth: int) -> Any:
    """What starts with `event`."""
    if type(event) is yaml.ScalarEvent:
        plain = None if event.style else _SCALAR.fullmatch(event.value)
        return _SCALARS[str(plain.lastgroup)][1](event.value) if plain else event.value
    DOCUMENT_DEPTH.check(depth)
    inner = takewhile(lambda each: not isinstance(each, yaml.CollectionEndEvent), events)
    if type(event) is yaml.SequenceStartEvent:
        return [_data(item, events, depth + 1) for item in inner]
    mapping = {}
    for key in inner:
        if type(key) is not yaml.ScalarEvent:
            raise _refusal(key, "a key must be text")
        if key.value in mapping:
            raise _refusal(key, f"{key.value!r} appears twice")
        mapping[key.value] = _data(next(events), events, depth + 1)
    return mapping


def read_data(source: str | bytes, filename: str, limit: Limit = DOCUMENT_SIZE) -> Any:
    """The plain data in YAML or JSON."""
    limit.check(len(source))
    try:
        text = source if isinstance(source, str) else source.decode(json.detect_encoding(source))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Invalid(f"{filename} line {line}: not UTF-8 text; save the file as UTF-8") from None
    if text.lstrip("\ufeff \t\r\n").startswith("{"):
        text = text.replace("\t", " ")  # JSON may be indented with tabs, and YAML may not
        text = _HALVES.sub(lambda found: json.loads(f'"{found[1]}"') if found[1] else found[0], text)
    try:
        events = _checked(yaml.parse(text, yaml.CSafeLoader))
        found: list[Any] = []
        for start in (event for event in events if type(event) is yaml.DocumentStartEvent):
            if found:
                raise _refusal(start, "a second document starts here, and a file holds one")
            found.append(_data(next(events), events, 1))
        return found[0] if found else None
    except yaml.MarkedYAMLError as error:
        line, problem = error.problem_mark.line if error.problem_mark else 0, error.problem
        written = "".join(text.splitlines()[line : line + 1])
        if re.match(r" *\t", written):
            problem = "YAML is indented with spaces, and this line has a tab"
        elif isinstance(error, yaml.scanner.ScannerError):
            problem = f"{problem}, in {written.strip()[:60]!r}"
        raise Invalid(f"{filename} line {line + 1}: {problem}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise Invalid(f"{filename} is not YAML or JSON: {str(error).splitlines()[0]}") from None


def write_data(data: Any, compact: bool = False) -> str:
    """With `compact`, a mapping or list of plain values takes one line."""
    style = None if compact else False
    text = yaml.dump(
        data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110, default_flow_style=style
    )
    return _RARE.sub(lambda found: chr(int(found[1], 16)) if found[1] else found[0], text)


def parse(source: str | bytes, filename: str = "the model") -> Document:
    data = read_data(source, filename)
    if not isinstance(data, dict):
        raise Invalid(f"{filename} is not a model: it needs the keys name and blocks")
    if "builderModel" in data:
        raise Invalid(f"{filename} is an Analytics Builder export; convert it with `fleetward model import`")
    try:
        return Document.model_validate(data)
    except ValidationError as error:
        problems = [f"{'.'.join(map(str, each['loc']))}: {wording(each)}" for each in error.errors()]
        raise Invalid(f"{filename}: " + "; ".join(problems)) from None


def wording(error: Any) -> str:
    """One of pydantic's errors, to follow the name of the thing at fault."""
    match error["type"]:
        case "missing":
            return "is required"
        case "extra_forbidden":
            return "is not a known key"
        case "value_error":
            return str(error["ctx"]["error"])
        case "model_type" | "dict_type":
            return "should be a mapping of keys to values"
    return re.sub(r"^(Input|String|List|Tuple) ", "", error["msg"]) + f", not {error['input']!r:.60}"


def to_yaml(document: Document) -> str:
    data = document.model_dump(exclude_defaults=True)
    for entry in data.get("blocks", {}).values():
        if "inputs" in entry:
            entry["inputs"] = entry.pop("inputs")
    return "".join(write_data({key: value}, isinstance(value, dict)) for key, value in data.items())
