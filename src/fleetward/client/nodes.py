from typing import Any

from fleetward.client.connection import Area


class Nodes(Area):
    def list(self) -> Any:
        """The live nodes, each with its leases. A single server is one node."""
        return self._call("GET", "/nodes")["items"]
