"""The changes that bring a server to a configuration, in an order in which each can be made."""

from collections.abc import Iterator
from contextlib import contextmanager
from graphlib import CycleError, TopologicalSorter
from typing import Any

from pydantic import Field, ValidationError

from fleetward.alarms.values import RouteRules
from fleetward.dashboards.values import Design
from fleetward.errors import FleetwardError, Invalid
from fleetward.fleet import Group, Selection
from fleetward.fleet.group_tree import GroupTree
from fleetward.fleet.names import check_device_name, check_device_names
from fleetward.fleet.query import parse
from fleetward.models import Document, build
from fleetward.monitoring import Mode
from fleetward.operations.configuration import (
    Configuration,
    GroupDefinition,
    ListDefinition,
    ModelDefinition,
    Stored,
    shown,
)
from fleetward.values import Value

Sections = dict[str, dict[str, Any]]


class ConfigurationChange(Value):
    section: str
    name: str
    before: dict[str, Any] | None = Field(description="Null if it is new.")
    after: dict[str, Any] | None = Field(description="Null if it is to be deleted.")
    version: int | None = Field(description="The version to replace.")


def plan(stored: Stored, wanted: Configuration, prune: bool) -> list[ConfigurationChange]:
    """Raises if the result would be at fault, so that a bad file changes nothing."""
    before = {section: {name: each[0] for name, each in things.items()} for section, things in stored.items()}
    after: Sections = {
        section: things if prune and section in wanted.model_fields_set else before[section] | things
        for section, things in wanted
    }
    tree = _tree(after)
    saves, deletions = [], []
    for section, things in after.items():
        changed = {name for name, new in things.items() if new != before[section].get(name)}
        for name in _in_order(things, section, tree):
            if name not in changed:
                continue
            old, version = stored[section].get(name, (None, 0))
            with _naming(section, name):
                _check(name, old, things[name], after, tree)
            # Saving a template gives each model that follows it a new version.
            follows = old is not None and getattr(old, "template", None) in changed
            saves.append(
                ConfigurationChange(
                    section=section,
                    name=name,
                    before=old and shown(old),
                    after=shown(things[name]),
                    version=None if follows else version,
                )
            )
        if gone := before[section].keys() - things.keys():
            deletions += [
                ConfigurationChange(
                    section=section, name=name, before=shown(before[section][name]), after=None, version=None
                )
                for name in _in_order(before[section], section, _tree(before))
                if name in gone
            ]
    return saves + deletions[::-1]


@contextmanager
def _naming(section: str, name: str) -> Iterator[None]:
    try:
        yield
    except FleetwardError as error:
        raise Invalid(f"{section}.{name}: {error.message}") from None
    except ValidationError as error:
        raise Invalid(f"{section}.{name}: {error.errors()[0]['msg']}") from None


def _tree(sections: Sections) -> GroupTree:
    groups = sections["groups"].items()
    return GroupTree(
        {name: Group(**vars(each), name=name, id=0, version=0, created_at=0) for name, each in groups}
    )


def _in_order(things: dict[str, Any], section: str, tree: GroupTree) -> list[str]:
    """Each name comes after those of its section that it refers to."""
    needs: dict[str, list[Any]] = {name: [] for name in things}
    for name, each in things.items():
        match each:
            case ModelDefinition():
                needs[name] = [each.template]
            case GroupDefinition(query=str(query)):
                with _naming(section, name):
                    needs[name] = [each.parent, *tree.named_exactly_in(parse(query))]
            case GroupDefinition():
                needs[name] = [each.parent]
    try:
        return [name for name in TopologicalSorter(needs).static_order() if name in things]
    except CycleError as error:
        raise Invalid(f"{section} cannot depend on themselves: {' -> '.join(error.args[1])}") from None


def _check(name: str, old: Any, new: Value, after: Sections, tree: GroupTree) -> None:
    selections: list[Any] = []
    match new:
        case ListDefinition():
            check_device_names(new.names)
        case GroupDefinition():
            check_device_name(name, "group")
            if old and (old.query is None) != (new.query is None):
                raise Invalid(
                    "a group cannot change between static and dynamic; give the new one another name"
                )
            if new.parent is not None:
                tree.get(new.parent)
            selections = [new.query]
        case RouteRules():
            selections = [new.devices]
        case Design():
            selections = [new.query, *(panel.query for panel in new.panels)]
        case ModelDefinition():
            selections = [_check_model(name, old, new, after)]
    for selection in (Selection.model_validate(each) for each in selections if each is not None):
        if selection.query is not None:
            tree.check_references(selection.query)
        for group in selection.groups:
            tree.get(group)
        for missing in set(selection.lists) - after["lists"].keys():
            raise Invalid(f"there is no list {missing!r}")


def _check_model(name: str, old: ModelDefinition | None, new: ModelDefinition, after: Sections) -> Any:
    """Returns the devices that it would run on. A draft may have faults."""
    source = new if new.template is None else after["models"].get(new.template)
    if source is None or source.document is None:
        raise Invalid(f"there is no model {new.template!r} with a document of its own")
    if new.template and old and old.devices is not None and new.devices is None:
        raise Invalid("it has devices of its own; say which devices it should have now")
    if new.mode == Mode.DRAFT:
        return None
    document = Document.model_validate({**source.document, "name": name})
    build(document, new.arguments)
    return document.devices if new.devices is None else new.devices
