from typing import Annotated, Literal

from fastapi import APIRouter, Form, UploadFile
from fastapi.responses import StreamingResponse
from pydantic import Field

from fleetward import files
from fleetward.api.auth import Operator, Viewer
from fleetward.fleet import Fleet, Imported, Listing, ListReport, NameSet, Selection
from fleetward.values import Value

Encoding = Annotated[str | None, Form(description="Of text that is not UTF-8, such as windows-1252.")]

_MEDIA_TYPES = {"csv": "text/csv", "jsonl": "application/x-ndjson"}


class Seed(Value):
    prefix: str
    count: int = Field(ge=1)


class NamesInFile(Value):
    names: list[str]
    report: ListReport


def router(fleet: Fleet) -> APIRouter:
    routes = APIRouter()

    @routes.post("/imports/devices")
    def import_devices(
        _: Operator, file: UploadFile, preview: Annotated[bool, Form()] = False, encoding: Encoding = None
    ) -> Imported:
        """Takes CSV, Excel or JSON lines. With `preview`, checks the whole file and changes nothing."""
        filename = file.filename or "the file"
        return fleet.transfer.import_records(
            files.read_records(file.file, filename, encoding=encoding), filename, preview
        )

    @routes.post("/imports/names")
    def read_names(_: Viewer, file: UploadFile, encoding: Encoding = None) -> NamesInFile:
        """Reads device names from a file, for a selection or a list. Nothing is stored."""
        names = files.read_names(file.file, file.filename, encoding=encoding)
        return NamesInFile(names=names, report=fleet.selections.report(Listing(NameSet(names))))

    @routes.post("/imports/demo-devices")
    def seed_devices(_: Operator, seed: Seed) -> Imported:
        return fleet.transfer.seed(seed.prefix, seed.count)

    @routes.post("/exports/devices", response_class=StreamingResponse)
    def export_devices(
        _: Viewer, selection: Selection, format: Literal["csv", "jsonl"] = "csv"
    ) -> StreamingResponse:
        return StreamingResponse(
            fleet.transfer.export(fleet.selections.resolve(selection), format),
            media_type=_MEDIA_TYPES[format],
            headers={"Content-Disposition": f'attachment; filename="devices.{format}"'},
        )

    return routes
