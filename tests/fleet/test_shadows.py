import pytest

from fleetward.errors import Invalid, LimitExceeded, NotFound, VersionConflict
from fleetward.fleet import ShadowUpdated
from fleetward.times import SECOND


def update(rig, state, **options):
    return rig.run(rig.fleet.shadows.update, "lamp", state, **options).current


@pytest.mark.parametrize(
    ("before", "patch", "after"),
    [
        ({"a": {"b": 1, "c": 2}}, {"a": {"b": 3}}, {"a": {"b": 3, "c": 2}}),
        ({"a": [1, 2]}, {"a": [3]}, {"a": [3]}),
        ({"a": 1}, {"a": {"b": 1, "c": None}}, {"a": {"b": 1}}),
        ({"a": {"b": 1}}, {"a": 2}, {"a": 2}),
        ({"a": {"b": 1}}, {"a": {"b": None}}, {"a": {}}),
        ({"a": 1}, {"a": None, "missing": None}, None),
        ({"a": 1}, None, None),
    ],
)
def test_merging(rig, before, patch, after):
    update(rig, {"desired": before})
    update(rig, {"desired": patch})
    assert rig.fleet.shadows.get("lamp").state == ({} if after is None else {"desired": after})


def test_the_delta_holds_what_is_desired_and_not_reported(rig):
    desired = {"same": 1, "light": {"r": 1, "g": 2}, "ports": [1, 2], "on": True, "new": {"x": 1}}
    reported = {"same": 1.0, "light": {"r": 1, "g": 3}, "ports": [2, 1], "on": 1, "extra": 5}
    shadow = update(rig, {"desired": desired, "reported": reported})
    assert shadow.delta == {"light": {"g": 2}, "ports": [1, 2], "on": True, "new": {"x": 1}}
    shadow = update(rig, {"reported": desired})
    assert (shadow.delta, shadow.desired) == ({}, desired)


def test_metadata_dates_each_leaf_by_its_last_write(rig, clock):
    first = (
        update(rig, {"desired": {"a": {"b": 1, "c": [1]}}, "reported": {"a": {"b": 1}}}).updated_at // SECOND
    )
    clock.advance(10 * SECOND)
    update(rig, {"desired": {"a": {"b": 2}}})
    shadow = rig.fleet.shadows.get("lamp")
    desired = {"a": {"b": {"timestamp": first + 10}, "c": [{"timestamp": first}]}}
    assert shadow.metadata == {"desired": desired, "reported": {"a": {"b": {"timestamp": first}}}}
    assert shadow.delta_metadata == desired


def test_the_version_goes_on_counting_after_a_delete(any_rig):
    update(any_rig, {"desired": {"a": 1}})
    assert update(any_rig, None).version == 2
    assert any_rig.run(any_rig.fleet.shadows.delete, "lamp").version == 2
    with pytest.raises(NotFound):
        any_rig.fleet.shadows.get("lamp")
    shadow = update(any_rig, {"reported": {"b": 1}})
    assert (shadow.version, shadow.state) == (3, {"reported": {"b": 1}})


@pytest.mark.parametrize(
    ("state", "options", "error"),
    [
        ({"desired": {"a": 2}}, {"version": 7}, VersionConflict),
        ({"desired": 5}, {}, Invalid),
        ({"wanted": {}}, {}, Invalid),
        ({"desired": {"a": [1, None]}}, {}, Invalid),
        ({"desired": {"a": float("nan")}}, {}, Invalid),
        ({"desired": {"a": "\ud800"}}, {}, Invalid),
        ({"desired": {"a": 2}}, {"name": "a.b"}, Invalid),
        ({"desired": {"a": "x" * 70_000}}, {}, LimitExceeded),
        ({"desired": {"a": [[[[[[[[[[[[[[[[[1]]]]]]]]]]]]]]]]]}}, {}, LimitExceeded),
    ],
)
def test_a_refused_update_changes_nothing(rig, state, options, error):
    before = update(rig, {"desired": {"a": 1}})
    with pytest.raises(error):
        update(rig, state, **options)
    assert rig.fleet.shadows.get("lamp") == before


def test_a_shadow_is_searchable_while_its_device_is_registered(rig):
    update(rig, {"reported": {"v": 1}})
    update(rig, {"reported": {"v": 2}}, name="fw")
    assert rig.select("shadow.reported.v:1") == set()
    rig.run(rig.fleet.devices.delete, rig.add("lamp"), keep_shadows=True)
    ids = rig.add("lamp")
    assert rig.select("shadow.reported.v:1 shadow.name.fw.reported.v:2") == {"lamp"}
    assert rig.fleet.shadows.names("lamp") == ["fw"]
    rig.run(rig.fleet.devices.delete, ids)
    assert rig.fleet.shadows.names("lamp") == []


def test_listeners_hear_only_of_what_was_committed(rig):
    heard = []
    rig.fleet.on_change(lambda tx, change: tx.on_commit(lambda: heard.append(change)))

    def fail(tx):
        rig.fleet.shadows.update(tx, "lamp", {"desired": {"a": 0}})
        raise Invalid("no")

    with pytest.raises(Invalid):
        rig.run(fail)
    first, second = update(rig, {"desired": {"a": 1}}), update(rig, {"desired": {"a": 2}})
    assert [(type(change), change.previous, change.current) for change in heard] == [
        (ShadowUpdated, None, first),
        (ShadowUpdated, first, second),
    ]
