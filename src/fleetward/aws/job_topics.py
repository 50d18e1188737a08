"""AWS's job topics for devices: `$aws/things/{thing}/jobs/…`."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial

import msgspec

from fleetward.aws import job_shapes as shapes
from fleetward.aws.shapes import Json
from fleetward.errors import FleetwardError, Invalid, NotFound, Throttled, Unavailable
from fleetward.mqtt import Departure, Gateway, Peer, Request
from fleetward.rollouts import EVERYONE, Execution, Notice, Refused, Rollouts, StaleReport
from fleetward.settings import Settings
from fleetward.storage import Storage, Transaction

#: AWS lists this many executions at most in a notification.
LISTED = 10
#: Requests that wait for the writer. Those of one commit are answered in one turn of the event loop.
WRITING_AT_ONCE = 32

#: Every filter that matches notifications, and the thing that it names.
_LISTENING = re.compile(
    r"\$aws/(?:#|(?:things|\+)/(?:#|([^/]+)/(?:#|(?:jobs|\+)/(?:#|\+|notify|notify-next))))"
)


class _Token(msgspec.Struct):
    clientToken: str | None = None


class _InvalidTopic(Invalid):
    pass


class JobTopics:
    def __init__(self, gateway: Gateway, rollouts: Rollouts, storage: Storage, settings: Settings) -> None:
        # Each node notifies its own sessions. At QoS 0, so that none keeps an offer that may be withdrawn.
        self._has_subscriber = partial(gateway.has_subscriber, here=True)
        self._publish = partial(gateway.publish, qos=0, here=True)
        self._rollouts = rollouts
        self._storage = storage
        self._settings = settings
        self._things_of: dict[str, set[str]] = defaultdict(set)
        self._places = asyncio.Semaphore(WRITING_AT_ONCE)
        self._peer_of: dict[str, Peer] = {}
        gateway.route("$aws/things/+/jobs/#", self._answer)
        gateway.on_resume(self._resumed)
        gateway.on_subscribe(self._subscribed)
        gateway.on_disconnect(self._disconnected)
        rollouts.on_notices(self._notify)

    async def _answer(self, request: Request) -> None:
        thing, payload, token = request.parts[0], request.payload or b"{}", None
        try:
            token = msgspec.json.decode(payload, type=_Token).clientToken
            async with self._places:
                work = self._work(thing, request, payload)
                outcome, reply = "accepted", await self._storage.state.write(work)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError, FleetwardError) as error:
            outcome, reply = "rejected", _rejection(error)
        if token is not None:
            reply["clientToken"] = token
        request.reply(f"{request.topic}/{outcome}", self._stamped(reply))

    def _notify(self, notices: list[Notice]) -> None:
        for notice in notices:
            self._tell(notice.device, notice.pending, notice.list_changed, notice.next_changed)

    def _tell(
        self, thing: str, pending: Callable[[], list[Execution]], the_list: bool, the_next: bool
    ) -> None:
        topic = f"$aws/things/{thing}/jobs/notify"
        if the_list and self._has_subscriber(topic):
            jobs = defaultdict(list)
            for execution in pending()[:LISTED]:
                jobs[shapes.status(execution.status)].append(shapes.summary(execution))
            self._publish(topic, self._stamped({"jobs": jobs}))
        if the_next and self._has_subscriber(topic := f"{topic}-next"):
            peer = self._peer_of.get(thing) or self._peer_of.get(EVERYONE)
            message = self._described(next(iter(pending()), None), peer)
            self._publish(topic, self._stamped(message))

    def _resumed(self, peer: Peer, filters: list[str]) -> None:
        """A device that resumes a session hears what is pending now, in place of what it missed."""
        self._subscribed(peer, filters)
        if peer.device and self._rollouts.attendance.is_heard(peer.device):
            self._listen(peer, peer.device)
        for thing in self._things_of.get(peer.connection_id, set()) - {EVERYONE}:
            self._storage.state.submit(partial(self._catch_up, thing=thing))

    def _catch_up(self, tx: Transaction, thing: str) -> None:
        if pending := self._rollouts.pending(tx, thing):
            tx.on_commit(lambda: self._tell(thing, lambda: pending, the_list=True, the_next=True))

    def _subscribed(self, peer: Peer, filters: list[str]) -> None:
        for found in filter(None, map(_LISTENING.fullmatch, filters)):
            self._listen(peer, found[1] or EVERYONE)

    def _listen(self, peer: Peer, thing: str) -> None:
        if thing not in self._things_of[peer.connection_id]:
            self._things_of[peer.connection_id].add(thing)
            self._peer_of[thing] = peer
            self._rollouts.attendance.start_listening(thing)

    def _disconnected(self, peer: Peer, departure: Departure) -> None:
        for thing in self._things_of.pop(peer.connection_id, ()):
            self._rollouts.attendance.stop_listening(thing)
            if self._peer_of.get(thing) == peer:
                del self._peer_of[thing]

    def _work(self, thing: str, request: Request, payload: bytes) -> Callable[[Transaction], Json]:
        rollouts, described = self._rollouts, partial(self._described, peer=request.peer)
        match request.topic.split("/")[4:]:
            case ["get"]:
                return lambda tx: shapes.pending(rollouts.pending(tx, thing))
            case ["start-next"]:
                start = msgspec.json.decode(payload, type=shapes.Start, strict=False)
                step = shapes.step_timeout(start.stepTimeoutInMinutes)
                return lambda tx: described(rollouts.start_next(tx, thing, start.statusDetails, step))
            case [job, "get"]:
                get = msgspec.json.decode(payload, type=shapes.Describe, strict=False)
                number, whole = get.executionNumber, get.includeJobDocument is not False
                return lambda tx: described(shapes.fetch(rollouts, tx, thing, job, number), whole=whole)
            case [job, "update"]:
                update = msgspec.json.decode(payload, type=shapes.Update, strict=False)
                report, document = update.report(), partial(self._document, peer=request.peer)
                return lambda tx: update.answer(rollouts.report(tx, thing, job, report), document)
        raise _InvalidTopic("there is no such job topic; use get, start-next, {jobId}/get or {jobId}/update")

    def _described(self, execution: Execution | None, peer: Peer | None, whole: bool = True) -> Json:
        document = partial(self._document, peer=peer) if whole else None
        return shapes.described(execution, self._storage.clock(), document)

    def _document(self, execution: Execution, peer: Peer | None) -> Json:
        """Its links lead to the address at which the device has reached the server."""
        if not (peer and (host := peer.local_address)):
            return self._rollouts.document(execution)
        host = f"[{host}]" if ":" in host else host
        scheme = "https" if self._settings.serves_https else "http"
        return self._rollouts.document(execution, f"{scheme}://{host}:{self._settings.http_port}")

    def _stamped(self, message: Json) -> bytes:
        return msgspec.json.encode({**message, "timestamp": shapes.seconds(self._storage.clock())})


def _rejection(error: Exception) -> Json:
    codes: list[tuple[type[Exception], str]] = [
        (_InvalidTopic, "InvalidTopic"),
        (shapes.Ended, "TerminalStateReached"),
        (StaleReport, "VersionMismatch"),
        (Refused, "InvalidStateTransition"),
        (NotFound, "ResourceNotFound"),
        (Throttled, "RequestThrottled"),
        (Unavailable, "InternalError"),
        (msgspec.ValidationError, "InvalidRequest"),
        (FleetwardError, "InvalidRequest"),
        (Exception, "InvalidJson"),
    ]
    rejection: Json = {
        "code": next(code for kind, code in codes if isinstance(error, kind)),
        "message": str(error),
    }
    if isinstance(error, Refused | StaleReport):
        rejection["executionState"] = shapes.state(error.execution)
    return rejection
