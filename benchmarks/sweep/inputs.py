"""Inputs that are shaped unlike the other benchmarks': ragged, shuffled, at full precision, and with text."""

import csv
import io
import random
import time
from functools import cache

import numpy as np
import pyarrow as pa

from tests.support import until

SITES = ["Århus Ø", "São Paulo", "東京", "Lyon, sud", *(f"site {number}" for number in range(46))]
STATES = ["idle", "running", "défaut: pression", "0123"]
DAY = 86_400_000
#: Milliseconds.
START = (int(time.time()) // 86_400 - 400) * DAY


def as_csv(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def parse_csv(text):
    return list(csv.reader(io.StringIO(text)))


def device_rows(prefix, count):
    chance = random.Random(count)
    return [
        {
            "name": f"{prefix}-{chance.getrandbits(40):x}-{number}",
            "type": prefix,
            "site": SITES[number % len(SITES)],
            "serial": f"SN{chance.getrandbits(60):x}",
            "load": chance.random(),
            "firmware": f"2.{number % 13}.{number % 7}",
        }
        for number in range(count)
    ]


def new_fleet(rig, count):
    """Registers devices, and returns the query for them and their names."""
    rows = device_rows(prefix := rig.name("kind"), count)
    rig.client.devices.import_file(rig.file(".csv", as_csv(rows)))
    return f"thingTypeName:{prefix}", [row["name"] for row in rows]


fleet = cache(new_fleet)


def fields(count, stem="m"):
    """A tenth of them are text."""
    return {
        f"{stem}{number}": random.random() if number % 10 != 9 else random.choice(STATES)
        for number in range(count)
    }


def readings(names, count, metrics=("flow",), days=365):
    """A table of `count` rows in no order, at irregular times, with the text `state` beside the metrics."""
    chance = np.random.default_rng(count)
    moments = START * 1000 + chance.choice(days * DAY * 1000, count, replace=False)
    return pa.table(
        {
            "device": pa.array(names).take(np.arange(count) % len(names)),
            "time": pa.array(moments, pa.timestamp("us", "UTC")),
            "state": pa.array(STATES).take(chance.integers(len(STATES), size=count)),
            **{metric: chance.normal(50, 10, count) for metric in metrics},
        }
    )


@cache
def history(rig, devices, rows, metrics=("flow",)):
    """Devices with readings that have been rolled up: their query, their names, and the table."""
    query, names = new_fleet(rig, devices)
    rig.client.telemetry.load(table := readings(names, rows, metrics))
    rest(rig)
    return query, names, table


def rest(rig):
    """Waits until the server's background work is done, so that it is not charged to the next case."""

    def resting():
        before = rig.server_seconds()
        time.sleep(0.15)
        return rig.server_seconds() - before < 0.015

    until(resting, timeout=120)
