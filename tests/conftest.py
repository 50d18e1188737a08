import os
import sys
from contextlib import closing
from dataclasses import dataclass

import pytest

from fleetward.cli import main
from fleetward.storage import Layout, Storage
from tests.cluster.engines import Minio, Nats, dask_cluster
from tests.cluster.rig import Rig, settle
from tests.support import ManualClock, ServerThread, new_database, postgres_server

for name in [name for name in os.environ if name.startswith(("AWS_", "FLEETWARD_"))]:
    del os.environ[name]
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    FLEETWARD_MQTTS_PORT="0",
)


def pytest_collection_modifyitems(items):
    """Those that mostly wait go first, so that no core idles at the end."""
    items.sort(key=lambda item: item.path.parent.name not in ("guides", "faults", "cluster"))


@pytest.fixture
def clock():
    return ManualClock()


@pytest.fixture
def storage(tmp_path, clock):
    with closing(Storage(tmp_path / "data", clock=clock)) as opened:
        yield opened


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as url:
        yield url


@pytest.fixture
def postgres_url(postgres):
    """An empty database."""
    return new_database(postgres)


@pytest.fixture(scope="session")
def nats():
    with Nats() as running:
        yield running


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with Minio(tmp_path_factory.mktemp("minio")) as running:
        yield running


@pytest.fixture(scope="module")
def dask():
    with dask_cluster() as running:
        yield running


@pytest.fixture
def cluster(tmp_path, postgres_url, nats, minio):
    with Rig(tmp_path, postgres_url, nats, minio) as rig:
        yield rig


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request):
    """The value of `--database`, for each kind of database in turn."""
    return request.getfixturevalue("postgres_url") if request.param == "postgresql" else None


@pytest.fixture
def any_storage(tmp_path, clock, database):
    with closing(Storage(Layout(tmp_path / "data", database), clock=clock)) as opened:
        yield opened


@pytest.fixture
def server(tmp_path):
    with ServerThread(tmp_path / "server") as running:
        yield running


@pytest.fixture(params=["single", "cluster"])
def any_server(request):
    """A single server, and then the node of a cluster of two that is not its coordinator."""
    if request.param == "single":
        return request.getfixturevalue("server")
    rig = request.getfixturevalue("cluster")
    both = [rig.thread(), rig.thread()]
    settle(*(node[Storage] for node in both))
    return next(node for node in both if not node[Storage].leads())


@pytest.fixture
def client(server):
    with server.client() as connected:
        yield connected


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def local_cli(monkeypatch, capsys):
    """Runs `fleetward` in this process, with no server."""

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["fleetward", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        code = ended.value.code or 0
        return Outcome(code, out, err) if isinstance(code, int) else Outcome(1, out, err + code)

    return run


@pytest.fixture
def cli(local_cli, server, monkeypatch):
    """Runs `fleetward` against `server`."""
    monkeypatch.setenv("FLEETWARD_URL", server.url)
    monkeypatch.setenv("FLEETWARD_KEY", server.key)
    return local_cli
