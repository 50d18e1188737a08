"""Shadows over MQTT and over HTTP, and publishing over HTTP."""

import asyncio
from functools import partial
from typing import Annotated

from pydantic import Field

from fleetward.aws import routes
from fleetward.aws.shadow_documents import ShadowExchange, read_request, reply
from fleetward.aws.shapes import Caller, Json, page_by_name
from fleetward.errors import FleetwardError, Invalid
from fleetward.fleet import Fleet
from fleetward.mqtt import Gateway, Request
from fleetward.storage import Storage
from fleetward.times import SECOND


class DataPlane:
    service = routes.DATA

    def __init__(self, storage: Storage, fleet: Fleet, gateway: Gateway) -> None:
        self._clock = storage.clock
        self._fleet = fleet
        self._gateway = gateway
        self._exchange = ShadowExchange(storage, fleet, gateway)
        for action in ("get", "update", "delete"):
            for shadow in ("shadow", "shadow/name/+"):
                gateway.route(f"$aws/things/+/{shadow}/{action}", partial(self._serve, action))

    def get_thing_shadow(self, thing_name: str, shadow_name: str = "") -> bytes:
        return self._exchange.get(thing_name, shadow_name, {})

    async def update_thing_shadow(self, thing_name: str, payload: bytes, shadow_name: str = "") -> bytes:
        return await self._exchange.update(thing_name, shadow_name, read_request(payload))

    async def delete_thing_shadow(self, thing_name: str, shadow_name: str = "") -> bytes:
        return await self._exchange.delete(thing_name, shadow_name, {})

    def list_named_shadows_for_thing(
        self,
        thing_name: str,
        next_token: str | None = None,
        page_size: Annotated[int, Field(ge=1, le=100)] = 25,
    ) -> Json:
        names, token = page_by_name(self._fleet.shadows.names(thing_name), str, next_token, page_size)
        return {"results": names, "nextToken": token, "timestamp": self._clock() // SECOND}

    async def publish(
        self,
        caller: Caller,
        topic: str,
        payload: bytes,
        qos: Annotated[int, Field(ge=0, le=1)] = 0,
        retain: bool = False,
    ) -> None:
        await self._gateway.inject(caller.principal, topic, payload, qos, retain)

    async def _serve(self, action: str, message: Request) -> None:
        thing, name = (*message.parts, "")[:2]
        request: Json = {}
        try:
            request = read_request(message.payload)
            if len(message.parts) > 1 and not name:
                raise Invalid("the shadow's name is empty")
            if action == "get":
                document = await asyncio.to_thread(self._exchange.get, thing, name, request)
                self._gateway.publish(f"{message.topic}/accepted", document)
            else:
                await getattr(self._exchange, action)(thing, name, request)
        except FleetwardError as error:
            refusal = {"code": min(error.status, 500), "message": error.message}
            self._gateway.publish(f"{message.topic}/rejected", reply(refusal, request, self._clock()))
