"""Prints the server's OpenAPI description, from which the console's types are generated."""

import inspect
import json
from collections.abc import Callable
from unittest.mock import MagicMock

from fastapi import APIRouter

from fleetward.api.app import PREFIX, create_app

# The console's client throws an `Error` for every refusal, so that is what a query's `error` holds.
_THROWN = {
    "type": "object",
    "required": ["name", "message"],
    "properties": {"name": {"type": "string"}, "message": {"type": "string"}},
}


def without_services(factory: Callable[..., APIRouter]) -> APIRouter:
    return factory(*(MagicMock() for _ in inspect.signature(factory).parameters))


description = create_app(MagicMock(), MagicMock(), MagicMock(), without_services).openapi()
description["paths"] = {path.removeprefix(PREFIX): route for path, route in description["paths"].items()}
for route in description["paths"].values():
    for operation in route.values():
        operation["responses"]["422"] = {
            "description": "",
            "content": {"application/json": {"schema": _THROWN}},
        }
print(json.dumps(description))
