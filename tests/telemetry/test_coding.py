import numpy as np
import pytest

from fleetward.telemetry import coding
from fleetward.telemetry.tiers import BEGINNING, END

random = np.random.default_rng(1)
PIECES = {
    "decimals": random.normal(0, 30, 50).round(2),
    "a late third decimal": np.append(random.normal(0, 30, 50).round(2), 0.125),
    "whole": random.integers(-(2**53) + 1, 2**53, 50).astype(float),
    "tiny": np.array([0.00000000123456789, 5e-324, 1e-300]),
    "huge": np.array([1.7e308, -1.7e308, 2.0**53, 2.0**63]),
    "big and fine": np.array([9e15, 0.5]),
    "any": random.normal(0, 1, 50),
    "single precision": random.normal(0, 1, 50).astype(np.float32).astype(float),
    "beside text": np.array([1.5, np.nan, 2.5]),
    "one": np.array([7.0]),
}


@pytest.mark.parametrize("names", [*([name] for name in PIECES), list(PIECES)])
def test_numbers_come_back_exactly(names):
    column = np.concatenate([PIECES[name] for name in names])
    offsets = np.cumsum([0, *(len(PIECES[name]) for name in names)])
    codes, scales = coding.encode_numbers(column, offsets)
    np.testing.assert_array_equal(
        coding.decode_numbers(coding.narrowed(codes), offsets[:-1], offsets[1:], scales), column
    )


def test_a_decimal_is_coded_as_its_change():
    codes, scales = coding.encode_numbers(np.array([23.66, 23.7, 23.69, -0.0]), np.array([0, 4]))
    assert (codes[1:3].tolist(), scales.tolist()) == ([8, 1], [2])


def test_times_come_back_exactly_in_the_largest_unit():
    pieces = [
        [5, 1_000_005, 3_000_005],
        [0, 1_000_000, 1_002_000],
        [-7, 999_993, 999_994],
        [3],
        [BEGINNING, END - 1],
    ]
    time, offsets = np.concatenate(pieces), np.cumsum([0, *map(len, pieces)])
    codes, units = coding.encode_times(time, offsets)
    assert units.tolist() == [1_000_000, 1000, 1, 1_000_000, 1]
    decoded = coding.decode_times(
        coding.narrowed(codes), offsets[:-1], offsets[1:], time[offsets[:-1]], units
    )
    assert decoded.tolist() == time.tolist()
