"""The nodes of a cluster, and the work that each leads."""

from fastapi import APIRouter

from fleetward.api.auth import Viewer
from fleetward.storage import Storage
from fleetward.storage.nodes import Node
from fleetward.values import Value


class NodeList(Value):
    items: list[Node]
    answered_by: int


def router(storage: Storage) -> APIRouter:
    routes = APIRouter()

    @routes.get("/nodes")
    def list_nodes(_: Viewer) -> NodeList:
        """A single server is one node, which holds every lease."""
        with storage.state.read() as db:
            return NodeList(items=storage.nodes.describe(db), answered_by=storage.node)

    return routes
