"""Who is in the cluster. Each node counts up its row every second, and expels one whose count stands still.

No clocks are compared. A node blames another only for silence that it has itself watched without a break, so
nobody is expelled because the database was down.
"""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from fleetward.storage.nodes import Nodes
from fleetward.storage.postgres import Statements
from fleetward.storage.postgres_log import PostgresLog
from fleetward.storage.state import State

logger = logging.getLogger(__name__)

#: The count of a node that has left, or that was a single server.
LEFT = -1

# A beat need not last, so it waits for no disk and no standby.
_BEAT = f"""
WITH beat AS (
  UPDATE node_beats SET count = %(count)s, takes_leases = %(takes)s, heard = %(heard)s
  WHERE node = %(node)s AND set_config('synchronous_commit', 'off', true) = 'off'
)
SELECT id, session, coalesce(count, {LEFT}), takes_leases, array(SELECT name FROM leases WHERE holder = id)
FROM nodes LEFT JOIN node_beats ON node = id
"""


@dataclass(frozen=True)
class View:
    members: frozenset[int] = frozenset()
    #: Those that are ready for a share of the leases.
    takers: frozenset[int] = frozenset()
    holders: dict[str, int] = field(default_factory=dict)


class Membership:
    def __init__(
        self,
        node: int,
        nodes: Nodes,
        state: State,
        database: Statements,
        log: PostgresLog,
        lease: float,
    ) -> None:
        self.view = View()
        self.takes_leases = False
        #: The monotonic time of the last beat that got through.
        self.beaten_at = time.monotonic()
        self._node = node
        self._nodes = nodes
        self._state = state
        self._database = database
        self._log = log
        self._lease = lease
        self._count = 0
        self._seen: dict[int, tuple[int, float]] = {}

    def beat(self, heard: int, moved: Callable[[], None]) -> View:
        """`heard` is the last announcement that this node has. `moved` is called when a node is removed."""
        seen, self._seen = self._seen, {}  # stays empty if this beat fails
        self._count += 1
        rows = self._write(self._count, heard)
        now = time.monotonic()
        if now - self.beaten_at > self._lease / 2:
            seen = {}
        self.beaten_at = now
        for node, _, count, *_ in rows:
            self._seen[node] = seen[node] if node in seen and seen[node][0] == count else (count, now)
        self.view = View(
            frozenset(node for node, _, count, *_ in rows if count != LEFT),
            frozenset(
                node for node, _, _, takes, _ in rows if (self.takes_leases if node == self._node else takes)
            ),
            {name: node for node, *_, names in rows for name in names},
        )
        # Only a node whose services are built can tidy up after another.
        for node, session, count, *_ in rows if self.takes_leases and self._node in self._seen else ():
            if node != self._node and (count == LEFT or now - self._seen[node][1] > self._lease):
                logger.info("node %d has %s", node, "left" if count == LEFT else "fallen silent")
                self._expel(node, session, moved)
        return self.view

    def leave(self) -> None:
        self.takes_leases = False
        self._write(LEFT, 0)

    def _write(self, count: int, heard: int) -> list[tuple[int, str, int, bool, list[str]]]:
        mine = {"node": self._node, "count": count, "takes": self.takes_leases, "heard": heard}
        return self._database.run(_BEAT, mine)

    def _expel(self, node: int, session: str, moved: Callable[[], None]) -> None:
        # It may have stalled in its turn to write, and would keep the turn for as long as it is connected.
        self._database.disconnect(session)
        self._log.expel(session)
        self._state.submit(partial(self._nodes.remove, node=node)).add_done_callback(lambda _: moved())
