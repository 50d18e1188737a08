import json
from functools import cached_property

import boto3
import pytest

from fleetward.aws_account import cleanup, indexing, rollout
from tests.aws.clients import aws_client
from tests.aws_account.proxy import Proxy
from tests.support import KEY_ID, KEY_SECRET, ServerThread, until


@pytest.fixture
def quick(monkeypatch, tmp_path):
    """Dummy keys, short waits, and a working folder that holds job.json."""
    for name, value in {
        "AWS_ACCESS_KEY_ID": KEY_ID,
        "AWS_SECRET_ACCESS_KEY": KEY_SECRET,
        "AWS_REGION": "eu-west-1",
        "NO_PROXY": "127.0.0.1",
        "XDG_STATE_HOME": str(tmp_path / "state"),
    }.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(indexing, "POLL_SECONDS", 0.05)
    monkeypatch.setattr(cleanup, "SETTLE_SECONDS", 0)
    monkeypatch.setattr(rollout, "HEAD_START_SECONDS", 120)
    monkeypatch.setattr(rollout, "WATCH_SECONDS", 0.2)
    # Each new session would read AWS's service models again, which is most of a command's time.
    monkeypatch.setattr("botocore.session.create_loader", lambda _: _LOADER)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "job.json").write_text(json.dumps({"operation": "reboot"}))


_LOADER = boto3.Session()._session.get_component("data_loader")


class Stage:
    """Our own server as the account. Commands go through the proxy, and the test goes round it."""

    def __init__(self, server, proxy, client, local_cli):
        self.server, self.proxy, self.client, self._cli = server, proxy, client, local_cli
        self.iot = aws_client(server, "iot")
        self.iot.update_indexing_configuration(thingIndexingConfiguration={"thingIndexingMode": "OFF"})

    @cached_property
    def devices(self):
        return aws_client(self.server, "iot-jobs-data")

    def add(self, *names, **attributes):
        for name in names:
            self.client.devices.add(name, attributes=attributes, token=False)

    def run(self, *arguments):
        outcome = self._cli("aws", *arguments, "--endpoint-url", self.proxy.url)
        self.proxy.settle()
        return outcome

    def rollout(self, name, *options):
        return self.run("rollout", name, "--document", "job.json", "--rate", 60_000, *options)

    def executions(self, job):
        found = self.iot.list_job_executions_for_job(jobId=job)["executionSummaries"]
        return sorted(execution["thingArn"].rpartition("/")[2] for execution in found)

    def reaches(self, job, *things):
        self.proxy.settle()
        until(lambda: len(self.executions(job)) >= len(things), every=0.1)
        return self.executions(job) == sorted(things)

    def groups(self):
        return [group["name"] for group in self.client.groups.list()]

    def index(self):
        return self.iot.get_indexing_configuration()["thingIndexingConfiguration"]


@pytest.fixture
def aws(quick, tmp_path, local_cli):
    with ServerThread(tmp_path / "account") as server, Proxy(server) as proxy, server.client() as client:
        yield Stage(server, proxy, client, local_cli)
