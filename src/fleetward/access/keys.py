"""Keys of the form `ID:SECRET`: API keys, device tokens and provisioning tokens, told apart by role."""

import secrets
from typing import Annotated, Literal

from pydantic import Field
from sqlalchemy import ColumnElement, bindparam, delete, insert, select, update

from fleetward.access.holders import Holder, Holders
from fleetward.access.principal import Principal, Role
from fleetward.access.tables import keys
from fleetward.errors import Forbidden, NotFound
from fleetward.fleet import Lookup
from fleetward.storage import Prepared, Reader, Storage, Transaction
from fleetward.storage.secrets import Secrets
from fleetward.times import DAY, SECOND
from fleetward.values import Instant, Seconds, Value

PROVISIONING_LIFETIME = DAY

Label = Annotated[str, Field(min_length=1, max_length=128, pattern=r"^[^\x00-\x1f\x7f]*$")]

_READ = Prepared(
    select(keys.c.name, keys.c.role, keys.c.device, keys.c.secret, keys.c.expires_at).where(
        keys.c.id == bindparam("id")
    )
)
_DELETE_OF_DEVICES = Lookup(delete(keys).returning(keys.c.id), keys.c.device)


class NewKey(Value):
    name: Label
    role: Literal[Role.INGEST, Role.VIEWER, Role.OPERATOR, Role.ADMIN, Role.PROVISION]
    expires_in: Annotated[Seconds, Field(gt=0)] | None = Field(
        None, description="By default never, or a day for a provisioning token."
    )
    uses: int = Field(1, ge=1, le=10**8, description="How many devices a provisioning token may provision.")


class Key(Value):
    id: str
    name: str
    role: Role
    device: str | None
    created_at: Instant
    expires_at: Instant | None
    uses_left: int | None


def add_key(tx: Transaction, cipher: Secrets, token: str | None = None, **columns: object) -> str:
    """Returns `ID:SECRET`, which is random unless `token` gives it."""
    token = token or f"FW{secrets.token_hex(9).upper()}:{secrets.token_hex(20)}"
    key, _, secret = token.partition(":")
    tx.execute(insert(keys), {"id": key, "secret": cipher.encrypt(secret), "created_at": tx.now, **columns})
    return token


class Keys:
    def __init__(self, storage: Storage, holders: Holders) -> None:
        self._storage = storage
        self._holders = holders

    def holder(self, key: str) -> Holder:
        return self._holders.find(key, self._read)

    def create(self, tx: Transaction, new: NewKey) -> str:
        provisions = new.role == Role.PROVISION
        by_default = PROVISIONING_LIFETIME if provisions else None
        lifetime = round(new.expires_in * SECOND) if new.expires_in else by_default
        return add_key(
            tx,
            self._storage.secrets,
            name=new.name,
            role=new.role,
            expires_at=None if lifetime is None else tx.now + lifetime,
            uses_left=new.uses if provisions else None,
        )

    def find(self, db: Reader, device: str | None = None, after: str = "", limit: int = 1000) -> list[Key]:
        """A device's tokens, or without a device all other keys."""
        shown = select(*(keys.c[field] for field in Key.model_fields))
        query = shown.where(keys.c.device == device, keys.c.id > after).order_by(keys.c.id).limit(limit)
        return [Key.model_validate(dict(row)) for row in db.execute(query).mappings()]

    def spend(self, tx: Transaction, key: str) -> None:
        """Takes one use off a provisioning token."""
        spent = (
            update(keys).where(keys.c.id == key, keys.c.uses_left > 0).values(uses_left=keys.c.uses_left - 1)
        )
        if not tx.execute(spent).rowcount:
            raise Forbidden("this provisioning token has been used up")

    def revoke(self, tx: Transaction, key: str, device: str | None = None) -> None:
        """With `device`, only if the key is that device's."""
        if not self._delete(tx, (keys.c.id == key) & (keys.c.device == device if device else True)):
            raise NotFound(f"no key has the id {key!r}")

    def revoke_devices(self, tx: Transaction, names: list[str]) -> None:
        self._holders.revoke(tx, [key for (key,) in _DELETE_OF_DEVICES(tx, names)])

    def drop_expired(self) -> None:
        expired = keys.c.expires_at <= self._storage.clock()
        with self._storage.state.read() as db:
            due = db.execute(select(keys.c.id).where(expired).limit(1)).first()
        if due:
            self._storage.state.run(lambda tx: self._delete(tx, expired))

    def _delete(self, tx: Transaction, which: ColumnElement[bool]) -> int:
        gone = tx.execute(delete(keys).where(which).returning(keys.c.id)).scalars().all()
        self._holders.revoke(tx, gone)
        return len(gone)

    def _read(self, db: Reader, key: str) -> Holder | None:
        for name, role, device, secret, expires_at in db.execute(_READ, {"id": key}).fetchall():
            return Holder(
                Principal(name, Role(role), key, device), self._storage.secrets.decrypt(secret), expires_at
            )
        return None
