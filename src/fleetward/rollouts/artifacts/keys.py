"""The server's own signing key, and the public halves of the keys that operators keep offline."""

from sqlalchemy import delete, insert, or_, select

from fleetward import signatures
from fleetward.errors import AlreadyExists, Conflict, Invalid, NotFound
from fleetward.rollouts.artifacts.tables import signing_keys
from fleetward.rollouts.artifacts.values import SigningKey
from fleetward.storage import Storage, Transaction

SERVER_KEY = "server"


class SigningKeys:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._own = signatures.load_private(
            storage.secrets.decrypt(storage.state.run(self._own_key)).encode()
        )

    def all(self) -> list[SigningKey]:
        with self._storage.state.read() as db:
            rows = db.execute(select(signing_keys).order_by(signing_keys.c.created_at)).all()
        return [
            SigningKey(
                id=row.id,
                name=row.name,
                public_key=row.public_key,
                offline=row.private_key is None,
                created_at=row.created_at,
            )
            for row in rows
        ]

    def trust(self, name: str, pem: str) -> SigningKey:
        key = signatures.load_public(pem.encode())
        self._storage.state.run(lambda tx: _add(tx, name, key, None))
        return next(known for known in self.all() if known.name == name)

    def distrust(self, name: str) -> None:
        if name == SERVER_KEY:
            raise Conflict("the server's own key stays; to distrust it, leave it off your devices")
        forget = delete(signing_keys).where(signing_keys.c.name == name)
        if not name.isprintable() or not self._storage.state.run(lambda tx: tx.execute(forget).rowcount):
            raise NotFound(f"no signing key is named {name!r}")

    def vouch(self, sha256: str, signature: str | None) -> tuple[str, str]:
        """Signs the hash, or checks the signature given. Returns the signature and its key's id."""
        if signature is None:
            return signatures.sign(self._own, sha256), signatures.key_id(self._own.public_key())
        for key in self.all():
            if signatures.is_valid(signatures.load_public(key.public_key.encode()), sha256, signature):
                return signature, key.id
        raise Invalid(
            "the signature is not of this file by a trusted key; sign it with `openssl dgst -sha256 -sign`, "
            "and add the public key with `fleetward artifacts trust`"
        )

    def _own_key(self, tx: Transaction) -> str:
        stored = tx.execute(
            select(signing_keys.c.private_key).where(signing_keys.c.name == SERVER_KEY)
        ).scalar()
        if stored is None:
            key = signatures.generate()
            stored = self._storage.secrets.encrypt(signatures.private_pem(key).decode())
            _add(tx, SERVER_KEY, key.public_key(), stored)
        return str(stored)


def _add(tx: Transaction, name: str, key: signatures.PublicKey, private: str | None) -> None:
    id, pem = signatures.key_id(key), signatures.public_pem(key)
    same = or_(signing_keys.c.id == id, signing_keys.c.name == name)
    if known := tx.execute(select(signing_keys).where(same)).first():
        raise AlreadyExists(
            f"the signing key {known.name!r} has this {'name' if known.name == name else 'key'}"
        )
    tx.execute(
        insert(signing_keys).values(id=id, name=name, public_key=pem, private_key=private, created_at=tx.now)
    )
