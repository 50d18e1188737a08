"""The rules that need no storage: pace, abort criteria, windows, plans and draws."""

from collections import Counter

import numpy as np
import pytest
from pydantic import ValidationError
from pyroaring import BitMap

from fleetward import times
from fleetward.errors import Invalid, LimitExceeded
from fleetward.rollouts import (
    Abort,
    Counts,
    Growth,
    NewRollout,
    Plan,
    Rate,
    Schedule,
    Wave,
    Window,
    pacing,
    waves,
)
from fleetward.times import DAY, HOUR, MINUTE, SECOND, parse_instant


@pytest.mark.parametrize("rate", [0.5, 1, 7, 50, 60, 61, 1000, 300_000])
def test_the_pace_keeps_up_with_the_rate_and_never_exceeds_it(rate):
    random, now, spent, released = np.random.default_rng(1), DAY, 0, []
    while now < DAY + 10 * MINUTE:
        count = pacing.allowance(rate, spent, now)
        spent = pacing.spend(rate, spent, now, count) if count else spent
        released.append((now, count))
        now += int(random.uniform(0.2, 0.9) * SECOND)
    moments, counts = np.array(released).T
    in_a_minute = [counts[(moments >= start) & (moments < start + MINUTE)].sum() for start in moments]
    assert max(in_a_minute) <= rate + rate / 60 + 1
    assert counts.sum() >= 10 * rate * 0.995


def test_an_idle_rollout_saves_up_only_a_second():
    assert [pacing.allowance(rate, 0, 400 * DAY) for rate in (1, 60, 1000, 6000)] == [1, 1, 17, 100]


def test_a_growing_rate_follows_aws_example_up_to_its_cap():
    rate = Rate(per_minute=1000, growth=Growth(start=50, factor=2, every_succeeded=1000))
    steps = [
        pacing.per_minute(rate, Counts(succeeded=n, queued=5000)) for n in (0, 999, 1000, 2000, 3000, 10**9)
    ]
    assert steps == [50, 50, 100, 200, 400, 1000]


def test_abort_needs_both_enough_devices_and_the_share():
    criteria = [Abort(on="failed", percent=8.3, after=1000)]
    assert pacing.abort_reason(criteria, Counts(failed=999)) is None
    assert pacing.abort_reason(criteria, Counts(failed=82, rejected=50, succeeded=868)) is None
    assert "83 of 1,000" in pacing.abort_reason(criteria, Counts(failed=83, succeeded=917))


@pytest.mark.parametrize(
    ("window", "day", "hours"),
    [
        ("01:00-04:00 Europe/Berlin", "2026-03-28T12:00Z", 2),
        ("01:00-04:00 Europe/Berlin", "2026-10-24T12:00Z", 4),
        ("02:00-04:00 Europe/Berlin", "2026-03-28T12:00Z", 1),
        ("Fri-Sun 22:00-04:00 UTC", "2026-03-29T12:00Z", 6),
        ("Mon-Fri 22:00-04:00 UTC", "2026-03-28T12:00Z", 0),
    ],
)
def test_a_window_follows_the_wall_clock(window, day, hours):
    window, start = Window.model_validate(window), parse_instant(day)
    assert sum(window.is_open(now) for now in range(start, start + DAY, 10 * MINUTE)) == 6 * hours


def test_a_window_opens_at_its_start_and_is_shut_at_its_end():
    schedule = Schedule(windows=["22:00-23:00 America/New_York"])
    opening = schedule.opens_at(parse_instant("2026-07-01T12:00Z"))
    assert times.format_instant(opening) == "2026-07-02T02:00:00Z"
    moments = (opening - 1, opening, opening + HOUR - 1, opening + HOUR)
    assert [schedule.is_open(now) for now in moments] == [False, True, True, False]


@pytest.mark.parametrize(
    ("window", "message"),
    [
        ("22:00-04:00", "Europe/Berlin"),
        ("22:00-04:00 Mars/Olympus", "not a time zone"),
        ("Someday 22:00-04:00 UTC", "day-of-week"),
        ({"opens": "0 0 31 2 *", "duration": "1h"}, "day-of-month"),
        ({"opens": "* * * * * *", "duration": "1h"}, "five fields"),
    ],
)
def test_a_bad_window_is_explained(window, message):
    with pytest.raises(ValidationError, match=message):
        Window.model_validate(window)


def test_an_artifact_is_safe_with_no_options():
    plan = Plan(artifact="a").settled()
    assert waves.sizes(plan.waves, 250) == [3, 25, 222]
    assert waves.sizes(plan.waves, 1) == [1, 0, 0]
    assert {wave.soak for wave in plan.waves} == {3600}
    assert plan.timeout == 24 * 3600
    assert plan.gates.failures and plan.gates.silence and plan.gates.reconnects and plan.gates.alarms


def test_only_all_at_once_leaves_the_safeguards_out():
    plan = Plan(artifact="a", all_at_once=True).settled()
    assert (plan.waves, plan.gates, plan.timeout) == ((), None, None)
    assert Plan(artifact="a", gates=None, waves=(), timeout=None).settled() == Plan(artifact="a").settled()
    assert Plan(artifact="a", waves=[Wave(count=5)]).settled().gates
    with pytest.raises(Invalid, match="not both"):
        Plan(artifact="a", all_at_once=True, waves=[Wave(count=5)]).settled()


def test_given_fields_override_a_template():
    template = Plan(document={"a": 1}, timeout=60, continuous=True)
    plan = NewRollout(name="r", selection="*", timeout=5).plan(template)
    assert (plan.document, plan.timeout, plan.continuous) == ({"a": 1}, 5, True)


def test_names_and_documents_that_devices_could_not_take_are_refused():
    with pytest.raises(ValidationError, match="try fw-1-2"):
        NewRollout(name="fw-1.2", selection="*")
    with pytest.raises(LimitExceeded, match="rollout_document_size"):
        Plan(document={"a": "x" * 70_000})
    deep = {}
    for _ in range(40):
        deep = {"a": deep}
    with pytest.raises(LimitExceeded, match="rollout_document_depth"):
        Plan(document=deep)


def test_a_draw_gives_every_device_the_same_chance():
    random = np.random.default_rng(2)
    drawn = Counter(device for _ in range(2000) for device in waves.draw(BitMap(range(100, 120)), 5, random))
    assert set(drawn) == set(range(100, 120))
    assert 400 < min(drawn.values()) <= max(drawn.values()) < 600


def test_a_spread_draw_reaches_every_site_and_then_goes_by_size():
    sites = [BitMap(range(900)), BitMap(range(900, 995)), BitMap(range(995, 1000))]
    everyone, random = BitMap(range(1000)), np.random.default_rng(3)

    def shares(candidates, count, size):
        drawn = BitMap(waves.draw_spread(candidates, count, sites, BitMap(), size, random))
        return [len(drawn & site) for site in sites]

    assert shares(everyone, 3, 3) == [1, 1, 1]
    assert shares(everyone, 100, 100) in ([90, 9, 1], [89, 10, 1])
    assert shares(sites[1], 20, 20) == [0, 2, 0]
    assert shares(sites[1], 20, None) == [0, 20, 0]
