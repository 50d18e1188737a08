"""Which series have changed, on this node and on the others."""

import threading
from collections import deque
from collections.abc import Callable
from itertools import islice

from fleetward.storage import Storage
from fleetward.telemetry.sources import Wanted
from fleetward.telemetry.tiers import BEGINNING

#: Hears that some series (None for any) may have changed, from an instant on. It must be quick.
Listener = Callable[[Wanted | None, int], None]
_Change = tuple[Wanted | None, int]

_REMEMBERED = 512


class Changes:
    """A node that has viewers asks the others, which count their changes. So none is lost with a message."""

    def __init__(self, storage: Storage, read_log: Callable[[], object]) -> None:
        self._storage, self._read_log = storage, read_log
        self._listeners: list[Listener] = []
        self._recent: deque[_Change] = deque(maxlen=_REMEMBERED if storage.shared else 0)
        self._count = 0
        self._lock = threading.Lock()
        self._heard: dict[int, int] = {}
        self._remote = storage.remote("telemetry-changes", self._since)

    def listen(self, listener: Listener) -> None:
        self._listeners.append(listener)

    def note(self, changed: Wanted | None, start: int) -> None:
        with self._lock:
            self._recent.append((changed, start))
            self._count += 1
        self._tell(changed, start)

    def gather(self) -> None:
        """Has the listeners hear of all changes so far. For one thread at a time."""
        answers = self._remote.everywhere(self._storage.node, self._heard)
        self._heard = {node: count for node, count, _ in answers}
        for _, _, changes in answers:
            for change in changes:
                self._tell(*change)

    def _since(self, asker: int, heard: dict[int, int]) -> tuple[int, int, list[_Change]]:
        self._read_log()
        node = self._storage.node
        with self._lock:
            missed = 0 if node == asker else self._count - heard.get(node, 0)
            if missed > len(self._recent):
                return node, self._count, [(None, BEGINNING)]
            return node, self._count, list(islice(reversed(self._recent), missed))

    def _tell(self, changed: Wanted | None, start: int) -> None:
        for listener in self._listeners:
            listener(changed, start)
