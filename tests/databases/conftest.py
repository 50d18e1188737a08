import os
import shutil
import socket
import subprocess
import tempfile
import uuid

import pytest
from sqlalchemy import create_engine

from fleetward.databases.connections import open_database
from tests.support import free_port, until


@pytest.fixture(scope="session")
def mariadb():
    program = shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "the tests need MariaDB's server; .ci/run lists the packages"
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        options = ["--no-defaults", f"--datadir={folder}", f"--socket={folder}/socket", "--skip-grant-tables"]
        options += ["--bind-address=127.0.0.1", f"--port={port}", "--innodb-log-file-size=4M"]
        options += ["--user=root"] if os.geteuid() == 0 else []
        with subprocess.Popen([program, *options], stderr=subprocess.DEVNULL) as process:
            try:
                with socket.socket() as probe:
                    until(lambda: probe.connect_ex(("127.0.0.1", port)) == 0)
                yield f"mariadb://root@127.0.0.1:{port}"
            finally:
                process.kill()


@pytest.fixture(params=["sqlite", "postgresql", "mariadb"])
def url(request, tmp_path):
    """An empty database of each kind in turn."""
    if request.param == "postgresql":
        return request.getfixturevalue("postgres_url")
    if request.param == "sqlite":
        create_engine(f"sqlite:///{tmp_path}/plant.db").connect().close()
        return f"sqlite:///{tmp_path}/plant.db"
    server, name = request.getfixturevalue("mariadb"), f"test_{uuid.uuid4().hex}"
    with open_database(server).begin() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
    return f"{server}/{name}"
