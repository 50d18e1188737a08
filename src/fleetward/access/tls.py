"""The TLS listeners' contexts: the operator's certificate or the built-in one, renewed without a restart."""

import logging
import socket
import ssl
import threading
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

from fleetward.access.authority import SERVER_LIFE, new_key, private_pem
from fleetward.access.service import Access
from fleetward.errors import Invalid
from fleetward.settings import Settings
from fleetward.storage import Service, Storage
from fleetward.storage.secrets import write_private

logger = logging.getLogger(__name__)

#: Seconds between looks at the certificate's files.
CHECK_EVERY = 2


class _Renewable:
    """A listener keeps its first context, which hands each handshake to the latest."""

    def __init__(self, make: Callable[[], ssl.SSLContext]) -> None:
        self._make = make
        self.first = self.latest = make()
        self.first.sni_callback = lambda connection, _name, _context: setattr(
            connection, "context", self.latest
        )

    def renew(self) -> None:
        self.latest = self._make()


class Tls(Service):
    """Nothing is made or loaded for a listener that is off. Each node has a server certificate of its own."""

    def __init__(self, storage: Storage, settings: Settings, access: Access) -> None:
        self._storage = storage
        self._settings = settings
        self._access = access
        self._files = (settings.tls_certificate or storage.folder / "server.pem", settings.tls_key)
        self._renew_at = 0
        self._loaded: list[int | None] = []
        self._listeners: dict[str, _Renewable] = {}
        self._lock = threading.Lock()
        access.certificates.on_foreign = self._trust

    @property
    def http(self) -> ssl.SSLContext:
        return self._open("http", lambda: self._context("http/1.1"))

    @property
    def mqtt(self) -> ssl.SSLContext:
        return self._open("mqtt", self._context_for_devices)

    def start(self) -> None:
        self._storage.local_worker("tls", self.reload, CHECK_EVERY)

    def reload(self) -> None:
        """Files that cannot be used, say while being replaced, leave the old certificate in place."""
        with self._lock:
            if self._listeners and (found := self._look()) != self._loaded:
                self._loaded = found
                try:
                    for listener in self._listeners.values():
                        listener.renew()
                except Invalid as error:
                    logger.error("%s; the previous certificate stays in use", error.message)

    def _open(self, name: str, make: Callable[[], ssl.SSLContext]) -> ssl.SSLContext:
        with self._lock:
            if name not in self._listeners:
                self._loaded = self._loaded or self._look()
                self._listeners[name] = _Renewable(make)
            return self._listeners[name].first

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

    def _context(self, *protocols: str) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        context.set_alpn_protocols(protocols)
        try:
            context.load_cert_chain(*self._files, password="")
        except OSError as error:
            raise Invalid(f"cannot use the TLS certificate {self._files[0]} with its key: {error}") from None
        return context

    def _context_for_devices(self) -> ssl.SSLContext:
        # The handshake proves only that the client has the key. Its rights come from the fingerprint.
        context = self._context("x-amzn-mqtt-ca", "mqtt")
        context.num_tickets = 1  # each costs a fifth of a handshake, and a device has one connection
        context.verify_mode = ssl.CERT_OPTIONAL
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        context.load_verify_locations(
            cadata="".join([self._access.authority.pem, *self._access.certificates.foreign()])
        )
        return context

    def _trust(self, pem: str) -> None:
        with self._lock:
            if listener := self._listeners.get("mqtt"):
                listener.latest.load_verify_locations(cadata=pem)


def _modified(file: Path) -> int | None:
    return file.stat().st_mtime_ns if file.exists() else None
