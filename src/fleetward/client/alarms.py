from collections.abc import Sequence
from typing import Any

from fleetward.client.connection import Area, path

OPEN = ("raised", "acknowledged")


class Alarms(Area):
    """`where` takes `severity` (or worse), `name`, `model`, `device`, `group`, `query`, `start` and `end`."""

    def list(self, status: Sequence[str] = OPEN, limit: int = 100, offset: int = 0, **where: Any) -> Any:
        """A page, `{"items": […], "total": …}`, the newest first. An empty `status` means any."""
        return self._call("GET", "/alarms", _parameters(status, where) | {"limit": limit, "offset": offset})

    def counts(self, status: Sequence[str] = OPEN, **where: Any) -> Any:
        return self._call("GET", "/alarms/counts", _parameters(status, where))

    def get(self, alarm: int) -> Any:
        return self._call("GET", path("alarms", alarm))

    def create(self, device: str, name: str, severity: str = "major", message: str = "") -> Any:
        """Raises an alarm, or counts up the device's open one of this name."""
        body = {"device": device, "name": name, "severity": severity, "message": message}
        return self._call("POST", "/alarms", json=body)

    def acknowledge(self, alarm: int, note: str = "") -> Any:
        return self._call("POST", path("alarms", alarm, "acknowledge"), json={"note": note})

    def clear(self, alarm: int, note: str = "") -> Any:
        return self._call("POST", path("alarms", alarm, "clear"), json={"note": note})

    def acknowledge_all(self, note: str = "", **alarms: Any) -> int:
        """`alarms` takes `ids`, `severity`, `name`, `model` and `devices`, a selection."""
        return int(
            self._call("POST", "/alarms/acknowledge", json={"alarms": alarms, "note": note})["changed"]
        )

    def clear_all(self, note: str = "", **alarms: Any) -> int:
        return int(self._call("POST", "/alarms/clear", json={"alarms": alarms, "note": note})["changed"])


def _parameters(status: Sequence[str], where: dict[str, Any]) -> dict[str, Any]:
    spelled = {"start": "from", "end": "to"}
    return {"status": status} | {spelled.get(name, name): value for name, value in where.items()}
