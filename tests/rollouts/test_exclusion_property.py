"""Whatever happens in whatever order, no device starts, or is shown, an update while it is excluded."""

import contextlib
from collections import Counter

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from fleetward.errors import Conflict, Invalid, NotFound
from fleetward.fleet import lists
from fleetward.rollouts import ledger
from fleetward.times import MINUTE, SECOND

NAMES = [f"d{n}" for n in range(5)]
names = st.sampled_from(NAMES)
several = st.lists(names, min_size=1, unique=True)
sites = st.sampled_from(["north", "north", "south"])
PLANS = [
    {},
    {"rate": {"per_minute": 60}},
    {"max_in_progress": 2},
    {"waves": [{"count": 2}]},
    {"retries": [{"times": 1}]},
    {"repeat": True},
]


def test_no_device_starts_while_excluded(world, monkeypatch):
    monkeypatch.setattr(ledger, "SLICE", 2)  # so that list changes are often left to the background
    monkeypatch.setattr(lists, "MOST_EDITS", 3)

    class Fleet(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.sites, self.listed = {}, set()
            self.own, self.chosen, self.paused, self.seen = {}, {}, set(), set()
            world.do(world.fleet.lists.save, "held", ["nobody"])
            self.register(NAMES[:3], "north")

        def teardown(self):
            for name in self.own:
                world.control("delete", name, force=True)
            world.settle()
            world.do(world.fleet.devices.delete, world.fleet.names.all())
            world.told()

        def may_start(self, rollout, device):
            chosen = self.chosen[rollout]
            selected = self.sites.get(device) == "north" if chosen is None else device in chosen
            return selected and device not in self.listed | self.own[rollout] and rollout not in self.paused

        @rule(devices=several, site=sites)
        def register(self, devices, site):
            self.sites |= dict.fromkeys(devices, site)
            world.register(*devices, site=site)

        @rule(device=names)
        def delete(self, device):
            if self.sites.pop(device, None):
                world.do(world.fleet.devices.delete, [world.fleet.names.require(device)])
                for chosen in filter(None, self.chosen.values()):
                    chosen.discard(device)

        @rule(devices=several, add=st.booleans())
        def edit_list(self, devices, add):
            self.listed = self.listed | set(devices) if add else self.listed - set(devices)
            world.do(world.fleet.lists.add if add else world.fleet.lists.remove, "held", devices)

        @precondition(lambda self: len(self.own) < 3)
        @rule(continuous=st.booleans(), plan=st.sampled_from(PLANS))
        def create(self, continuous, plan):
            name, selection = f"r{len(self.own)}", {"query": "attributes.site:north", "exclude": "held"}
            with contextlib.suppress(Invalid):
                world.create(name, selection, continuous=continuous, **plan)
                north = {device for device, site in self.sites.items() if site == "north"}
                self.own[name], self.chosen[name] = set(), None if continuous else north - self.listed

        @precondition(lambda self: self.own)
        @rule(data=st.data(), verb=st.sampled_from(["exclude", "pause", "resume", "retry"]), devices=several)
        def operate(self, data, verb, devices):
            name = data.draw(st.sampled_from(sorted(self.own)))
            with contextlib.suppress(Conflict):
                if verb == "exclude":
                    world.control("extend", name, exclude=devices)
                    self.own[name] |= set(devices)
                elif verb == "retry":
                    world.rollouts.retry(name)
                else:
                    world.control(verb, name)
                    (self.paused.add if verb == "pause" else self.paused.discard)(name)

        @rule(devices=several, verb=st.sampled_from(["resume", "cancel", "label"]))
        def abandon(self, devices, verb):
            """What a failed transaction changed, and read again, must not linger in a cache."""

            def change(tx):
                world.fleet.lists.remove(tx, "held", devices)
                for name in self.own:
                    getattr(world.rollouts.control, verb)(tx, name)
                    for device in devices:
                        world.rollouts.start_next(tx, device)
                raise Conflict("abandoned")

            stored = [world.rollouts.get(name) for name in self.own]
            with contextlib.suppress(Conflict):
                world.do(change)
            assert [world.do(world.rollouts.control.label, name) for name in self.own] == stored

        @rule(devices=several)
        def fetch(self, devices):
            for device in devices:
                for execution in world.do(world.rollouts.pending, device):
                    assert execution.id in self.seen or self.may_start(execution.rollout, device)

        @precondition(lambda self: self.own)
        @rule(
            data=st.data(), device=names, how=st.sampled_from(["next", "in_progress", "succeeded", "failed"])
        )
        def work(self, data, device, how):
            name = data.draw(st.sampled_from(sorted(self.own)))
            with contextlib.suppress(Conflict, NotFound):
                if how == "next":
                    world.start(device)
                else:
                    world.report(device, "in_progress", name)
                    world.report(device, how, name)

        @rule(duration=st.sampled_from([SECOND, 11 * MINUTE]))
        def wait(self, duration):
            world.wait(duration)

        @rule()
        def restart(self):
            world.restart()

        @invariant()
        def starts_were_allowed_and_counts_are_right(self):
            for name in self.own:
                executions = world.rollouts.reports.executions(name, replaced=True)
                for each in executions:
                    if each.started_at is not None and each.id not in self.seen:
                        assert self.may_start(name, each.device)
                        self.seen.add(each.id)
                assert world.counts(name) == Counter(
                    each.status for each in world.rollouts.reports.executions(name)
                )
                pending = [each.device_id for each in executions if each.status in ("queued", "in_progress")]
                assert len(pending) == len(set(pending))
                if not world.rollouts.get(name).plan.repeat:
                    succeeded = [each.device_id for each in executions if each.status == "succeeded"]
                    assert len(succeeded) == len(set(succeeded))
            for notice in world.notices:
                for each in notice.pending():
                    assert each.id in self.seen or self.may_start(each.rollout, each.device)
            world.told()

    options = settings(
        max_examples=25,
        stateful_step_count=30,
        deadline=None,
        derandomize=True,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(Fleet, settings=options)
