from typing import Any

from fleetward.client.connection import Area, path


class Notifications(Area):
    def routes(self) -> Any:
        return self._call("GET", "/notifications/routes")

    def route(self, name: str) -> Any:
        return self._call("GET", path("notifications", "routes", name))

    def save_route(self, name: str, url: str | None = None, **rules: Any) -> Any:
        """Replaces the route's rules, and its URL if one is given.

        `rules` takes `severity`, `devices`, `alarms`, `cleared`, `repeat`, `gather`, `enabled` and `version`.
        """
        return self._call("PUT", path("notifications", "routes", name), json={"url": url} | rules)

    def delete_route(self, name: str) -> None:
        self._call("DELETE", path("notifications", "routes", name))

    def test_route(self, name: str) -> None:
        self._call("POST", path("notifications", "routes", name, "test"))

    def mutes(self) -> Any:
        return self._call("GET", "/notifications/mutes")

    def mute(self, duration: float | str, **scope: Any) -> Any:
        """`scope` takes `devices`, `alarms`, `routes` and `note`. Without the first three, all is muted."""
        return self._call("POST", "/notifications/mutes", json={"duration": duration} | scope)

    def unmute(self, mute: int) -> None:
        self._call("DELETE", path("notifications", "mutes", mute))
