"""Notices are worked out from the rows in hand. They must say what asking would."""

import random
from contextlib import suppress
from itertools import chain, repeat

import pytest

from fleetward.errors import AlreadyExists, Conflict, NotFound


@pytest.mark.parametrize("seed", range(4))
def test_a_device_is_told_exactly_when_its_list_or_its_head_changes(world, seed):
    chance, devices, names = random.Random(seed), world.seed(3), ["a", "b", "c"]

    def create(name, _):
        plan = {"artifact": world.upload(f"1.{chance.randrange(99)}"), "all_at_once": True}
        world.create(name, retries=[{"times": 1}], continuous=True, **chance.choice([plan, {}]))

    def report(name, device):
        world.report(device, chance.choice(["in_progress", "succeeded", "failed"]), name)

    moves = [
        *[create, report] * 3,
        lambda name, device: world.start(device),
        lambda name, device: world.control(chance.choice(["pause", "resume", "resume", "cancel"]), name),
        lambda name, device: world.control("delete", name, force=True),
        lambda name, device: world.control("extend", name, exclude=[device]),
        lambda name, device: world.control("cancel_execution", name, device, force=True),
        lambda name, device: world.control("delete_execution", name, device, 1, force=True),
    ]
    believed, told = {device: [] for device in devices}, 0
    for _ in range(150):
        with suppress(Conflict, NotFound, AlreadyExists):
            chance.choice(moves)(chance.choice(names), chance.choice(devices))
        asked = {device: [each.id for each in world.do(world.rollouts.pending, device)] for device in devices}
        for notice in world.notices:
            was, now = believed[notice.device], [each.id for each in notice.pending()]
            assert (notice.list_changed, notice.next_changed) == (set(was) != set(now), was[:1] != now[:1])
            believed[notice.device], told = now, told + 1
        world.notices.clear()
        for device, ids in asked.items():
            assert (set(believed[device]), believed[device][:1]) == (set(ids), ids[:1])
    assert told > 30


def test_a_device_that_reconnects_while_it_reports_is_told_what_follows(world, monkeypatch):
    attendance = world.rollouts.attendance
    world.seed(1)
    world.create("a")
    world.create("b")
    world.told()
    heard = chain([True, True], repeat(False))  # it is there while its two executions are gathered
    monkeypatch.setattr(attendance, "is_heard", lambda _: next(heard))
    world.report("d0", "succeeded", "a")
    assert world.told() == [("d0", True, True, ["b"])]
