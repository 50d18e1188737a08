"""QoS 1 ingest against Mosquitto, which acknowledges without reading or storing anything."""

import os
import time
from contextlib import contextmanager

import numpy as np

from benchmarks import harness
from benchmarks.ingest.mqtt_load import Load, device_name, rotations_in_cents
from tests.support import KEY, ServerProcess, free_port

CONNECTIONS = 200
_WARM_UP_SECONDS = 1
_START_MS = (int(time.time()) - 30 * 86_400) * 1_000


@contextmanager
def _contenders(folder, in_flight):
    port, settings = free_port(), folder / "mosquitto.conf"
    settings.write_text(
        f"listener {port} 127.0.0.1\nallow_anonymous true\npersistence false\nlog_type none\n"
    )
    with harness.peer(["mosquitto", "-c", settings], port), ServerProcess(folder / "data") as server:
        ours, theirs = (
            Load.connect([at], KEY, CONNECTIONS, in_flight, _START_MS) for at in (server.mqtt_port, port)
        )
        for load in (ours, theirs):
            load.run(_WARM_UP_SECONDS)
        yield server, ours, theirs
        for load in (ours, theirs):
            load.finish()
        check(server, ours)


def check(server, load):
    """Every acknowledged message can be queried, once."""
    query = {"metric": "rotations", "query": "*", "by": "device", "every": "1d", "agg": "count,sum"}
    with server.http() as http:
        answer = http.get("/api/v1/series", params=query | {"from": "2020-01-01", "to": "2040-01-01"})
    found = {each["device"]: each for each in answer.raise_for_status().json()["series"]}
    for number, count in enumerate(load.acknowledged):
        series = found[device_name(number)]
        assert sum(series["count"]) == count
        assert round(sum(series["sum"]) * 100) == rotations_in_cents(number, np.arange(count)).sum()


def _sync_milliseconds(folder):
    with open(folder / "probe", "wb", buffering=0) as file:

        def overwrite():
            os.pwrite(file.fileno(), bytes(32_768), 0)
            os.fdatasync(file.fileno())

        return np.mean([harness.seconds(overwrite) for _ in range(201)][1:]) * 1_000


def sustained(folder, seconds=60):
    with _contenders(folder, 16) as (server, ours, theirs):
        before, rates, memory = theirs.run(3), [], []
        for _ in range(6):
            rates.append(ours.run(seconds / 6))
            memory.append(harness.memory(server.process))
        rate, peer_rate = np.mean(rates), max(before, theirs.run(3))
    harness.publish(
        "Ingest: MQTT with 16 messages in flight",
        f"`python -m benchmarks.ingest mqtt`. {CONNECTIONS} connections publish a timestamp and two "
        f"readings in each QoS 1 message, for {seconds} seconds on end. Fleetward parses, syncs and stores "
        "them, and afterwards each device's count and sum are checked by a query. Mosquitto stores nothing; "
        "its figure is the better of a run before and a run after.",
        ["Fleetward, messages/s", "Slowest sixth", "Mosquitto", "Ratio", "Resident MB after each sixth"],
        [
            [
                f"{rate:,.0f}",
                f"{min(rates):,.0f}",
                f"{peer_rate:,.0f}",
                f"{rate / peer_rate:.1f}x",
                ", ".join(f"{each:.0f}" for each in memory),
            ]
        ],
    )


def one_in_flight(folder):
    with _contenders(folder, 1) as (_, ours, theirs):
        rates = harness.alternate(
            {
                "ours": lambda: ours.run(4),
                "theirs": lambda: theirs.run(2),
                "sync": lambda: _sync_milliseconds(folder),
            }
        )
    harness.publish(
        "Ingest: MQTT with one message in flight",
        f"`python -m benchmarks.ingest mqtt-one`. Each of {CONNECTIONS} connections waits for its PUBACK "
        "before it publishes again, so at Fleetward every message waits for a sync to disk. Medians of three "
        "alternating runs. The ratio falls as the disk's sync gets slower, so that is timed too.",
        ["Fleetward, messages/s", "Mosquitto", "Ratio", "A bare sync, ms"],
        [
            [
                f"{rates['ours']:,.0f}",
                f"{rates['theirs']:,.0f}",
                f"{rates['ours'] / rates['theirs']:.2f}x",
                f"{rates['sync']:.2f}",
            ]
        ],
    )
