"""API keys, users and the audit log. All but `sign_in_link` need an admin."""

from typing import Any

from fleetward.client.connection import Area, path


class Keys(Area):
    def create(self, name: str, role: str, expires_in: str | float | None = None, uses: int = 1) -> Any:
        """`role` is ingest, viewer, operator, admin, or provision, which has `uses`.

        The `token` is shown once.
        """
        return self._call(
            "POST", "/keys", json={"name": name, "role": role, "expires_in": expires_in, "uses": uses}
        )

    def list(self, after: str = "") -> Any:
        """Up to 1,000, by id."""
        return self._call("GET", "/keys", {"after": after})

    def revoke(self, key: str) -> None:
        self._call("DELETE", path("keys", key))

    def sign_in_link(self) -> str:
        """A link that opens the console with this client's rights, once."""
        return str(self._call("POST", "/sign-in-links")["url"])

    def audit(self, search: str = "", before: int | None = None, limit: int = 100) -> Any:
        return self._call("GET", "/audit", {"search": search, "before": before, "limit": limit})


class Users(Area):
    def add(self, name: str, role: str, password: str | None = None) -> None:
        self._call("POST", "/users", json={"name": name, "role": role, "password": password})

    def list(self) -> Any:
        return self._call("GET", "/users")

    def change(
        self, name: str, role: str | None = None, password: str | None = None, was: str | None = None
    ) -> None:
        """With `was`, it fails unless the user still has that role."""
        self._call("PATCH", path("users", name), json={"role": role, "password": password, "was": was})

    def delete(self, name: str) -> None:
        self._call("DELETE", path("users", name))
