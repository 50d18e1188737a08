"""Each windowed block against a direct calculation over all its input."""

import random
from itertools import pairwise

import numpy as np
import pytest
from pytest import approx

from tests.models.support import play

WINDOW = 20
#: Gaps between readings, in eighths of a second. A twentieth of the window is eight of them.
PACES = {"slow": [8, 9, 13, 40, 200], "fast": [1, 2, 3], "mixed": [1, 1, 1, 2, 30, 170]}


@pytest.fixture(params=[(pace, seed) for pace in PACES for seed in range(3)], ids=str)
def signal(request):
    pace, seed = request.param
    rng = random.Random(seed)
    times = np.cumsum([rng.choice(PACES[pace]) for _ in range(300)]) / 8
    return dict(zip(times.tolist(), (rng.uniform(1000, 1010) for _ in times), strict=True)), pace == "slow"


def held(values, now, window=WINDOW):
    """The value in each eighth of a second of the window."""
    times = np.array(list(values))
    eighths = np.arange(max(now - window, times[0]), now, 1 / 8)
    return np.array(list(values.values()))[np.searchsorted(times, eighths, "right") - 1]


@pytest.mark.parametrize("window", [WINDOW, None])
@pytest.mark.parametrize(
    ("kind", "direct", "scale"),
    [
        ("average", np.mean, 1),
        ("integral", lambda v: v.sum() / 8, WINDOW),
        ("standard_deviation.variance", np.var, 10),
    ],
)
def test_time_weighted(signal, window, kind, direct, scale):
    values, slow = signal
    kind, _, output = kind.partition(".")
    found = play(kind, {"value": values}, output, window=window)
    assert found.keys() >= values.keys()
    # The pool that is leaving is a twentieth of the window, and its values differ by 10 at most.
    error = 1e-6 if slow or window is None else scale * 10 / 20 / 4
    for now, value in list(found.items())[1:]:
        assert value == approx(direct(held(values, now, window or 1e9)), abs=error)


def test_an_output_threshold_never_lets_the_average_drift_further(signal):
    values, _ = signal
    found = play("average", {"value": values}, window=WINDOW, output_threshold=0.5)
    times = list(found)
    assert all(abs(found[a] - found[b]) > 0.499 for a, b in pairwise(times))
    for now in list(values)[40:]:
        last = found[times[np.searchsorted(times, now, "right") - 1]]
        assert last == approx(held(values, now).mean(), abs=0.5 + 0.25)


@pytest.mark.parametrize(("port", "sign"), [("min", -1), ("max", 1)])
def test_extremes(signal, port, sign):
    values, slow = signal
    found = play("min_max", {"value": values}, port, window=WINDOW)
    times = list(found)
    for now, value in values.items():
        shown = sign * found[times[np.searchsorted(times, now, "right") - 1]]
        exact, longer = (max(sign * np.append(held(values, now, w), value)) for w in (WINDOW, WINDOW + 1))
        assert exact <= shown <= (exact if slow else longer)


@pytest.mark.parametrize(
    ("port", "direct"),
    [
        ("sum", sum),
        ("count", len),
        ("average", np.mean),
        ("standard_deviation", np.std),
        ("min", min),
        ("max", max),
    ],
)
def test_discrete_statistics(signal, port, direct):
    values, _ = signal
    for now, value in play("discrete_statistics", {"value": values}, port, window=WINDOW).items():
        assert value == approx(direct([v for t, v in values.items() if t <= now < t // 1 + 1 + WINDOW]))


def test_crossings(signal):
    values, _ = signal
    times = list(values)
    rises = [b for a, b in pairwise(times) if values[a] < 1005 < values[b]]
    found = play("crossing_counter", {"value": values}, window=WINDOW, threshold=1005)
    assert found.keys() >= set(rises)
    assert found == {now: sum(t <= now < t // 1 + 1 + WINDOW for t in rises) for now in found}


def test_z_score(signal):
    values, slow = signal
    found = play("z_score", {"value": values}, window=WINDOW)
    assert len(found) > 100
    for now, score in found.items():
        past = held(values, now)
        if slow or past.std() > 2:
            assert score == approx((values[now] - past.mean()) / past.std(), abs=1e-5 if slow else 0.3)


@pytest.mark.parametrize("window", [WINDOW, None])
@pytest.mark.parametrize("step", [0.125, 2])
def test_gradient(window, step):
    times = np.arange(0, 60, step)
    values = 5000 + 3 * times + np.random.default_rng(1).normal(0, 1, len(times))
    found = play(
        "gradient", {"value": dict(zip(times.tolist(), values.tolist(), strict=True))}, window=window
    )
    for now in times[times >= 10]:
        inside = (times < now) & (times >= now - (window or 99))
        assert found[now] == approx(
            np.polyfit(times[inside], values[inside], 1)[0], abs=1e-6 if step == 2 else 0.03
        )


def test_a_huge_value_leaves_no_trace_once_it_is_out_of_the_window():
    values = {0: 1e30} | dict.fromkeys(range(1, 40, 2), 0.1) | dict.fromkeys(range(2, 40, 2), 0.3)
    assert play("average", {"value": values}, window=10)[39] == approx(0.2)
