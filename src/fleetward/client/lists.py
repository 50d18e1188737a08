import sys
from collections.abc import Iterable
from typing import Any

from fleetward.client.connection import Area, path


class Lists(Area):
    def save(
        self, name: str, names: Iterable[str], description: str | None = None, version: int | None = None
    ) -> Any:
        """Makes the list, or replaces all its names at once."""
        content = {"names": [*names], "description": description, "version": version}
        return self._call("PUT", path("lists", name), json=content)

    def get(self, name: str) -> Any:
        return self._call("GET", path("lists", name))

    def list(self) -> Any:
        return self._call("GET", "/lists", {"limit": 10_000})["items"]

    def names(self, name: str) -> Any:
        return self._call("GET", path("lists", name, "names"), {"limit": sys.maxsize})["items"]

    def add(self, name: str, names: Iterable[str]) -> Any:
        return self._call("POST", path("lists", name, "add"), json={"names": [*names]})

    def remove(self, name: str, names: Iterable[str]) -> Any:
        return self._call("POST", path("lists", name, "remove"), json={"names": [*names]})

    def delete(self, name: str) -> None:
        self._call("DELETE", path("lists", name))
