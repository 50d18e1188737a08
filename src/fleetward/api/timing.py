"""Counts HTTP requests, and times them up to the start of their answers."""

import time

from prometheus_client import Counter, Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_ANSWERS = Counter("fleetward_http_answers", "HTTP answers", ["status"])
_SECONDS = Histogram(
    "fleetward_http_seconds",
    "Time until an answer starts",
    ["route"],
    buckets=(0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10),
)


class Timing:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = time.perf_counter()

        async def answer(message: Message) -> None:
            if message["type"] == "http.response.start":
                # Never the path, of which a sender can make up any number.
                route = getattr(scope.get("endpoint"), "__name__", "other")
                _SECONDS.labels(route).observe(time.perf_counter() - start)
                _ANSWERS.labels(message["status"]).inc()
            await send(message)

        await self._app(scope, receive, answer)
