"""The examples that Analytics Builder's manual works through, which an imported model must match."""

import pytest
from pytest import approx

from tests.models.support import P, play

SIGNAL = {0: 10, 2: 11, 19: 9, 20: 8}
SAMPLES = {10: P, 12: P}
DRIFT = {"value": {3: 22, 23: 22.5, 28: 23, 35: 23.5, 40: 24}, "reset": {0: P, 30: P}}


def rounded(outputs):
    return {round(time, 2): round(value, 3) for time, value in outputs.items()}


def test_e1_inputs_latch():
    first, second = {0: 20, 10: 20, 20: 20, 30: 21.1, 40: 22.8}, {3: 22, 23: 22.5, 28: 23, 35: 23.5, 40: 24}
    expected = {3: 2, 10: 2, 20: 2, 23: 2.5, 28: 3, 30: 1.9, 35: 2.4, 40: 1.2}
    assert play("difference", {"value1": first, "value2": second}) == approx(expected)


def test_e2_simultaneous_inputs_give_one_output():
    inputs = {"value1": {0: 4, 1: 6, 2: 9}, "value2": {0: 14, 1: 16, 2: 19}}
    assert play("difference", inputs) == {0: 10, 1: 10, 2: 10}


def test_e3_either_input_gives_an_output():
    inputs = {"value1": {0: 9, 1: 11, 2: 13}, "value2": {0: 19, 5: 18, 6: 17, 7: 15}}
    assert play("difference", inputs) == {0: 10, 1: 8, 2: 6, 5: 5, 6: 4, 7: 2}


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("average", [10, 10, 10.8, 11, 11, 10.8]), ("integral", [0, 20, 108, 110, 110, 108])],
)
def test_e4_values_are_weighted_by_time(kind, expected):
    found = play(kind, {"value": SIGNAL, "sample": SAMPLES}, window=10)
    assert found == approx(dict(zip([0, 2, 10, 12, 19, 20], expected, strict=True)))


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        (
            "average",
            [10, 10, 10, 10.333, 10.5, 10.6, 10.667, 10.714, 10.75, 10.778, 10.8, 10.9, *[11] * 8, 10.8],
        ),
        ("integral", [0, 10, 20, 31, 42, 53, 64, 75, 86, 97, 108, 109, *[110] * 8, 108]),
    ],
)
def test_e5_sending_the_same_again_changes_nothing(kind, expected):
    resent = {time: SIGNAL[max(t for t in SIGNAL if t <= time)] for time in range(21)}
    assert rounded(play(kind, {"value": resent}, window=10)) == dict(enumerate(expected))


def test_e6_an_output_threshold_gives_outputs_without_input():
    found = play("average", {"value": {0: 10, 2: 11}}, window=10, output_threshold=0.1, until=60)
    times = [0, 2.22, 2.5, 2.86, 3.33, 4, 5, 6.67, 10, 11, 12]
    assert rounded(found) == {time: round(10 + step / 10, 3) for step, time in enumerate(times)}


def test_e7_an_unbounded_average_with_a_reset():
    assert rounded(play("average", DRIFT, output_threshold=0.05)) == {
        3: 22, 25.22: 22.05, 28: 22.1, 29.47: 22.15, 30: 23,
        35.56: 23.05, 36.25: 23.1, 37.14: 23.15, 38.33: 23.2, 40: 23.25,
    }  # fmt: skip


def test_e8_a_windowed_average_with_a_reset():
    found = rounded(play("average", DRIFT, window=10, output_threshold=0.05, until=99))
    assert found.items() >= {3: 22, 28: 22.25, 30: 23, 40: 23.25, 45: 23.75, 50: 24}.items()
    assert [value for time, value in found.items() if time >= 30] == approx([23 + n / 20 for n in range(21)])


def test_e9_time_weighting_against_equal_weighting():
    inputs = {"value": {10: 11, 19: 9, 20: 8}}
    assert rounded(play("average", inputs)) == {10: 11, 19: 11, 20: 10.8}
    assert rounded(play("discrete_statistics", inputs, "average")) == {10: 11, 19: 10, 20: 9.333}


def test_e10_missing_data():
    found = play("missing_data", {"value": SIGNAL}, duration=10)
    assert found == {0: False, 2: False, 12: True, 19: False, 20: False}


def test_e11_nearest_rounds_a_tie_up():
    assert play("rounding", {"value": {0: 23.5, 1: -23.5}}) == {0: 24, 1: -23}


def test_e12_even_rounds_a_tie_to_even():
    assert play("rounding", {"value": {0: 0.5, 1: 1.5}}, rule="even") == {0: 0, 1: 2}


def test_e13_a_range_has_its_lower_end_and_not_its_upper():
    found = play("range", {"value": {0: 100, 1: 199, 2: 200}}, "in", lower=100, upper=200)
    assert found == {0: True, 1: True, 2: False}


def test_e14_the_first_true_input_selects():
    inputs = {"input1": {0: False}, "input2": {0: False, 1: True}, "input3": {0: False, 1: True}}
    found = play("selector", inputs, values=["high", "medium", "low"], otherwise="off")
    assert found == {0: "off", 1: "medium"}


def test_e15_a_path_into_properties():
    event = {"users": [{"age": 40.375}, {"age": 7}]}
    assert play("extract_property", {"value": {0: event}}, path="users[0].age", value_type="float") == {
        0: 40.375
    }
