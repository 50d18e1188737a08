"""NATS, MinIO and Dask, each on loopback."""

import os
import shutil
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import boto3
from botocore.exceptions import ClientError

from tests.support import free_port, until, until_listening

#: Where scripts/install-engines puts what Debian does not have.
INSTALLED = Path(__file__).parents[2] / ".engines" / "bin"


def program(name):
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], str(INSTALLED), "/usr/sbin"]))
    assert found, f"the cluster needs {name}; scripts/install-engines installs it"
    return found


class Engine:
    """A program that listens on `port`, which it keeps over `stop()` and `start()`."""

    def __init__(self, command, port, env=None):
        self.command, self.port, self._env = command, port, {**os.environ, **(env or {})}

    def start(self):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(self.command, env=self._env, start_new_session=True, **quiet)
        until_listening(self.process, self.port)

    def stop(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()


class Nats(Engine):
    def __init__(self):
        port = free_port()
        super().__init__([program("nats-server"), "--addr", "127.0.0.1", "--port", str(port)], port)
        self.url = f"nats://127.0.0.1:{port}"


class Minio(Engine):
    key, secret, bucket = "fleetward", "not-a-real-secret", "fleetward"

    def __init__(self, folder):
        port = free_port()
        command = [program("minio"), "server", str(folder), "--address", f"127.0.0.1:{port}", "--quiet"]
        env = {
            "MINIO_ROOT_USER": self.key,
            "MINIO_ROOT_PASSWORD": self.secret,
            "MINIO_UPDATE": "off",
            "MINIO_CALLHOME_ENABLE": "off",
            "MINIO_BROWSER": "off",
        }
        super().__init__([*command, "--certs-dir", f"{folder}-certs"], port, env)
        self.endpoint = f"http://127.0.0.1:{port}"

    def start(self):
        super().start()
        until(self._has_bucket, timeout=120, every=0.1)

    def _has_bucket(self):
        s3 = self.client()
        with suppress(ClientError):  # it listens before it is ready
            return s3.list_buckets()["Buckets"] or s3.create_bucket(Bucket=self.bucket)

    def client(self):
        keys = {"aws_access_key_id": self.key, "aws_secret_access_key": self.secret}
        return boto3.client("s3", endpoint_url=self.endpoint, region_name="us-east-1", **keys)

    def url(self, prefix, port=None):
        """The value of `--objects`. `port` is that of a relay."""
        endpoint = f"http://127.0.0.1:{port or self.port}"
        return f"s3://{self.key}:{self.secret}@{self.bucket}/{prefix}?endpoint={endpoint}&region=us-east-1"


@contextmanager
def dask_cluster(workers=2):
    """`.scheduler_address` is the value of `--dask`. Each worker is a process."""
    import dask
    from distributed import LocalCluster

    dask.config.set({"distributed.worker.profile.enabled": False, "distributed.admin.tick.interval": "1s"})
    with LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        memory_limit=0,
    ) as cluster:
        yield cluster
