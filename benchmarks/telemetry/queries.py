"""Chart queries over HTTP, against VictoriaMetrics and InfluxDB."""

import statistics

import numpy as np

from benchmarks.harness import publish
from benchmarks.telemetry import stores
from benchmarks.telemetry.machines import START, Machines
from fleetward.times import DAY, HOUR, MINUTE

MONTH = START + 2 * DAY


def main():
    fleet, veterans = Machines(200), Machines(5, MONTH, prefix="veteran")
    loads = [(fleet.names, list(fleet.batches(DAY))), (veterans.names, list(veterans.batches(30 * DAY)))]
    # Each is a device, a range and a step. No device is asked for twice, and no range of the whole fleet.
    work = {
        "One device, a day by the minute": [(name, START, START + DAY, MINUTE) for name in fleet.names[2:]],
        "One device, a month by the hour": [(name, MONTH, MONTH + 30 * DAY, HOUR) for name in veterans.names],
        "All 200, a day by the minute": [
            (None, START + skip * MINUTE, START + DAY, MINUTE) for skip in range(3)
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
        answers, columns = {}, []
        for store in ours, victoria, influx, None:
            store = store or ours.restarted()
            store.averages(fleet.names[1], START + 7 * MINUTE, START + HOUR, MINUTE)
            columns.append([median_time(store, questions, answers) for questions in work.values()])
    rows = [
        [name, f"{own:.1f}", f"{restarted:.1f}", *(f"{peer:.1f} ({peer / own:.1f}x)" for peer in peers)]
        for name, own, *peers, restarted in zip(work, *columns, strict=True)
    ]
    publish(
        "Telemetry: queries",
        "`python -m benchmarks.telemetry queries`. A day of 200 devices and a month of five more, with a "
        "reading each second. Averages over HTTP, until the last byte, in median milliseconds; the answers "
        "are checked to agree. No question is asked twice. Each store runs on from its load; "
        "VictoriaMetrics has merged its parts, and its cache of results is off. Fleetward is then asked "
        "again after a restart, with nothing decoded in memory.",
        ["Query", "Fleetward", "Fleetward, restarted", "VictoriaMetrics", "InfluxDB"],
        rows,
    )


def median_time(store, questions, answers):
    taken = []
    for question in questions:
        answer = store.averages(*question)
        np.testing.assert_allclose(answer, answers.setdefault(question, answer), 1e-9)
        taken.append(store.http.seconds * 1000)
    return statistics.median(taken)
