"""Takes readings from local programs and the `collect` hook, and sends them on through the disk."""

import json
import logging
import socket
import sqlite3
import threading
import time
from collections.abc import Iterable

from fleetward.agent.config import Config
from fleetward.agent.hooks import Hooks
from fleetward.agent.link import Link
from fleetward.agent.store import Store

log = logging.getLogger(__name__)

SOCKET_NAME = "telemetry.sock"
LONGEST_LINE = 64 * 1024


class Telemetry:
    def __init__(self, config: Config, link: Link, store: Store, hooks: Hooks) -> None:
        self._config, self._link, self._store, self._hooks = config, link, store, hooks
        self._waiting = threading.Event()
        self._lock = threading.Lock()
        self._last_stamp = 0
        path = config.state / SOCKET_NAME
        path.unlink(missing_ok=True)
        self._listener = socket.create_server(str(path), family=socket.AF_UNIX)
        self._listener.settimeout(0.5)
        path.chmod(0o660)

    def send(self) -> None:
        while True:
            self._waiting.clear()
            last, lines = self._store.oldest()
            if lines:
                # A message each, since the server refuses a whole message for one bad reading.
                self._link.publish(f"devices/{self._config.device}/telemetry", *lines)
                self._store.discard(last)
            while not lines and not self._waiting.wait(0.5):
                self._link.pause(0)

    def collect(self) -> None:
        while True:
            began = time.monotonic()
            if self._hooks.has("collect"):
                timeout = max(self._config.collect_every, 10)
                result = self._hooks.run("collect", timeout=timeout, kept=self._config.buffer_bytes)
                if result.status:
                    log.warning("%s", result.problem)
                else:
                    self._keep(result.output.encode().splitlines())
            self._link.pause(max(began + self._config.collect_every - time.monotonic(), 0))

    def listen(self) -> None:
        with self._listener:
            while True:
                try:
                    connection, _ = self._listener.accept()
                except TimeoutError:
                    self._link.pause(0)
                else:
                    threading.Thread(target=self._read, args=(connection,), daemon=True).start()

    def _read(self, connection: socket.socket) -> None:
        rest = b""
        with connection:
            while received := connection.recv(LONGEST_LINE):
                *lines, rest = (rest + received).split(b"\n")
                self._keep(lines)
                if len(rest) > LONGEST_LINE:
                    log.warning("closed a connection that sent a line of over %d bytes", LONGEST_LINE)
                    return
            self._keep([rest])

    def _keep(self, lines: Iterable[bytes]) -> None:
        stamped = []
        for line in filter(bytes.strip, lines):
            try:
                reading = {} | json.loads(line)
                if "ts" not in reading:
                    # The server would count an age from the arrival, which may be days away.
                    reading = {"ts": self._stamp() - 1000 * reading.pop("age", 0)} | reading
                stamped.append(json.dumps(reading, separators=(",", ":"), allow_nan=False).encode())
            except (ValueError, TypeError, OverflowError, RecursionError):
                log.warning("dropped a line that is not one JSON object: %.80r", line)
        try:
            self._store.append(stamped)
        except sqlite3.Error as error:
            log.error("dropped %d messages that could not be written to disk: %s", len(stamped), error)
        self._waiting.set()

    def _stamp(self) -> float:
        """Milliseconds, different for each line: readings that share an instant would replace each other."""
        with self._lock:
            now = time.time_ns() // 1000
            self._last_stamp = self._last_stamp + 1 if 0 <= self._last_stamp - now < 1000 else now
            return self._last_stamp / 1000
