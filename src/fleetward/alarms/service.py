from collections.abc import Callable, Iterable, Sequence
from functools import partial

from fleetward.alarms import ledger, outbox
from fleetward.alarms.courier import Courier
from fleetward.alarms.lifecycle import Change, Clear, Raise, Request, Severity, Step
from fleetward.alarms.mutes import Mutes
from fleetward.alarms.routes import Routes
from fleetward.alarms.search import Search
from fleetward.fleet import Fleet
from fleetward.storage import Reader, Service, Storage, Term, Transaction

ALARMS_IN_A_COMMIT = 4_000

Hook = Callable[[Transaction, Iterable[Change]], None]


class Alarms(Service):
    def __init__(self, storage: Storage, fleet: Fleet) -> None:
        self._storage = storage
        self._fleet = fleet
        self._hooks: list[Hook] = [outbox.announce]
        self.search = Search(storage, fleet)
        self.routes = Routes(storage, fleet)
        self.mutes = Mutes(storage, fleet)
        self.courier = Courier(storage, fleet, self.routes, self.mutes)
        fleet.facts.declare(ledger.FACTS, "An open alarm: active, raised, acknowledged, or its severity")
        fleet.on_delete(lambda tx, devices, _: ledger.forget(tx, devices))

    def start(self) -> None:
        self._storage.lead(self._begin)

    def close(self) -> None:
        self.courier.close()

    def on_change(self, hook: Hook) -> None:
        """The hook runs inside the transaction, after the writes. Changes that it skips may never be read."""
        self._hooks.append(hook)

    def apply(self, tx: Transaction, requests: Sequence[Request]) -> list[Change]:
        changes = ledger.apply(tx, self._fleet, requests)
        for hook in self._hooks if changes else ():
            hook(tx, changes)
        return changes

    def recover(self, tx: Transaction, raised: Raise, cleared: Clear | None) -> bool:
        """Records and announces an alarm that was found afterwards, unless it overlaps a recorded one.

        One that was recorded so, and has ended since, is cleared.
        """
        if cleared and self.awaits_recovery(tx, raised):
            return bool(self.apply(tx, [cleared]))
        if ledger.overlaps(tx, raised.device, raised.name, raised.time, cleared.time if cleared else None):
            return False
        if cleared:
            outbox.announce(tx, ledger.add_past(tx, raised, cleared))
        else:
            self.apply(tx, [raised])
        return True

    def awaits_recovery(self, db: Reader, raised: Raise) -> bool:
        """Whether this alarm is open, and nothing has raised it again that would go on to clear it."""
        return any(
            alarm.delayed and alarm.raised_at == alarm.last_raised_at == raised.time
            for alarm in ledger.open_alarms(db, raised.name, [raised.device])
        )

    def attend(self, ids: Sequence[int], step: Step, by: str, note: str = "") -> int:
        """An operator acknowledges or clears these alarms. Returns how many changed."""

        def change(tx: Transaction, part: Sequence[int]) -> int:
            changed = ledger.attend(tx, self._fleet, part, step, by, note)
            for hook in self._hooks if changed else ():
                hook(tx, (Change(alarm, step, tx.now, by, note) for alarm in ledger.by_id(tx, changed)))
            return len(changed)

        parts = (ids[start : start + ALARMS_IN_A_COMMIT] for start in range(0, len(ids), ALARMS_IN_A_COMMIT))
        return sum(self._storage.state.run(partial(change, part=part)) for part in parts)

    def notify(
        self,
        tx: Transaction,
        title: str,
        body: str,
        severity: Severity = Severity.MAJOR,
        *,
        device: int | None = None,
        route: str | None = None,
        time: int | None = None,
    ) -> None:
        """Sends a message that is not an alarm: to the named route, or else to each whose rules admit it."""
        outbox.post(tx, title, body, severity, device, route, tx.now if time is None else time)

    def _begin(self, term: Term) -> None:
        term.worker("notifications", self._step, 0.5)
        # The next coordinator would send again what is on its way.
        term.on_end(self.courier.finish)

    def _step(self) -> None:
        self.courier.step()
        self.mutes.sweep()
