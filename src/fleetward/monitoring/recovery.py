"""Backtests the ranges of late readings, and reports the alarms in them that nobody has heard of.

The live instance will not clear an alarm that it never raised. So a range with one that is still open is
kept, and looked at again.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, cast

from pyroaring import BitMap
from sqlalchemy import bindparam, delete, select, update

from fleetward import times
from fleetward.alarms import Clear, Raise
from fleetward.models import ClearAlarm, Model, RaiseAlarm
from fleetward.monitoring.actions import ACTIONS_IN_A_COMMIT, alarm_request
from fleetward.monitoring.episodes import Episode, Episodes
from fleetward.monitoring.lineup import Lineup
from fleetward.monitoring.replay import Replay, Sources
from fleetward.monitoring.tables import late_ranges as ranges
from fleetward.storage import Prepared, Storage, Transaction

QUIET_FOR = 30 * times.SECOND
LONGEST_WAIT = 60 * times.SECOND
LOOK_BACK = 48 * times.HOUR
#: Blocks without a window remember too, if only their last input.
_LEAST_WARM_UP = 10 * times.MINUTE
_RANGES_IN_A_STEP = 5_000
#: The wait between two looks at a range is its age over this, so an old one costs no more than a new one.
_AGE_PER_WAIT = 100

_DUE = Prepared(
    select(ranges.c.run, ranges.c.device, ranges.c.oldest, ranges.c.newest, ranges.c.last_seen)
    .where((ranges.c.last_seen <= bindparam("quiet")) | (ranges.c.first_seen <= bindparam("overdue")))
    .limit(_RANGES_IN_A_STEP)
)
# A range that has grown in the meantime stays as it is, for another turn.
_UNCHANGED = [ranges.c[name] == bindparam(f"old_{name}") for name in ("run", "device", "last_seen")]
_DONE = Prepared(delete(ranges).where(*_UNCHANGED))
_AGAIN = Prepared(
    update(ranges).where(*_UNCHANGED).values(first_seen=bindparam("seen"), last_seen=bindparam("seen"))
)


class Range(NamedTuple):
    run: int
    device: int
    oldest: int
    newest: int
    last_seen: int


class Recovery:
    def __init__(self, storage: Storage, sources: Sources, lineup: Callable[[], Lineup]) -> None:
        self._storage = storage
        self._sources = sources
        self._lineup = lineup

    def step(self) -> bool:
        now = self._storage.clock()
        with self._storage.state.read() as db:
            rows = db.execute(_DUE, {"quiet": now - QUIET_FOR, "overdue": now - LONGEST_WAIT}).fetchall()
        if rows:
            self._storage.catch_up()
        lineup = self._lineup()
        # Ranges of about the same age are replayed together.
        groups: dict[tuple[int, int], list[Range]] = defaultdict(list)
        for each in map(Range._make, rows):
            groups[each.run, (max(now - each.oldest, 0) // times.HOUR).bit_length()].append(each)
        names = {run: name for name, run in lineup.runs.items()}
        for (run, _), late in groups.items():
            models = lineup.alarming.get(names.get(run, ""))
            found = list(self._missed(models, late, now)) if models else []
            still_open: set[int] = set()
            for start in range(0, len(found), ACTIONS_IN_A_COMMIT):
                part = found[start : start + ACTIONS_IN_A_COMMIT]
                still_open |= self._storage.state.run(partial(self._record, found=part))
            self._storage.state.run(partial(_put_away, late=late, still_open=still_open))
        return len(rows) == _RANGES_IN_A_STEP

    def _missed(self, models: list[Model], late: list[Range], now: int) -> Iterator[Episode]:
        memory = sum(model.warm_up for model in models)
        spans = {
            each.device: (max(each.oldest, now - LOOK_BACK), each.newest + memory)
            for each in late
            if each.newest >= now - LOOK_BACK
        }
        if not spans:
            return
        start = min(oldest for oldest, _ in spans.values()) - memory - _LEAST_WARM_UP
        replay = Replay(self._sources, models, start, now, BitMap(spans))
        for share in replay.shares():
            episodes = Episodes()
            found: list[Episode] = []
            for stretch in replay.run(share):
                alarms = (
                    each for each in stretch.effects.actions if isinstance(each, RaiseAlarm | ClearAlarm)
                )
                found += filter(None, map(episodes.add, alarms))
            for episode in (*found, *episodes.open.values()):
                oldest, newest = spans.get(episode.raised.trigger, (0, -1))
                if oldest <= episode.raised.evaluated <= newest:
                    yield episode

    def _record(self, tx: Transaction, found: list[Episode]) -> set[int]:
        """Returns the devices that need another look."""
        alarms, still_open = self._sources.alarms, set()
        for episode in found:
            raised = cast(Raise, alarm_request(episode.raised, delayed=True))
            cleared = cast(Clear, alarm_request(episode.cleared, delayed=True)) if episode.cleared else None
            alarms.recover(tx, raised, cleared)
            if not cleared and alarms.awaits_recovery(tx, raised):
                still_open.add(episode.raised.trigger)
        return still_open


def _put_away(tx: Transaction, late: list[Range], still_open: set[int]) -> None:
    for each in late:
        key = {"old_run": each.run, "old_device": each.device, "old_last_seen": each.last_seen}
        if each.device in still_open:
            tx.execute(_AGAIN, key | {"seen": tx.now + (tx.now - each.oldest) // _AGE_PER_WAIT})
        else:
            tx.execute(_DONE, key)
