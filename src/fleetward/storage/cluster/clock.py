"""One clock for all nodes: PostgreSQL's. So what one node stamps can be ordered against another's."""

from typing import TYPE_CHECKING

from fleetward import times

if TYPE_CHECKING:
    from fleetward.storage.postgres import Statements


class SharedClock:
    def __init__(self, local: times.Clock) -> None:
        self._local = local
        self._offset = 0

    def __call__(self) -> int:
        return self._local() + self._offset

    def set_by(self, database: "Statements") -> None:
        """Moves only as far as the database's answer proves it wrong, so a slow answer moves nothing."""
        asked = times.now()
        [(moment,)] = database.run("SELECT clock_timestamp()")
        theirs = times.from_datetime(moment)
        self._offset = min(max(self._offset, theirs - times.now()), theirs - asked)
