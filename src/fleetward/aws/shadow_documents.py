"""Shadow requests and replies as AWS spells them, the same over HTTP and MQTT."""

from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec

from fleetward.aws.shapes import Json, compact
from fleetward.errors import Invalid, NotFound, VersionConflict
from fleetward.fleet import Change, Fleet, Shadow, ShadowDeleted, ShadowUpdated, shadow_metadata
from fleetward.mqtt import Gateway
from fleetward.storage import Reader, Storage, Transaction
from fleetward.times import SECOND

MAX_TOKEN_BYTES = 64


def read_request(payload: bytes) -> Json:
    try:
        request = msgspec.json.decode(payload or b"{}", type=Json)
    except (ValueError, RecursionError) as error:
        raise Invalid(f"Invalid JSON: {error}") from None
    token = request.get("clientToken")
    if token is not None and (not isinstance(token, str) or len(token.encode()) > MAX_TOKEN_BYTES):
        raise Invalid(f"Invalid clientToken: it must be text of at most {MAX_TOKEN_BYTES} bytes")
    return request


def reply(body: Json, request: Json, now: int) -> bytes:
    return msgspec.json.encode(
        body | compact({"timestamp": now // SECOND, "clientToken": request.get("clientToken")})
    )


class ShadowExchange:
    """Answers requests, and announces every change of a shadow, whichever interface made it."""

    def __init__(self, storage: Storage, fleet: Fleet, gateway: Gateway) -> None:
        self._storage = storage
        self._shadows = fleet.shadows
        self._gateway = gateway
        # The request behind each change that has not been announced yet, for its client token.
        self._requests: dict[int, Json] = {}
        fleet.on_change(self._note)

    def get(self, thing: str, name: str, request: Json) -> bytes:
        shadow = self._find(thing, name)
        state = shadow.state | compact({"delta": shadow.delta or None})
        return reply(_whole(shadow) | {"state": state}, request, self._storage.clock())

    async def update(self, thing: str, name: str, request: Json) -> bytes:
        version = request.get("version")
        if "state" not in request:
            raise Invalid("Missing required node: state")
        if version is not None and type(version) is not int:
            raise Invalid("Invalid version: it must be a whole number")
        try:
            return await self._apply(
                lambda tx: self._shadows.update(tx, thing, request["state"], name, version), request
            )
        except VersionConflict:
            raise VersionConflict("Version conflict") from None

    async def delete(self, thing: str, name: str, request: Json) -> bytes:
        def delete(tx: Transaction) -> ShadowDeleted:
            self._find(thing, name, tx)
            return self._shadows.delete(tx, thing, name)

        return await self._apply(delete, request)

    def _find(self, thing: str, name: str, db: Reader | None = None) -> Shadow:
        try:
            return self._shadows.get(thing, name, db)
        except NotFound:
            raise NotFound(f"No shadow exists with name: '{thing}{'~' + name if name else ''}'") from None

    async def _apply(
        self, write: Callable[[Transaction], ShadowUpdated | ShadowDeleted], request: Json
    ) -> bytes:
        def work(tx: Transaction) -> ShadowUpdated | ShadowDeleted:
            change = write(tx)
            self._requests[id(change)] = request
            tx.on_commit(lambda: self._requests.pop(id(change)))
            tx.on_rollback(lambda: self._requests.pop(id(change)))
            return change

        return reply(_accepted(await self._storage.state.write(work)), request, self._storage.clock())

    def _note(self, tx: Transaction, change: Change) -> None:
        if isinstance(change, ShadowUpdated | ShadowDeleted):
            tx.on_commit(partial(self._changed, change))

    def _changed(self, change: ShadowUpdated | ShadowDeleted) -> None:
        topic = f"$aws/things/{change.device}/shadow/{f'name/{change.name}/' if change.name else ''}"
        for end, describe in _DELETED if isinstance(change, ShadowDeleted) else _UPDATED:
            if self._gateway.has_subscriber(topic + end) and (body := describe(change)):
                request = self._requests.get(id(change), {})
                self._gateway.publish(topic + end, reply(body, request, self._storage.clock()))


def _whole(shadow: Shadow) -> Json:
    return {"state": shadow.state, "metadata": shadow.metadata, "version": shadow.version}


def _accepted(change: ShadowUpdated | ShadowDeleted) -> Json:
    if isinstance(change, ShadowDeleted):
        return {"version": change.version}
    metadata = shadow_metadata(change.patch, change.current.updated_at // SECOND)
    return {"state": change.patch, "metadata": metadata, "version": change.current.version}


def _delta(change: ShadowUpdated) -> Json:
    shadow, delta = change.current, change.current.delta
    return delta and {"state": delta, "metadata": shadow.delta_metadata, "version": shadow.version}


def _documents(change: ShadowUpdated) -> Json:
    return {"previous": change.previous and _whole(change.previous), "current": _whole(change.current)}


#: The end of each topic below a shadow's own, and what is said there, if anything.
_Announcements = list[tuple[str, Callable[[Any], Json]]]
_UPDATED: _Announcements = [
    ("update/accepted", _accepted),
    ("update/delta", _delta),
    ("update/documents", _documents),
]
_DELETED: _Announcements = [("delete/accepted", _accepted)]
