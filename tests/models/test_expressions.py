import math
import random
import re
from pathlib import Path

import pytest

from fleetward.errors import Invalid
from fleetward.models.expressions.functions import FUNCTIONS
from tests.models.support import P, play

VALUES = {"x": 7.5, "n": 6, "yes": True, "word": " Pump "}


def result(expression, **values):
    inputs = {name: {0: value} for name, value in (VALUES | values).items()}
    found = play("expression", inputs, expression=expression)
    return found if isinstance(found, str) else found[0]


NUMERIC = {
    "1 + 2 * 3 - -4 / 2": 9,
    "(1 + 2) * 3": 9,
    "-x.abs()": -7.5,
    "x % 2": 1.5,
    "-x % 2": -1.5,
    "2.pow(3)": 8,
    "1 / 0": math.inf,
    "(0 / 0).isNaN()": True,
    "sqrt(-1).isFinite()": False,
    "ln(float.E)": 1,
    "log10(1e3)": 3,
    "float.max(x, n)": 7.5,
    "min(x, n)": 6,
    "atan(1) * 4 = float.PI": True,
    "x.fractionalPart()": 0.5,
    "x.round()": 8,
    "(-x).round()": -7,
    "x.floor() / 2.round()": 3,
    "x.floor() / 2": 3.5,
    "x.ceil()": 8,
    "n.round() and 3": 2,
    "n.round() or 1": 7,
    "n.round() xor 2": 4,
    "not n.round()": -7,
    "n << 2": 24,
    "n >> 1": 3,
    "x > 7 AND NOT n >= 7": True,
    "false or yes and false": False,
    "yes xor yes": False,
    "x != n": True,
    "yes = true": True,
    "x == x": True,
    "yes + 1": 2,
    "n <= 6 ? x : 0": 7.5,
    "false ? 1 : yes ? 2 : 3": 2,
    "yes ? x : n": 7.5,
    "yes ? n > 9 : yes": False,
    "yes or word > 1": True,
    "yes ? 1 : word * 2": 1,
}
TEXTUAL = {
    '"a" + x + yes + n': "a7.5true6",
    'word.trim().toUpper() = "PUMP"': True,
    "word.ltrim().length()": 5,
    'word.find("u")': 2,
    "word.substring(1, 3)": "Pu",
    '"x" + x.formatFixed(2)': "x7.50",
    '"1.5".toFloat() * 2': 3,
    '"a" < "b"': True,
    'word.contains("um") ? "q\\"" : "n"': 'q"',
    'word.replaceAll(" ", "_")': "_Pump_",
    'word != "n/a" and x > 5': True,
    "word.toFloat()": "' Pump ' is not a number",
    "word * 2": "got text or a pulse where a number is due",
    "n.round() / 0.round()": "an integer is infinite or too large, as after a division by zero",
}


@pytest.mark.parametrize(("expression", "expected"), (NUMERIC | TEXTUAL).items())
def test_result(expression, expected):
    found = result(expression)
    assert (found, isinstance(found, bool)) == (expected, isinstance(expected, bool))


@pytest.mark.parametrize(("expression", "expected"), NUMERIC.items())
def test_the_interpreter_agrees_with_the_compiled_loop(expression, expected):
    assert result(f'"" + ({expression})') == expected


def test_random_arithmetic_agrees_with_python():
    rng = random.Random(1)

    def term(depth):
        if not depth:
            return rng.choice(["x", "n", "3", "0.25"])
        form = rng.choice(
            ["{} + {}", "{} - {}", "{} * {}", "({}) * ({})", "max({}, {})", "-{} / (1 + abs({}))"]
        )
        return form.format(term(depth - 1), term(rng.randrange(depth)))

    for _ in range(40):
        expression = term(5)
        assert result(expression) == pytest.approx(eval(expression, dict(VALUES))), expression


def test_it_waits_for_the_inputs_that_it_uses_and_no_others():
    inputs = {"a": {0: 1, 2: 2}, "b": {1: 10}, "unused": {5: 0}}
    assert play("expression", inputs, expression="a + b") == {1: 11, 2: 12, 5: 12}


def test_a_pulse_is_true_at_its_instant_alone():
    assert play("expression", {"go": {1: P}, "x": {0: 1, 2: 1}}, expression="go ? x : 0") == {
        0: 0,
        1: 1,
        2: 0,
    }


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("x +", "ends too soon"),
        ("", "ends too soon"),
        ("x && n", "character 3: unexpected &; write and"),
        ("x + y", "character 5: y is not a wired input; those are x, n"),
        ("x.sqr()", "no function sqr; did you mean sqrt?"),
        ("max(x)", "max works on 2"),
        ('1 - "a"', "character 3: - takes a number, not text"),
        ("1 and true", "and takes a boolean, not a number"),
        ('yes ? 1 : "a"', "one branch gives a number and the other text"),
        ('__import__("os")', "no function __import__"),
        ("-" * 500 + "1", "expression_depth"),
        ("1" * 3000, "expression_length"),
    ],
)
def test_faults_name_their_place(expression, message):
    with pytest.raises(Invalid, match=f"block tested, parameter expression: .*{re.escape(message)}"):
        result(expression)


def test_the_manual_lists_every_function():
    page = (Path(__file__).parents[2] / "docs/expressions.md").read_text()
    assert [name for name in FUNCTIONS if f"`{name}" not in page] == []
