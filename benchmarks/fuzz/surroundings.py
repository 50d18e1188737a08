"""All that a fuzzed server may reach: a webhook and an OpenID provider on loopback, and one SQLite file."""

import sqlite3
import threading
from contextlib import closing, contextmanager
from http.server import ThreadingHTTPServer

from tests.access.test_openid_connect import Provider


class Neighbour(Provider):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.answer({"access_token": "a", "token_type": "Bearer", "id_token": "a.b.c"})

    def log_message(self, *_):
        pass


class Surroundings:
    def __init__(self, port, database):
        self.issuer = f"http://127.0.0.1:{port}"
        self.webhook, self.database = f"json://127.0.0.1:{port}/", f"sqlite:///{database}"

    def confine(self, path, body):
        """No generated text is ever used as an address: a `url` becomes one of ours, or a word."""
        if not path.startswith(("/api/v1/sources", "/api/v1/sinks", "/api/v1/notifications/routes")):
            return body
        if isinstance(body, str | bytes):
            return "text"
        if not isinstance(body, dict) or not isinstance(body.get("url"), str):
            return body
        ours = self.webhook if "notifications" in path else self.database
        return body | {"url": ours if len(body["url"]) % 5 < 4 else "nonsense"}


@contextmanager
def surroundings(database, name):
    """The file has one table of readings, whose table, device and metric are all called `name`."""
    with closing(sqlite3.connect(database)) as db, db:
        db.execute(f"CREATE TABLE {name} (device TEXT, time TIMESTAMP, {name} REAL)")
        db.execute(f"INSERT INTO {name} VALUES (?, '2026-01-01T00:00:00Z', 1.5)", [name])
    with ThreadingHTTPServer(("127.0.0.1", 0), Neighbour) as listener:
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        try:
            yield Surroundings(listener.server_port, database)
        finally:
            listener.shutdown()
