from typing import Annotated

from fastapi import APIRouter, Path, Query
from pydantic import Field

from fleetward.api.auth import Operator, Viewer
from fleetward.monitoring import (
    FailedInstance,
    InstanceProbe,
    KeptOutput,
    Mode,
    ModelEdit,
    ModelStatistics,
    ModelSummary,
    ModelVersion,
    Monitoring,
    StoredModel,
    VersionNote,
)
from fleetward.values import Value

PageSize = Annotated[int, Query(ge=1, le=1_000)]
Offset = Annotated[int, Query(ge=0, lt=2**31)]


class ModelPage(Value):
    items: list[ModelSummary]
    total: int


class ModeEdit(Value):
    mode: Mode
    version: int | None = Field(None, description="The version that is meant.")


class Revert(Value):
    to: int = Field(ge=1)
    version: int | None = Field(None, description="The version being replaced.")


def router(monitoring: Monitoring) -> APIRouter:
    api = APIRouter(prefix="/models", tags=["models"])
    library, inspection = monitoring.library, monitoring.inspection

    def started(model: StoredModel) -> StoredModel:
        monitoring.engine.settle()
        return model

    @api.get("")
    def list_models(_: Viewer, limit: PageSize = 200, offset: Offset = 0) -> ModelPage:
        items, total = inspection.summaries(limit, offset)
        return ModelPage(items=items, total=total)

    @api.get("/{name}")
    def get_model(_: Viewer, name: str) -> StoredModel:
        return library.entry(name).shown(name in library.roster.broken)

    @api.put("/{name}")
    def save_model(who: Operator, name: str, edit: ModelEdit) -> StoredModel:
        """A draft may have faults. A running model keeps the state of its unchanged blocks."""
        return started(library.save(name, edit, who.name))

    @api.delete("/{name}", status_code=204)
    def delete_model(_: Operator, name: str) -> None:
        """Its versions go too. The readings and alarms that it wrote stay."""
        library.delete(name)
        monitoring.engine.settle()

    @api.put("/{name}/mode")
    def set_model_mode(_: Operator, name: str, edit: ModeEdit) -> StoredModel:
        """In a new mode, every instance starts afresh."""
        return started(library.set_mode(name, edit.mode, edit.version))

    @api.get("/{name}/versions")
    def list_model_versions(
        _: Viewer, name: str, limit: PageSize = 100, offset: Offset = 0
    ) -> list[VersionNote]:
        """The newest first."""
        return library.history(name, limit, offset)

    @api.get("/{name}/versions/{version}")
    def get_model_version(_: Viewer, name: str, version: Annotated[int, Path(ge=1)]) -> ModelVersion:
        return library.version(name, version)

    @api.post("/{name}/revert")
    def revert_model(who: Operator, name: str, revert: Revert) -> StoredModel:
        """Saves an older version again, as the newest."""
        return started(library.revert(name, revert.to, who.name, revert.version))

    @api.get("/{name}/statistics")
    def get_model_statistics(_: Viewer, name: str) -> ModelStatistics:
        return inspection.statistics(name)

    @api.get("/{name}/failures")
    def list_failed_instances(_: Viewer, name: str, limit: PageSize = 100) -> list[FailedInstance]:
        return inspection.failures(name, limit)

    @api.get("/{name}/probe")
    def probe_instance(_: Viewer, name: str, device: str) -> InstanceProbe:
        """The value on every wire of one device's instance."""
        return inspection.probe(name, device)

    @api.get("/{name}/outputs")
    def list_kept_outputs(
        _: Viewer,
        name: str,
        device: str | None = None,
        readings: Annotated[bool, Query(description="False leaves only the actions.")] = True,
        limit: PageSize = 100,
    ) -> list[KeptOutput]:
        """The latest outputs of a model under test, or the dropped actions of one in production."""
        return inspection.outputs(name, device, readings, limit)

    return api
