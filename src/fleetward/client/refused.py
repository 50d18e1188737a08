from collections.abc import Sequence
from typing import Any

from fleetward.client.connection import Area, path


class Refused(Area):
    """Lists come a page at a time: pass a page's `next` as `after`."""

    def devices(self, after: str | None = None, limit: int | None = None) -> Any:
        return self._call("GET", "/refused/devices", {"after": after, "limit": limit})

    def messages(self, device: str | None = None, after: int | None = None, limit: int | None = None) -> Any:
        return self._call("GET", "/refused", {"device": device, "after": after, "limit": limit})

    def get(self, message_id: int) -> Any:
        return self._call("GET", path("refused", message_id))

    def replay(self, device: str | None = None, ids: Sequence[int] | None = None) -> Any:
        """With neither argument, every message."""
        return self._call("POST", "/refused/replay", json={"device": device, "ids": ids})

    def discard(self, device: str | None = None, ids: Sequence[int] | None = None) -> Any:
        """With neither argument, every message. Returns how many there were."""
        return self._call("POST", "/refused/discard", json={"device": device, "ids": ids})["discarded"]
