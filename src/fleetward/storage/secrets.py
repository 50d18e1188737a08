"""Encrypts the secrets that must be read back, under a key that is kept outside the database."""

import base64
import hashlib
import os
import pickle
import secrets
from pathlib import Path
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from fleetward.errors import Invalid
from fleetward.storage.objects import sync_folder

KEY_FILE = "secret.key"
MIN_KEY_LENGTH = 16
_NONCE = 12


def write_private(path: Path, text: str) -> None:
    """Replaces a file, whole and durably, with one that only its owner can read."""
    draft = path.with_name(path.name + ".new")
    with open(draft, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    sync_folder(path.parent)


class Secrets:
    def __init__(self, folder: Path, key: str | None) -> None:
        if key is None:
            if not (folder / KEY_FILE).exists():
                write_private(folder / KEY_FILE, secrets.token_urlsafe(32))
            key = (folder / KEY_FILE).read_text().strip()
        if len(key) < MIN_KEY_LENGTH:
            raise Invalid(f"FLEETWARD_SECRET_KEY needs at least {MIN_KEY_LENGTH} characters")
        self._key = hashlib.scrypt(key.encode(), salt=b"fleetward", n=2**13, r=8, p=1, dklen=32)
        self._cipher = Fernet(base64.urlsafe_b64encode(self._key))
        self._seal = AESGCM(self.derive("messages between nodes"))

    def encrypt(self, text: str) -> str:
        return self._cipher.encrypt(text.encode()).decode()

    def decrypt(self, encrypted: str) -> str:
        try:
            return self._cipher.decrypt(encrypted).decode()
        except InvalidToken:
            raise Invalid(
                f"the stored secrets were encrypted under another key; restore {KEY_FILE} in the data "
                "folder, or set FLEETWARD_SECRET_KEY as it was"
            ) from None

    def seal(self, value: object) -> bytes:
        """A value for other nodes, which nobody without the key can read or forge."""
        nonce = os.urandom(_NONCE)
        return nonce + self._seal.encrypt(nonce, pickle.dumps(value, pickle.HIGHEST_PROTOCOL), None)

    def unseal(self, sealed: bytes) -> Any:
        """Raises `InvalidTag`, before anything is unpickled, for what another key or nobody sealed."""
        return pickle.loads(self._seal.decrypt(sealed[:_NONCE], memoryview(sealed)[_NONCE:], None))

    def derive(self, purpose: str) -> bytes:
        """A lasting key for one purpose, such as signing links."""
        return hashlib.blake2b(purpose.encode(), key=self._key, digest_size=32).digest()
