"""A server's dealings with other nodes, for one that has none. `cluster.member` is the other kind."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

from fleetward.storage import leases
from fleetward.storage.bus import Bus
from fleetward.storage.calls import Calls
from fleetward.storage.channels import Channels
from fleetward.storage.feed import Feed
from fleetward.storage.log import Log
from fleetward.storage.nodes import Nodes
from fleetward.storage.sql import Reader, Transaction
from fleetward.storage.state import State
from fleetward.storage.terms import Leadership
from fleetward.times import Clock


@dataclass(frozen=True)
class Footing:
    """What is the same for a single server and a node."""

    session: str
    clock: Clock
    state: State
    log: Log
    nodes: Nodes
    channels: Channels
    leadership: Leadership
    #: Closes, latest first, when the storage does.
    opened: ExitStack


class Company:
    node: int
    bus: Bus
    feed: Feed
    calls: Calls

    def begin(self, expelled: Callable[[], object]) -> None:
        """The services are built. `expelled` is called if the others give this node up."""

    def catch_up(self) -> None: ...

    def outages(self) -> dict[str, str]:
        return {}

    def hold(self, db: Reader) -> None:
        """Tells the others to delete nothing for as long as `db` is open."""

    def held_elsewhere(self) -> bool:
        return False

    def stop(self) -> None:
        """Ends the work that is done under leases."""


class Alone(Company):
    """Takes every lease at once, from whoever had it."""

    def __init__(self, footing: Footing) -> None:
        self._footing = footing

        def join(tx: Transaction) -> list[leases.Lease]:
            self.node = footing.nodes.join(tx, footing.session, None)
            return leases.take(tx, self.node, leases.NAMES)

        for lease in footing.state.run(join):
            footing.leadership.gain(lease)
        footing.state.turns.node = self.node
        self.bus, self.calls = Bus(self.node), Calls(self.node)
        self.feed = Feed(footing.log, footing.state, footing.clock, footing.channels)
        footing.opened.callback(self.feed.close)

    def begin(self, expelled: Callable[[], object]) -> None:
        def remove_earlier(tx: Transaction) -> None:
            for node in sorted(self._footing.nodes.alive(tx) - {self.node}):
                self._footing.nodes.remove(tx, node)

        self._footing.state.run(remove_earlier)

    def stop(self) -> None:
        self._footing.leadership.end_work()
