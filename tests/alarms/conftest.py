import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from fleetward.alarms import AlarmFilter, Alarms, Step
from fleetward.fleet import Fleet


class Webhook(ThreadingHTTPServer):
    """Keeps the messages that it accepts."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Receiver)
        self.messages, self.status = [], 200

    def url(self, path="hook"):
        return f"json://127.0.0.1:{self.server_port}/{path}"

    def titles(self, path="hook"):
        return [message["title"] for message in self.messages if message["path"] == f"/{path}"]


class _Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.status == 200:
            self.server.messages.append(message | {"path": self.path})
        self.send_response(self.server.status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def webhook(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Webhook() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def fleet(any_storage):
    fleet = Fleet(any_storage)
    any_storage.state.run(lambda tx: fleet.devices.ensure(tx, [f"d{number}" for number in range(1, 1001)]))
    return fleet


@pytest.fixture
def alarms(any_storage, fleet):
    """Its background work is not started: the test takes each step."""
    service = Alarms(any_storage, fleet)
    yield service
    service.close()


@pytest.fixture
def attend(alarms):
    def attend(step=Step.ACKNOWLEDGED, note="", **wanted):
        return alarms.attend(alarms.search.open_ids(AlarmFilter(**wanted)), step, "ops", note)

    return attend


@pytest.fixture
def apply(any_storage, alarms):
    return lambda *requests: any_storage.state.run(lambda tx: alarms.apply(tx, requests))
