"""Slows down the guessing of passwords, and of key secrets that are short enough to guess."""

import hashlib
import threading
from dataclasses import dataclass, field

from fleetward.errors import Throttled
from fleetward.storage import Storage
from fleetward.times import HOUR, MINUTE, SECOND, format_duration

FREE_GUESSES = 5
LONGEST_WAIT = MINUTE
FORGOTTEN_AFTER = HOUR
TRACKED = 100_000

_SUBJECT = "wrong-guess"


@dataclass
class _Record:
    # A device with an outdated secret repeats one guess, which must not lock out those that have the right
    # one.
    guesses: set[bytes] = field(default_factory=set)
    last: int = 0


class Guessing:
    """Nodes tell each other of wrong guesses, so that more nodes do not give more tries."""

    def __init__(self, storage: Storage) -> None:
        self._clock, self._bus = storage.clock, storage.bus
        self._records: dict[str, _Record] = {}
        self._lock = threading.Lock()
        self._bus.subscribe(_SUBJECT, lambda told: self._note(*told))

    def check(self, target: str) -> None:
        """Raises Throttled, for right and wrong answers alike, while `target` must wait."""
        if (record := self._records.get(target)) and (extra := len(record.guesses) - FREE_GUESSES) >= 0:
            left = record.last + min(SECOND << min(extra, 20), LONGEST_WAIT) - self._clock()
            if left > 0:
                raise Throttled(
                    f"too many wrong tries; wait {format_duration(left // SECOND * SECOND + SECOND)}"
                )

    def failed(self, target: str, guess: str) -> None:
        digest = hashlib.sha256(f"{target}:{guess}".encode(errors="replace")).digest()
        self._note(target, digest)
        self._bus.tell_others(_SUBJECT, (target, digest))

    def _note(self, target: str, guess: bytes) -> None:
        now = self._clock()
        with self._lock:
            record = self._records.pop(target, None)
            if record is None or now - record.last > FORGOTTEN_AFTER:
                record = _Record()
            if guess not in record.guesses:
                record.last = now
                if len(record.guesses) < FREE_GUESSES + 20:
                    record.guesses.add(guess)
            self._records[target] = record
            if len(self._records) > TRACKED:
                del self._records[next(iter(self._records))]
