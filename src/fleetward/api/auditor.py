"""Puts each change in the audit log before its answer leaves."""

import json
import logging
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

import msgspec
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fleetward.access import Principal, audit
from fleetward.api.auth import AUDITED
from fleetward.errors import Unavailable
from fleetward.storage import State, Storage, Transaction

logger = logging.getLogger(__name__)

#: Only these fields of a request are recorded, since others may hold secrets.
AUDITED_FIELDS = (
    *(
        "name",
        "device",
        "devices",
        "ids",
        "selection",
        "query",
        "groups",
        "role",
        "mode",
        "reason",
        "artifact",
    ),
    *("thingName", "thingGroupName", "targets", "raw", "minute", "hour", "day", "prefix", "expected"),
)
AUDITED_BYTES = 65_536
AUDITED_LENGTH = 300


class Auditor:
    """Records each request that a rule marked as a change, unless it failed with nothing committed."""

    def __init__(self, app: ASGIApp, storage: Storage) -> None:
        self._app = app
        self._state = storage.state

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method", "GET") == "GET":
            return await self._app(scope, receive, send)
        line = _Line(scope)

        async def listen() -> Message:
            message = await receive()
            line.body.extend(message.get("body", b"")[: AUDITED_BYTES - len(line.body)])
            return message

        async def answer(message: Message) -> None:
            if message["type"] == "http.response.start" and AUDITED in scope:
                await line.settle(self._state, message["status"])
            await send(message)

        before = self._state.prelude.set(line.write)
        try:
            await self._app(scope, listen, answer)
        finally:
            self._state.prelude.reset(before)


class _Line:
    """It commits with its request's first transaction, so a crash cannot part a change from its record."""

    def __init__(self, scope: Scope) -> None:
        self.body = bytearray()
        self._scope = scope
        self._id: int | None = None
        self._settled = False

    def write(self, tx: Transaction) -> None:
        if self._id is None and not self._settled and AUDITED in self._scope:
            self._id = audit.record(tx, *self._facts())
            tx.on_rollback(lambda: setattr(self, "_id", None))

    async def settle(self, state: State, status: int) -> None:
        """Writes the line of a change that needed no transaction, or marks that of one which broke off."""
        try:
            if status < 400 and self._id is None:
                await state.write(self.write)
            elif status >= 400 and (written := self._id) is not None:
                details = self._facts()[-1] | {"failed": status}
                await state.write(lambda tx: audit.amend(tx, written, details))
        except Unavailable as error:
            # The change stands, so its answer must say so.
            principal, _, action, details = self._facts()
            logger.error("not in the audit log: %s by %s %s: %s", action, principal.name, details, error)
        self._settled = True

    def _facts(self) -> tuple[Principal, str, str, dict[str, Any]]:
        principal, operation = self._scope[AUDITED]
        request = HTTPConnection(self._scope)
        asked = _cut(request.query_params) if self._scope["query_string"] else {}
        address = request.client.host if request.client else ""
        return principal, address, f"{operation} {self._scope['path']}", asked | _named_in(self.body)


def _named_in(body: bytearray) -> dict[str, Any]:
    with suppress(ValueError, TypeError, RecursionError):
        given = msgspec.json.decode(body, type=dict)
        return _cut({field: given[field] for field in AUDITED_FIELDS if given.get(field) is not None})
    return {}


def _cut(fields: Mapping[str, Any]) -> dict[str, Any]:
    texts = {name: json.dumps(value, ensure_ascii=False) for name, value in islice(fields.items(), 20)}
    return {
        name: fields[name] if len(text) <= AUDITED_LENGTH else text[:AUDITED_LENGTH] + "…"
        for name, text in texts.items()
    }
