from collections.abc import Mapping
from typing import Any

from fleetward.client.connection import Area, path


class Mappings(Area):
    def list(self) -> Any:
        return self._call("GET", "/mappings")

    def get(self, name: str) -> Any:
        return self._call("GET", path("mappings", name))

    def save(self, name: str, rule: Mapping[str, Any], version: int | None = None) -> Any:
        """Creates or replaces it. `version` is the one to replace, or 0 if there must be none."""
        return self._call("PUT", path("mappings", name), {"version": version}, json=rule)

    def delete(self, name: str) -> None:
        self._call("DELETE", path("mappings", name))

    def presets(self) -> Any:
        return self._call("GET", "/mapping-presets")

    def preview(self, topic: str, payload: str, rule: Mapping[str, Any] | None = None) -> Any:
        """What the message would give under `rule`, or else under the stored mappings."""
        return self._call("POST", "/mapping-preview", json={"topic": topic, "payload": payload, "rule": rule})
