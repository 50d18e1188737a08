"""Devices' own tokens and certificates."""

from typing import Any

from fleetward.client.connection import Area, path


class Credentials(Area):
    def issue(self, device: str, kind: str = "certificate", request: str | None = None) -> Any:
        """Returns a bundle. `kind` is certificate or token; `request` is a signing request in PEM."""
        return self._call(
            "POST", path("devices", device, "credentials"), json={"kind": kind, "request": request}
        )

    def provision(self, device: str, kind: str = "certificate", request: str | None = None) -> Any:
        """The same for a new device, by a client whose key is a provisioning token."""
        return self._call("POST", "/provision", json={"device": device, "kind": kind, "request": request})

    def register(self, device: str, pem: str) -> Any:
        """Accepts a certificate that the device has already."""
        return self._call("POST", path("devices", device, "certificates"), json={"pem": pem})

    def list(self, device: str) -> Any:
        return self._call("GET", path("devices", device, "credentials"))

    def revoke(self, device: str, credential: str | None = None) -> None:
        """One token or certificate by its id, or all that the device has."""
        self._call("DELETE", path("devices", device, "credentials"), {"id": credential})
