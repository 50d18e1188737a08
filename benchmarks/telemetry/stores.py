"""Fleetward and its peers, each behind the same few calls."""

import http.client
import json
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.harness import peer
from benchmarks.telemetry.machines import METRICS
from fleetward.times import MILLISECOND, SECOND
from tests.support import ServerProcess, free_port, until


class Http:
    """The same lean client for all, so that little of the time is its own."""

    def __init__(self, port, headers=None):
        self._connection, self._headers = (
            http.client.HTTPConnection("127.0.0.1", port, timeout=200),
            headers or {},
        )
        self.seconds = 0

    def call(self, path, parameters=(), body=None):
        """Leaves in `seconds` how long it took until the last byte."""
        target, began = f"{path}?{urlencode(parameters, True)}", time.perf_counter()
        self._connection.request("GET" if body is None else "POST", target, body, self._headers)
        response = self._connection.getresponse()
        data = response.read()
        self.seconds = time.perf_counter() - began
        assert response.status < 300, data[:300]
        return data


def lines(batch, metrics=METRICS):
    parts = ["m,device=", batch["device"]]
    for metric in metrics:
        parts += f"{' ' if metric == metrics[0] else ','}{metric}=", batch[metric]
    parts += " ", pc.divide(batch["time"].cast(pa.int64()), MILLISECOND), "\n"
    joined = pc.binary_join_element_wise(*(pc.cast(part, pa.string()) for part in parts), "")
    return joined.buffers()[2][: pc.sum(pc.binary_length(joined)).as_py()].to_pybytes()


def json_lines(batches, names, metrics=METRICS):
    """VictoriaMetrics' own import format: a line for each series."""
    table = pa.Table.from_batches(batches)
    times = (table["time"].cast(pa.int64()).to_numpy()[:: len(names)] // MILLISECOND).tolist()
    return b"\n".join(
        msgspec.json.encode(
            {
                "metric": {"__name__": f"m_{metric}", "device": name},
                "values": values.tolist(),
                "timestamps": times,
            }
        )
        for metric in metrics
        for name, values in zip(names, table[metric].to_numpy().reshape(-1, len(names)).T, strict=True)
    )


class Fleetward:
    def __init__(self, server):
        self.server, self.telemetry = server, server.client().telemetry
        self.http = Http(
            server.http_port, {"Authorization": f"Bearer {server.key}", "Content-Type": "application/json"}
        )

    def restarted(self):
        self.server.restart()
        restarted = Fleetward(self.server)
        restarted.settle()
        return restarted

    def settle(self):
        until(lambda: not self.telemetry.usage()["busy"], timeout=3600, every=0.05)
        return {tier["tier"]: tier for tier in self.telemetry.usage()["tiers"]}

    def series(self, device, **parameters):
        devices = {"device": device} if device else {"query": "*"}
        return json.loads(self.http.call("/api/v1/series", {"metric": "rotations"} | devices | parameters))

    def averages(self, device, start, end, step):
        range_ = {"from": start // MILLISECOND, "to": end // MILLISECOND}
        return np.array(
            self.series(device, every=f"{step // SECOND}s", agg="avg", **range_)["series"][0]["avg"]
        )


class Victoria:
    def __init__(self, port):
        self.http = Http(port)

    def load(self, path, bodies, total):
        """Returns once the store has `total` readings that queries can see."""
        for body in bodies:
            self.http.call(path, {"precision": "ms"}, body)
        until(
            lambda: self.http.call("/internal/force_flush") == b"" and self.gauge("vm_rows") >= total,
            every=0.005,
        )

    def gauge(self, name):
        found = self.http.call("/metrics").decode().splitlines()
        return sum(float(line.split()[1]) for line in found if line.startswith(f'{name}{{type="storage/'))

    def merge(self):
        self.http.call("/internal/force_merge")
        time.sleep(1)
        until(lambda: not self.gauge("vm_active_merges"), timeout=120)
        time.sleep(1)

    def averages(self, device, start, end, step):
        # Its windows are open at the start and closed at the end, so they are moved by a millisecond.
        series = f'm_rotations{{device="{device}"}}' if device else "m_rotations"
        window = f"avg_over_time({series}[{step // SECOND}s])"
        first, last = ((edge - MILLISECOND) / SECOND for edge in (start + step, end))
        parameters = {
            "query": window if device else f"avg({window})",
            "start": first,
            "end": last,
            "step": step // SECOND,
            "nocache": 1,
        }
        (found,) = json.loads(self.http.call("/api/v1/query_range", parameters))["data"]["result"]
        return np.array([float(value) for _, value in found["values"]])


class Influx:
    def __init__(self, port):
        self.http = Http(port)
        self.http.call("/query", {"q": "CREATE DATABASE bench"}, b"")

    def load(self, bodies):
        for body in bodies:
            self.http.call("/write", {"db": "bench", "precision": "ms"}, body)

    def averages(self, device, start, end, step):
        where = f"time >= {start * 1000} AND time < {end * 1000}" + (
            f" AND device = '{device}'" if device else ""
        )
        query = f"SELECT mean(rotations) FROM m WHERE {where} GROUP BY time({step // SECOND}s)"
        found = json.loads(self.http.call("/query", {"db": "bench", "epoch": "ms", "q": query}))
        return np.array([value for _, value in found["results"][0]["series"][0]["values"]])


@contextmanager
def fleetward():
    with tempfile.TemporaryDirectory() as folder, ServerProcess(Path(folder)) as server:
        yield Fleetward(server)


@contextmanager
def victoria():
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        options = f"-httpListenAddr=127.0.0.1:{port}", f"-storageDataPath={folder}", "-retentionPeriod=100y"
        with peer(["victoria-metrics", *options], port):
            yield Victoria(port)


@contextmanager
def influx():
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        settings = Path(folder, "influxdb.conf")
        settings.write_text(
            "reporting-enabled = false\nreporting-disabled = true\n"
            f'bind-address = "127.0.0.1:{free_port()}"\n'
            f'[meta]\ndir = "{folder}/meta"\n[data]\ndir = "{folder}/data"\nwal-dir = "{folder}/wal"\n'
            "query-log-enabled = false\n[monitor]\nstore-enabled = false\n"
            f'[http]\nbind-address = "127.0.0.1:{port}"\nlog-enabled = false\n'
        )
        with peer(["influxd", "run", "-config", settings], port):
            yield Influx(port)
