"""A real server, a real agent, and between them a download path that can be made to misbehave."""

import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from fleetward.agent.config import Config
from fleetward.agent.main import Agent
from tests.support import ServerThread, free_port, until


class Network(ThreadingHTTPServer):
    """Relays downloads. Each takes the next of `faults`: `stall` or `cut` halfway, `corrupt`, or `refuse`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Relay)
        self.faults, self.ranges, self.released = [], [], threading.Event()


class Relay(BaseHTTPRequestHandler):
    def do_GET(self):
        network = self.server
        fault = network.faults.pop(0) if network.faults else None
        network.ranges.append(self.headers["Range"])
        headers = {"Range": self.headers["Range"]} if self.headers["Range"] else {}
        answer = httpx.get(network.upstream + self.path, headers=headers, verify=False)
        body = b"?" + answer.content[1:] if fault == "corrupt" else answer.content
        self.send_response(403 if fault == "refuse" else answer.status_code)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        if fault != "refuse":
            self.wfile.write(body[: len(body) // 2] if fault in ("stall", "cut") else body)
        if fault == "stall":
            network.released.wait(60)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def relay():
    with Network() as running:
        threading.Thread(target=running.serve_forever, args=(0.05,), daemon=True).start()
        yield running
        running.shutdown()


@pytest.fixture
def network(relay):
    relay.faults, relay.ranges, relay.released = [], [], threading.Event()
    yield relay
    relay.released.set()


@pytest.fixture(scope="module")
def server(tmp_path_factory, relay):
    ports = {"http_port": free_port(), "mqtt_port": free_port()}
    public_url = f"http://127.0.0.1:{relay.server_port}"
    with ServerThread(tmp_path_factory.mktemp("server"), public_url=public_url, **ports) as running:
        relay.upstream = running.url
        yield running


class Device:
    def __init__(self, server, client, name, folder):
        self.server, self.client, self.name, self.folder = server, client, name, folder
        self.token = client.devices.add(name)["token"]
        (folder / "key.pem").write_text(client.artifacts.signing_keys()[0]["public_key"])
        (folder / "boot").write_text("first")
        (folder / "ran").touch()

    def hook(self, name, script=""):
        file = self.folder / "hooks" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"#!/bin/sh\ncd '{self.folder}'\necho {name} >> ran\n{script}\n")
        file.chmod(0o755)

    @property
    def ran(self):
        return (self.folder / "ran").read_text().split()

    @property
    def downloaded(self):
        return sum(file.stat().st_size for file in self.folder.glob("state/downloads/*/*"))

    def offer(self, content=None, **plan):
        if content is not None:
            (self.folder / "fw-2.0.bin").write_bytes(content)
            plan |= {
                "artifact": self.client.artifacts.upload(self.folder / "fw-2.0.bin")["sha256"],
                "all_at_once": True,
            }
        self.client.rollouts.create(self.name, selection={"device": self.name}, **plan)

    def outcome(self):
        def ended():
            execution = next(self.client.rollouts.executions_of(self.name), None)
            return execution and execution["status"] not in ("queued", "in_progress") and execution

        execution = until(ended, every=0.05)
        return execution["status"], execution["reason"]

    @contextmanager
    def running(self, **settings):
        usual = {
            "host": "127.0.0.1",
            "port": self.server.mqtt_port,
            "device": self.name,
            "token": self.token,
            "state": self.folder / "state",
            "hooks": self.folder / "hooks",
            "keys": self.folder / "key.pem",
            "boot_id_file": self.folder / "boot",
            "first_retry": 0.05,
        }
        agent = Agent(Config(**usual | settings))
        sound = []
        thread = threading.Thread(target=lambda: sound.append(agent.run()))
        thread.start()
        try:
            yield agent
        finally:
            agent.finished.set()
            thread.join()
        assert sound == [True]

    @contextmanager
    def powered(self):
        """`fleetward agent` as a process, which loses its power when the block ends."""
        options = ["--server", f"mqtt://127.0.0.1:{self.server.mqtt_port}", "--device", self.name]
        for option, name in {"--state": "state", "--hooks": "hooks", "--keys": "key.pem"}.items():
            options += [option, self.folder / name]
        environment = os.environ | {"FLEETWARD_AGENT_TOKEN": self.token}
        process = subprocess.Popen([sys.executable, "-m", "fleetward", "agent", *options], env=environment)
        try:
            yield process
        finally:
            process.kill()
            process.wait()


@pytest.fixture
def device(server, client, network, tmp_path_factory):
    # A short path, since that of a Unix socket is limited.
    folder = tmp_path_factory.mktemp("d")
    return Device(server, client, folder.name, folder)
