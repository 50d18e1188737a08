"""TCP relays on loopback: a link that can be cut, and a load balancer."""

import asyncio
import itertools
import threading
from contextlib import suppress

import httpx

from tests.support import Reachable, until

LOOPBACK = "127.0.0.1"


class Relays:
    """While it is cut, bytes wait and nobody is told, as when a cable is pulled."""

    def __init__(self):
        self._loop = asyncio.new_event_loop()
        self._whole, self._listeners, self._links = asyncio.Event(), [], {}
        self._whole.set()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def to(self, choose_port):
        """Returns a port, each of whose connections goes to `choose_port()`."""

        async def listen():
            server = await asyncio.start_server(lambda *ends: self._join(choose_port(), *ends), LOOPBACK, 0)
            self._listeners.append(server)
            return server.sockets[0].getsockname()[1]

        return asyncio.run_coroutine_threadsafe(listen(), self._loop).result()

    def cut(self):
        self._loop.call_soon_threadsafe(self._whole.clear)

    def mend(self):
        self._loop.call_soon_threadsafe(self._whole.set)

    def hang_up(self, *ports):
        """Ends the connections to these ports."""
        for task, port in self._links.copy().items():
            if port in ports:
                self._loop.call_soon_threadsafe(task.cancel)

    def close(self):
        async def end():
            for listener in self._listeners:
                listener.close()
            for task in (tasks := list(self._links)):
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

        asyncio.run_coroutine_threadsafe(end(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _join(self, port, reader, writer):
        self._links[asyncio.current_task()], writers = port, [writer]
        with suppress(OSError, asyncio.CancelledError):
            await self._whole.wait()
            far_reader, far_writer = await asyncio.open_connection(LOOPBACK, port)
            writers.append(far_writer)
            await asyncio.gather(self._pump(reader, far_writer), self._pump(far_reader, writer))
        del self._links[asyncio.current_task()]
        for each in writers:
            each.close()

    async def _pump(self, reader, writer):
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                await self._whole.wait()
                writer.write(data)
                await writer.drain()
        await self._whole.wait()
        writer.close()


class Balancer(Reachable):
    """Gives each new connection to the next of the nodes whose `/healthz` last answered 200."""

    def __init__(self, nodes):
        self._nodes, self._relays, self._turns = nodes, Relays(), itertools.count()
        self._healthy, self._stopped = dict.fromkeys(nodes, True), threading.Event()

    def start(self):
        self.http_port = self._relays.to(lambda: self._next().http_port)
        self.mqtt_port = self._relays.to(lambda: self._next().mqtt_port)
        for node in self._nodes:
            threading.Thread(target=self._watch, args=[node], daemon=True).start()

    def stop(self):
        self._stopped.set()
        self._relays.close()

    def give_up_on(self, node):
        """Ends its connections, as their senders' time-outs would, once its health check has failed."""
        until(lambda: not self._healthy[node])
        self._relays.hang_up(node.http_port, node.mqtt_port)

    def trusts(self, node):
        return self._healthy[node]

    def _next(self):
        choices = [node for node in self._nodes if self._healthy[node]] or self._nodes
        return choices[next(self._turns) % len(choices)]

    def _watch(self, node):
        with node.http() as http:
            while not self._stopped.wait(0.5):
                try:
                    self._healthy[node] = http.get("/healthz", timeout=2).is_success
                except httpx.TransportError:
                    self._healthy[node] = False
