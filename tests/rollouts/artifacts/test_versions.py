from itertools import combinations

import pytest

from fleetward.rollouts.artifacts import versions

OLDEST_FIRST = [
    "0.9",
    "1.0-dev",
    "1.0a1",
    "1.0-beta.2",
    "1.0-beta.11",
    "1.0-rc1",
    "v1.0.0",
    "1.0-2",
    "1.0.2",
    "1.0.2a",
    "1.0.2b",
    "1.9",
    "1.10",
    "2024.01.05",
    "20240301",
]


def test_versions_sort_as_people_mean_them():
    for older, newer in combinations(OLDEST_FIRST, 2):
        assert versions.rank(older) < versions.rank(newer), (older, newer)


def test_trailing_zeros_and_build_labels_do_not_count():
    assert versions.rank("1.2") == versions.rank("v1.2.0+build.7")


@pytest.mark.parametrize("name", ["", "nightly", "9f3c2ab", "1234567e"])
def test_names_and_hashes_have_no_order(name):
    assert versions.rank(name) is None


@pytest.mark.parametrize(
    ("filename", "version"),
    [
        ("pump-1.4.2.swu", "1.4.2"),
        ("esp32_fw_v2.10.bin", "2.10"),
        ("app-2.0.0-rc1.tar.gz", "2.0.0-rc1"),
        ("firmware.bin", None),
        ("image2.7z", None),
        ("linux-5.10-app-1.2.img", None),
    ],
)
def test_the_version_in_a_file_name(filename, version):
    assert versions.in_file_name(filename) == version
