"""Checks credentials of every kind."""

import hashlib
import hmac
from collections.abc import Callable

from sqlalchemy import select

from fleetward.access import certificates, users
from fleetward.access.authority import Authority
from fleetward.access.guessing import Guessing
from fleetward.access.holders import WRONG, Holders
from fleetward.access.keys import Keys, add_key
from fleetward.access.principal import Principal, Role
from fleetward.access.sessions import Sessions
from fleetward.access.tables import authorities, keys
from fleetward.defaults import ADMIN_KEY_FILE, AUTHORITY_FILE
from fleetward.errors import Conflict, Invalid, Unauthenticated
from fleetward.fleet import Fleet
from fleetward.settings import Settings
from fleetward.storage import Service, Storage, Transaction
from fleetward.storage.secrets import write_private

#: Generated secrets are longer. One that an operator chose may be short enough to guess.
UNGUESSABLE_LENGTH = 32


class Access(Service):
    def __init__(self, storage: Storage, settings: Settings, fleet: Fleet) -> None:
        self._storage = storage
        self._fleet = fleet
        self._holders = holders = Holders(storage)
        self._guessing = Guessing(storage)
        self.keys = Keys(storage, holders)
        self.users = users.Users(storage, holders, self._guessing)
        self.sessions = Sessions(storage)
        storage.state.run(lambda tx: self._add_first_key(tx, settings))
        if storage.shared and not (storage.folder / AUTHORITY_FILE).exists():
            self._copy_first_key()
        self.authority = Authority(storage)
        (storage.folder / AUTHORITY_FILE).write_text(self.authority.pem)
        self.certificates = certificates.Certificates(storage, holders, self.authority)
        fleet.on_delete(lambda tx, _, names: self.revoke_devices(tx, names))

    def start(self) -> None:
        self._storage.worker("expired-keys", self.keys.drop_expired, 1)

    def authenticate(self, user: str, password: str) -> Principal:
        """Checks a key's id and secret. Raises Unauthenticated."""
        return self.check_key(user, password, lambda secret: secret)

    def authenticate_token(self, token: str) -> Principal:
        """Checks `ID:SECRET`."""
        user, _, password = token.partition(":")
        return self.authenticate(user, password)

    def authenticate_certificate(self, der: bytes) -> Principal:
        return self.certificates.holder(hashlib.sha256(der).hexdigest()).principal

    def authenticate_session(self, token: str) -> Principal:
        return self.principal_of(self.sessions.holder(token))

    def check_key(self, key: str, proof: str, prove: Callable[[str], str]) -> Principal:
        """Checks that `proof` is what `prove` makes of the key's secret, such as a signature."""
        if ":" in key:  # such ids are users' and certificates'
            raise Unauthenticated(WRONG)
        principal, secret, _ = self.keys.holder(key)
        guessable = len(secret) < UNGUESSABLE_LENGTH
        if guessable:
            self._guessing.check(key)
        if not hmac.compare_digest(prove(secret).encode(), proof.encode(errors="replace")):
            if guessable:
                self._guessing.failed(key, proof)
            raise Unauthenticated(WRONG, key=key)
        return principal

    def principal_of(self, credential: str) -> Principal:
        """Who holds a credential now."""
        if credential.startswith(certificates.PREFIX):
            return self.certificates.holder(credential.removeprefix(certificates.PREFIX)).principal
        if credential.startswith(users.PREFIX):
            return self.users.holder(credential.removeprefix(users.PREFIX)).principal
        return self.keys.holder(credential).principal

    def on_revoke(self, callback: Callable[[str], object]) -> None:
        """`callback(credential)` runs on any thread once a credential no longer holds as it did."""
        self._holders.listen(callback)

    def issue_key(self, tx: Transaction, name: str, role: Role, device: str | None = None) -> str:
        """Returns `ID:SECRET`."""
        return add_key(tx, self._storage.secrets, name=name, role=role, device=device)

    def issue_device_token(self, tx: Transaction, device: str) -> str:
        """Returns `ID:SECRET`, which acts for that device alone."""
        return self.issue_key(tx, device, Role.DEVICE, device)

    def claim_device(self, tx: Transaction, provisioner: Principal, device: str) -> None:
        """Spends a use of a provisioning token on a name that has no credential, and registers the name."""
        self.keys.spend(tx, provisioner.credential)
        self._fleet.devices.ensure(tx, [device])
        if self.keys.find(tx, device, limit=1) or self.certificates.find(tx, device, limit=1):
            raise Conflict(f"{device!r} has a credential already; an operator must revoke it first")

    def revoke_devices(self, tx: Transaction, names: list[str]) -> None:
        """Revokes all tokens and certificates of these devices."""
        self.keys.revoke_devices(tx, names)
        self.certificates.revoke_devices(tx, names)

    def _add_first_key(self, tx: Transaction, settings: Settings) -> None:
        # Only a new server has no authority yet. A key that was revoked must not return with a restart.
        if tx.execute(select(authorities.c.id)).first() or self.keys.find(tx, limit=1):
            return
        given = settings.admin_key.get_secret_value() if settings.admin_key else None
        if given and not all(given.partition(":")):
            raise Invalid("FLEETWARD_ADMIN_KEY must look like ID:SECRET")
        token = add_key(tx, self._storage.secrets, given, name="admin", role=Role.ADMIN)
        write_private(self._storage.folder / ADMIN_KEY_FILE, token + "\n")

    def _copy_first_key(self) -> None:
        """Any node may have been the one that made it, and commands must work beside each."""
        first = select(keys.c.id, keys.c.secret).where(keys.c.name == "admin", keys.c.role == Role.ADMIN)
        with self._storage.state.read() as db:
            for key, secret in db.execute(first.order_by(keys.c.created_at).limit(1)):
                token = f"{key}:{self._storage.secrets.decrypt(secret)}"
                write_private(self._storage.folder / ADMIN_KEY_FILE, token + "\n")
