"""What the model editor needs before anything is stored: the palette, validation, and reading files."""

from fastapi import APIRouter
from pydantic import Field, JsonValue

from fleetward import models
from fleetward.api.auth import Viewer
from fleetward.models import BlockDescription, Document, Fault, Imported
from fleetward.models.wires import Wire, conversion
from fleetward.values import Value


class BlockCatalogue(Value):
    blocks: list[BlockDescription] = Field(description="By category, then by type.")
    connections: dict[Wire, list[Wire]] = Field(description="The inputs that each type of output may feed.")


class DocumentToCheck(Value):
    document: Document
    arguments: dict[str, JsonValue] = Field({}, description="Values for the parameters of a template.")


class CheckedDocument(Value):
    faults: list[Fault]
    outputs: dict[str, dict[str, Wire]] = Field(description="The type of each output of each sound block.")


class ModelText(Value):
    text: str


def router() -> APIRouter:
    routes = APIRouter(prefix="/blocks")

    @routes.get("")
    def list_blocks(_: Viewer) -> BlockCatalogue:
        connections = {source: [to for to in Wire if conversion(source, to) is not None] for source in Wire}
        return BlockCatalogue(blocks=models.catalogue(), connections=connections)

    @routes.post("/check")
    def check_document(_: Viewer, request: DocumentToCheck) -> CheckedDocument:
        """Finds every fault in the document itself, without looking at selections or other models."""
        found = models.Validation(request.document, request.arguments)
        outputs = {
            name: {port.name: node.block.output_type(port) for port in node.block.outputs if not port.hidden}
            for name, node in found.nodes.items()
        }
        return CheckedDocument(faults=found.faults, outputs=outputs)

    @routes.post("/parse")
    def parse_document(_: Viewer, request: ModelText) -> Document:
        """Reads YAML or JSON."""
        return models.parse(request.text)

    @routes.post("/format")
    def format_document(_: Viewer, document: Document) -> ModelText:
        """Writes YAML."""
        return ModelText(text=models.to_yaml(document))

    @routes.post("/import")
    def import_document(_: Viewer, request: ModelText) -> Imported:
        """Converts a model that Cumulocity's Analytics Builder exported."""
        return models.import_analytics_builder(request.text)

    return routes
