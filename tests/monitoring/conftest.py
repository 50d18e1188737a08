import pytest

from tests.monitoring.rig import Rig


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path / "server") as running:
        yield running
