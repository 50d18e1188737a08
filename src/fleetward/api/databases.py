"""SQL sources and sinks. Only an admin points the server at a database."""

from fastapi import APIRouter

from fleetward.api.auth import Admin, Viewer
from fleetward.databases import Databases, NewSink, NewSource, Preview, Sink, Source


def router(databases: Databases) -> APIRouter:
    routes = APIRouter()

    @routes.get("/sources")
    def list_sources(_: Viewer) -> list[Source]:
        return databases.sources()

    @routes.post("/sources")
    def add_source(_: Admin, new: NewSource, preview: bool = False) -> Preview:
        """Answers with the columns chosen and the first rows. With `preview`, nothing is added."""
        return databases.preview(new) if preview else databases.add_source(new)

    @routes.delete("/sources/{name}", status_code=204)
    def remove_source(_: Admin, name: str) -> None:
        databases.remove_source(name)

    @routes.get("/sinks")
    def list_sinks(_: Viewer) -> list[Sink]:
        return databases.sinks()

    @routes.post("/sinks", status_code=204)
    def add_sink(_: Admin, new: NewSink) -> None:
        databases.add_sink(new)

    @routes.delete("/sinks/{name}", status_code=204)
    def remove_sink(_: Admin, name: str) -> None:
        databases.remove_sink(name)

    return routes
