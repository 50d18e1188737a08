from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from fleetward.client.connection import Area, path
from fleetward.client.selections import Selection, as_mapping


class Devices(Area):
    def add(
        self,
        name: str,
        type: str | None = None,
        attributes: Mapping[str, Any] | None = None,
        shadow: Mapping[str, Any] | None = None,
        token: bool = True,
    ) -> Any:
        """The answer's `token` acts for this device alone, and is shown only once."""
        device = {"name": name, "type": type, "attributes": attributes or {}, "shadow": shadow}
        return self._call("POST", "/devices", {"token": token}, json=device)

    def get(self, name: str) -> Any:
        return self._call("GET", path("devices", name))

    def update(self, name: str, **edit: Any) -> Any:
        """Takes `type`, `attributes` (where None removes one), `merge` and the expected `version`."""
        return self._call("PATCH", path("devices", name), json=edit)

    def delete(self, name: str) -> None:
        self._call("DELETE", path("devices", name))

    def issue_token(self, name: str) -> str:
        return str(self._call("POST", path("devices", name, "token"))["token"])

    def search(self, query: str = "*", limit: int = 100, offset: int = 0) -> Any:
        """One page: `total` and `items`. `selections.devices` goes through them all."""
        return self._call("GET", "/devices", {"query": query, "limit": limit, "offset": offset})

    def fields(self) -> Any:
        return self._call("GET", "/query/fields")

    def complete(self, text: str) -> Any:
        return self._call("GET", "/query/completions", {"text": text})

    def import_file(self, file: str | Path, preview: bool = False, encoding: str | None = None) -> Any:
        with open(file, "rb") as content:
            upload = {"file": (Path(file).name, content)}
            return self._call(
                "POST", "/imports/devices", files=upload, data={"preview": preview, "encoding": encoding}
            )

    def export(self, selection: Selection = "*", format: Literal["csv", "jsonl"] = "csv") -> Iterator[bytes]:
        with self._connection.stream(
            "POST", "/exports/devices", {"format": format}, json=as_mapping(selection)
        ) as response:
            yield from response.iter_bytes()

    def seed(self, prefix: str, count: int) -> Any:
        return self._call("POST", "/imports/demo-devices", json={"prefix": prefix, "count": count})

    def types(self) -> Any:
        return self._call("GET", "/device-types")

    def save_type(self, name: str, **settings: Any) -> Any:
        """Takes `description`, `properties` and `deprecated`."""
        return self._call("PUT", path("device-types", name), json=settings)

    def delete_type(self, name: str) -> None:
        self._call("DELETE", path("device-types", name))
