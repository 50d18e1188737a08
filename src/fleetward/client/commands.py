import time
from collections.abc import Iterator, Mapping
from typing import Any

from fleetward.client.connection import Area, path
from fleetward.client.selections import Selection

_OPEN = {"pending", "sent", "in_progress"}


class Commands(Area):
    def send(
        self, name: str, selection: Selection, parameters: Mapping[str, Any] | None = None, **options: Any
    ) -> Any:
        """For one device, select `{"device": NAME}`. Takes `expires_in`, `description` and `expected`."""
        command = {"name": name, "selection": selection, "parameters": parameters or {}, **options}
        return self._call("POST", "/commands", json=command)

    def get(self, command: int) -> Any:
        return self._call("GET", path("commands", command))

    def wait(self, command: int, timeout: float = 300) -> Any:
        """Returns the command once it has ended on every device, or as it stands after `timeout` seconds."""
        deadline, pause = time.monotonic() + timeout, 0.05
        while _OPEN & (found := self.get(command))["counts"].keys() and time.monotonic() < deadline:
            time.sleep(pause := min(pause * 1.5, 1))
        return found

    def list(self, limit: int = 50) -> Any:
        return self._call("GET", "/commands", {"limit": limit})["items"]

    def deliveries(self, command: int, status: str | None = None) -> Iterator[dict[str, Any]]:
        after: int | None = 0
        while after is not None:
            params = {"status": status, "limit": 1_000, "after": after}
            page = self._call("GET", path("commands", command, "deliveries"), params)
            yield from page["items"]
            after = page["next"]

    def of_device(self, device: str, limit: int = 50) -> Any:
        return self._call("GET", path("devices", device, "commands"), {"limit": limit})["items"]

    def cancel(self, command: int) -> Any:
        return self._call("POST", path("commands", command, "cancel"))

    def collect(self, device: str) -> Any:
        """As the device: the commands that it has not answered and may still act on."""
        return self._call("POST", path("devices", device, "commands", "collect"))

    def answer(self, device: str, command: int, status: str, result: Any = None, message: str = "") -> Any:
        answer = {"status": status, "result": result, "message": message}
        return self._call("POST", path("devices", device, "commands", command, "status"), json=answer)
