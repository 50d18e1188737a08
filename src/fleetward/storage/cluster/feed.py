"""The feed of a node that shares its log with others."""

import time
from collections.abc import Callable

from fleetward.storage.bus import Bus
from fleetward.storage.channels import Channels
from fleetward.storage.feed import Feed, Origin
from fleetward.storage.postgres_log import PostgresLog
from fleetward.storage.state import State
from fleetward.storage.worker import Worker
from fleetward.times import Clock

_HEADS = "log heads"
#: Seconds between two messages about the heads. Each makes every other node read from the database.
NEWS_INTERVAL = 0.05


class SharedFeed(Feed):
    def __init__(
        self,
        log: PostgresLog,
        state: State,
        clock: Clock,
        channels: Channels,
        bus: Bus,
        outages: Callable[[], dict[str, str]],
    ) -> None:
        self._shared = log
        self._bus = bus
        self._outages = outages
        super().__init__(log, state, clock, channels)
        self._news = Worker("log-news", self._tell_heads, None)
        bus.subscribe(_HEADS, self.note_heads)

    def catch_up(self) -> None:
        self.note_heads(self.log.heads())

    def note_heads(self, heads: list[int]) -> None:
        with self._changed:
            known = self._heads
            self._heads = list(map(max, known, heads))
        if self._heads != known:
            super()._appended()

    def close(self) -> None:
        super().close()
        self._news.close()

    def _refusal(self, origin: Origin) -> str | None:
        # Ticks are refused along with devices, so that an outage does not count as their silence.
        outages = {} if origin == Origin.MODEL else self._outages()
        return super()._refusal(origin) or next(iter(outages.values()), None)

    def _append(self, records: list[tuple[int, bytes]], arrival: int) -> list[tuple[int, int]]:
        return self._shared.append_stamped(records, arrival)

    def _appended(self) -> None:
        self._news.wake()
        super()._appended()

    def _tell_heads(self) -> None:
        self._bus.tell_others(_HEADS, self.heads())
        time.sleep(NEWS_INTERVAL)
