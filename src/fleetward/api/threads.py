"""Runs blocking routes with one hand-over to a thread.

FastAPI makes two through AnyIO, for the route and to check its answer: a third of a small request.
"""

import asyncio
import functools
import inspect
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any

from fastapi import APIRouter
from fastapi.routing import APIRoute

THREADS = 40


@contextmanager
def for_blocking_routes(router: APIRouter) -> Iterator[None]:
    """Must come before the first request, at which FastAPI looks at a route's function."""
    threads = ThreadPoolExecutor(THREADS, "route")
    for route in _routes(router):
        work = route.endpoint
        kinds = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
        if not any(is_kind(work) for is_kind in kinds):
            route.endpoint = _on(threads, work)
    try:
        yield
    finally:
        threads.shutdown(wait=False)


def _routes(router: APIRouter) -> Iterator[APIRoute]:
    for route in router.routes:
        if isinstance(route, APIRoute):
            yield route
        elif included := getattr(route, "original_router", None):
            yield from _routes(included)


def _on(threads: Executor, work: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(work)
    async def route(**arguments: Any) -> Any:
        call = functools.partial(work, **arguments)
        return await asyncio.get_running_loop().run_in_executor(threads, copy_context().run, call)

    return route
