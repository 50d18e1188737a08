"""Reads a request's body, and stops as soon as it is too large."""

from starlette.requests import Request

from fleetward.limits import Limit


async def read_body(request: Request, most: Limit) -> bytes:
    chunks, size = [], 0
    async for chunk in request.stream():
        chunks.append(chunk)
        most.check(size := size + len(chunk))
    return b"".join(chunks)
