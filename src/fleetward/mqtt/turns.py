"""Runs the turns that need more than the pump, each as a task."""

import asyncio
import logging
from collections import deque
from collections.abc import Coroutine
from typing import Any

from fleetward.errors import Unavailable
from fleetward.mqtt.connection import Connection
from fleetward.mqtt.conversation import Conversation, Packet
from fleetward.mqtt.requests import Departure
from fleetward.mqtt.wire import ProtocolError, Reason

log = logging.getLogger(__name__)

# More would only wait for the database, each as a pile of coroutines that the garbage collector must walk.
_REQUESTS_AT_ONCE = 512


class Turns:
    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()
        self._serving: set[asyncio.Task[None]] = set()
        self._requests = deque[tuple[Conversation, list[Packet]]]()

    def add(self, conversation: Conversation, turn: list[Packet]) -> None:
        if any(packet.is_request for packet in turn):
            self._requests.append((conversation, turn))
            self._serve_requests()
        else:
            self.spawn(conversation.connection, conversation.take_turn(turn))

    def _serve_requests(self) -> None:
        while self._requests and len(self._serving) < _REQUESTS_AT_ONCE:
            conversation, turn = self._requests.popleft()
            self._serving.add(task := self.spawn(conversation.connection, conversation.take_turn(turn)))
            task.add_done_callback(self._served)

    def _served(self, task: asyncio.Task[None]) -> None:
        self._serving.discard(task)
        self._serve_requests()

    def spawn(self, connection: Connection, turn: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(self._run(connection, turn)))
        task.add_done_callback(self._tasks.discard)
        return task

    async def _run(self, connection: Connection, turn: Coroutine[Any, Any, None]) -> None:
        try:
            await turn
        except ProtocolError as error:
            connection.fail(error)
        except Unavailable as error:
            connection.close(Departure.SERVER_ERROR, Reason.BUSY, error.message)
        except Exception:  # a route's fault ends only the connection that met it
            log.exception("an MQTT packet could not be handled")
            connection.close(
                Departure.SERVER_ERROR, Reason.UNSPECIFIED, "the server failed to handle a packet"
            )
        connection.end_turn()
