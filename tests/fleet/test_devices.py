import pytest
from pyroaring import BitMap

from fleetward.errors import AlreadyExists, Conflict, Invalid, NotFound, VersionConflict
from fleetward.fleet import DeviceEdit, Fleet, NewDevice, PresenceChanged, Selection, is_device_name
from tests.support import until


@pytest.mark.parametrize("name", ["", "a/b", "a+", "#", "a\n", "a\0", " a", "a ", "x" * 129, "\ud800"])
def test_bad_names_are_refused(rig, name):
    with pytest.raises(Invalid, match="cannot name a device"):
        rig.run(rig.fleet.devices.ensure, ["fine", name])
    assert len(rig.fleet.names) == 0


def test_names_are_any_other_text_and_case_counts(rig):
    names = ["a b", "Pump", "pump", "Kühlhaus:7", "007", "..", "x" * 128]
    assert all(map(is_device_name, names))
    assert rig.run(rig.fleet.devices.ensure, [*names, "Pump"]) == [1, 2, 3, 4, 5, 6, 7, 2]


def test_an_id_is_never_used_again(any_rig):
    [first] = any_rig.add("a")
    any_rig.run(any_rig.fleet.devices.delete, [first])
    assert any_rig.fleet.names.name_of(first) is None
    any_rig.restart()
    assert any_rig.add("a") == [first + 1]


def test_a_failed_transaction_registers_nothing(rig):
    def register_twice(tx):
        rig.fleet.devices.create(tx, NewDevice(name="a"))
        rig.fleet.devices.create(tx, NewDevice(name="a"))

    with pytest.raises(AlreadyExists):
        rig.run(register_twice)
    assert (rig.fleet.names.id_of("a"), rig.select("*")) == (None, set())


def test_editing(any_rig):
    def edit(**fields):
        device = any_rig.run(any_rig.fleet.devices.update, "a", DeviceEdit(**fields))
        return device.type, device.attributes, device.version

    any_rig.add("a", type="pump", attributes={"x": 1, "y": 2})
    assert edit(attributes={"x": None, "z": "0123"}) == ("pump", {"y": 2, "z": "0123"}, 2)
    assert edit(type=None, attributes={"w": 1}, merge=False, version=2) == (None, {"w": 1}, 3)
    with pytest.raises(VersionConflict):
        edit(type="valve", version=2)


def test_a_deprecated_type_takes_no_more_devices(any_rig):
    rig, types = any_rig, any_rig.fleet.types
    ids = rig.add("a", type="pump")
    rig.run(types.deprecate, "pump")
    rig.add("a", type="pump", attributes={"still": "editable"})
    with pytest.raises(Conflict, match="deprecated"):
        rig.add("b", type="pump")
    with pytest.raises(Conflict, match="still has devices"):
        rig.run(types.delete, "pump")
    rig.run(rig.fleet.devices.delete, ids)
    rig.run(types.delete, "pump")
    with pytest.raises(NotFound):
        types.get("pump")


def test_a_failing_delete_hook_keeps_the_device(rig):
    def refuse(tx, ids, names):
        raise Conflict(f"{list(ids)} {names}")

    rig.fleet.on_delete(refuse)
    with pytest.raises(Conflict, match=r"\[1\] \['a'\]"):
        rig.run(rig.fleet.devices.delete, rig.add("a"))
    assert rig.select("*") == {"a"}


def test_a_bulk_delete_stops_if_the_count_is_not_the_agreed_one(rig):
    rig.fleet.transfer.seed("d", 1_200)
    selection = Selection(query="thingName:d*", exclude=["d7"])
    with pytest.raises(Conflict, match="1,199 devices, not 1,000"):
        rig.fleet.bulk.delete(selection, expected=1_000)
    assert rig.fleet.bulk.delete(selection, expected=1_199) == 1_199
    assert rig.select("*") == {"d7"}


def test_presence_keeps_every_event_and_ends_with_the_server(any_rig):
    rig, events = any_rig, []
    rig.fleet.listen(
        lambda change: events.extend(change.events if isinstance(change, PresenceChanged) else ())
    )
    names = [f"d{number}" for number in range(1_500)]
    rig.add(*names)
    for connected in (True, False, True):
        for name in names:
            rig.fleet.presence.report(name, connected)
    rig.fleet.presence.report("d0", False, "CONNECTION_LOST")
    until(lambda: len(events) == 4_501)
    assert [event.connected for event in events if event.device == 1] == [True, False, True, False]
    assert rig.select("connectivity.disconnectReason:connection_lost") == {"d0"}
    assert len(rig.select("connectivity.connected:true")) == 1_499
    rig.restart()
    assert rig.select("connectivity.connected:true") == set()


def test_facts_are_searchable_once_declared(rig):
    one, two = rig.add("a", "b")
    with pytest.raises(Invalid, match="not a field"):
        rig.select("alarms.hot:active")
    rig.fleet.facts.declare("alarms", "An alarm")
    rig.run(rig.fleet.facts.set, "alarms.hot", BitMap([one, two]), "active")
    assert rig.select("alarms.hot:active") == {"a", "b"}
    rig.run(rig.fleet.facts.set, "alarms.hot", BitMap([one]), None)
    assert rig.select("alarms.hot:active") == {"b"}


def test_the_index_sees_what_another_process_committed(rig):
    rig.add("gone")
    assert rig.select("*") == {"gone"}
    other = Fleet(rig.storage)
    rig.run(other.devices.create, NewDevice(name="new", attributes={"a": 1}))
    rig.run(other.devices.delete, [1])
    assert rig.select("*") == rig.select("attributes.a:1") == {"new"}
