"""A load balancer on loopback, which stands for a cluster wherever a test needs a server."""

import itertools
import threading

import httpx

from tests.faults.relay import Relays
from tests.support import Reachable, until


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
                    self._healthy[node] = http.get("/healthz", timeout=3).is_success
                except httpx.TransportError:
                    self._healthy[node] = False
