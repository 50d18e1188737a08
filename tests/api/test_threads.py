import asyncio
import threading

import httpx
from fastapi import APIRouter, FastAPI

from fleetward.api import threads


def test_a_blocking_route_of_a_nested_router_runs_on_a_thread_of_ours():
    app, outer, inner = FastAPI(), APIRouter(), APIRouter()

    @inner.get("/{number}")
    def where(number: int) -> tuple[int, str]:
        return number, threading.current_thread().name

    outer.include_router(inner)
    app.include_router(outer, prefix="/where")
    with threads.for_blocking_routes(app.router):
        http = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1")
        assert asyncio.run(http.get("/where/7")).json() == [7, "route_0"]
