"""What people set up on a server, as one document for version control. It holds no secret."""

from typing import Any, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from fleetward.alarms import Alarms
from fleetward.alarms.values import RouteRules
from fleetward.dashboards import Dashboards
from fleetward.dashboards.values import Design
from fleetward.fleet import Description, Fleet
from fleetward.ingest import Intake, MappingRule
from fleetward.models import Document
from fleetward.monitoring import Mode, ModelVersion, Monitoring
from fleetward.values import Value


class ListDefinition(Value):
    description: Description = ""
    names: list[str]

    @field_validator("names")
    @classmethod
    def _sort(cls, names: list[str]) -> list[str]:
        return sorted(set(names))


class GroupDefinition(Value):
    """The members of a static group are data about devices, and no part of it."""

    description: Description = ""
    parent: str | None = None
    query: str | None = None
    attributes: dict[str, Any] = Field({})


class ModelDefinition(Value):
    mode: Mode = Mode.DRAFT
    document: dict[str, JsonValue] | None = Field(None, description="Its `name` may be left out.")
    template: str | None = None
    devices: dict[str, Any] | str | None = Field(None, description="In place of the template's selection.")
    arguments: dict[str, JsonValue] = Field({})

    @field_validator("document")
    @classmethod
    def _drop_defaults(cls, given: dict[str, Any] | None) -> dict[str, Any] | None:
        return None if given is None else _plain(Document.model_validate({"name": "", **given}))

    @model_validator(mode="after")
    def _require_one_source(self) -> Self:
        if (self.document is None) == (self.template is None):
            raise ValueError("give either a document or a template")
        if self.template is None and self.devices is not None:
            raise ValueError("devices goes with a template; a document holds its own")
        return self


class Configuration(Value):
    """Each section may refer to those before it. One that is left out is not touched."""

    lists: dict[str, ListDefinition] = Field({})
    groups: dict[str, GroupDefinition] = Field({})
    mappings: dict[str, MappingRule] = Field({})
    routes: dict[str, RouteRules] = Field({})
    models: dict[str, ModelDefinition] = Field({})
    dashboards: dict[str, Design] = Field({})


#: By section and name, each thing's definition and version.
Stored = dict[str, dict[str, tuple[Value, int]]]


def read(fleet: Fleet, intake: Intake, alarms: Alarms, monitoring: Monitoring, boards: Dashboards) -> Stored:
    def part(kind: type[Value], whole: Any) -> tuple[Value, int]:
        return kind(**{field: getattr(whole, field) for field in kind.model_fields}), whole.version

    return {
        "lists": {
            each.name: (
                ListDefinition(description=each.description, names=list(fleet.lists.names(each.name))),
                each.version,
            )
            for each in fleet.lists.all()
        },
        "groups": {each.name: part(GroupDefinition, each) for each in fleet.groups.all()},
        "mappings": {each.name: (each.rule, each.version) for each in intake.mappings.all()},
        "routes": {each.name: part(RouteRules, each) for each in alarms.routes.all()},
        "models": {
            each.name: (_definition(each.current, each.mode), each.current.version)
            for each in monitoring.library.entries()
        },
        "dashboards": {
            each.name: (each.design, each.version) for each in (boards.get(one.name) for one in boards.all())
        },
    }


def shown(definition: Value) -> dict[str, Any]:
    return definition.model_dump(mode="json", exclude_defaults=True)


def _plain(document: Document) -> dict[str, Any]:
    return document.model_dump(mode="json", exclude_defaults=True, exclude={"name"})


def _definition(model: ModelVersion, mode: Mode) -> ModelDefinition:
    return ModelDefinition(
        mode=mode,
        document=None if model.template else _plain(model.document),
        template=model.template,
        devices=model.devices,
        arguments=model.arguments,
    )
