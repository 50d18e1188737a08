"""Empties the outbox: gathers what is due into one message for each route, sends it, and retries."""

import logging
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from typing import Any

from sqlalchemy import func, select, update

from fleetward import times
from fleetward.alarms import outbox
from fleetward.alarms.digest import Notice, compose
from fleetward.alarms.lifecycle import Severity, Status
from fleetward.alarms.mutes import Mutes
from fleetward.alarms.outbox import Item, Reason
from fleetward.alarms.routes import Routes, stored_routes
from fleetward.alarms.tables import alarms, routes
from fleetward.alarms.tables import outbox as waiting
from fleetward.alarms.values import Scope, StoredRoute
from fleetward.errors import FleetwardError
from fleetward.fleet import Fleet
from fleetward.storage import Prepared, Storage, Transaction

log = logging.getLogger(__name__)

FIRST_RETRY = 2 * times.SECOND
LONGEST_RETRY = 5 * times.MINUTE
#: A storm that never has a lull is sent after this many of the route's `gather` periods.
LONGEST_GATHER = 12
_NOTICES_IN_A_DIGEST = 100_000
_SENDERS = 8

_NEXT_DUE = Prepared(
    select(
        routes.c.name,
        routes.c.retry_at,
        select(func.min(waiting.c.due)).where(waiting.c.route == routes.c.name).scalar_subquery(),
    )
)


class Courier:
    def __init__(self, storage: Storage, fleet: Fleet, routes: Routes, mutes: Mutes) -> None:
        self._storage = storage
        self._fleet = fleet
        self._routes = routes
        self._mutes = mutes
        # Routes are sent side by side, so that one that hangs delays no other.
        self._senders = ThreadPoolExecutor(_SENDERS, "notify")
        self._sending: dict[str, Future[None]] = {}

    def step(self) -> list[Future[None]]:
        """Returns the deliveries that it began."""
        now = self._storage.clock()
        self._sending = {name: job for name, job in self._sending.items() if not job.done()}
        with self._storage.state.read() as db:
            names = {
                name
                for name, retry_at, due in db.execute(_NEXT_DUE)
                if due is not None and max(due, retry_at or 0) <= now and name not in self._sending
            }
            ready = [route for route in stored_routes(db) if route.name in names] if names else []
        begun = {route.name: self._senders.submit(self._attempt, route, now) for route in ready}
        self._sending |= begun
        return list(begun.values())

    def finish(self) -> None:
        """Waits for the deliveries that have begun."""
        wait([job for job in self._sending.values() if not job.cancel()])

    def close(self) -> None:
        self._senders.shutdown(cancel_futures=True)

    def _attempt(self, route: StoredRoute, now: int) -> None:
        try:
            self._deliver(route, now)
        except Exception as error:
            if isinstance(error, FleetwardError):
                log.warning(
                    "the notification route %s failed, and will be tried again: %s", route.name, error
                )
            else:
                log.exception("the notification route %s failed, and will be tried again", route.name)
            self._storage.state.run(partial(_failed, route=route.name, cause=str(error)))

    def _deliver(self, route: StoredRoute, now: int) -> None:
        due = self._sift(route, now)
        if not due:
            return
        self._storage.catch_up()  # for the names of new devices
        lull = times.parse_duration(route.gather)
        arrivals = [item.due for item in due.values()]
        if now < min(max(arrivals) + lull, min(arrivals) + LONGEST_GATHER * lull):
            return
        self._routes.send(route.name, compose([self._notice(item) for item in due.values()]))
        self._storage.state.run(partial(_sent, route=route, items=due))

    def _sift(self, route: StoredRoute, now: int) -> dict[int, Item]:
        """Returns what is to be sent. It drops what the route does not want, and puts off what is muted."""
        query = (
            select(waiting, alarms.c.status)
            .outerjoin_from(waiting, alarms, alarms.c.id == waiting.c.alarm)
            .where(waiting.c.route == route.name, waiting.c.due <= now)
            .order_by(waiting.c.due)
            .limit(_NOTICES_IN_A_DIGEST)
        )
        with self._storage.state.read() as db:
            rows: list[Any] = list(db.execute(query))
        wanted = self._covers(route)
        mutes = [
            (mute.until, self._covers(mute))
            for mute in self._mutes.all()
            if not mute.routes or route.name in mute.routes
        ]
        due, unwanted, postponed = {}, [], []
        for item_id, *values, status in rows:
            item = Item(*values)
            # Only an alarm that still needs someone is worth a reminder, or a word after a mute.
            needs_someone = status == Status.RAISED
            moot = (item.reason == Reason.REMINDER or item.muted) and not needs_someone
            if moot or not (item.reason == Reason.ADDRESSED or wanted(item)):
                unwanted.append(item_id)
            elif until := max((until for until, covers in mutes if covers(item)), default=0):
                unwanted.append(item_id)
                if needs_someone:
                    postponed.append(item._replace(due=until, muted=True))
            else:
                due[item_id] = item
        if unwanted:
            self._storage.state.run(partial(_replace, ids=unwanted, items=postponed))
        return due

    def _covers(self, scope: Scope) -> Callable[[Item], bool]:
        devices = self._fleet.selections.resolve(scope.devices) if scope.devices else None

        def covers(item: Item) -> bool:
            if devices is not None and (item.device is None or item.device not in devices):
                return False
            return not scope.alarms or (item.alarm is not None and item.name in scope.alarms)

        return covers

    def _notice(self, item: Item) -> Notice:
        return Notice(
            topic=item.name if item.alarm is None else f"{item.name} {item.reason}",
            body=item.body,
            severity=Severity(item.severity),
            time=item.time,
            device=None if item.device is None else self._fleet.names.name_of(item.device),
            good_news=item.reason == Reason.CLEARED,
        )


def _replace(tx: Transaction, ids: list[int], items: list[Item]) -> None:
    outbox.remove(tx, ids)
    outbox.add(tx, items)


def _sent(tx: Transaction, route: StoredRoute, items: dict[int, Item]) -> None:
    reminders = [item for item in items.values() if item.reason == Reason.REMINDER]
    _replace(
        tx, list(items), [later for item in reminders if (later := outbox.next_reminder(route, item, tx.now))]
    )
    state = {"sent": routes.c.sent + 1, "sent_at": tx.now, "failures": 0, "error": None, "retry_at": None}
    tx.execute(update(routes).where(routes.c.name == route.name).values(state))


def _failed(tx: Transaction, route: str, cause: str) -> None:
    for (failures,) in list(tx.execute(select(routes.c.failures).where(routes.c.name == route))):
        retry_at = tx.now + min(FIRST_RETRY << min(failures, 16), LONGEST_RETRY)
        state = {"failures": failures + 1, "error": cause, "retry_at": retry_at}
        tx.execute(update(routes).where(routes.c.name == route).values(state))
