"""Spreads the pieces of a long job over local threads, or over a Dask cluster."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, TypeVar

from fleetward.errors import Unavailable
from fleetward.storage.engines import needing_cluster_extra

Item = TypeVar("Item")
Result = TypeVar("Result")

#: Seconds for which a Dask scheduler may take to answer.
CONNECT_TIMEOUT = 10


class Fanout:
    def __init__(self, dask: str | None) -> None:
        self.remote = dask is not None
        self._address = dask
        self._client: Any = None
        self._lock = threading.Lock()
        if self.remote:
            with needing_cluster_extra("--dask"):
                import distributed  # noqa: F401

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None
    ) -> Iterator[Result]:
        """Results come in order, and few are made ahead. Dask repeats the work of a worker that dies."""
        pending: deque[Any] = deque()
        with ExitStack() as stack:
            if self.remote:
                client = self._connect()
                if not (width := sum(client.nthreads().values())):
                    raise Unavailable(f"the Dask cluster at {self._address} has no workers")
                submit: Callable[[Item], Any] = lambda item: client.submit(function, item, pure=False)  # noqa: E731
            else:
                width = threads or os.cpu_count() or 1
                pool = stack.enter_context(ThreadPoolExecutor(width, "fanout"))
                submit = lambda item: pool.submit(function, item)  # noqa: E731
            stack.callback(lambda: [future.cancel() for future in pending])
            for item in items:
                pending.append(submit(item))
                if len(pending) > width:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()

    def close(self) -> None:
        if self._client:
            self._client.close()

    def _connect(self) -> Any:
        from distributed import Client

        with self._lock:
            if self._client is None or self._client.status != "running":
                self.close()
                try:
                    self._client = Client(self._address, timeout=CONNECT_TIMEOUT, set_as_default=False)
                except OSError as error:
                    raise Unavailable(f"cannot reach Dask at {self._address}: {error}") from None
            return self._client
