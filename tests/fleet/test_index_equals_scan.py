"""Random histories of a fleet, after each step of which every way of selecting must equal a plain scan."""

import random
from contextlib import suppress

import pytest
from pyroaring import BitMap

from fleetward.fleet import DeviceEdit, GroupEdit, NewDevice, NewGroup, Selection, journal, lists, views
from fleetward.fleet.index import cache, edition, segment
from tests.fleet.plain import NAMES, VALUES, PlainFleet, merge, random_patch, random_query

STATIC = ["s0", "s1", "s2"]
DYNAMIC = ["d0", "d1"]
LISTS = ["l0", "l1"]


class RolledBack(Exception):
    pass


class History:
    def __init__(self, rig, seed):
        self.rig, self.draw, self.plain = rig, random.Random(seed), PlainFleet()
        rig.fleet.facts.declare("facts", "")
        rig.run(self.prepare)
        # These are kept up through the hook alone, as a continuous rollout keeps its own.
        self.followed = [(*self.random_selection(), BitMap()) for _ in range(4)]
        rig.fleet.on_change(self.follow)

    @property
    def fleet(self):
        return self.rig.fleet

    def prepare(self, tx):
        for name in STATIC + DYNAMIC:
            self.fleet.groups.create(tx, NewGroup(name=name, query="NOT *" if name in DYNAMIC else None))
            self.plain.groups[name] = set() if name in STATIC else lambda fleet, name: False
        for name in LISTS:
            self.fleet.lists.save(tx, name, [])
            self.plain.lists[name] = set()

    def follow(self, tx, change):
        for selection, _, members in self.followed:
            if self.fleet.selections.affects(tx, selection, change):
                members -= change.devices
                members |= self.fleet.selections.matching(tx, selection, change.devices)

    def random_selection(self):
        draw = self.draw
        query, matches = random_query(draw, STATIC + DYNAMIC)
        groups = draw.sample(STATIC + DYNAMIC, draw.choice([0, 0, 1]))
        include, exclude = (
            {"lists": draw.sample(LISTS, draw.choice([0, 0, 1])), "names": draw.sample(NAMES, 2)}
            for _ in range(2)
        )

        def selected(plain):
            def listed(side):
                return set(side["names"]).union(*(plain.lists[name] for name in side["lists"]))

            found = {
                name
                for name in plain.devices
                if matches(plain, name) or any(plain.in_group(name, group) for group in groups)
            }
            return (found | (listed(include) & plain.devices.keys())) - listed(exclude)

        return Selection(query=query, groups=groups, include=include, exclude=exclude), selected

    def some(self, tx, most):
        names = self.draw.sample(
            sorted(self.plain.devices), min(len(self.plain.devices), self.draw.randint(1, most))
        )
        return dict(sorted(self.fleet.devices.find(tx, names).items()))

    def register(self, tx):
        names = [name for name in self.draw.sample(NAMES, 8) if name not in self.plain.devices]
        new = [
            NewDevice(
                name=name, attributes=random_patch(self.draw), shadow={"reported": random_patch(self.draw)}
            )
            for name in names
        ]
        self.fleet.devices.put(tx, new)
        for device in new:
            document = self.plain.devices[device.name] = {"thingName": device.name}
            merge(document, {"attributes": device.attributes, "shadow": device.shadow})

    def delete(self, tx):
        chosen = self.some(tx, 3)
        self.fleet.devices.delete(tx, chosen.values())
        for name in chosen:
            del self.plain.devices[name]
        for group in STATIC:
            self.plain.groups[group] -= chosen.keys()

    def edit(self, tx):
        chosen, patch, kind = self.some(tx, 4), random_patch(self.draw), self.draw.choice(["a", "b a", None])
        self.fleet.devices.update_many(tx, chosen.values(), DeviceEdit(type=kind, attributes=patch))
        for name in chosen:
            merge(self.plain.devices[name], {"thingTypeName": kind, "attributes": patch})

    def update_shadows(self, tx):
        for name in self.some(tx, 3):
            patch = {self.draw.choice(["desired", "reported"]): random_patch(self.draw)}
            shadow = self.draw.choice(["", "n"])
            self.fleet.shadows.update(tx, name, patch, shadow)
            merge(self.plain.devices[name], {"shadow": {"name": {shadow: patch}} if shadow else patch})

    def set_facts(self, tx):
        chosen, value = self.some(tx, 5), self.draw.choice([None, *VALUES])
        self.fleet.facts.set(tx, "facts.f", BitMap(chosen.values()), value)
        for name in chosen:
            self.plain.devices[name]["facts"] = {"f": value}

    def change_members(self, tx):
        chosen, group = self.some(tx, 8), self.draw.choice(STATIC)
        if self.draw.random() < 0.6:
            self.fleet.groups.add(tx, group, chosen.values())
            self.plain.groups[group] |= chosen.keys()
        else:
            self.fleet.groups.remove(tx, group, chosen.values())
            self.plain.groups[group] -= chosen.keys()

    def redefine_group(self, tx):
        # A group depends only on earlier ones, so there is no cycle.
        place = self.draw.randrange(len(STATIC + DYNAMIC))
        name, earlier = (STATIC + DYNAMIC)[place], (STATIC + DYNAMIC)[:place]
        if name in STATIC:
            self.plain.parents[name] = self.draw.choice([None, *earlier])
            self.fleet.groups.update(tx, name, GroupEdit(parent=self.plain.parents[name]))
        else:
            query, self.plain.groups[name] = random_query(self.draw, earlier)
            self.fleet.groups.update(tx, name, GroupEdit(query=query))

    def change_list(self, tx):
        name, names = self.draw.choice(LISTS), set(self.draw.sample(NAMES, 6))
        verb = self.draw.choice(["save", "add", "remove"])
        getattr(self.fleet.lists, verb)(tx, name, names)
        old = self.plain.lists[name]
        self.plain.lists[name] = {"save": names, "add": old | names, "remove": old - names}[verb]

    def trim(self, tx):
        journal.trim(tx)

    def change(self, tx):
        steps = [self.register, self.delete, self.edit, self.update_shadows, self.set_facts]
        steps += [self.change_members, self.redefine_group, self.change_list, self.trim]
        for step in self.draw.choices(steps, k=self.draw.randint(1, 3)):
            step(tx)
        selection, selected = self.random_selection()
        expected = self.fleet.devices.find(tx, selected(self.plain)).values()
        assert self.fleet.selections.matching(tx, selection, range(1, 2_000)) == BitMap(expected), selection

    def roll_back(self):
        def change(tx):
            self.change(tx)
            raise RolledBack

        before = (
            self.plain.copy(),
            [(selection, selected, members.copy()) for selection, selected, members in self.followed],
        )
        with suppress(RolledBack):
            self.rig.run(change)
        self.plain, self.followed = before

    def restart(self):
        self.rig.restart()
        self.fleet.facts.declare("facts", "")
        self.fleet.on_change(self.follow)

    def step(self):
        chance = self.draw.random()
        if chance < 0.03:
            self.restart()
        elif chance < 0.12:
            self.roll_back()
        elif chance < 0.18:
            self.fleet.maintain()
        else:
            self.rig.run(self.change)
        for selection, selected, members in self.followed:
            assert self.rig.named(members) == selected(self.plain), selection
        for _ in range(self.draw.choice([0, 0, 3])):
            selection, selected = self.random_selection()
            assert self.rig.named(self.fleet.selections.resolve(selection)) == selected(self.plain), selection


@pytest.fixture(autouse=True)
def small_thresholds(monkeypatch):
    """So that a few devices take every path that a million would."""
    monkeypatch.setattr(cache, "SMALLEST_SAVED", 1)
    monkeypatch.setattr(views, "FEW", 3)
    monkeypatch.setattr(views, "UNINDEXED", 4)
    monkeypatch.setattr(segment, "BLOCK", 4)
    monkeypatch.setattr(edition, "QUICK_MERGE", 6)
    monkeypatch.setattr(edition, "DEVICES_IN_A_DRAFT", 5)
    monkeypatch.setattr(lists, "MOST_EDITS", 8)
    monkeypatch.setattr(journal, "KEPT_CHANGES", 8)


@pytest.mark.parametrize("seed", range(4))
def test_the_index_always_equals_a_plain_scan(rig, seed):
    history = History(rig, seed)
    for _ in range(150):
        history.step()


def test_it_does_so_on_each_database(any_rig):
    history = History(any_rig, "databases")
    for _ in range(50):
        history.step()
