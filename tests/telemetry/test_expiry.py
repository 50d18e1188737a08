"""What expires is gone for good, so expiry does not follow a jump of the clock."""

from types import SimpleNamespace

import numpy as np
import pytest

from fleetward.errors import Conflict
from fleetward.readings import Readings
from fleetward.telemetry import Retention, expiry
from fleetward.times import DAY, HOUR, SECOND

KEPT = Retention(raw="5d", minute="5d", hour="5d", day="5d")


@pytest.fixture
def four_days(store, monkeypatch):
    """One reading on each of the last days. `store.wait` lets time really pass, with expiry looking on."""
    steady = [0.0]
    monkeypatch.setattr(expiry, "time", SimpleNamespace(monotonic=lambda: steady[0]))
    monkeypatch.setattr(expiry, "SECONDS_BETWEEN_LOOKS", 3600)

    def wait(hours):
        for _ in range(hours):
            steady[0] += HOUR / SECOND
            store.clock.advance(HOUR)
            store.telemetry.expiry.follow_clock()
        store.settle()

    store.wait = wait
    store.restart()
    store.send(store.clock() - np.arange(4) * DAY, 1)
    store.telemetry.set_retention(KEPT)
    store.settle()
    return store


def count(store):
    return sum(len(series["time"]) for series in store.series(every="raw"))


def test_history_expires_as_time_passes(four_days):
    four_days.wait(3 * 24)
    assert count(four_days) == 3


@pytest.mark.parametrize("while_down", [False, True])
def test_a_clock_that_jumps_ahead_expires_nothing_and_refuses_no_reading(four_days, while_down, caplog):
    true_time = four_days.clock()
    four_days.clock.advance(3650 * DAY)
    if while_down:
        four_days.restart()
    four_days.wait(12)
    four_days.telemetry.load(Readings.numbers(1, 1, true_time + 12 * HOUR, 1))
    assert count(four_days) == 5
    assert caplog.text.count("the clock has jumped") == 1
    four_days.clock.advance(-3650 * DAY)
    four_days.wait(1)
    assert count(four_days) == 5


def test_expiry_makes_up_for_downtime(four_days):
    four_days.clock.advance(2 * DAY)
    four_days.restart()
    four_days.wait(2 * 24)
    assert four_days.telemetry.oldest_writable() == four_days.clock() - 5 * DAY
    assert count(four_days) == 2


def test_a_clock_that_was_behind_for_a_while_holds_nothing_up(four_days):
    four_days.clock.advance(-3650 * DAY)
    four_days.wait(1)
    four_days.clock.advance(3650 * DAY)
    four_days.wait(1)
    assert four_days.telemetry.oldest_writable() == four_days.clock() - 5 * DAY


def test_setting_the_retention_vouches_for_the_clock(four_days):
    four_days.clock.advance(30 * DAY)
    four_days.telemetry.set_retention(KEPT)
    four_days.settle()
    assert count(four_days) == 0


def test_retention_is_not_set_over_a_change_that_the_caller_has_not_seen(four_days):
    with pytest.raises(Conflict, match="someone else"):
        four_days.telemetry.set_retention(Retention(raw="1d"), was=Retention())
    four_days.telemetry.set_retention(Retention(), was=KEPT)
    assert four_days.telemetry.retention == Retention()
