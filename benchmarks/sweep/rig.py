"""A server, a way into it by each interface, and a record of what they reached."""

import itertools
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from functools import cache, cached_property, partial

import boto3
from botocore.config import Config

from benchmarks.harness import as_installed, seconds
from benchmarks.sweep import floors
from benchmarks.sweep.device import Device
from tests.aws.test_certificates import serving
from tests.console.browser import chromium, open_page, settle
from tests.support import ServerProcess

#: The least that a command built on Typer and httpx can do.
_BARE_COMMAND = "import httpx, typer; typer.run(lambda: httpx.get({!r}, verify=False))"
_SETTINGS = {
    "FLEETWARD_LOG_LEVEL": "error",
    "AWS_ACCESS_KEY_ID": "dummy",
    "AWS_SECRET_ACCESS_KEY": "dummy",
    "AWS_EC2_METADATA_DISABLED": "true",
}


class Rig(ExitStack):
    def __init__(self, folder, reached):
        super().__init__()
        self.folder, self.table, self.reached = folder, floors.Table(folder), reached
        self.bucket = folder / "s3" / "bucket"
        self.bucket.mkdir(parents=True)
        self.as_installed = as_installed(folder)
        settings = (
            _SETTINGS
            | self.as_installed
            | {"FLEETWARD_S3_ENDPOINT": self.enter_context(serving(self.bucket.parent))}
        )
        self.server = self.enter_context(ServerProcess(folder / "data", env=settings))
        self.client, self.http = map(self.enter_context, (self.server.client(), self.server.http()))
        for each in (self.http, self.client.connection._http):
            each.event_hooks = {"response": [self._hear]}
        self.aws = cache(self._aws)
        self._numbers, self._bodies, self._answers = itertools.count(), [], []

    def name(self, stem="n"):
        """One that is new, and no prefix of another."""
        return f"{stem}{next(self._numbers)}x"

    def file(self, suffix, content=None):
        file = self.folder / f"{self.name('file')}{suffix}"
        if content is not None:
            file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    def api(self, method, path, **options):
        answer = self.http.request(method, path if path.startswith("/") else f"/api/v1/{path}", **options)
        assert answer.is_success, answer.text
        return (
            answer.json() if answer.content and "json" in answer.headers["content-type"] else answer.content
        )

    def device(self, name):
        return Device(self.server.mqtt_port, name, self.server.key, self.note)

    @cached_property
    def page(self):
        return open_page(self.enter_context(chromium()), self.server.url, self.server.key)

    def visit(self, path, text=None):
        self.page.goto(path)
        settle(self.page)
        if text:
            self.page.get_by_text(text).first.wait_for()

    def _aws(self, service):
        client = boto3.client(
            service,
            region_name="eu-west-1",
            endpoint_url=self.server.url,
            aws_access_key_id=self.server.key_id,
            aws_secret_access_key=self.server.key_secret,
            config=Config(retries={"total_max_attempts": 1}, proxies={}),
        )
        client.meta.events.register("before-send", lambda request, **_: self.note(request.body))
        client.meta.events.register("before-parse", self._hear_aws)
        return client

    def _hear_aws(self, operation_model, response_dict, **_):
        self.reached.add(("aws", operation_model.name))
        self.note(response_dict["body"])

    def _hear(self, response):
        self.reached.add(("http", response.request.method, response.request.url.path))
        self._answers.append(response)

    def note(self, body):
        if isinstance(body, bytes):
            self._bodies.append(body)

    @contextmanager
    def listening(self):
        """Gives the bodies that were sent and answered. Streamed ones are left to a case's `plain`."""
        self._bodies, self._answers = [], []
        yield self._bodies
        for response in self._answers:
            for message in (response.request, response):
                self.note(getattr(message, "_content", None))
        self._bodies = []

    def server_seconds(self):
        return time.clock_gettime(~self.server.process.pid << 3 | 2)  # Linux's clock_getcpuclockid

    def round_trip(self, interface):
        """Taken just before each case, so that both meet the machine in the same state; a command's, once."""
        if interface == "cli":
            return self._bare_command
        if interface == "console":
            return seconds(partial(self.visit, "/access"))
        if interface == "aws":
            return seconds(self.aws("iot").describe_endpoint)
        return seconds(self._idle_device.ping if interface == "mqtt" else lambda: self.api("GET", "time"))

    @cached_property
    def _idle_device(self):
        return self.enter_context(self.device("idle"))

    @cached_property
    def _bare_command(self):
        command = [sys.executable, "-c", _BARE_COMMAND.format(f"{self.server.url}/healthz")]
        return statistics.median(seconds(partial(subprocess.run, command, check=True)) for _ in range(3))
