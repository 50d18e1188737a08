"""HTTP to a server: the address, the key, and the server's errors raised as they were there."""

import json
import os
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx

from fleetward import defaults
from fleetward.errors import BY_CODE, FleetwardError, Invalid, Unauthenticated, Unavailable

LOCAL_URL = f"http://{defaults.HOST}:{defaults.HTTP_PORT}"


def path(*parts: object) -> str:
    """Joins names into a path in which each stays one name, `..` too."""
    return "".join("/" + quote(str(part), safe="").replace(".", "%2E") for part in parts)


class Connection:
    def __init__(self, url: str | None, key: str | None) -> None:
        local = _local_address()
        self.url: str = (url or os.environ.get("FLEETWARD_URL") or local.get("url", LOCAL_URL)).rstrip("/")
        #: `mqtt_port` and `mqtts_port`, if this is the server that runs in the local data folder.
        self.ports: dict[str, int] = local if local.pop("url", None) == self.url else {}
        self.key = key or os.environ.get("FLEETWARD_KEY") or _local_key(self.url, bool(self.ports))
        self.tls = _trust(self.url, bool(self.ports)) if self.url.startswith("https:") else None
        self._http = httpx.Client(
            base_url=f"{self.url}/api/v1",
            headers={"Authorization": f"Bearer {self.key}"},
            timeout=httpx.Timeout(600, connect=10),
            verify=self.tls or False,
        )

    @contextmanager
    def stream(
        self, method: str, path: str, params: Mapping[str, Any] | None = None, **options: Any
    ) -> Iterator[httpx.Response]:
        """`path` is below `/api/v1`; `options` are httpx's. Parameters that are None are left out."""
        given = {name: value for name, value in (params or {}).items() if value is not None}
        try:
            with self._http.stream(method, path, params=given, **options) as response:
                if response.is_error:
                    response.read()
                    raise _error(response)
                yield response
            # The two refer to each other, which would keep both bodies until garbage is next collected.
            del response.stream
        except httpx.TransportError as error:
            advice = "start `fleetward serve`, or set FLEETWARD_URL"
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                advice = (
                    f"set FLEETWARD_CA to a copy of {defaults.AUTHORITY_FILE} from the server's data folder"
                )
            raise Unavailable(f"no answer from {self.url} ({error}); {advice}") from error

    def call(self, method: str, path: str, params: Mapping[str, Any] | None = None, **options: Any) -> Any:
        """Returns the answer's JSON, or None if it has no body."""
        with self.stream(method, path, params, **options) as response:
            return response.json() if response.read() else None

    def close(self) -> None:
        self._http.close()


class Area:
    """One family of calls, such as `client.devices`."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._call = connection.call


def _data_file(name: str) -> Path:
    return Path(os.environ.get("FLEETWARD_DATA") or defaults.data_folder()) / name


def _local_address() -> dict[str, Any]:
    try:
        return dict(json.loads(_data_file(defaults.ADDRESS_FILE).read_bytes()))
    except (OSError, ValueError):
        return {}


def _local_file(url: str, is_local: bool, name: str) -> Path | None:
    """What is in a local server's data folder is only ever used with this machine."""
    is_local = is_local or httpx.URL(url).host in (defaults.HOST, "localhost", "::1")
    return _data_file(name) if is_local and os.access(_data_file(name), os.R_OK) else None


def _trust(url: str, is_local: bool) -> ssl.SSLContext:
    context = httpx.create_ssl_context()
    if authority := os.environ.get("FLEETWARD_CA") or _local_file(url, is_local, defaults.AUTHORITY_FILE):
        try:
            context.load_verify_locations(authority)
        except OSError as error:
            raise Invalid(f"FLEETWARD_CA: cannot use {authority}: {error}") from None
    return context


def _local_key(url: str, is_local: bool) -> str:
    if file := _local_file(url, is_local, defaults.ADMIN_KEY_FILE):
        return file.read_text().strip()
    raise Unauthenticated(
        f"no API key for {url}; set FLEETWARD_KEY=ID:SECRET, or start `fleetward serve` here"
    )


def _error(response: httpx.Response) -> FleetwardError:
    try:
        error = response.json()["error"]
        return BY_CODE.get(error["code"], FleetwardError)(error["message"], **error["details"])
    except (ValueError, KeyError, TypeError):
        return FleetwardError(f"{response.url} answered {response.status_code}: {response.text[:200]}")
