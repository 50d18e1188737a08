"""Groups, lists, mappings, models, dashboards and notification routes as one document."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from fleetward.client.connection import Area, path
from fleetward.errors import FleetwardError, Invalid

Change = Mapping[str, Any]


def url_variable(route: str) -> str:
    """A route's URL is a secret, so a new route takes it from this environment variable."""
    return "FLEETWARD_ROUTE_" + re.sub(r"\W", "_", route).upper()


class Configuration(Area):
    def export(self) -> Any:
        return self._call("GET", "/configuration")

    def plan(self, configuration: Mapping[str, Any], prune: bool = False) -> Any:
        """The changes that would bring the server there, each with `before` and `after`."""
        return self._call("POST", "/configuration/plan", {"prune": prune}, json=configuration)

    def apply(self, changes: Sequence[Change]) -> None:
        """Makes a plan's changes in turn. It stops at one that fails, or that someone has edited since."""
        new_routes = [
            each["name"] for each in changes if each["section"] == "routes" and each["before"] is None
        ]
        if unset := [name for name in map(url_variable, new_routes) if not os.environ.get(name)]:
            raise Invalid(f"a new notification route needs its URL; set {', '.join(unset)}")
        for done, change in enumerate(changes):
            try:
                self._make(change)
            except FleetwardError as error:
                raise type(error)(
                    f"{change['section']}.{change['name']}: {error.message} "
                    f"({done} of {len(changes)} changes were made)",
                    **error.details,
                ) from None

    def _make(self, change: Change) -> None:
        section, name, after = change["section"], change["name"], change["after"]
        where = ("/notifications" if section == "routes" else "") + path(section, name)
        is_new, version = change["before"] is None, {"version": change["version"]}
        # What a request leaves out stays as it is, and what a definition leaves out is the default.
        if after is None:
            self._call("DELETE", where)
        elif section == "groups" and is_new:
            self._call("POST", "/groups", json={"name": name, **after})
        elif section == "groups":
            blank: dict[str, Any] = {"parent": None, "description": "", "attributes": {}, "merge": False}
            self._call("PATCH", where, json=blank | after | version)
        elif section == "lists":
            self._call("PUT", where, json={"description": ""} | after | version)
        elif section == "mappings":
            self._call("PUT", where, version, json=after)
        elif section == "models":
            document = {"document": after["document"] | {"name": name}} if "document" in after else {}
            self._call("PUT", where, json={"mode": "draft", "arguments": {}} | after | document | version)
        elif section == "routes" and is_new:
            self._call("PUT", where, json=after | version | {"url": os.environ[url_variable(name)]})
        else:
            self._call("PUT", where, json=after | version)
