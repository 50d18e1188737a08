"""What earlier imports brought, so that a later one can tell a change on AWS from one on the server."""

import json
from pathlib import Path
from typing import Any

import platformdirs

from fleetward.aws_account.plan import digest
from fleetward.errors import Invalid


class Ledger:
    """Entries are tied to the server's own records, so a server that was reset starts afresh."""

    def __init__(self, file: Path) -> None:
        self.file = file
        try:
            self._entries: dict[str, dict[str, Any]] = json.loads(file.read_bytes()) if file.exists() else {}
        except (OSError, ValueError) as error:
            raise Invalid(f"cannot read {file}: {error}; delete it to compare everything afresh") from None

    @classmethod
    def between(cls, account: str, server: str) -> "Ledger":
        return cls(platformdirs.user_state_path("fleetward") / f"aws-import-{digest([account, server])}.json")

    def of(self, kind: str, record: dict[str, Any]) -> dict[str, Any]:
        """The notes, to read and to change, on a device, type or group as the server gives it."""
        return self._entries.setdefault(f"{kind}/{record['name']}/{record['created_at']}", {})

    def save(self) -> None:
        self.file.parent.mkdir(parents=True, exist_ok=True)
        draft = self.file.with_suffix(".new")
        draft.write_text(json.dumps(self._entries))
        draft.replace(self.file)
