import numpy as np
import pytest

from fleetward.telemetry import coding
from fleetward.telemetry.tiers import BEGINNING, END

random = np.random.default_rng(1)
noise = random.normal(0, 30, 2000).round()
SHAPES = {
    "a noisy level": 2400 + noise,
    "a wandering level": noise.cumsum(),
    "a counter at a noisy rate": 1e12 + (2400 + noise).cumsum(),
    "a counter at a wandering rate": (9000 + noise.cumsum()).cumsum(),
}
PIECES = {
    **{name: digits / 100 for name, digits in SHAPES.items()},
    "negative zero": np.array([-0.0, 0.01]),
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
    codes, bases, methods = coding.encode(column, offsets)
    np.testing.assert_array_equal(
        coding.decode_numbers(codes, offsets[:-1], offsets[1:], bases, methods), column
    )


@pytest.mark.parametrize("name", SHAPES)
def test_each_shape_of_series_is_coded_as_little_more_than_its_noise(name):
    codes, _, _ = coding.encode(SHAPES[name] / 100, np.array([0, len(noise)]))
    assert codes.dtype == np.int32
    assert np.median(codes) <= 2.4 * np.median(abs(noise))


def test_times_come_back_exactly_in_the_largest_unit():
    pieces = [
        [5, 1_000_005, 3_000_005],
        [0, 1_000_000, 1_002_000],
        [-7, 999_993, 999_994],
        [3],
        [BEGINNING, END - 1],
    ]
    time, offsets = np.concatenate(pieces), np.cumsum([0, *map(len, pieces)])
    codes, bases, units = coding.encode(time, offsets)
    assert units.tolist() == [1_000_000, 1000, 1, 1_000_000, 1]
    assert coding.decode_times(codes, offsets[:-1], offsets[1:], bases, units).tolist() == time.tolist()
