"""A model as its author wrote it, in YAML or JSON. A document may be a draft that does not work yet."""

import json
import re
from typing import Any, ClassVar, Literal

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


class _Loader(yaml.SafeLoader):
    """Reads scalars as YAML 1.2 does, so that `off`, `no`, `007` and `12:30` stay text."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]
    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            problem = "YAML aliases are not allowed; put text that starts with * in quotes"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=self.get_mark())
        if tag := getattr(self.peek_event(), "tag", None):  # type: ignore[no-untyped-call]
            problem = f"a model cannot use YAML tags such as {tag}; put text that starts with ! in quotes"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=self.get_mark())
        self.depth += 1
        DOCUMENT_DEPTH.check(self.depth)
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        mapping = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.value in mapping:
                problem = (
                    f"{key.value!r} appears twice" if isinstance(key.value, str) else "a key must be text"
                )
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            mapping[key.value] = self.construct_object(value, deep=True)
        return mapping


class Dumper(yaml.SafeDumper):
    """Quotes text that either version of YAML would read as something else."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]{0,30})",
    "float": r"[-+]?(\.[0-9]+|(0|[1-9][0-9]*)(\.[0-9]*)?)([eE][-+]?[0-9]+)?",
}.items():
    for _kind in (_Loader, Dumper):
        _kind.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"^(?:{_pattern})$"), None)


def read_data(source: str | bytes, filename: str, limit: Limit = DOCUMENT_SIZE) -> Any:
    """The plain data in YAML or JSON."""
    limit.check(len(source))
    try:
        text = source if isinstance(source, str) else source.decode(json.detect_encoding(source))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Invalid(f"{filename} line {line}: not UTF-8 text; save the file as UTF-8") from None
    if text.lstrip().startswith("{"):
        text = text.replace("\t", " ")  # JSON may be indented with tabs, and YAML may not
    try:
        data = yaml.load(text, _Loader)
        # YAML leaves the two halves of a character that JSON has escaped unjoined.
        return json.loads(json.dumps(data))
    except yaml.MarkedYAMLError as error:
        where = f" line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = str(error.problem)
        if "'\\t'" in problem:
            problem = "YAML is indented with spaces, and this line has a tab"
        raise Invalid(f"{filename}{where}: {problem}") from None
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise Invalid(f"{filename} is not YAML or JSON: {str(error).splitlines()[0]}") from None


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
    parts = (
        yaml.dump(
            {key: value},
            Dumper=Dumper,
            sort_keys=False,
            allow_unicode=True,
            width=110,
            default_flow_style=None if isinstance(value, dict) else False,
        )
        for key, value in data.items()
    )
    return "".join(parts)
