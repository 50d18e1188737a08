"""The last entries of one partition, in memory, so that consumers which keep up never read the disk."""

from collections import deque
from itertools import islice

from fleetward.storage.entries import Entry

RECENT_ROWS = 200_000
#: An entry's own memory, in rows.
ENTRY_COST = 40


class Recent:
    """Its offsets have no gaps."""

    def __init__(self) -> None:
        self._entries: deque[Entry] = deque()
        self._rows = 0
        self._last = 0

    def add(self, entry: Entry, anew: bool = False) -> None:
        """An entry beyond a gap is left out; or with `anew`, it replaces all the others."""
        if entry.offset <= self._last:
            return
        if self._entries and entry.offset > self._last + 1:
            if not anew:
                return
            self._entries.clear()
            self._rows = 0
        self._entries.append(entry)
        self._last = entry.offset
        self._rows += len(entry.readings) + ENTRY_COST
        while self._rows > RECENT_ROWS:
            self._rows -= len(self._entries.popleft().readings) + ENTRY_COST

    def between(self, after: int, through: int) -> list[Entry] | None:
        """None unless the entry that follows `after` is here."""
        count = self._last - after
        if not 0 < count <= len(self._entries):
            return None
        return list(islice(reversed(self._entries), max(self._last - through, 0), count))[::-1]
