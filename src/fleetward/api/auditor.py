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

from fleetward.access import audit
from fleetward.api.auth import AUDITED
from fleetward.errors import Unavailable
from fleetward.storage import Storage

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
    """Records each request that a rule marked as a change, and that succeeded."""

    def __init__(self, app: ASGIApp, storage: Storage) -> None:
        self._app = app
        self._state = storage.state

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method", "GET") == "GET":
            return await self._app(scope, receive, send)
        body = bytearray()

        async def listen() -> Message:
            message = await receive()
            body.extend(message.get("body", b"")[: AUDITED_BYTES - len(body)])
            return message

        async def answer(message: Message) -> None:
            if message["type"] == "http.response.start" and message["status"] < 400 and AUDITED in scope:
                principal, operation = scope[AUDITED]
                request = HTTPConnection(scope)
                action, address = (
                    f"{operation} {scope['path']}",
                    request.client.host if request.client else "",
                )
                details = {**_cut(request.query_params), **_named_in(body)}
                try:
                    await self._state.write(lambda tx: audit.record(tx, principal, address, action, details))
                except Unavailable as error:
                    # The change stands, so its answer must say so.
                    logger.error(
                        "not in the audit log: %s by %s %s: %s", action, principal.name, details, error
                    )
            await send(message)

        return await self._app(scope, listen, answer)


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
