import pytest

from fleetward.errors import Conflict, Invalid, NotFound
from fleetward.fleet import GroupEdit, NewGroup, Selection


def create(rig, name, **fields):
    return rig.run(rig.fleet.groups.create, NewGroup(name=name, **fields))


def test_members_of_a_child_are_members_of_its_ancestors(any_rig):
    rig, groups = any_rig, any_rig.fleet.groups
    a, b = rig.add("a", "b")
    for name, parent in (("eu", None), ("de", "eu"), ("berlin", "de"), ("eu west", None)):
        create(rig, name, parent=parent)
    rig.run(groups.add, "berlin", [a])
    rig.run(groups.add, "eu west", [b])
    assert rig.select("thingGroupNames:eu") == rig.select(group="eu") == {"a"}
    assert (groups.of_device(a), groups.of_device(a, inherited=False)) == (["berlin", "de", "eu"], ["berlin"])
    assert not groups.members("eu", recursive=False)
    assert [group.name for group in groups.search("parentGroupNames:eu")] == ["de", "berlin"]
    rig.run(groups.update, "de", GroupEdit(parent="eu west"))
    rig.restart()
    assert (rig.select(group="eu"), rig.select(group="eu west")) == (set(), {"a", "b"})


def test_a_dynamic_group_is_current_in_the_commit_that_changes_a_device(rig):
    [device] = rig.add("a")
    create(rig, "low", query="shadow.reported.battery<20")

    def drain(tx):
        rig.fleet.shadows.update(tx, "a", {"reported": {"battery": 5}})
        return rig.fleet.groups.of_device(device, tx=tx)

    assert rig.run(drain) == ["low"]
    with pytest.raises(Invalid, match="dynamic"):
        rig.run(rig.fleet.groups.add, "low", [device])


def test_a_cycle_is_refused(rig):
    create(rig, "top")
    create(rig, "below", parent="top")
    create(rig, "one", query="*")
    create(rig, "two", query="thingGroupNames:(one OR x*)")
    for name, edit in (
        ("top", {"parent": "below"}),
        ("top", {"parent": "top"}),
        ("one", {"query": "thingGroupNames:two"}),
    ):
        with pytest.raises(Invalid, match="depend on themselves"):
            rig.run(rig.fleet.groups.update, name, GroupEdit(**edit))
    with pytest.raises(Invalid, match="depend on themselves"):
        create(rig, "x1", query="NOT thingGroupNames:two")


def test_a_long_chain_of_dynamic_groups(rig):
    rig.add("a", "b")

    def chain(tx):
        for number in range(400):
            query = f"thingGroupNames:g{number - 1}" if number else "thingName:a"
            rig.fleet.groups.create(tx, NewGroup(name=f"g{number}", query=query))

    rig.run(chain)
    assert rig.select(group="g399") == {"a"}


def test_what_is_in_use_cannot_be_deleted(any_rig):
    rig, fleet = any_rig, any_rig.fleet
    create(rig, "top")
    create(rig, "hold", parent="top")
    create(rig, "free", query="NOT thingGroupNames:HOLD")
    rig.run(fleet.lists.save, "skip", ["a"])
    rig.run(fleet.selections.hold, "rollout fw", Selection(query="thingGroupNames:free", exclude="skip"))
    steps = [
        (fleet.lists.delete, "skip", "rollout fw"),
        (fleet.groups.delete, "free", "rollout fw"),
        (fleet.groups.delete, "hold", "group free"),
        (fleet.groups.delete, "top", "child group hold"),
    ]
    for delete, name, user in steps:
        with pytest.raises(Conflict, match=user):
            rig.run(delete, name)
    rig.run(fleet.selections.release, "rollout fw")
    for delete, name, _ in steps:
        rig.run(delete, name)
    assert fleet.groups.all() == fleet.lists.all() == []


def test_a_group_made_again_starts_empty(rig):
    create(rig, "g")
    rig.run(rig.fleet.groups.add, "g", rig.add("a"))
    rig.run(rig.fleet.groups.delete, "g")
    with pytest.raises(NotFound):
        rig.select(group="g")
    create(rig, "g")
    assert rig.select(group="g") == set()
