"""What must outlast a power cut: telemetry not yet acknowledged, and how far an update has got."""

import json
import logging
import sqlite3
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

log = logging.getLogger(__name__)

BATCH_BYTES = 64 * 1024


class Store:
    def __init__(self, file: Path, buffer_bytes: int) -> None:
        self._limit = buffer_bytes
        self._lock = threading.Lock()
        self._db = sqlite3.connect(file, check_same_thread=False)
        self._db.executescript("""
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = FULL;
            PRAGMA cache_size = -256;
            CREATE TABLE IF NOT EXISTS buffer (id INTEGER PRIMARY KEY AUTOINCREMENT, line BLOB NOT NULL);
            CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, value TEXT NOT NULL);
        """)
        self._bytes: int = self._db.execute("SELECT coalesce(sum(length(line)), 0) FROM buffer").fetchone()[0]

    def get(self, name: str) -> Any:
        with self._lock:
            row = self._db.execute("SELECT value FROM notes WHERE name = ?", (name,)).fetchone()
        return json.loads(row[0]) if row else None

    def set(self, name: str, value: Any) -> None:
        with self._lock, self._db:
            self._db.execute("REPLACE INTO notes VALUES (?, ?)", (name, json.dumps(value)))

    def append(self, lines: Sequence[bytes]) -> None:
        """When the buffer is full, the oldest lines make room."""
        with self._lock:
            with self._db:
                self._db.executemany("INSERT INTO buffer (line) VALUES (?)", [(line,) for line in lines])
            self._bytes += sum(map(len, lines))
        while self._bytes > self._limit:
            last, dropped = self.oldest()
            self.discard(last)
            log.warning("the telemetry buffer is full: dropped its %d oldest messages", len(dropped))

    def oldest(self) -> tuple[int, list[bytes]]:
        """As many lines as are sent at once, and the id of the last."""
        last, lines, size = 0, [], 0
        with self._lock:
            for last, line in self._db.execute("SELECT id, line FROM buffer ORDER BY id LIMIT 200"):  # noqa: B007
                lines.append(line)
                size += len(line)
                if size >= BATCH_BYTES:
                    break
        return last, lines

    def discard(self, last: int) -> None:
        with self._lock:
            with self._db:
                size = self._db.execute(
                    "SELECT total(length(line)) FROM buffer WHERE id <= ?", (last,)
                ).fetchone()
                self._db.execute("DELETE FROM buffer WHERE id <= ?", (last,))
            self._bytes -= int(size[0])

    def close(self) -> None:
        with self._lock:
            self._db.close()
