"""Models in a server: a month's backtest, the cost of many models, and the time to an alarm, a large fleet.

python -m benchmarks.monitoring [month] [cpu] [latency] [instances] [--data DIR]

BENCH_DAYS shortens the month.
"""

import argparse
import json
import os
import random
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import msgspec
import numba
import numpy as np
import paho.mqtt.client as paho
import psutil
import pyarrow as pa

from benchmarks.harness import peak_memory, publish, seconds
from benchmarks.models.with_fleetward import MODELS
from fleetward import times
from tests.support import ServerProcess, until

DEVICES = [f"pump-{number}" for number in range(200)]
DAYS, HOUR = int(os.environ.get("BENCH_DAYS", 30)), 3_600
START = times.parse_instant("2026-01-01T00:00:00Z")
MEASURED_SECONDS = 30


def hours():
    """Each hour's temperatures, a row for each device: a daily swing under noise, with two decimals."""
    chance = np.random.default_rng(1)
    noise, phases = chance.normal(0, 2, (len(DEVICES), 2 * HOUR)), chance.uniform(0, 24, (len(DEVICES), 1))
    for hour in range(DAYS * 24):
        shift = chance.integers(HOUR)
        yield np.round(70 + 8 * np.sin((hour + phases) * np.pi / 12) + noise[:, shift : shift + HOUR], 2)


def batches():
    devices = pa.DictionaryArray.from_arrays(
        np.repeat(np.arange(len(DEVICES), dtype=np.int32), HOUR), DEVICES
    )
    offsets = np.tile(np.arange(HOUR) * times.SECOND, len(DEVICES))
    for hour, values in enumerate(hours()):
        instants = pa.array(offsets + START + hour * times.HOUR, pa.timestamp("us", "UTC"))
        yield pa.record_batch({"device": devices, "time": instants, "temperature": values.ravel()})


@numba.njit
def count_edges(values, smooth, hot):
    edges = 0
    for device in range(len(values)):
        for value in values[device]:
            smooth[device] = (
                value if np.isnan(smooth[device]) else smooth[device] + 0.1 * (value - smooth[device])
            )
            edges += hot[device] != (smooth[device] > 78)
            hot[device] = smooth[device] > 78
    return edges


def month(folder):
    period = {"start": times.format_instant(START), "end": times.format_instant(START + DAYS * times.DAY)}
    if not (folder / "loaded").exists():
        with ServerProcess(folder) as server, server.client() as client:
            client.telemetry.load(batches())
            until(lambda: not client.telemetry.usage()["busy"], timeout=900, every=1)
            client.models.save(MODELS["edge"])
            client.models.backtest(
                "edge", start=period["start"], end=times.format_instant(START + times.HOUR)
            )
        (folder / "loaded").touch()
    with ServerProcess(folder) as server, server.client() as client:
        found = {}
        took = seconds(lambda: found.update(client.models.backtest("edge", **period)))
        drawn = seconds(lambda: client.models.backtest_series(found["id"], DEVICES[0]))
        memory = peak_memory(server.process)
    smooth, hot = np.full(len(DEVICES), np.nan), np.full(len(DEVICES), -1)
    totals = found["totals"]
    assert totals["readings"] == len(DEVICES) * DAYS * 86_400
    assert totals["outputs"] == sum(count_edges(values, smooth, hot) for values in hours())
    publish(
        "Models: a month's backtest from storage",
        "`python -m benchmarks.monitoring month`. An exponential average, a threshold and an edge run over "
        f"{DAYS} days of 200 devices at 1 Hz, on a server that has just started, from request to report. The "
        "number of outputs is checked against a direct calculation. The target is 60 s.",
        ["Readings", "Seconds", "Readings/s", "Drawing one device", "Server's peak memory"],
        [
            [
                f"{totals['readings']:,}",
                f"{took:.1f}",
                f"{totals['readings'] / took / 1e6:.0f}M",
                f"{drawn:.2f} s",
                f"{memory:,.0f} MB",
            ]
        ],
    )


def watcher(number, writes=False):
    blocks = {
        "temperature": {"type": "measurement", "metric": "temperature"},
        "smooth": {"type": "average", "window": 10 + number, "inputs": {"value": "temperature"}},
        "hot": {"type": "threshold", "value": 80 + number / 10, "inputs": {"value": "smooth"}},
        "warn": {
            "type": "raise_alarm",
            "name": f"hot-{number}",
            "inputs": {"create": "hot.breached", "clear": "hot.within"},
        },
    }
    if writes:
        blocks["keep"] = {
            "type": "write_measurement",
            "metric": f"smooth-{number}",
            "inputs": {"value": "smooth"},
        }
    return {"name": f"watcher-{number}", "devices": "thingName:pump-*", "blocks": blocks}


@contextmanager
def fleet():
    with tempfile.TemporaryDirectory() as folder, ServerProcess(folder) as server, server.client() as client:
        mqtt = paho.Client(paho.CallbackAPIVersion.VERSION2)
        mqtt.username_pw_set(server.key_id, server.key_secret)
        mqtt.connect(server.host, server.mqtt_port)
        mqtt.loop_start()
        try:
            yield server, client, mqtt
        finally:
            mqtt.disconnect()
            mqtt.loop_stop()


def send(mqtt, duration, also=lambda: None):
    """Each device sends a message a second, evenly spread."""
    began, chance = time.monotonic(), random.Random(1)
    for count in range(duration * len(DEVICES)):
        time.sleep(max(began + count / len(DEVICES) - time.monotonic(), 0))
        reading = json.dumps({"temperature": round(chance.gauss(70, 1), 2)})
        mqtt.publish(f"devices/{DEVICES[count % len(DEVICES)]}/telemetry", reading, qos=1)
        also()


def cpu():
    shares = {}
    with fleet() as (server, client, mqtt):
        process = psutil.Process(server.process.pid)
        for label, writes in {
            "None": None,
            "100 that raise alarms": False,
            "100 that also store each average": True,
        }.items():
            for number in range(0 if writes is None else 100):
                client.models.save(watcher(number, writes), "production")
            send(mqtt, 8)
            before, began = sum(process.cpu_times()[:2]), time.monotonic()
            send(mqtt, MEASURED_SECONDS)
            shares[label] = (sum(process.cpu_times()[:2]) - before) / (time.monotonic() - began)
        for counts in (each["statistics"] for each in client.models.list()):
            assert counts["evaluations"] >= 2 * MEASURED_SECONDS * len(DEVICES) and not counts["late"], counts
    publish(
        "Models: 100 of them on 200 devices",
        "`python -m benchmarks.monitoring cpu`. Each device sends an MQTT message a second. Each model has "
        "a windowed average, a threshold and an alarm. This is the server's CPU time over "
        f"{MEASURED_SECONDS} s between two checkpoints. The target is under 0.1 cores.",
        ["Models", "Whole server, cores", "Added by the models"],
        [[label, f"{share:.3f}", f"{share - shares['None']:.3f}"] for label, share in shares.items()],
    )


LEAK = """
name: leak
devices: thingName:tank-*
blocks:
  level: {type: measurement, metric: level}
  low: {type: threshold, value: 10, direction: below, inputs: {value: level}}
  warn: {type: raise_alarm, name: leak, inputs: {create: low.breached}}
  close: {type: send_command, name: close, inputs: {create: low.breached}}
"""


def latency():
    tanks = [f"tank-{number}" for number in range(1_000)]
    sent, heard, chance = {}, {}, random.Random(2)
    with fleet() as (_, client, mqtt):
        client.connection.call("POST", "/telemetry", json=[{"device": tank, "level": 50} for tank in tanks])
        for document in LEAK, *map(watcher, range(100)):
            client.models.save(document, "production")
        mqtt.on_message = lambda *given: heard.setdefault(given[2].topic.split("/")[1], time.monotonic())
        mqtt.subscribe("devices/+/commands")

        def leak():
            if len(sent) < len(tanks) and chance.random() < 0.16:
                sent[tank := tanks[len(sent)]] = time.monotonic()
                mqtt.publish(f"devices/{tank}/telemetry", '{"level": 5}', qos=1)

        send(mqtt, 8)
        send(mqtt, MEASURED_SECONDS + 5, leak)
        until(lambda: len(heard) == len(sent))
        assert client.alarms.list(name="leak")["total"] == len(sent)
    beyond = [1_000 * (heard[tank] - sent[tank] - 1) for tank in sent]
    publish(
        "Models: from reading to alarm",
        "`python -m benchmarks.monitoring latency`. Beside 100 models on 200 devices at 1 Hz, other devices "
        "each publish one reading that raises an alarm and, in the same commit, a command. This is the time "
        "from the publish until the command comes back over MQTT, less the reorder delay of 1 s. The run "
        "falls between two checkpoints, which pause the models for a thousandth of the time. The target is "
        "50 ms at the 99th percentile.",
        ["Alarms", "Median", "99th percentile", "Longest"],
        [[f"{len(beyond):,}", *(f"{each:.0f} ms" for each in np.percentile(beyond, [50, 99, 100]))]],
    )


def instances():
    count, rounds, batch = 100_000, 30, 5_000
    pumps, chance = [f"pump-{number}" for number in range(count)], np.random.default_rng(3)
    hot = set(pumps[::100])

    def report(client, second):
        values = np.round(chance.normal(70, 1, count), 2).tolist()
        for start in range(0, count, batch):
            rows = [
                {"device": pump, "temperature": 200 if second >= rounds - 12 and pump in hot else value}
                for pump, value in zip(pumps[start : start + batch], values[start:], strict=False)
            ]
            client.connection.call("POST", "/telemetry", content=msgspec.json.encode(rows))

    with tempfile.TemporaryDirectory() as folder, ServerProcess(folder) as server:
        with server.client() as client:
            report(client, 0)
            client.models.save(watcher(0, writes=True) | {"devices": {"device": pumps[0]}}, "test")
            started = seconds(lambda: client.models.save(watcher(0, writes=True), "production"))
            process, lags = psutil.Process(server.process.pid), []
            before, began = sum(process.cpu_times()[:2]), time.monotonic()
            for second in range(rounds):
                time.sleep(max(began + second - time.monotonic(), 0))
                report(client, second)
                lags.append(client.models.statistics("watcher-0")["lag"])
            took, used = time.monotonic() - began, sum(process.cpu_times()[:2]) - before
            counts = until(lambda: (now := client.models.statistics("watcher-0"))["waiting"] == 0 and now)
            assert (counts["instances"], counts["evaluations"], counts["late"]) == (
                count,
                count * rounds,
                0,
            ), counts
            until(lambda: client.alarms.list()["total"] == len(hot))
        memory = peak_memory(server.process)
        server.kill()
        began = time.monotonic()
        server.start()
        with server.client() as client:
            until(lambda: client.models.statistics("watcher-0")["evaluations"] == count * rounds, every=0.1)
            resumed = time.monotonic() - began
            assert {each["count"] for each in client.alarms.list(limit=1_000)["items"]} == {1}
    publish(
        "Models: 100,000 live instances",
        f"`python -m benchmarks.monitoring instances`. Each device has a reading a second for {rounds} s, "
        f"posted over HTTP in batches of {batch:,}. The model stores a windowed average of each, and raises "
        f"{len(hot):,} alarms. Then the server is killed; the last column runs from its start until it has "
        "replayed the log. The counts of evaluations and alarms are checked before and after.",
        [
            "To start the model",
            "Readings/s",
            "Whole server, cores",
            "Longest lag",
            "Peak memory",
            "To resume",
        ],
        [
            [
                f"{started:.2f} s",
                f"{count * rounds / took:,.0f}",
                f"{used / took:.2f}",
                f"{max(lags):.2f} s",
                f"{memory:,.0f} MB",
                f"{resumed:.1f} s",
            ]
        ],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=["month", "cpu", "latency", "instances"])
    parser.add_argument("--data", type=Path, help="keeps the month's readings for the next run")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        parts = {
            "month": lambda: month(given.data or Path(scratch)),
            "cpu": cpu,
            "latency": latency,
            "instances": instances,
        }
        for part in given.parts:
            parts[part]()
