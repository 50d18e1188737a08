"""What work must cost, measured by doing it with plain libraries."""

import json
import socket
import sqlite3
import statistics
import threading
import time
from functools import cache

from benchmarks.harness import seconds

#: About what is kept of a device, an execution or an alarm.
ROW = "x" * 100


def processor_seconds(work):
    started = time.process_time()
    work()
    return time.process_time() - started


class Table:
    """An indexed SQLite table, as durable as the server's."""

    def __init__(self, folder):
        self._db = sqlite3.connect(folder / "floor.db")
        self._db.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL;"
            "CREATE TABLE rows (id INTEGER PRIMARY KEY, name TEXT UNIQUE, body TEXT)"
        )
        self.writing, self.reading = cache(self._writing), cache(self._reading)

    def _fill(self, count):
        with self._db:
            self._db.execute("DELETE FROM rows")
        rows = [(f"device-{number}", ROW) for number in range(count)]

        def insert():
            with self._db:
                self._db.executemany("INSERT INTO rows (name, body) VALUES (?, ?)", rows)

        return seconds(insert)

    def _writing(self, count):
        return statistics.median(self._fill(count) for _ in range(9 if count < 1000 else 1))

    def _reading(self, count):
        self._fill(count)
        return min(seconds(lambda: self._db.execute("SELECT * FROM rows").fetchall()) for _ in range(2))


def carrying(body):
    """Sending these bytes over loopback and, if they are JSON, writing and parsing them once."""
    try:
        parsing = processor_seconds(lambda: json.dumps(json.loads(body)))
    except ValueError:
        parsing = 0
    return parsing + len(body) * _seconds_for_a_byte()


@cache
def _seconds_for_a_byte():
    data = bytes(20_000_000)
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(listener.getsockname()) as sender,
        listener.accept()[0] as receiver,
    ):

        def copy():
            threading.Thread(target=sender.sendall, args=[data]).start()
            receiver.recv(len(data), socket.MSG_WAITALL)

        return min(seconds(copy) for _ in range(3)) / len(data)
