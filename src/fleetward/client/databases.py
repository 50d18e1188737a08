"""SQL sources and sinks."""

from typing import Any

from fleetward.client.connection import Area, path
from fleetward.errors import NotFound


class Sources(Area):
    def add(self, name: str, url: str, table: str, preview: bool = False, **layout: Any) -> Any:
        """`layout` takes `timezone`, `look_back`, and the columns that should not be guessed."""
        return self._call(
            "POST",
            "/sources",
            {"preview": preview},
            json={"name": name, "url": url, "table": table, **layout},
        )

    def get(self, name: str) -> Any:
        for source in self.list():
            if source["name"] == name:
                return source
        raise NotFound(f"no source is named {name!r}")

    def list(self) -> Any:
        return self._call("GET", "/sources")

    def remove(self, name: str) -> None:
        self._call("DELETE", path("sources", name))


class Sinks(Area):
    def add(self, name: str, table: str, **plan: Any) -> None:
        """`plan` takes `source` or `url`, and `metrics`, `query` and `category`."""
        self._call("POST", "/sinks", json={"name": name, "table": table, **plan})

    def list(self) -> Any:
        return self._call("GET", "/sinks")

    def remove(self, name: str) -> None:
        self._call("DELETE", path("sinks", name))
