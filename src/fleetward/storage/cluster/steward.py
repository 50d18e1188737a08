"""Takes the leases that are this node's share, and hands over those that are not."""

import logging
import threading
from collections.abc import Callable, Iterable, Mapping

from fleetward.errors import Unavailable
from fleetward.storage import leases
from fleetward.storage.cluster.shares import share_out
from fleetward.storage.sql import Transaction
from fleetward.storage.state import State
from fleetward.storage.terms import Leadership

logger = logging.getLogger(__name__)

#: Seconds before a lease whose work could not begin is given up, and so tried again.
RETRY_DELAY = 2.0


class Steward:
    """Each lease has a thread for as long as it is held, so that slow work on one delays no other."""

    def __init__(
        self,
        node: int,
        state: State,
        leadership: Leadership,
        catch_up: Callable[[], None],
        moved: Callable[[], None],
    ) -> None:
        self._node = node
        self._state = state
        self._leadership = leadership
        self._catch_up = catch_up
        self._moved = moved
        self._tenures: dict[str, tuple[threading.Thread, threading.Event]] = {}
        self._lock = threading.Lock()
        self._stopped = False

    def follow(self, holders: Mapping[str, int], takers: Iterable[int]) -> None:
        shares = share_out(holders, takers)
        with self._lock:
            for name in leases.NAMES:
                thread, over = self._tenures.get(name, (None, None))
                if thread and over and thread.is_alive():
                    if shares.get(name) != self._node:
                        over.set()
                # One that it holds without a thread is left from a release that failed.
                elif not self._stopped and holders.get(name, shares.get(name)) == self._node:
                    over = threading.Event()
                    thread = threading.Thread(target=self._hold, args=[name, over], name=name, daemon=True)
                    self._tenures[name] = thread, over
                    thread.start()

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
        for _, over in self._tenures.values():
            over.set()
        for thread, _ in self._tenures.values():
            thread.join()

    def _hold(self, name: str, over: threading.Event) -> None:
        def take(tx: Transaction) -> list[leases.Lease]:
            free = leases.holders(tx).get(name, self._node) == self._node
            return leases.take(tx, self._node, [name]) if free else []

        try:
            for lease in self._state.run(take):
                self._serve(lease, over)
                self._state.run(lease.release)
                self._moved()
        except Unavailable as error:
            logger.warning("cannot move the lease %s: %s", name, error.message)

    def _serve(self, lease: leases.Lease, over: threading.Event) -> None:
        try:
            self._catch_up()
            self._leadership.gain(lease)
        except Exception:
            logger.exception("cannot begin the work of %s", lease.name)
            over.wait(RETRY_DELAY)
            return
        logger.info("node %d leads %s", self._node, lease.name)
        self._moved()
        over.wait()
        self._leadership.lose(lease.name)
