import pytest

from fleetward.storage import Storage
from tests.cluster.rig import Rig, settle
from tests.support import new_database


@pytest.fixture(scope="module")
def nodes(tmp_path_factory, postgres, nats, minio):
    """Two servers in this process, which a module's tests share."""
    with Rig(tmp_path_factory.mktemp("nodes"), new_database(postgres), nats, minio) as rig:
        both = [rig.thread(), rig.thread()]
        settle(*(node[Storage] for node in both))
        yield both


@pytest.fixture
def storages(cluster):
    both = [cluster.storage(), cluster.storage()]
    settle(*both)
    return both
