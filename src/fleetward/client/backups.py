"""Takes backups into a folder on this machine."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fleetward.client.connection import Area

KEEP = 7


class Backups(Area):
    def take(self, folder: str | Path, keep: int = KEEP) -> dict[str, Any]:
        """Adds a backup to `folder`, and keeps the newest `keep`. `problems` names what it lacks."""
        from fleetward.operations import frames
        from fleetward.operations.archive import Archive

        def fetch(has: list[str]) -> Iterator[frames.Frame]:
            with self._connection.stream("POST", "/backups", json={"has": has}) as response:
                yield from frames.decode(response.iter_bytes())

        taken = Archive(Path(folder)).add(fetch, keep)
        return {
            "number": taken.number,
            "new_bytes": taken.new_bytes,
            "has_secret_key": taken.backup.has_secret_key,
            "problems": taken.backup.problems,
        }
