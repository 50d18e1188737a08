"""One fleet, seen from several nodes."""

from contextlib import closing

import pytest

from fleetward.errors import Conflict
from fleetward.fleet import DeviceEdit, Fleet, NewDevice, NewGroup, PresenceChanged, Selection
from tests.cluster.rig import settle
from tests.support import until


class Node:
    def __init__(self, cluster):
        self.storage = cluster.storage(begin=False)
        self.fleet, self.heard = cluster.enter_context(closing(Fleet(self.storage))), []
        self.fleet.listen(self.heard.append)
        self.fleet.start()
        self.storage.begin()

    def run(self, call, *args):
        return self.storage.state.run(lambda tx: call(tx, *args))

    def select(self, selection):
        return set(
            self.fleet.names.names_of(self.fleet.selections.resolve(Selection.model_validate(selection)))
        )

    def connected(self):
        return self.select("connectivity.connected:true")

    def presence_events(self):
        self.storage.catch_up()
        changes = [change for change in self.heard if isinstance(change, PresenceChanged)]
        return [(event.device, event.connected) for change in changes for event in change.events]


@pytest.fixture
def both(cluster):
    nodes = Node(cluster), Node(cluster)
    settle(*(node.storage for node in nodes))
    return nodes


def test_what_one_node_commits_is_at_once_in_the_answers_of_the_other(both):
    one, other = both
    names = [f"d{number}" for number in range(600)]
    assert other.select("*") == set()
    one.run(one.fleet.devices.put, [NewDevice(name=name, attributes={"site": "lyon"}) for name in names])
    one.run(one.fleet.lists.save, "hold", ["d1", "unborn"])
    one.run(one.fleet.groups.create, NewGroup(name="lyon", query="attributes.site:lyon"))
    selection = {"group": "lyon", "exclude": "hold"}
    assert other.select(selection) == set(names) - {"d1"}

    one.run(one.fleet.devices.update, "d2", DeviceEdit(attributes={"site": "oslo"}))
    one.run(one.fleet.lists.add, "hold", ["d3"])
    one.run(one.fleet.devices.create, NewDevice(name="unborn", attributes={"site": "lyon"}))
    matching = other.run(other.fleet.selections.matching, Selection.model_validate(selection), range(1, 602))
    assert set(other.fleet.names.names_of(matching)) == set(names) - {"d1", "d2", "d3"}
    one.run(one.fleet.shadows.update, "d4", {"reported": {"battery": 3}})
    assert other.select("shadow.reported.battery<20") == {"d4"}

    old = other.fleet.names.require("d0")
    one.run(one.fleet.devices.delete, [old])
    new = one.run(one.fleet.devices.create, NewDevice(name="d0")).id
    other.storage.catch_up()
    assert (other.fleet.names.id_of("d0"), other.fleet.names.name_of(old)) == (new, None)
    assert [type(change) for change in other.heard] == [type(change) for change in one.heard]

    one.run(one.fleet.selections.hold, "rollout r", Selection.model_validate(selection))
    with pytest.raises(Conflict, match="rollout r"):
        other.run(other.fleet.lists.delete, "hold")


def test_a_device_is_connected_while_any_live_node_holds_it(both):
    one, other = both
    moved, left = one.run(one.fleet.devices.ensure, ["moved", "left"])
    for name in ("unregistered", "moved", "left"):
        one.fleet.presence.report(name, True)
    until(lambda: other.connected() == {"moved", "left"})
    other.fleet.presence.report("moved", True)
    until(lambda: len(one.presence_events()) == 3)
    one.fleet.presence.report("moved", False, "taken_over")
    one.fleet.presence.report("left", False, "lost")
    until(lambda: other.connected() == {"moved"})
    [late] = other.run(other.fleet.devices.ensure, ["unregistered"])
    assert one.connected() == {"moved", "unregistered"}
    expected = [(moved, True), (left, True), (moved, True), (left, False), (late, True)]
    assert one.presence_events() == other.presence_events() == expected

    one.fleet.close()
    one.storage.close()
    until(lambda: other.connected() == {"moved"})
    assert other.fleet.presence.get([late])[late].reason == "SERVER_INITIATED_DISCONNECT"
