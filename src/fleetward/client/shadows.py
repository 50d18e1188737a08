from collections.abc import Mapping
from typing import Any

from fleetward.client.connection import Area, path


class Shadows(Area):
    """`name` picks a named shadow in place of the classic one."""

    def get(self, device: str, name: str = "") -> Any:
        return self._call("GET", path("devices", device, "shadow"), {"name": name})

    def update(
        self, device: str, state: Mapping[str, Any] | None, name: str = "", version: int | None = None
    ) -> Any:
        """`state` holds `desired`, `reported` or both. Objects merge, all else replaces, and None removes."""
        patch = {"state": state, "version": version}
        return self._call("PATCH", path("devices", device, "shadow"), {"name": name}, json=patch)

    def delete(self, device: str, name: str = "") -> None:
        self._call("DELETE", path("devices", device, "shadow"), {"name": name})
