"""What a reading and an execution cost on one embedded server, and on one, two and three nodes."""

import asyncio
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, ExitStack, contextmanager
from pathlib import Path

import psutil
import psycopg
import uvloop

from benchmarks import harness
from benchmarks.ingest.mqtt import CONNECTIONS, check
from benchmarks.ingest.mqtt_load import Load
from benchmarks.rollouts import DOCUMENT, Swarm, wait_until
from fleetward.process import raise_file_limit
from tests.cluster.engines import Minio, Nats
from tests.cluster.rig import Rig, settle_processes
from tests.support import KEY, ServerProcess, new_database, postgres_server

IN_FLIGHT = 16
UPDATED = 2_000
READINGS_IN_A_MESSAGE = 2
_START_MS = (int(time.time()) - 30 * 86_400) * 1_000


def cpu_seconds(pid):
    """Of a process and all its descendants, those that have ended too."""
    root = psutil.Process(pid)
    return sum(sum(process.cpu_times()[:4]) for process in [root, *root.children(recursive=True)])


@contextmanager
def engines(folder):
    with postgres_server("-c max_wal_size=4GB") as postgres, Nats() as nats, Minio(folder / "minio") as minio:
        with psycopg.connect(f"{postgres}/postgres") as connection:
            postmaster = psutil.Process(connection.info.backend_pid).ppid()
        yield (
            postgres,
            nats,
            minio,
            {"PostgreSQL": [postmaster], "NATS and MinIO": [nats.process.pid, minio.process.pid]},
        )


def measure(servers, others, seconds):
    """Messages a second, and CPU microseconds for each reading."""
    # Devices take the ports in runs, so that each node writes to all partitions, as behind a load balancer.
    ports = [server.mqtt_port for server in servers for _ in range(CONNECTIONS)]
    load = Load.connect(ports, KEY, len(ports), IN_FLIGHT, _START_MS)
    groups = {"nodes": [server.process.pid for server in servers], **others}

    def spent():
        return {name: sum(map(cpu_seconds, pids)) for name, pids in groups.items()}

    load.run(8)  # until the kernels are loaded, and sealing has begun
    before, sent = spent(), load.acknowledged.sum()
    rate = load.run(seconds)
    after, readings = spent(), (load.acknowledged.sum() - sent) * READINGS_IN_A_MESSAGE
    load.finish()
    check(servers[-1], load)
    return rate, {name: (after[name] - before[name]) * 1e6 / readings for name in groups}


async def roll_out(servers):
    """Executions finished in a second, each by two durable requests from its device."""
    names, swarm = [f"gateway-{number}" for number in range(UPDATED)], Swarm(working=True)
    async with AsyncExitStack() as stack:
        client = stack.enter_context(servers[0].client())
        with servers[0].http() as http:
            http.post(
                "/api/v1/telemetry", json=[{"device": name, "up": 1} for name in names]
            ).raise_for_status()
        for number, server in enumerate(servers):
            await stack.enter_async_context(swarm.connected(server, names[number :: len(servers)]))
        started = time.perf_counter()
        await asyncio.to_thread(client.rollouts.create, "all", {"devices": names}, document=DOCUMENT)
        await wait_until(lambda: len(swarm.finished) == UPDATED, 0.05)
        assert client.rollouts.get("all")["counts"]["succeeded"] == UPDATED
    return UPDATED / (swarm.finished[-1] - started)


def main(seconds=20):
    raise_file_limit()
    results, rollouts = {}, {}

    def run(name, servers, others):
        results[name] = measure(servers, others, seconds)
        rollouts[name] = uvloop.run(roll_out(servers))

    with tempfile.TemporaryDirectory() as scratch, engines(folder := Path(scratch)) as running:
        postgres, nats, minio, pids = running
        with ServerProcess(folder / "embedded") as server:
            run("Embedded", [server], {})
        for count in (1, 2, 3):
            with ExitStack() as stack, ThreadPoolExecutor() as pool:
                rig = stack.enter_context(Rig(folder / str(count), new_database(postgres), nats, minio))
                nodes = [rig.process(start=False, log_level="warning") for _ in range(count)]
                list(pool.map(ServerProcess.start, nodes))
                settle_processes(*nodes)
                run(f"{count} node{'s' * (count > 1)}", nodes, pids)
    harness.publish(
        "Cluster: a rollout",
        f"`python -m benchmarks.cluster`. {UPDATED:,} devices, spread over the nodes, are each told of a "
        "rollout by MQTT, start it and report success. Both of a device's requests are transactions, for "
        "which the nodes take turns.",
        ["Server", "Executions finished in a second"],
        [[name, f"{rate:,.0f}"] for name, rate in rollouts.items()],
    )
    harness.publish(
        "Cluster: ingest",
        f"`python -m benchmarks.cluster`. The load of the MQTT benchmark, for {seconds} seconds, with "
        f"{CONNECTIONS} connections to each node. Afterwards one node is asked for each "
        "device's count and sum. All nodes and engines share the same cores, so more nodes cannot be faster "
        "here: the figure that carries over is the CPU time, in microseconds for each reading.",
        ["Server", "Messages/s", "Of embedded", "Nodes' CPU", *pids, "All CPU"],
        [
            [
                name,
                f"{rate:,.0f}",
                f"{rate / results['Embedded'][0]:.2f}x",
                *(f"{cpu[group]:.2f}" if group in cpu else "" for group in ("nodes", *pids)),
                f"{sum(cpu.values()):.2f}",
            ]
            for name, (rate, cpu) in results.items()
        ],
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
