"""Calls to an account: concurrent, paced to the quotas, and tried again when AWS asks for patience."""

import asyncio
import random
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from typing import Any, TypeVar

from fleetward.aws_account.quotas import QUOTAS, Pace
from fleetward.errors import FleetwardError

Json = dict[str, Any]
Send = Callable[[str, Json], Awaitable[Json]]
Tell = Callable[[str], None]
Item = TypeVar("Item")

CALLS_AT_ONCE = 32
#: With waits that double up to 20 s, these attempts ride out about five minutes of trouble.
_ATTEMPTS = 28
#: An endpoint that has never answered is more likely mistyped than down.
_FIRST_ATTEMPTS = 3

_PAGE_SIZES = {
    "SearchIndex": {"maxResults": 100},
    "ListNamedShadowsForThing": {"pageSize": 100},
    "ListCertificates": {"pageSize": 250},
}


class Refused(FleetwardError):
    """A call that failed. `http_status` is 0 if no answer came."""

    def __init__(self, operation: str, name: str, http_status: int, message: str) -> None:
        super().__init__(f"{operation} failed with {name}: {message}")
        self.name = name
        self.http_status = http_status

    @property
    def is_throttling(self) -> bool:
        return self.http_status == 429 or self.name == "ThrottlingException"

    @property
    def may_pass(self) -> bool:
        # A shadow answers ConflictException when its device writes at the same moment.
        busy = self.is_throttling or self.name == "ConflictException"
        return busy or self.http_status in (0, 500, 502, 503, 504)

    @property
    def is_not_found(self) -> bool:
        return self.name == "ResourceNotFoundException"

    @property
    def concerns_one_thing(self) -> bool:
        """Whether the same call may well work for other things."""
        return self.is_not_found or self.name in (
            "InvalidRequestException",
            "LimitExceededException",
            "RequestEntityTooLargeException",
            "ResourceAlreadyExistsException",
        )


class Account:
    def __init__(self, send: Send, quotas: Mapping[str, float] = QUOTAS) -> None:
        self._send = send
        self.quotas = quotas
        self._paces = {operation: Pace(rate) for operation, rate in quotas.items()}
        self._has_answered = False

    async def call(self, operation: str, pace: Pace | None = None, **parameters: Any) -> Json:
        """Each attempt also waits for `pace`, so that retries cannot bunch up and exceed it."""
        quota, attempts = self._paces[operation], 0
        while True:
            turn = await quota.turn()
            if pace:
                await pace.turn()
            try:
                answer = await self._send(operation, parameters)
            except Refused as error:
                attempts += 1
                self._has_answered |= error.http_status > 0
                if not error.may_pass or attempts >= (_ATTEMPTS if self._has_answered else _FIRST_ATTEMPTS):
                    raise
                if error.is_throttling:
                    quota.slow_down(turn)
                await asyncio.sleep(min(0.05 * 2**attempts, 20) * random.uniform(0.5, 1))
            else:
                self._has_answered = True
                quota.speed_up()
                return answer

    async def find(self, operation: str, **parameters: Any) -> Json | None:
        """None if what the call names does not exist."""
        try:
            return await self.call(operation, **parameters)
        except Refused as error:
            if error.is_not_found:
                return None
            raise

    async def pages(self, operation: str, key: str, **parameters: Any) -> AsyncIterator[list[Any]]:
        parameters |= _PAGE_SIZES.get(operation, {"maxResults": 250})
        asked, answered = ("marker", "nextMarker") if operation == "ListCertificates" else ("nextToken",) * 2
        while True:
            page = await self.call(operation, **parameters)
            yield page.get(key) or []
            if not page.get(answered):
                return
            parameters[asked] = page[answered]

    async def items(self, operation: str, key: str, **parameters: Any) -> list[Any]:
        return [item async for page in self.pages(operation, key, **parameters) for item in page]

    async def search(self, query: str) -> AsyncIterator[list[str]]:
        async for page in self.pages("SearchIndex", "things", queryString=query):
            yield [thing["thingName"] for thing in page]

    async def thing_names(self) -> AsyncIterator[list[str]]:
        async for page in self.pages("ListThings", "things"):
            yield [thing["thingName"] for thing in page]


async def together(*works: Awaitable[object]) -> None:
    """The first failure stops the others, and is raised as it is."""
    tasks = [asyncio.ensure_future(work) for work in works]
    try:
        await asyncio.gather(*tasks)
    finally:
        await stop(*tasks)


async def stop(*tasks: "asyncio.Future[Any]") -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def each(items: Iterable[Item], work: Callable[[Item], Awaitable[object]]) -> None:
    remaining = iter(items)

    async def worker() -> None:
        for item in remaining:
            await work(item)

    await together(*(worker() for _ in range(CALLS_AT_ONCE)))


def some(names: Iterable[str]) -> str:
    """The first few, for a message."""
    listed = sorted(names)
    return ", ".join(listed[:5]) + (f" and {len(listed) - 5:,} more" if len(listed) > 5 else "")
