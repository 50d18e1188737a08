"""What a mapping says, and so what each topic carries and whose it is."""

import re
from collections.abc import Iterable
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from fleetward import times
from fleetward.errors import Invalid
from fleetward.ingest.layout import EVENTS, TELEMETRY, Layout
from fleetward.values import Value

SENDER = "{sender}"

_SLOT = re.compile(r"\{([A-Za-z_]\w*)\}", re.ASCII)
_OTHER_BRACE = re.compile(_SLOT.pattern + "|[{}]", re.ASCII)
_NATIVE = re.compile(r"devices/([^/]*)/(telemetry|events)")
_BASIC_INGEST = re.compile(r"\$aws/rules/[^/]+(?:/(.*))?", re.DOTALL)

Text = Annotated[str, Field(min_length=1, max_length=256)]


class MappingRule(Value):
    """How to read the messages on some topics. Fields of a payload are named by their dotted paths."""

    topic: Text = Field(description="A pattern such as `tele/{device}/SENSOR`. `+` and `#` are wildcards.")
    device: Text | None = Field(
        None,
        description="The device's name, from the topic's slots; `{device}` by default. "
        "`{sender}` is the credential's device, or else the client id.",
    )
    device_field: Text | None = Field(
        None, description="The field that names the device, if the topic does not."
    )
    time_field: Text | None = Field(
        None, description="The field with the time. Without one, the arrival counts."
    )
    time_unit: Literal["s", "ms", "us", "ns"] = Field(
        "ms", description="The unit of a time that is a number."
    )
    timezone: Text = Field("UTC", description="The zone of a time that has no offset.")
    age_field: Text | None = Field(
        None, description="The field with the seconds since the reading was taken."
    )
    rows: Text | None = Field(
        None,
        description="The field with an array of rows. Other paths then start at a row.",
    )
    values: Text | None = Field(None, description="The field that holds the values; by default, all do.")
    metric: Text | None = Field(
        None,
        description="The metric of a bare value, or a prefix for every metric, from the topic's slots; "
        "`{metric}` by default.",
    )
    ignore: tuple[Text, ...] = Field(
        (), max_length=100, description="Fields to leave out. `*` is a wildcard."
    )
    rename: dict[Text, Text] = Field({}, max_length=500, description="New names for metrics.")
    quoted_numbers: bool = Field(False, description='Read text such as "21.5" as a number.')
    device_topics: tuple[Text, ...] = Field(
        (),
        max_length=20,
        description="Further patterns, such as `cmnd/{device}/#`, that a device's own credential may use.",
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        try:
            _Compiled("", self)
        except Invalid as error:
            raise ValueError(error.message) from None
        return self


class Source(NamedTuple):
    """A topic that carries readings. `device` is SENDER, a name, or None if the payload names it."""

    layout: Layout
    device: str | None


class _Compiled:
    def __init__(self, name: str, rule: MappingRule) -> None:
        self.pattern = _compile(rule.topic)
        slots = self.pattern.groupindex
        self.device = rule.device or ("{device}" if "device" in slots and not rule.device_field else None)
        self.metric = rule.metric or ("{metric}" if "metric" in slots else None)
        if (self.device is None) == (rule.device_field is None):
            raise Invalid(
                "say in one way where the device's name is: {device} in the topic, device, or device_field"
            )
        for template in (None if self.device == SENDER else self.device, self.metric):
            if unknown := [slot for slot in _SLOT.findall(template or "") if slot not in slots]:
                raise Invalid(
                    f"{template!r} uses {{{unknown[0]}}}, which the topic {rule.topic!r} does not have"
                )
        self.device, self.metric = (
            each and _OTHER_BRACE.sub(_doubled, each) for each in (self.device, self.metric)
        )
        self.owned = [_compile(pattern) for pattern in rule.device_topics]
        if any("device" not in pattern.groupindex for pattern in self.owned):
            raise Invalid("each of device_topics must have {device} in it")
        times.parse_zone(rule.timezone)
        shared = rule.model_dump(exclude={"topic", "device", "metric", "rename", "device_topics"})
        self.layout = Layout(name, **shared, rename=tuple(rule.rename.items()))
        # Level by level, plain text goes before a slot or `+`, and those before `#`.
        self.rank = [
            2 if level == "#" else int(level == "+" or "{" in level) for level in rule.topic.split("/")
        ]

    def source(self, topic: str) -> Source | None:
        if not (found := self.pattern.fullmatch(topic)):
            return None
        device, metric = self.device, self.metric
        return Source(
            self.layout._replace(metric=metric.format_map(found)) if metric else self.layout,
            device.format_map(found) if device and device != SENDER else device,
        )


def _doubled(brace: re.Match[str]) -> str:
    """So that `format_map` fills in the slots, and leaves any other brace as it is."""
    return brace[0] if brace[1] else 2 * brace[0]


class Sources:
    """The topics that carry readings, under one set of mappings."""

    def __init__(self, rules: Iterable[tuple[str, MappingRule]]) -> None:
        compiled = [_Compiled(name, rule) for name, rule in rules]
        self._mappings = sorted(compiled, key=lambda mapping: (mapping.rank, mapping.layout.mapping))

    def find(self, topic: str) -> Source | None:
        for mapping in self._mappings:
            if source := mapping.source(topic):
                return source
        if native := _NATIVE.fullmatch(topic):
            return Source(TELEMETRY if native[2] == "telemetry" else EVENTS, native[1])
        # AWS's basic ingest puts a rule's name before the topic that the device would otherwise use.
        basic = _BASIC_INGEST.fullmatch(topic)
        return self.find(basic[1]) if basic and basic[1] and not basic[1].startswith("$") else None

    def owner(self, topic: str) -> str | None:
        """The device that some mapping's `device_topics` gives the topic to."""
        matches = (pattern.fullmatch(topic) for mapping in self._mappings for pattern in mapping.owned)
        return next((found["device"] for found in matches if found), None)


def _compile(pattern: str) -> re.Pattern[str]:
    if pattern.startswith("$") and not pattern.startswith("$aws/rules/"):
        raise Invalid(
            f"{pattern!r} is among the server's own topics; of those only $aws/rules/… can be mapped"
        )
    slots = _SLOT.findall(pattern)
    if len(set(slots)) < len(slots) or "sender" in slots:
        raise Invalid(f"each slot in {pattern!r} needs a name of its own, other than sender")
    below = pattern == "#" or pattern.endswith("/#")
    levels = []
    for level in pattern.removesuffix("#").removesuffix("/").split("/") if below else pattern.split("/"):
        before, *rest = _SLOT.split(level)
        if level != "+" and (len(rest) > 2 or re.search(r"[+#{}\0]", before + "".join(rest[1:]))):
            raise Invalid(
                f"{level!r} is no level of a pattern; use text with at most one {{slot}}, +, or a final #"
            )
        slot = f"(?P<{rest[0]}>[^/]+){re.escape(rest[1])}" if rest else ""
        levels.append("[^/]*" if level == "+" else re.escape(before) + slot)
    # A wildcard in the first level takes none of the server's own topics.
    guard = "" if pattern.startswith(("$", "devices/")) else r"(?!\$|devices/)"
    return re.compile(guard + (".*" if pattern == "#" else "/".join(levels) + "(?:/.*)?" * below), re.DOTALL)


PRESETS = {
    "tasmota": MappingRule(
        topic="tele/{device}/SENSOR",
        ignore=("Time", "*Unit", "*.Id", "ENERGY.TotalStartTime"),
        device_topics=("tele/{device}/#", "stat/{device}/#", "cmnd/{device}/#"),
    ),
    "zigbee2mqtt": MappingRule(topic="zigbee2mqtt/{device}", ignore=("device", "last_seen", "update")),
    "esphome": MappingRule(topic="{device}/sensor/{metric}/state"),
    "thingsboard": MappingRule(topic="v1/devices/me/telemetry", device=SENDER),
}
