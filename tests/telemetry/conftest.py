from contextlib import closing

import pytest

from tests.telemetry.store import Store


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path / "data")) as opened:
        yield opened
