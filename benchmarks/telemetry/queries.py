"""Chart queries over HTTP, against VictoriaMetrics and InfluxDB."""

import statistics

import numpy as np

from benchmarks.harness import publish
from benchmarks.telemetry import stores
from benchmarks.telemetry.machines import START, Machines
from fleetward.times import DAY, HOUR, MINUTE

MONTH = START + 2 * DAY


def main():
    fleet, veterans = Machines(200), Machines(3, MONTH, prefix="veteran")
    loads = [(fleet.names, list(fleet.batches(DAY))), (veterans.names, list(veterans.batches(30 * DAY)))]
    # Each is a device, a range and a step. No device is asked for twice, and no range of the whole fleet.
    work = {
        "One device, a day by the minute": [(name, START, START + DAY, MINUTE) for name in fleet.names[::5]],
        "One device, a month by the hour": [(name, MONTH, MONTH + 30 * DAY, HOUR) for name in veterans.names],
        "All 200, a day by the minute": [
            (None, START + skip * MINUTE, START + DAY, MINUTE) for skip in range(5)
        ],
    }
    with stores.fleetward() as ours, stores.victoria() as victoria, stores.influx() as influx:
        total = 0
        for names, batches in loads:
            total += ours.telemetry.load(batch.drop_columns("total") for batch in batches)
            bodies = (
                stores.json_lines(batches[at : at + 20], names, ["rotations"])
                for at in range(0, len(batches), 20)
            )
            victoria.load("/api/v1/import", bodies, total)
            influx.load(stores.lines(batch, ["rotations"]) for batch in batches)
        ours.settle()
        victoria.merge()
        ours = ours.restarted()
        contenders, rows = (ours, victoria, influx), []
        for store in contenders:
            store.averages(fleet.names[1], START + 7 * MINUTE, START + HOUR, MINUTE)
        for name, questions in work.items():
            taken = [[], [], []]
            for question in questions:
                answers = [store.averages(*question) for store in contenders]
                for store, answer, seconds in zip(contenders, answers, taken, strict=True):
                    np.testing.assert_allclose(answer, answers[0], 1e-9)
                    seconds.append(store.http.seconds * 1000)
            first, (own, *peers) = taken[0][0], map(statistics.median, taken)
            rows.append(
                [name, f"{own:.1f} (first: {first:.1f})", *(f"{ms:.1f} ({ms / own:.1f}x)" for ms in peers)]
            )
    publish(
        "Telemetry: queries",
        "`python -m benchmarks.telemetry queries`. A day of 200 devices and a month of three more, with a reading each "
        "second. Averages over HTTP, until the last byte, in median milliseconds; the answers are checked to agree. No "
        "question is asked twice. Fleetward is restarted after the load, so its first of each kind reads from files; "
        "VictoriaMetrics has merged its parts, and its cache of results is off.",
        ["Query", "Fleetward", "VictoriaMetrics", "InfluxDB"],
        rows,
    )
