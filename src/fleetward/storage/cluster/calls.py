"""Calls between nodes, over the bus."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from itertools import count
from typing import Any

from fleetward.errors import FleetwardError, Unavailable
from fleetward.storage.bus import RECONNECTED
from fleetward.storage.calls import Calls
from fleetward.storage.cluster.announcements import Announcements
from fleetward.storage.cluster.feed import SharedFeed
from fleetward.storage.cluster.membership import Membership
from fleetward.storage.cluster.nats_bus import NatsBus
from fleetward.storage.leases import lease_name
from fleetward.storage.terms import Leadership

logger = logging.getLogger(__name__)

#: Seconds for which a call waits for its answer, and for a lease to have a holder.
ANSWER_TIMEOUT, HANDOVER_TIMEOUT = 120, 30
THREADS = 32
_POLL = 0.05
_QUESTION, _ANSWER = "question", "answer"


class Elsewhere(Unavailable):
    """The node that was asked is gone, or does not lead what the question is about."""


@dataclass(frozen=True)
class _Question:
    caller: int
    number: int
    name: str
    arguments: tuple[Any, ...]
    #: Empty, or the one partition that the answering node must lead.
    leading: tuple[int | None, ...]
    #: How far the caller has read. The answer is at least as new.
    heard: int
    heads: list[int]


class BusCalls(Calls):
    def __init__(
        self,
        node: int,
        bus: NatsBus,
        membership: Membership,
        leadership: Leadership,
        announcements: Announcements,
        feed: SharedFeed,
        look_again: Callable[[], None],
    ) -> None:
        super().__init__(node)
        self._bus = bus
        self._membership = membership
        self._leadership = leadership
        self._announcements = announcements
        self._feed = feed
        self._look_again = look_again
        self._numbers = count()
        self._open: dict[int, Future[Any]] = {}
        self._pool = ThreadPoolExecutor(THREADS, "call")
        bus.subscribe(_QUESTION, lambda question: self._pool.submit(self._answer, question))
        bus.subscribe(_ANSWER, lambda answer: self._settle(*answer))
        bus.subscribe(RECONNECTED, lambda _: self._fail_all("the bus lost its connection"))

    def at(self, node: int, name: str, arguments: tuple[Any, ...]) -> Any:
        if node == self.node:
            return self.handlers[name](*arguments)
        return self._await(node, self._ask(node, name, arguments))

    def at_leader(self, partition: int | None, name: str, arguments: tuple[Any, ...]) -> Any:
        deadline = time.monotonic() + HANDOVER_TIMEOUT
        while not self._leadership.leads(partition):
            if (node := self._membership.view.holders.get(lease_name(partition), self.node)) != self.node:
                try:
                    return self._await(node, self._ask(node, name, arguments, partition))
                except Elsewhere:
                    self._look_again()
            if time.monotonic() > deadline:
                raise Unavailable(f"no node leads {lease_name(partition)} at the moment")
            time.sleep(_POLL)
        return self.handlers[name](*arguments)

    def everywhere(self, name: str, arguments: tuple[Any, ...]) -> list[Any]:
        others = self._membership.view.members - {self.node}
        asked = {node: self._ask(node, name, arguments) for node in sorted(others)}
        answers = [self.handlers[name](*arguments)]
        for node, question in asked.items():
            try:
                answers.append(self._await(node, question))
            except Elsewhere:
                continue
        return answers

    def close(self) -> None:
        self._fail_all("the server is shutting down")
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _ask(
        self, node: int, name: str, arguments: tuple[Any, ...], *leading: int | None
    ) -> tuple[int, Future[Any]]:
        number, heard, heads = next(self._numbers), self._announcements.heard, self._feed.heads()
        answer = self._open[number] = Future()
        self._bus.send(node, _QUESTION, _Question(self.node, number, name, arguments, leading, heard, heads))
        return number, answer

    def _await(self, node: int, question: tuple[int, Future[Any]]) -> Any:
        (number, answer), asked_at = question, time.monotonic()
        try:
            while not wait([answer], 5 * _POLL).done:
                # A view from before the question may not know of a node that has just joined.
                if (
                    self._membership.beaten_at > asked_at + _POLL
                    and node not in self._membership.view.members
                ):
                    raise Elsewhere(f"node {node} is gone")
                if outage := self._bus.outage():
                    raise Unavailable(outage)
                if time.monotonic() > asked_at + ANSWER_TIMEOUT:
                    raise Unavailable(f"node {node} does not answer")
            return answer.result()
        finally:
            self._open.pop(number, None)

    def _answer(self, question: _Question) -> None:
        try:
            if question.name not in self.handlers or not all(map(self._leadership.leads, question.leading)):
                raise Elsewhere(f"node {self.node} is not ready for {question.name}")
            self._feed.note_heads(question.heads)
            if question.heard > self._announcements.delivered:
                self._announcements.catch_up()
            result = self.handlers[question.name](*question.arguments)
            self._bus.send(question.caller, _ANSWER, (question.number, result, None))
        except FleetwardError as error:
            self._bus.send(question.caller, _ANSWER, (question.number, None, error))
        except Exception as error:
            logger.exception("%s failed for node %d", question.name, question.caller)
            failure = RuntimeError(f"{question.name} failed on node {self.node}: {error!r}")
            self._bus.send(question.caller, _ANSWER, (question.number, None, failure))

    def _settle(self, number: int, result: Any, error: Exception | None) -> None:
        if answer := self._open.pop(number, None):
            if error:
                answer.set_exception(error)
            else:
                answer.set_result(result)

    def _fail_all(self, reason: str) -> None:
        for number in list(self._open):
            self._settle(number, None, Unavailable(reason))
