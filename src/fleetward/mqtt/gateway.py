import socket
import ssl
from collections.abc import Callable

from fleetward.mqtt.requests import Departure, Handler, Listeners, Peer
from fleetward.mqtt.topics import FilterTree
from fleetward.storage import Service, Storage


class Gateway(Service):
    def __init__(self, storage: Storage) -> None:
        self._routes: FilterTree[Handler] = FilterTree()
        self._listeners = Listeners()
        self.connection_count = 0

    def route(self, topic_filter: str, handler: Handler) -> None:
        self._routes.setdefault(topic_filter, handler)

    def reserve(self, topic_filter: str) -> None: ...

    def protect(self, topic_filter: str) -> None: ...

    def publish(self, topic: str, payload: bytes, qos: int = 1, retain: bool = False) -> None: ...

    async def deliver(self, topic: str, payload: bytes, qos: int = 1, retain: bool = False) -> None: ...

    def has_subscriber(self, topic: str) -> bool:
        return False

    def on_connect(self, listener: Callable[[Peer], None]) -> None:
        self._listeners.connect.append(listener)

    def on_disconnect(self, listener: Callable[[Peer, Departure], None]) -> None:
        self._listeners.disconnect.append(listener)

    def on_subscribe(self, listener: Callable[[Peer, list[str]], None]) -> None:
        self._listeners.subscribe.append(listener)

    def on_unsubscribe(self, listener: Callable[[Peer, list[str]], None]) -> None:
        self._listeners.unsubscribe.append(listener)

    async def listen(self, sock: socket.socket, context: ssl.SSLContext | None) -> None: ...

    async def shutdown(self) -> None: ...
