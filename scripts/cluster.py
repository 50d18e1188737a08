"""Runs PostgreSQL, NATS, MinIO and three nodes on loopback, in a temporary folder, until Ctrl-C."""

import argparse
import secrets
import signal
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.cluster.engines import Minio, Nats, dask_cluster
from tests.cluster.rig import Rig, settle_processes
from tests.support import new_database, postgres_server


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=3)
    parser.add_argument("--dask", action="store_true", help="also run two Dask workers")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fleetward-cluster-")))
        database = new_database(stack.enter_context(postgres_server()))
        nats, minio = stack.enter_context(Nats()), stack.enter_context(Minio(folder / "minio"))
        settings = {"lease": 8, "secret_key": secrets.token_urlsafe(32), "log_level": "warning"}
        if options.dask:
            settings["dask"] = stack.enter_context(dask_cluster()).scheduler_address
        rig, key = (
            stack.enter_context(Rig(folder, database, nats, minio)),
            f"ADMIN:{secrets.token_urlsafe(24)}",
        )
        nodes = [rig.process(key=key, **settings) for _ in range(options.nodes)]
        settle_processes(*nodes)
        for node in nodes:
            print(
                f"A node is at {node.url}, with MQTT on port {node.mqtt_port}, as process {node.process.pid}."
            )
        with nodes[0].client() as client:
            print(f"\nThe console: {client.keys.sign_in_link()}\n\nFor commands in another terminal:\n")
        print(f"    export FLEETWARD_URL={nodes[0].url} FLEETWARD_KEY={key}\n", flush=True)
        while any(node.process.poll() is None for node in nodes):
            time.sleep(1)


if __name__ == "__main__":
    main()
