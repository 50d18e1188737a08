"""Keeps the answers to watched queries current, and hands each viewer what has changed.

Viewers of one query share one answer. Each first gets all of it, so a reconnection leaves no gap, and so does
a viewer that has fallen behind, in place of the updates that it missed.
"""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import msgspec

from fleetward.errors import FleetwardError, Unavailable
from fleetward.telemetry.changes import Changes
from fleetward.telemetry.following import follow
from fleetward.telemetry.plain import plain_answer
from fleetward.telemetry.queries import SeriesQuery
from fleetward.telemetry.questions import Question
from fleetward.telemetry.series import Answer, SeriesReader
from fleetward.telemetry.sources import Wanted
from fleetward.telemetry.tiers import END

_log = logging.getLogger(__name__)

SECONDS_BETWEEN_UPDATES = 0.05
# How often a quiet query is resolved again, to notice new members and a range that has moved.
SECONDS_BETWEEN_CHECKS = 1.0
# A costly query rests this many times as long as it ran.
_REST = 3
_MOST_WAITING = 8


class Viewer:
    """`wake` is called, on any thread, when there is something to `take`."""

    def __init__(self, watch: "_Watch", wake: Callable[[], None]) -> None:
        self.watch, self.wake = watch, wake
        self.waiting: list[bytes] = []
        self.wants_answer, self.behind = True, False

    def take(self) -> list[bytes]:
        """JSON objects whose `type` is `answer`, `update` or `error`."""
        with self.watch.lock:
            messages, self.waiting = self.waiting, []
            if self.behind:
                self.wants_answer, self.behind = True, False
                self.watch.notify()
        return messages


class _Watch:
    def __init__(self, key: str, query: SeriesQuery, notify: Callable[[], None]) -> None:
        self.key, self.query, self.notify = key, query, notify
        self.lock = threading.Lock()
        self.viewers: set[Viewer] = set()
        self.question: Question | None = None
        self.answer: Answer = {}
        self.changed_from = END
        self.resting_until = self.checked_at = 0.0
        self.error: bytes | None = None

    def note(self, changed: Wanted | None, start: int) -> None:
        question = self.question
        if (
            not question
            or not changed
            or any(changed.meets(question.devices, ids) for ids in question.metrics.values())
        ):
            with self.lock:
                self.changed_from = min(self.changed_from, start)

    def due_at(self) -> float:
        with self.lock:
            urgent = self.changed_from < END or any(viewer.wants_answer for viewer in self.viewers)
        return max(self.resting_until, 0 if urgent else self.checked_at + SECONDS_BETWEEN_CHECKS)

    def refresh(self, reader: SeriesReader) -> None:
        try:
            self._publish(self._recompute(reader))
            self.error = None
        except FleetwardError as error:
            self.question, known = None, self.error
            self.error = msgspec.json.encode(
                {"type": "error", "error": {"code": error.code, "message": error.message}}
            )
            self._publish(self.error if self.error != known else None, failed=True)

    def _recompute(self, reader: SeriesReader) -> bytes | None:
        before, question = self.question, reader.resolve(self.query)
        self.question = question
        with self.lock:
            start, self.changed_from = self.changed_from, END
        self.answer, news = follow(reader, before, self.answer, question, start)
        return self._message(*news) if news else None

    def _message(self, kind: str, answer: Answer) -> bytes:
        assert self.question is not None
        return msgspec.json.encode({"type": kind, **plain_answer(self.question, answer)})

    def _publish(self, message: bytes | None, failed: bool = False) -> None:
        with self.lock:
            newcomers = {viewer for viewer in self.viewers if viewer.wants_answer}
        whole = self.error if failed else self._message("answer", self.answer) if newcomers else None
        with self.lock:
            for viewer in self.viewers:
                if viewer in newcomers and whole:
                    viewer.waiting, viewer.wants_answer = [whole], False
                elif message is None or viewer.behind or viewer.wants_answer:
                    continue
                elif len(viewer.waiting) < _MOST_WAITING:
                    viewer.waiting.append(message)
                else:
                    viewer.waiting, viewer.behind = [], True
                viewer.wake()


class Live:
    def __init__(self, changes: Changes, reader: SeriesReader) -> None:
        self._changes, self._reader = changes, reader
        self._watches: dict[str, _Watch] = {}
        self._lock = threading.Lock()
        # Being woken waits for the pause between passes to end. Being hurried ends it.
        self._woken, self._hurried = threading.Event(), threading.Event()
        self._closed = False
        self._thread = threading.Thread(target=self._run, name="live", daemon=True)
        changes.listen(self._note)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._closed = True
        self._hurried.set()
        self._woken.set()
        if self._thread.is_alive():
            self._thread.join()

    def wake(self) -> None:
        if self._watches and not self._woken.is_set():
            self._woken.set()

    def subscribe(self, query: SeriesQuery, wake: Callable[[], None]) -> Viewer:
        key = query.model_dump_json()
        with self._lock:
            watch = self._watches.get(key) or _Watch(key, query, self.wake)
            self._watches = {**self._watches, key: watch}
            with watch.lock:
                watch.viewers.add(viewer := Viewer(watch, wake))
        if not watch.checked_at:
            self._hurried.set()
        self.wake()
        return viewer

    def unsubscribe(self, viewer: Viewer) -> None:
        with self._lock, viewer.watch.lock:
            viewer.watch.viewers.discard(viewer)
            if not viewer.watch.viewers:
                self._watches = {
                    key: watch for key, watch in self._watches.items() if watch is not viewer.watch
                }

    def _note(self, changed: Wanted | None, start: int) -> None:
        for watch in self._watches.values():
            watch.note(changed, start)
        self.wake()

    def _run(self) -> None:
        with ThreadPoolExecutor(3, "live") as pool:
            while not self._closed:
                self._hurried.clear()
                self._woken.clear()
                try:
                    if self._watches:
                        self._changes.gather()
                except Unavailable as error:
                    _log.warning("live queries are waiting for changes: %s", error.message)
                except Exception:
                    _log.exception("live queries could not read the log")
                soonest = time.monotonic() + SECONDS_BETWEEN_CHECKS
                for watch in self._watches.values():
                    if (due_at := watch.due_at()) <= time.monotonic():
                        watch.resting_until = float("inf")
                        pool.submit(self._refresh, watch)
                    else:
                        soonest = min(soonest, due_at)
                self._hurried.wait(SECONDS_BETWEEN_UPDATES / 2)
                self._woken.wait(soonest - time.monotonic())

    def _refresh(self, watch: _Watch) -> None:
        began = time.monotonic()
        try:
            watch.refresh(self._reader)
        except Exception:
            _log.exception("a live query failed")
            watch.question, began = None, began - SECONDS_BETWEEN_CHECKS
        watch.checked_at = time.monotonic()
        watch.resting_until = began + max(SECONDS_BETWEEN_UPDATES, (1 + _REST) * (watch.checked_at - began))
        self.wake()
