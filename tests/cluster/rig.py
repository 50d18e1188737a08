"""One cluster on real engines, whose nodes a test starts and stops."""

import uuid
from contextlib import ExitStack, closing
from itertools import count

from fleetward import times
from fleetward.storage import Layout, Storage, leases
from fleetward.storage.cluster.shares import share_out
from tests.support import KEY, ServerProcess, ServerThread, until

SECRET_KEY = "a secret that only this cluster's nodes share"
#: Long, so that a busy machine expels nobody. Tests of a node's death pass their own.
LEASE = 120


class Rig(ExitStack):
    """`database`, `bus` and `objects` are URLs. Each way to start a node takes others in their place."""

    def __init__(self, folder, database, nats, minio):
        super().__init__()
        self.nats, self.minio = nats, minio
        self.database, self.bus, self.objects = database, nats.url, minio.url(uuid.uuid4().hex)
        self._folders = (folder / f"node-{number}" for number in count(1))

    def settings(self, **changes):
        shared = {"database": self.database, "bus": self.bus, "objects": self.objects}
        return shared | {"secret_key": SECRET_KEY, "lease": LEASE} | changes

    def thread(self, clock=times.now, **settings):
        """A started node in this process."""
        return self.enter_context(ServerThread(next(self._folders), clock, **self.settings(**settings)))

    def process(self, *options, env=None, start=True, key=KEY, **settings):
        """A node as a child process. A list, such as `log=[…]`, repeats its option."""
        settings, options = self.settings(**settings), list(options)
        options += [part for url in settings.pop("log", ()) for part in ("--log", url)]
        variables = {f"FLEETWARD_{name.upper()}": str(value) for name, value in settings.items()}
        node = ServerProcess(next(self._folders), *options, env=variables | (env or {}), key=key)
        self.callback(lambda: hasattr(node, "process") and node.kill())
        if start:
            node.start()
        return node

    def storage(self, clock=times.now, begin=True, **changes):
        """A node with no services. With `begin=False`, build some and then call its `begin()`."""
        settings = self.settings(**changes)
        key = settings.pop("secret_key")
        opened = self.enter_context(closing(Storage(Layout(next(self._folders), **settings), key, clock)))
        if begin:
            opened.begin()
        return opened


def settle(*storages):
    """Waits until the leases are spread evenly over these nodes, and their work has begun."""

    def settled():
        held = {
            leases.lease_name(partition): storage.node
            for storage in storages
            for partition in (None, *range(8))
            if storage.leads(partition)
        }
        return held == share_out(held, [storage.node for storage in storages])

    until(settled, timeout=120)


def settle_processes(*nodes):
    """The same, as the API shows it."""

    def settled():
        with nodes[0].http() as http:
            shares = [len(node["leases"]) for node in http.get("/api/v1/nodes").json().get("items", [])]
        return (
            len(shares) == len(nodes) and sum(shares) == len(leases.NAMES) and max(shares) - min(shares) < 2
        )

    until(settled, timeout=120, every=0.2)
