"""Queues notices, in the transaction of their cause, for each route that may want them."""

from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import delete

from fleetward import times
from fleetward.alarms.lifecycle import Change, Severity, Step
from fleetward.alarms.routes import require_route, stored_routes
from fleetward.alarms.tables import outbox
from fleetward.alarms.values import StoredRoute
from fleetward.fleet import among
from fleetward.storage import Transaction


class Reason(StrEnum):
    RAISED = "raised"
    DELAYED = "raised (delayed)"
    ESCALATED = "got worse"
    REACTIVATED = "raised again"
    CLEARED = "cleared"
    REMINDER = "not yet acknowledged"
    MESSAGE = "message"  # not about an alarm
    ADDRESSED = "addressed"  # a message for this route by name, whatever its rules


_REASONS = {
    Step.RAISED: Reason.RAISED,
    Step.ESCALATED: Reason.ESCALATED,
    Step.REACTIVATED: Reason.REACTIVATED,
    Step.CLEARED: Reason.CLEARED,
}


class Item(NamedTuple):
    """A row of the outbox, but for its id. `name` is the alarm's, or the title of a message."""

    route: str
    due: int
    reason: str
    muted: bool
    alarm: int | None
    device: int | None
    name: str
    severity: str
    body: str
    time: int


def add(tx: Transaction, items: Sequence[Item]) -> None:
    if items:
        first = tx.next_id("notifications", len(items))
        tx.insert_rows(outbox, [(first + index, *item) for index, item in enumerate(items)])


def remove(tx: Transaction, ids: Sequence[int]) -> None:
    tx.execute(delete(outbox).where(among(tx, outbox.c.id, ids)))


def announce(tx: Transaction, changes: Iterable[Change]) -> None:
    """A route's selection is applied later, when the notice is sent."""
    routes = [route for route in stored_routes(tx) if route.enabled]
    news = [change for change in changes if change.step in _REASONS] if routes else []
    # Reminders start afresh with each piece of news, so an alarm never has two for one route.
    if renewed := [change.alarm.id for change in news if change.step != Step.RAISED]:
        theirs = among(tx, outbox.c.alarm, renewed)
        tx.execute(delete(outbox).where(theirs, outbox.c.reason == Reason.REMINDER))
    add(tx, [item for route in routes for item in _items(route, news, tx.now)])


def post(
    tx: Transaction,
    title: str,
    body: str,
    severity: Severity,
    device: int | None,
    route: str | None,
    time: int,
) -> None:
    routes = stored_routes(tx) if route is None else [require_route(tx, route)]
    reason = Reason.MESSAGE if route is None else Reason.ADDRESSED
    add(
        tx,
        [
            Item(each.name, tx.now, reason, False, None, device, title, severity, body, time)
            for each in routes
            if each.enabled and (route or severity.rank >= each.severity.rank)
        ],
    )


def next_reminder(route: StoredRoute, item: Item, now: int) -> Item | None:
    if route.repeat is None:
        return None
    return item._replace(due=now + times.parse_duration(route.repeat), reason=Reason.REMINDER, muted=False)


def _items(route: StoredRoute, news: Sequence[Change], now: int) -> Iterator[Item]:
    last = {change.alarm.id: change for change in news}
    for change in news:
        alarm, reason = change.alarm, _REASONS[change.step]
        if alarm.severity.rank < route.severity.rank or (route.alarms and alarm.name not in route.alarms):
            continue
        if reason == Reason.RAISED and alarm.delayed:
            reason = Reason.DELAYED
        body = change.note if reason == Reason.CLEARED else alarm.message
        about = alarm.id, alarm.device, alarm.name, alarm.severity
        item = Item(route.name, now, reason, False, *about, body, change.time)
        if reason != Reason.CLEARED or route.cleared:
            yield item
        if (
            reason != Reason.CLEARED
            and change is last[alarm.id]
            and (later := next_reminder(route, item, now))
        ):
            yield later
