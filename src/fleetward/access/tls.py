"""The TLS listeners' contexts: the operator's certificate or the built-in one, renewed without a restart."""

import logging
import socket
import ssl
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from OpenSSL import SSL

from fleetward.access.authority import SERVER_LIFE, new_key, private_pem
from fleetward.access.device_tls import DeviceTls
from fleetward.access.service import Access
from fleetward.errors import Invalid
from fleetward.settings import Settings
from fleetward.storage import Service, Storage
from fleetward.storage.secrets import write_private

logger = logging.getLogger(__name__)

#: Seconds between looks at the certificate's files.
CHECK_EVERY = 2


class Tls(Service):
    """Nothing is made or loaded while no listener needs it. Each node has a server certificate of its own."""

    def __init__(self, storage: Storage, settings: Settings, access: Access) -> None:
        self._storage = storage
        self._settings = settings
        self._access = access
        self._files = (settings.tls_certificate or storage.folder / "server.pem", settings.tls_key)
        self._renew_at = 0
        self._loaded: list[int | None] = []
        self._latest: _Contexts | None = None

    @property
    def http(self) -> ssl.SSLContext:
        """A listener keeps this context, which hands each handshake to the latest."""
        first = self._contexts().http
        first.sni_callback = lambda connection, *_: setattr(connection, "context", self._contexts().http)
        return first

    @property
    def mqtt(self) -> Callable[[], SSL.Connection]:
        """Makes the server's end of each new connection."""
        self._contexts()
        return lambda: self._contexts().mqtt.accept()

    def start(self) -> None:
        self._storage.local_worker("tls", self.reload, CHECK_EVERY)

    def reload(self) -> None:
        """Files that cannot be used, say while being replaced, leave the old certificate in place."""
        if self._latest and (found := self._look()) != self._loaded:
            self._loaded = found
            try:
                self._latest = self._load()
            except Invalid as error:
                logger.error("%s; the previous certificate stays in use", error.message)

    def _contexts(self) -> "_Contexts":
        if self._latest is None:
            self._loaded = self._look()
            self._latest = self._load()
        return self._latest

    def _look(self) -> list[int | None]:
        if not self._settings.tls_certificate and self._storage.clock() >= self._renew_at:
            key, settings = new_key(), self._settings
            hosts = {
                "localhost",
                "127.0.0.1",
                "::1",
                socket.gethostname(),
                settings.local_host,
                *settings.tls_names.replace(",", " ").split(),
            }
            hosts.add(urlsplit(settings.base_url).hostname or "localhost")
            certificate = self._access.authority.sign_server(key.public_key(), sorted(hosts))
            write_private(self._files[0], certificate + private_pem(key))
            self._renew_at = self._storage.clock() + SERVER_LIFE // 2
        return [_modified(file) for file in self._files if file]

    def _load(self) -> "_Contexts":
        http = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        http.minimum_version = ssl.TLSVersion.TLSv1_2
        http.set_alpn_protocols(["http/1.1"])
        try:
            http.load_cert_chain(*self._files, password="")
            return _Contexts(http, DeviceTls(*self._files))
        except OSError as error:
            raise Invalid(f"cannot use the TLS certificate {self._files[0]} with its key: {error}") from None


class _Contexts(NamedTuple):
    http: ssl.SSLContext
    mqtt: DeviceTls


def _modified(file: Path) -> int | None:
    return file.stat().st_mtime_ns if file.exists() else None
