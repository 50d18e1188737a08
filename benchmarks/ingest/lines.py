"""The same line protocol sent to Fleetward, InfluxDB and VictoriaMetrics."""

import http.client
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import httpx
import numpy as np
import psutil

from benchmarks import harness
from tests.support import KEY, ServerProcess, free_port, until

DEVICES, SECONDS, LINES_IN_A_REQUEST, SENDERS, ROUNDS = 200, 10_000, 10_000, 4, 3
VALUES = 2 * DEVICES * SECONDS
_START = int(time.time()) - 7 * 86_400


def _requests(first_second):
    """Returns the bodies, and the sum of their `rotations`."""
    rotations = np.random.default_rng(first_second).integers(1_000, 10_000, DEVICES * SECONDS) / 100
    lines = [
        b"pump,device=pump-%04d rotations=%.2f,total=%di %d000000000\n"
        % (row % DEVICES, value, first_second - _START + row // DEVICES, first_second + row // DEVICES)
        for row, value in enumerate(rotations.tolist())
    ]
    bodies = [
        b"".join(lines[at : at + LINES_IN_A_REQUEST]) for at in range(0, len(lines), LINES_IN_A_REQUEST)
    ]
    return bodies, rotations.sum()


def _send(port, bodies):
    def send_share(share):
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
        for body in bodies[share::SENDERS]:
            connection.request("POST", "/write?db=bench", body, {"Authorization": f"Token {KEY}"})
            answer = connection.getresponse()
            assert (answer.read(), answer.status) == (b"", 204)
        connection.close()

    with ThreadPoolExecutor(SENDERS) as threads:
        list(threads.map(send_share, range(SENDERS)))


def _influxdb(folder, port):
    settings = {
        "REPORTING_DISABLED": "true",
        "BIND_ADDRESS": f"127.0.0.1:{free_port()}",
        "HTTP_BIND_ADDRESS": f"127.0.0.1:{port}",
        "HTTP_LOG_ENABLED": "false",
        "MONITOR_STORE_ENABLED": "false",
        **{name: str(folder / name.lower()) for name in ("META_DIR", "DATA_DIR", "DATA_WAL_DIR")},
    }
    environment = os.environ | {f"INFLUXDB_{name}": value for name, value in settings.items()}
    return harness.peer(["influxd", "run", "-config", os.devnull], port, env=environment)


def _get(port, path, **query):
    answer = httpx.get(
        f"http://127.0.0.1:{port}{path}",
        params=query,
        headers={"Authorization": f"Bearer {KEY}"},
        timeout=120,
    )
    return answer.raise_for_status()


def _totals(ports):
    """The count and the sum of `rotations`, as each server answers."""
    span = {"from": "2020-01-01", "to": "2040-01-01", "every": "1d", "agg": "count,sum"}
    [ours] = _get(ports["Fleetward"], "/api/v1/series", metric="pump.rotations", query="*", **span).json()[
        "series"
    ]
    influx = _get(
        ports["InfluxDB"], "/query", db="bench", q="SELECT count(rotations), sum(rotations) FROM pump"
    )
    _get(ports["VictoriaMetrics"], "/internal/force_flush")
    victoria = [
        _get(
            ports["VictoriaMetrics"],
            "/api/v1/query",
            query=f"sum({name}_over_time(pump_rotations[20d]))",
            nocache=1,
        )
        for name in ("count", "sum")
    ]
    return [
        [sum(ours["count"]), sum(ours["sum"])],
        influx.json()["results"][0]["series"][0]["values"][0][1:],
        [float(each.json()["data"]["result"][0]["value"][1]) for each in victoria],
    ]


def run(folder):
    with ExitStack() as stack:
        ports = {"InfluxDB": free_port(), "VictoriaMetrics": free_port()}
        processes = [stack.enter_context(_influxdb(folder, ports["InfluxDB"]))]
        httpx.post(
            f"http://127.0.0.1:{ports['InfluxDB']}/query", params={"q": "CREATE DATABASE bench"}
        ).raise_for_status()
        victoria = [
            "victoria-metrics",
            f"-httpListenAddr=127.0.0.1:{ports['VictoriaMetrics']}",
            f"-storageDataPath={folder}/victoria",
        ]
        processes.append(stack.enter_context(harness.peer(victoria, ports["VictoriaMetrics"])))
        server = stack.enter_context(ServerProcess(folder / "data"))
        ports["Fleetward"] = server.http_port
        processes.append(server.process)

        def is_quiet():
            busy = [psutil.Process(process.pid) for process in processes]
            return all(process.cpu_percent(0.1) < 20 for process in busy)

        rates, total = {name: [] for name in ports}, 0
        for first_second in range(_START, _START + ROUNDS * SECONDS, SECONDS):
            bodies, added = _requests(first_second)
            total += added
            for name, port in ports.items():
                _send(port, bodies[:1])  # so that no series is new
                until(is_quiet)
                rates[name].append(VALUES / harness.seconds(partial(_send, port, bodies[1:])))
        until(lambda: np.allclose(_totals(ports), [ROUNDS * VALUES / 2, total], rtol=1e-9), every=1)
    medians = {name: np.median(each) * (1 - LINES_IN_A_REQUEST * 2 / VALUES) for name, each in rates.items()}
    harness.publish(
        "Ingest: line protocol",
        f"`python -m benchmarks.ingest lines`. {SENDERS} connections post {VALUES:,} values from "
        f"{DEVICES} devices, {LINES_IN_A_REQUEST:,} lines of two fields in a request, until the last is "
        f"acknowledged. Medians of {ROUNDS} alternating runs; afterwards all three give the same count and "
        "sum. Fleetward and InfluxDB sync before they acknowledge, and VictoriaMetrics does not.",
        ["Server", "Values/s", "Fleetward's ratio"],
        [
            [name, f"{rate:,.0f}", f"{medians['Fleetward'] / rate:.1f}x"]
            for name, rate in sorted(medians.items())
        ],
    )
