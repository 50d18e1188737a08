"""Background work: a step that repeats on its own thread, with every commit fenced by a lease."""

import logging
import threading
from collections.abc import Callable

from fleetward.storage.leases import Lease
from fleetward.storage.state import State

logger = logging.getLogger(__name__)

#: Seconds between tries of a step that fails.
RETRY_DELAY = 1.0


class Worker:
    """Runs `step` every `interval` seconds, when woken, and again at once for as long as it returns True."""

    def __init__(self, state: State, lease: Lease, step: Callable[[], object], interval: float) -> None:
        self._state = state
        self._lease = lease
        self._step = step
        self._interval = interval
        self._woken = threading.Event()
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._repeat, name=lease.name, daemon=True)
        self._thread.start()

    def wake(self) -> None:
        if not self._woken.is_set():
            self._woken.set()

    def close(self) -> None:
        """Waits for a step that is under way."""
        self._stopped.set()
        self._woken.set()
        self._thread.join()

    def _repeat(self) -> None:
        self._state.fence.set(self._lease.check)
        while not self._stopped.is_set():
            self._woken.clear()
            try:
                again = self._step() is True
            except Exception:
                logger.exception("%s failed, and will try again", self._lease.name)
                self._stopped.wait(RETRY_DELAY)
                continue
            if not again and not self._stopped.is_set():
                self._woken.wait(self._interval)
