"""The gates on simulated fleets, with default waves and soaks."""

import dataclasses
import re

import numpy as np
import pytest

from benchmarks.gates import fleets
from benchmarks.gates.simulation import Release, Rollout
from fleetward.rollouts.gate_settings import GateSettings, Watch
from fleetward.rollouts.gates.looks import AGE_SHARES
from fleetward.times import MINUTE


@pytest.fixture(scope="module")
def fleet():
    return fleets.synthetic(3000, np.random.default_rng(0))


@pytest.fixture(scope="module")
def tiny_fleet():
    return fleets.synthetic(30, np.random.default_rng(0))


HARMLESS = Release()


def rollout(fleet, release=HARMLESS, seed=0, **settings):
    return Rollout(
        fleet, release, np.random.default_rng(seed), GateSettings(**settings) if settings else None
    )


def failed_kinds(outcome):
    return {finding.kind for finding in outcome.verdict.findings if finding.state == "failed"}


@pytest.mark.parametrize("common_shift", [0, 5])
def test_harmless_releases_complete_also_on_a_hot_afternoon(fleet, common_shift):
    ends = [rollout(fleet, Release(common_shift=common_shift), seed).run().end for seed in range(4)]
    assert ends == ["completed"] * 4


@pytest.mark.parametrize(
    ("fault", "kind", "words"),
    [
        ("shift", "metric", "times a device's usual variation"),
        ("silence", "silence", "went silent"),
        ("loop", "reconnects", "kept reconnecting"),
        ("alarm", "alarms", "raised new alarms"),
        ("install", "failures", "The install failed on"),
    ],
)
def test_a_bad_release_halts_in_its_first_wave(fleet, fault, kind, words):
    for seed in range(5):
        outcome = rollout(fleet, Release(fault), seed).run()
        assert (outcome.end, outcome.wave, failed_kinds(outcome)) == ("halted", 0, {kind})
        assert words in outcome.verdict.summary


def test_a_first_wave_that_always_ran_hot_halts_nothing(fleet):
    first = rollout(fleet)
    first.run()
    values = fleet.values + 40 * (first.wave_of == 0) * (first.started < first.begin + 3)
    hot = fleets.Fleet(values.astype(float), np.random.default_rng(1))
    hot.online = fleet.online
    assert rollout(hot).run().end == "completed"


def test_a_change_for_the_better_passes_when_the_direction_is_given(fleet):
    cooler = rollout(fleet, Release("shift"), watch=(Watch(metric="metric", worse="higher"),))
    cooler.shift = -2 * fleet.deviation
    assert cooler.run().end == "completed"


def test_a_change_too_small_to_matter_passes_however_many_devices_show_it(fleet):
    assert rollout(fleet, Release("shift", shift=0.05)).run().end == "completed"


def test_a_gate_that_is_switched_off_stops_nothing(fleet):
    assert rollout(fleet, Release("loop"), reconnects=False).run().end == "completed"


@pytest.mark.parametrize(
    ("release", "words"),
    [
        (Release("silence"), "silent|heard from"),
        (Release("loop"), "kept reconnecting"),
        (Release("shift", shift=8), "metric (rose|fell)"),
        (Release("install"), "install"),
    ],
)
def test_one_sick_device_proves_nothing_but_holds_its_wave(tiny_fleet, release, words):
    outcome = rollout(tiny_fleet, release, seed=1).run()
    assert (outcome.end, outcome.wave, outcome.verdict.started) == ("held", 0, 1)
    assert outcome.verdict.summary.startswith("Wave 1 waits for")
    assert re.search(words, outcome.verdict.summary)


def test_a_watched_metric_that_nobody_sends_holds_the_wave(tiny_fleet):
    misspelt = rollout(tiny_fleet, seed=1)
    real = misspelt.grid
    misspelt.grid = lambda *span: dataclasses.replace(real(*span), count=0 * real(*span).count)
    outcome = misspelt.run()
    assert outcome.end == "held"
    assert outcome.verdict.summary == "Wave 1 waits for readings of metric from before and after the update."


def test_a_window_from_before_a_restart_cannot_pass_a_wave(fleet):
    undisturbed, restarted = rollout(fleet, seed=1), rollout(fleet, seed=1)
    restarted.since = round(restarted.begin + 45) * MINUTE
    assert restarted.run().minutes > undisturbed.run().minutes + 45


def test_the_gates_share_one_error_budget(fleet):
    watch = (Watch(metric="a"), Watch(metric="b", worse="lower"))
    verdict = rollout(fleet, Release("install"), watch=watch, false_alarm_rate=0.02).run().verdict
    first_age = [1 if finding.kind == "failures" else AGE_SHARES[0] for finding in verdict.findings]
    budgets = [
        1 / finding.threshold / share for finding, share in zip(verdict.findings, first_age, strict=True)
    ]
    assert sum(budgets) == pytest.approx(0.02)
    assert sum(AGE_SHARES) == pytest.approx(1)
