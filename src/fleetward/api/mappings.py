"""Mappings from the topics and payloads of existing devices."""

from fastapi import APIRouter
from pydantic import Field

from fleetward.api.auth import Operator, Viewer
from fleetward.ingest import PRESETS, Intake, Mapping, MappingRule, Preview
from fleetward.storage import Storage
from fleetward.values import Value


class Sample(Value):
    topic: str = Field(max_length=1_024)
    payload: str = Field(max_length=65_536)
    rule: MappingRule | None = Field(None, description="Without one, the stored mappings apply.")
    sender: str = Field("sender", description="What `{sender}` stands for.")


def router(storage: Storage, intake: Intake) -> APIRouter:
    routes = APIRouter()
    mappings = intake.mappings

    @routes.get("/mappings")
    def list_mappings(_: Viewer) -> list[Mapping]:
        return mappings.all()

    @routes.get("/mappings/{name}")
    def get_mapping(_: Viewer, name: str) -> Mapping:
        return mappings.get(name)

    @routes.put("/mappings/{name}")
    async def save_mapping(_: Operator, name: str, rule: MappingRule, version: int | None = None) -> Mapping:
        """Creates or replaces it. `version` is the one to replace, or 0 if there must be none."""
        return await storage.state.write(lambda tx: mappings.save(tx, name, rule, version))

    @routes.delete("/mappings/{name}", status_code=204)
    async def delete_mapping(_: Operator, name: str) -> None:
        await storage.state.write(lambda tx: mappings.delete(tx, name))

    @routes.get("/mapping-presets")
    def list_mapping_presets(_: Viewer) -> dict[str, MappingRule]:
        return PRESETS

    @routes.post("/mapping-preview")
    def preview_mapping(_: Viewer, sample: Sample) -> Preview:
        """The readings that a message would give, or why it would be refused. Nothing is stored."""
        return intake.preview(sample.topic, sample.payload.encode(), sample.sender, sample.rule)

    return routes
