"""The durable log: opaque records, in order within each partition."""

from collections.abc import Iterable, Sequence
from typing import Protocol

PARTITIONS = 8

Records = list[tuple[int, bytes]]


class Log(Protocol):
    """Offsets count from 1 in each partition, without gaps, and are never reused."""

    def append(self, records: Sequence[tuple[int, bytes]]) -> list[int]:
        """Adds (partition, record) pairs, and returns their offsets once they are on disk."""

    def read(self, partition: int, after: int, size: int) -> Records:
        """The next (offset, record) pairs, stopping once they reach `size` bytes."""

    def heads(self) -> list[int]:
        """The last offset of each partition."""

    def trim(self, partition: int, through: int) -> None: ...

    def start_after(self, heads: Sequence[int]) -> None:
        """For an empty log: each partition continues after the given offset."""

    def close(self) -> None: ...


def up_to(size: int, records: Iterable[tuple[int, bytes]]) -> Records:
    """The first records, until they reach `size` bytes."""
    found = []
    for record in records:
        found.append(record)
        size -= len(record[1])
        if size <= 0:
            break
    return found
