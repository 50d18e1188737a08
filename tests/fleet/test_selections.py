import pytest
from pydantic import ValidationError

from fleetward.errors import Invalid, NotFound
from fleetward.fleet import Names, NewGroup, Selection


@pytest.mark.parametrize(
    ("short", "full"),
    [
        ("a*", Selection(query="a*")),
        ({"group": "pumps"}, Selection(groups=("pumps",))),
        ({"device": "x"}, Selection(include=Names(names=("x",)))),
        (
            {"devices": ["x", "y"], "exclude": "hold"},
            Selection(include=["x", "y"], exclude=Names(lists=("hold",))),
        ),
    ],
)
def test_short_forms(short, full):
    assert Selection.model_validate(short) == full == Selection.model_validate_json(full.model_dump_json())


@pytest.mark.parametrize("given", [{}, "", {"query": " ", "group": "g"}, {"exclude": ["a"]}, {"include": []}])
def test_an_empty_selection_is_neither_everyone_nor_nobody(given):
    with pytest.raises(ValidationError):
        Selection.model_validate(given)


@pytest.mark.parametrize(
    "given",
    [{"group": "x"}, {"include": "x"}, {"query": "*", "exclude": "x"}, {"query": "NOT thingGroupNames:x"}],
)
def test_a_missing_group_or_list_is_an_error_even_in_an_empty_fleet(rig, given):
    with pytest.raises((NotFound, Invalid), match="is named 'x'"):
        rig.fleet.selections.resolve(Selection.model_validate(given))


def test_an_excluded_name_is_out_in_the_commit_that_registers_it(rig):
    rig.run(rig.fleet.lists.save, "hold", ["late0"])
    selection, seen = Selection(query="*", include=["late0"], exclude="hold"), []
    rig.fleet.on_change(
        lambda tx, change: seen.append(rig.fleet.selections.matching(tx, selection, change.devices))
    )
    rig.add("late0", "late1")
    rig.add(*(f"many{number}" for number in range(1_000)))
    assert (rig.named(seen[0]), len(seen[1])) == ({"late1"}, 1_000)


@pytest.mark.parametrize(
    ("listed", "device"),
    [("PUMP1", "pump1"), ("7", "007"), ("7.0", "007"), ("valve_2", "valve-02"), ("ku\u0308hl", "k\u00fchl")],
)
def test_a_near_miss_in_the_exclude_list_stops_the_start(rig, listed, device):
    rig.add("pump1", "007", "valve-02", "k\u00fchl", "pump10")
    selection = Selection(query="*", exclude=[listed, "not-yet"])
    report = rig.fleet.selections.preview(selection).exclude
    assert report.unknown == [listed, "not-yet"]
    assert [(miss.listed, miss.device) for miss in report.near_misses] == [(listed, device)]
    with pytest.raises(Invalid, match=device):
        rig.fleet.selections.require_safe(selection)


@pytest.mark.parametrize("names", [[], ["thingName"]])
def test_an_empty_exclude_list_stops_the_start(rig, names):
    rig.run(rig.fleet.lists.save, "hold", names)
    for exclude in (names, "hold"):
        with pytest.raises(Invalid, match="empty"):
            rig.fleet.selections.require_safe(Selection(query="*", exclude=exclude))


def test_a_near_miss_of_a_device_that_is_out_anyway_is_harmless(rig):
    rig.add("pump1", "pump2", "valve1")
    preview = rig.fleet.selections.require_safe(
        Selection(query="pump*", exclude=["VALVE1", "PUMP1", "pump1"])
    )
    assert (preview.count, preview.excluded, preview.sample) == (1, 1, ["pump2"])


def test_a_list_in_use_is_not_replaced_by_a_damaged_one(rig):
    rig.add("007", "008")
    rig.run(rig.fleet.lists.save, "hold", ["007", "008"])
    rig.run(rig.fleet.selections.hold, "rollout fw", Selection(query="*", exclude="hold"))
    rig.fleet.selections.check_replacement("hold", ["007", "new"])
    for names in ([], ["7", "8"]):
        with pytest.raises(Invalid, match="rollout fw"):
            rig.fleet.selections.check_replacement("hold", names)


def test_an_owners_names_are_stored_apart_and_go_with_it(any_rig):
    rig, selections = any_rig, any_rig.fleet.selections
    rig.add("a", "b", "c", "d")
    rig.run(rig.fleet.lists.save, "shared", ["a"])
    stored = rig.run(
        selections.extend, "rollout fw", Selection(query="*", exclude={"lists": ["shared"], "names": ["b"]})
    )
    assert rig.run(selections.extend, "rollout fw", stored, exclude=["c"]) == stored
    assert (stored.exclude.names, rig.named(selections.resolve(stored))) == ((), {"d"})
    assert [(found.name, found.count) for found in rig.fleet.lists.all()] == [("shared", 1)]
    rig.run(selections.release, "rollout fw")
    with pytest.raises(NotFound):
        selections.resolve(stored)


def test_explain_gives_the_reason_and_the_devices_own_values(rig):
    rig.add("in", "held", attributes={"rev": 3})
    rig.add("old", attributes={"rev": 1})
    rig.run(rig.fleet.groups.create, NewGroup(name="pilot"))
    rig.run(rig.fleet.lists.save, "hold", ["held"])
    selection = Selection(query="attributes.rev>2", group="pilot", include=["late"], exclude="hold")
    found = {name: rig.fleet.selections.explain(selection, name) for name in ("in", "held", "old", "late")}
    assert [(answer.selected, answer.summary) for answer in found.values()] == [
        (True, "in is in: it matches the query"),
        (False, "held is out: it is on the exclude list hold"),
        (
            False,
            "old is out: it does not match the query, and it is not in the group pilot, "
            "and it is not on the include list",
        ),
        (False, "late is not registered; it is in once it is"),
    ]
    [term] = found["old"].reasons[0].terms
    assert (term.term, term.matches, term.values) == ("attributes.rev>2", False, ["1"])
