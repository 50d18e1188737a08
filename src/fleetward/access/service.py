"""Checks credentials. A device's token is a key whose role is `device`."""

import hmac
import secrets
from collections.abc import Callable

from sqlalchemy import bindparam, delete, insert, select

from fleetward.access.principal import Principal, Role
from fleetward.access.sessions import Sessions
from fleetward.access.tables import keys
from fleetward.defaults import ADMIN_KEY_FILE
from fleetward.errors import Invalid, Unauthenticated
from fleetward.fleet import Fleet
from fleetward.settings import Settings
from fleetward.storage import Prepared, Service, Storage, Transaction
from fleetward.storage.secrets import write_private

_KEY = Prepared(
    select(keys.c.name, keys.c.role, keys.c.device, keys.c.secret).where(keys.c.id == bindparam("id"))
)
_WRONG = "the key is wrong or was revoked"


class Access(Service):
    def __init__(self, storage: Storage, settings: Settings, fleet: Fleet) -> None:
        self._storage = storage
        self.sessions = Sessions(storage)
        fleet.on_delete(self._revoke_devices)
        self._known: dict[str, tuple[Principal, str]] = {}
        self._revoked: list[Callable[[str], object]] = []
        storage.state.run(lambda tx: self._add_first_key(tx, settings))

    def authenticate(self, user: str, password: str) -> Principal:
        """Checks a key's id and secret. Raises Unauthenticated."""
        principal, secret = self.signing_secret(user)
        if not hmac.compare_digest(secret.encode(), password.encode()):
            raise Unauthenticated(_WRONG)
        return principal

    def authenticate_token(self, token: str) -> Principal:
        """Checks `ID:SECRET`."""
        user, _, password = token.partition(":")
        return self.authenticate(user, password)

    def authenticate_certificate(self, der: bytes) -> Principal:
        raise Unauthenticated("the certificate is not registered")

    def signing_secret(self, key: str) -> tuple[Principal, str]:
        """A key's holder and secret, with which to check a signature."""
        if key not in self._known:
            with self._storage.state.read() as db:
                rows = db.execute(_KEY, {"id": key}).fetchall()
            if not rows:
                raise Unauthenticated(_WRONG)
            name, role, device, secret = rows[0]
            self._known[key] = (
                Principal(name, Role(role), key, device),
                self._storage.secrets.decrypt(secret),
            )
        return self._known[key]

    def on_revoke(self, callback: Callable[[str], object]) -> None:
        """`callback(credential)` runs on any thread once a credential no longer holds."""
        self._revoked.append(callback)

    def issue_key(self, tx: Transaction, name: str, role: Role, device: str | None = None) -> str:
        """Returns `ID:SECRET`."""
        return self._add(tx, f"FW{secrets.token_hex(9).upper()}", secrets.token_hex(20), name, role, device)

    def issue_device_token(self, tx: Transaction, device: str) -> str:
        """Returns `ID:SECRET`, which acts for that device alone."""
        return self.issue_key(tx, device, Role.DEVICE, device)

    def _revoke_devices(self, tx: Transaction, _: object, names: list[str]) -> None:
        revoked = (
            tx.execute(delete(keys).where(keys.c.device.in_(names)).returning(keys.c.id)).scalars().all()
        )

        def announce() -> None:
            for key in revoked:
                self._known.pop(key, None)
                for callback in self._revoked:
                    callback(key)

        tx.on_commit(announce)

    def _add(self, tx: Transaction, key: str, secret: str, name: str, role: Role, device: str | None) -> str:
        encrypted = self._storage.secrets.encrypt(secret)
        row = {"id": key, "name": name, "role": role, "device": device, "secret": encrypted}
        tx.execute(insert(keys).values(**row, created_at=tx.now))
        return f"{key}:{secret}"

    def _add_first_key(self, tx: Transaction, settings: Settings) -> None:
        if tx.execute(select(keys.c.id).limit(1)).first():
            return
        if settings.admin_key:
            key, _, secret = settings.admin_key.get_secret_value().partition(":")
            if not key or not secret:
                raise Invalid("FLEETWARD_ADMIN_KEY must look like ID:SECRET")
            token = self._add(tx, key, secret, "admin", Role.ADMIN, None)
        else:
            token = self.issue_key(tx, "admin", Role.ADMIN)
        write_private(self._storage.folder / ADMIN_KEY_FILE, token + "\n")
