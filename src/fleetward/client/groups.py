from typing import Any

from fleetward.client.connection import Area, path
from fleetward.client.selections import Selection, as_mapping


class Groups(Area):
    def create(self, name: str, **group: Any) -> Any:
        """Takes `parent` or `query`, `description` and `attributes`."""
        return self._call("POST", "/groups", json={"name": name, **group})

    def get(self, name: str) -> Any:
        return self._call("GET", path("groups", name))

    def list(self) -> Any:
        groups: list[Any] = []
        while True:
            page = self._call("GET", "/groups", {"offset": len(groups)})
            groups += page["items"]
            if len(groups) >= page["total"]:
                return groups

    def update(self, name: str, **edit: Any) -> Any:
        return self._call("PATCH", path("groups", name), json=edit)

    def delete(self, name: str) -> None:
        self._call("DELETE", path("groups", name))

    def add(self, name: str, selection: Selection) -> int:
        return int(self._call("POST", path("groups", name, "add"), json=as_mapping(selection))["count"])

    def remove(self, name: str, selection: Selection) -> int:
        return int(self._call("POST", path("groups", name, "remove"), json=as_mapping(selection))["count"])
