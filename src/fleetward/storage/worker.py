"""Background work: a step that repeats on its own thread."""

import logging
import threading
import time
from collections.abc import Callable
from contextvars import Context

from fleetward.errors import Unavailable

logger = logging.getLogger(__name__)

#: Seconds between tries of a step that fails.
RETRY_DELAY = 1.0

Step = Callable[[], object]


class Worker:
    """Runs `step` every `interval` seconds, when woken, and again at once for as long as it returns True."""

    def __init__(
        self,
        name: str,
        step: Step,
        interval: float | None,
        failing_since: dict[str, float] | None = None,
        context: Context | None = None,
    ) -> None:
        """For as long as steps fail, `failing_since[name]` is the monotonic time of the first that did."""
        self._name = name
        self._step = step
        self._interval = interval
        self._failing_since = {} if failing_since is None else failing_since
        self._woken = threading.Event()
        self._stopped = threading.Event()
        context = Context() if context is None else context
        self._thread = threading.Thread(target=context.run, args=[self._repeat], name=name, daemon=True)
        self._thread.start()

    def wake(self) -> None:
        if not self._woken.is_set():
            self._woken.set()

    def stop(self) -> None:
        """Begins no further step."""
        self._stopped.set()
        self._woken.set()

    def close(self) -> None:
        """Waits for a step that is under way."""
        self.stop()
        self._thread.join()
        self._failing_since.pop(self._name, None)

    def _repeat(self) -> None:
        while True:
            self._woken.clear()
            if self._stopped.is_set():
                return
            try:
                again = self._step() is True
            except Exception as error:
                self._report(error)
                self._stopped.wait(RETRY_DELAY)
                continue
            self._failing_since.pop(self._name, None)
            if not again:
                self._woken.wait(self._interval)

    def _report(self, error: Exception) -> None:
        # While an engine is down every worker fails each second, and for the same reason.
        if not isinstance(error, Unavailable):
            logger.exception("%s failed, and will try again", self._name)
        elif self._name not in self._failing_since:
            logger.error("%s failed, and will try again: %s", self._name, error.message)
        self._failing_since.setdefault(self._name, time.monotonic())
