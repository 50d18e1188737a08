"""Types each guide's commands into a shell beside a real server, and compares what they print."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from fleetward.process import raise_file_limit
from tests.guides import pages

PATIENCE = 120


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def webhook():
    with ThreadingHTTPServer(("127.0.0.1", 0), Webhook) as listening:
        threading.Thread(target=listening.serve_forever, args=(0.1,), daemon=True).start()
        yield f"127.0.0.1:{listening.server_port}"
        listening.shutdown()


@contextmanager
def terminal(folder, server):
    """One shell, in an empty folder, so that variables and background jobs last from step to step."""
    (programs := folder / "bin").mkdir()
    (folder / "examples").symlink_to(pages.ROOT / "examples")
    for name, command in {
        "fleetward": f'"{sys.executable}" -m fleetward',
        "mosquitto_pub": f"{shutil.which('mosquitto_pub')} -h {server.host} -p {server.mqtt_port}",
    }.items():
        (programs / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (programs / name).chmod(0o755)
    path = os.pathsep.join([str(programs), str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = server.environment | {"PATH": path, "FLEETWARD_MQTT_PORT": str(server.mqtt_port)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        ["bash"], cwd=folder, env=environment, text=True, process_group=0, **pipes
    ) as shell:

        def run(script):
            (programs / "step").write_text(script)
            shell.stdin.write("code=0; trap 'code=$?' ERR; : > bin/printed\n")
            shell.stdin.write('eval "$(< bin/step)" >> bin/printed 2>&1 < /dev/null; echo $code\n')
            shell.stdin.flush()
            return int(shell.stdout.readline()), (programs / "printed").read_text()

        try:
            yield run
        finally:
            os.killpg(shell.pid, signal.SIGKILL)


@pytest.mark.timeout(600)
@pytest.mark.parametrize("page", pages.GUIDES, ids=lambda page: page.stem)
def test_a_guide_does_what_it_says(page, server, webhook, tmp_path):
    raise_file_limit()
    text = page.read_text().replace("http://127.0.0.1:8080", server.url).replace("localhost:9000", webhook)
    steps = pages.steps(text)
    assert any(step.output for step in steps)
    with terminal(tmp_path, server) as run:
        for step in steps:
            deadline = time.monotonic() + PATIENCE * step.repeated
            code, printed = run(step.script)
            while step.missing_from(printed) and time.monotonic() < deadline:
                time.sleep(2)
                code, printed = run(step.script)
            assert (code, step.missing_from(printed)) == (step.code, []), f"{step.script}\n{printed}"
