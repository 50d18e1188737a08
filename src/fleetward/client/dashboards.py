from collections.abc import Mapping
from typing import Any

from fleetward.client.connection import Area, path


class Dashboards(Area):
    def save(self, name: str, design: Mapping[str, Any], version: int | None = None) -> Any:
        """With `version`, it fails if someone has saved another since. 0 means that it must be new."""
        return self._call("PUT", path("dashboards", name), json={**design, "version": version})

    def get(self, name: str) -> Any:
        return self._call("GET", path("dashboards", name))

    def list(self) -> Any:
        return self._call("GET", "/dashboards")

    def delete(self, name: str) -> None:
        self._call("DELETE", path("dashboards", name))
