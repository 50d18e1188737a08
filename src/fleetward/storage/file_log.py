"""The log in a SQLite file that one process has to itself, laid out for the shortest wait for a sync.

Rows lie in the order of writing, whatever their partition, so that an append touches only the last pages.
An index would add a page for each partition, so the heads, and where each partition's offsets lie, are kept
in memory. An append is then one statement, and gives up the GIL once.
"""

import sqlite3
import threading
from bisect import bisect_right
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import takewhile
from pathlib import Path

from fleetward.storage.log import PARTITIONS, Records, up_to

_MARK_EVERY = 64
_ROWS_IN_A_STATEMENT = 64
_ROWS_IN_A_DELETION = 256
_BYTES_BETWEEN_CHECKPOINTS = 4 << 20
_SETUP = """
PRAGMA page_size = 16384;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA journal_size_limit = 67108864;
PRAGMA wal_autocheckpoint = 2048;
PRAGMA secure_delete = OFF;
CREATE TABLE IF NOT EXISTS records (sequence INTEGER PRIMARY KEY, part INTEGER, number INTEGER, record BLOB);
CREATE TABLE IF NOT EXISTS trimmed (part INTEGER PRIMARY KEY, number INTEGER);
"""
_INSERT = "INSERT INTO records VALUES "
_ROW = "(?, ?, ?, ?)"


class FileLog:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._writer = writer = sqlite3.connect(
            path, timeout=60, isolation_level=None, check_same_thread=False
        )
        writer.executescript(_SETUP)
        self._checkpointer, self._since_checkpoint = ThreadPoolExecutor(1, "log-checkpoint"), 0
        self._heads, self._trimmed = [0] * PARTITIONS, [0] * PARTITIONS
        self._sequence = 0
        # Of each partition, some offsets and their sequence numbers; the first precedes all that is left.
        self._marks = [[(0, 0)] for _ in range(PARTITIONS)]
        for partition, offset in writer.execute("SELECT part, number FROM trimmed"):
            self._heads[partition] = self._trimmed[partition] = offset
        for row in writer.execute("SELECT sequence, part, number FROM records"):
            self._note(*row)

    def append(self, records: Sequence[tuple[int, bytes]]) -> list[int]:
        with self._lock:
            heads, rows = self.heads(), []
            for sequence, (partition, record) in enumerate(records, self._sequence + 1):
                heads[partition] += 1
                rows.append((sequence, partition, heads[partition], record))
            if 0 < len(rows) <= _ROWS_IN_A_STATEMENT:
                self._writer.execute(
                    _INSERT + ",".join([_ROW] * len(rows)), [each for row in rows for each in row]
                )
            else:
                with self._writer:
                    self._writer.execute("BEGIN")
                    self._writer.executemany(_INSERT + _ROW, rows)
            for sequence, partition, offset, record in rows:
                self._note(sequence, partition, offset)
                self._since_checkpoint += len(record)
            if self._since_checkpoint > _BYTES_BETWEEN_CHECKPOINTS:
                self._since_checkpoint = 0
                self._checkpointer.submit(self._checkpoint)
        return [row[2] for row in rows]

    def read(self, partition: int, after: int, size: int) -> Records:
        marks, after = self._marks[partition], max(after, self._trimmed[partition])
        _, start = marks[max(bisect_right(marks, (after + 2, -1)) - 1, 0)]
        query = "SELECT number, record FROM records WHERE sequence >= ? AND part = ? AND number > ?"
        with self._connect() as reader:
            return up_to(size, reader.execute(f"{query} ORDER BY sequence", (start, partition, after)))

    def heads(self) -> list[int]:
        return list(self._heads)

    def trim(self, partition: int, through: int) -> None:
        """Deleting one partition's rows would rewrite the pages that they share with the others'. So rows go
        once all before them can, or else at their partition's next trim."""
        with self._lock:
            marks, earlier = self._marks[partition], self._trimmed[partition]
            through = max(earlier, min(through, self._heads[partition]))
            beyond = max(bisect_right(marks, (earlier + 1, -1)), 1)
            end = marks[beyond][1] if beyond < len(marks) else self._sequence
            with self._writer:
                self._writer.execute("BEGIN")
                self._writer.execute(
                    "DELETE FROM records WHERE sequence BETWEEN ? AND ? AND part = ? AND number <= ?",
                    (marks[0][1], end, partition, earlier),
                )
                self._writer.execute("REPLACE INTO trimmed VALUES (?, ?)", (partition, through))
            self._marks[partition], self._trimmed[partition] = marks[beyond - 1 :], through
        oldest = f"SELECT sequence, part, number FROM records ORDER BY sequence LIMIT {_ROWS_IN_A_DELETION}"
        with self._connect() as reader:
            while spent := list(takewhile(self._is_trimmed, reader.execute(oldest).fetchall())):
                with self._lock:
                    self._writer.execute("DELETE FROM records WHERE sequence <= ?", spent[-1][:1])

    def start_after(self, heads: Sequence[int]) -> None:
        with self._lock:
            self._writer.executemany("REPLACE INTO trimmed VALUES (?, ?)", enumerate(heads))
            self._heads, self._trimmed = list(heads), list(heads)

    def close(self) -> None:
        self._checkpointer.shutdown()
        with self._lock:
            self._writer.close()

    def _connect(self) -> closing[sqlite3.Connection]:
        return closing(sqlite3.connect(self._path, timeout=60))

    def _checkpoint(self) -> None:
        """Beside the appends, so that little is left for the writer's own checkpoint, which holds them up."""
        with self._connect() as connection:
            connection.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def _is_trimmed(self, row: tuple[int, int, int]) -> bool:
        _, partition, offset = row
        return offset <= self._trimmed[partition]

    def _note(self, sequence: int, partition: int, offset: int) -> None:
        self._sequence, self._heads[partition] = sequence, offset
        if offset % _MARK_EVERY == 0:
            self._marks[partition].append((offset, sequence))
