import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fleetward.client.connection import Area, path
from fleetward.client.saving import save
from fleetward.errors import Invalid


class Artifacts(Area):
    """A `reference` is a SHA-256 or its first 8 or more digits, `part:version`, or a file name."""

    def upload(
        self,
        file: str | Path,
        version: str | None = None,
        device_types: Sequence[str] = (),
        part: str | None = None,
        signature: str | None = None,
    ) -> Any:
        """`signature` is base64 of one made by a trusted offline key; without it the server signs."""
        file = Path(file)
        details = {
            "filename": file.name,
            "version": version,
            "device_types": [device_types] if isinstance(device_types, str) else list(device_types),
            "part": part,
            "signature": signature,
            "sha256": sha256_of(file),
        }
        with file.open("rb") as content:
            chunks = iter(lambda: content.read(2**20), b"")
            size = {"Content-Length": str(file.stat().st_size)}
            return self._call("POST", "/artifacts", details, content=chunks, headers=size)

    def get(self, reference: str) -> Any:
        return self._call("GET", path("artifacts", reference))

    def edit(self, reference: str, **changes: Any) -> Any:
        """Changes `filename`, `part`, `version` or `device_types`, until a rollout has used the artifact."""
        return self._call("PATCH", path("artifacts", reference), json=changes)

    def delete(self, reference: str) -> None:
        self._call("DELETE", path("artifacts", reference))

    def download(self, reference: str, file: str | Path) -> None:
        with self._connection.stream("GET", path("artifacts", reference, "content")) as response:
            save(response.iter_bytes(), file)

    def signing_keys(self) -> Any:
        return self._call("GET", "/signing-keys")

    def trust(self, name: str, public_key: str) -> Any:
        """Accepts signatures made by the private half of this PEM key, which the server never sees."""
        return self._call("POST", "/signing-keys", json={"name": name, "public_key": public_key})

    def distrust(self, name: str) -> None:
        self._call("DELETE", path("signing-keys", name))

    def list(self) -> Any:
        """Newest first."""
        return self._call("GET", "/artifacts")


def sha256_of(file: Path) -> str:
    try:
        with file.open("rb") as content:
            return hashlib.file_digest(content, "sha256").hexdigest()
    except OSError as error:
        raise Invalid(f"cannot read {file}: {error.strerror}") from None
