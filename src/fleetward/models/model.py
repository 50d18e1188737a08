"""A document that has been checked: its blocks configured, typed and in order."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fleetward.models.block import Block, Channel, CrossDeviceBlock, InputBlock, OutputBlock
from fleetward.models.document import Document, Parameter

#: The key of the model's own selection. An input block with another one uses its name as the key.
OWN = ""


@dataclass(frozen=True)
class Source:
    block: str
    port: str

    def __str__(self) -> str:
        return f"{self.block}.{self.port}"


@dataclass(frozen=True)
class Node:
    name: str
    block: Block
    sources: Mapping[str, Source]
    given: Mapping[str, Any]  # the block's parameters as written, with the template's filled in
    per_device: Mapping[str, str]  # those that each device has its own of, and the template's name for each

    @property
    def selection(self) -> str | None:
        """The key of the selection that an input block reads. None: it serves all the model's devices."""
        if not isinstance(self.block, InputBlock) or self.block.device is not None:
            return None
        return OWN if self.block.devices is None else self.name


@dataclass(frozen=True)
class Model:
    document: Document
    nodes: tuple[Node, ...]  # each after its sources
    arguments: Mapping[str, Any]  # the value of each parameter, or its default where devices have their own

    @property
    def name(self) -> str:
        return self.document.name

    @cached_property
    def inputs(self) -> list[InputBlock]:
        return [node.block for node in self.nodes if isinstance(node.block, InputBlock)]

    @cached_property
    def home(self) -> str | None:
        """A model that reads named devices alone has one instance, which belongs to the first of them."""
        if self.document.devices is None and all(block.device for block in self.inputs):
            return next((block.device for block in self.inputs), None)
        return None

    @cached_property
    def selections(self) -> dict[str, Any]:
        """The selections whose devices get an instance, as plain data."""
        found = {
            node.name: node.block.devices
            for node in self.nodes
            if isinstance(node.block, InputBlock) and node.selection == node.name
        }
        if not found or any(node.selection == OWN for node in self.nodes):
            everyone = {"device": self.home} if self.home else {"query": "*"}
            found[OWN] = everyone if self.document.devices is None else self.document.devices
        return found

    @cached_property
    def reads(self) -> frozenset[Channel]:
        return frozenset(channel for block in self.inputs for channel in block.feeds().values())

    @cached_property
    def writes(self) -> frozenset[Channel]:
        return frozenset(node.block.target() for node in self.nodes if isinstance(node.block, OutputBlock))

    @cached_property
    def named_devices(self) -> frozenset[str]:
        return frozenset(channel.device for channel in self.reads if channel.device)

    @cached_property
    def targets(self) -> frozenset[str]:
        return frozenset(channel.device for channel in self.writes if channel.device)

    @cached_property
    def device_parameters(self) -> dict[str, Parameter]:
        return {name: each for name, each in self.document.parameters.items() if each.per_device}

    @cached_property
    def crosses_devices(self) -> bool:
        return any(isinstance(node.block, CrossDeviceBlock) for node in self.nodes)

    @cached_property
    def has_timers(self) -> bool:
        return self.crosses_devices or any(node.block.has_timers() for node in self.nodes)

    @cached_property
    def has_plug_ins(self) -> bool:
        return any(not type(node.block).__module__.startswith("fleetward.") for node in self.nodes)

    @property
    def spans_devices(self) -> bool:
        """Whether an instance hears of, or acts on, any device but its own."""
        return bool(self.crosses_devices or self.named_devices or self.targets)

    @cached_property
    def warm_up(self) -> int:
        """How much earlier input it takes to fill every window, one behind another."""
        needs: dict[str, int] = {}
        for node in self.nodes:
            before = max((needs[source.block] for source in node.sources.values()), default=0)
            needs[node.name] = before + node.block.memory()
        return max(needs.values(), default=0)
