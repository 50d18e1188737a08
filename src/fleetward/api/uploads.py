"""Reads the bodies in which devices post readings, with bounds on their size and on how many are held."""

import asyncio
import gzip
import io
import zlib
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from weakref import WeakValueDictionary

from fastapi import Request

from fleetward.access import Principal
from fleetward.api.bodies import read_body
from fleetward.errors import Invalid
from fleetward.ingest import Sender
from fleetward.limits import Limit

BODY_SIZE = Limit("ingest_body_size", 32 << 20, "bytes of readings in a request, after gzip is undone")
BODY_SECONDS = Limit("ingest_body_seconds", 120, "seconds for a request's readings to arrive")

_SMALL = 64 << 10
_LARGE_AT_ONCE = 12
_LARGE_AT_ONCE_FOR_A_CREDENTIAL = 4


def sender_of(principal: Principal) -> Sender:
    return Sender(principal.device or principal.credential, principal.device, principal.may_create_devices)


class Uploads:
    def __init__(self) -> None:
        self._places = asyncio.Semaphore(_LARGE_AT_ONCE)
        self._places_of = WeakValueDictionary[str, asyncio.Semaphore]()

    @asynccontextmanager
    async def body(self, request: Request, principal: Principal) -> AsyncIterator[bytes]:
        encoding = request.headers.get("content-encoding", "identity").lower()
        if encoding not in ("identity", "gzip"):
            raise Invalid(f"the content encoding {encoding!r} is not supported; use gzip, or none")
        size = int(request.headers.get("content-length", BODY_SIZE.value))
        BODY_SIZE.check(size)
        async with AsyncExitStack() as held:
            if size > _SMALL or encoding == "gzip":
                own = asyncio.Semaphore(_LARGE_AT_ONCE_FOR_A_CREDENTIAL)
                await held.enter_async_context(self._places_of.setdefault(principal.credential, own))
                await held.enter_async_context(self._places)
            body = await _receive(request)
            yield await asyncio.to_thread(_gunzip, body) if encoding == "gzip" else body


async def _receive(request: Request) -> bytes:
    try:
        async with asyncio.timeout(BODY_SECONDS.value):
            return await read_body(request, BODY_SIZE)
    except TimeoutError:
        raise BODY_SECONDS.exceeded() from None


def _gunzip(body: bytes) -> bytes:
    try:
        plain = gzip.GzipFile(fileobj=io.BytesIO(body)).read(BODY_SIZE.value + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise Invalid(f"the body is not the gzip that its Content-Encoding says: {error}") from None
    BODY_SIZE.check(len(plain))
    return plain
