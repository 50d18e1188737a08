"""A backfill from PostgreSQL, and a month's chart from each: python -m benchmarks.databases [ROWS]"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psycopg

from benchmarks.harness import alternate, memory, publish, seconds
from tests.support import ServerProcess, postgres_server, until

DEVICES = 200
MONTH = {"start": "2026-03-01T00:00:00Z", "end": "2026-03-31T00:00:00Z"}
FILL = """
CREATE UNLOGGED TABLE machines AS
SELECT 'machine-' || n %% %(devices)s AS device_id,
       timestamp '2026-03-01' + (n / %(devices)s * %(step)s) * interval '1 second' AS datetime,
       (2000 + (n::bigint * 7919) %% 997) / 100::float8 AS rotations,
       (n / %(devices)s * 24)::float8 AS total
FROM generate_series(0, %(rows)s - 1) n
"""
CHART = """
SELECT date_trunc('hour', datetime), avg(rotations) FROM machines
WHERE datetime >= '2026-03-01' AND datetime < '2026-03-31' GROUP BY 1 ORDER BY 1
"""


def backfill(server, client, url):
    sizes = []
    client.sources.add("plant", url, "machines", timezone="UTC")
    until(
        lambda: (
            sizes.append(memory(server.process)) or client.sources.get("plant")["status"] != "backfilling"
        ),
        1800,
        0.25,
    )
    return sizes


def main(rows):
    with (
        postgres_server() as address,
        tempfile.TemporaryDirectory() as folder,
        ServerProcess(Path(folder)) as server,
    ):
        url, client = f"{address}/postgres", server.client()
        database = psycopg.connect(url, autocommit=True, cursor_factory=psycopg.ClientCursor)
        database.execute(FILL, {"devices": DEVICES, "rows": rows, "step": 30 * 86_400 * DEVICES // rows})
        database.execute("CREATE INDEX ON machines (datetime)")
        database.execute("VACUUM ANALYZE machines")
        copy = ["psql", url, "-c", "COPY machines TO STDOUT (FORMAT binary)"]
        copied = rows / seconds(lambda: subprocess.run(copy, stdout=subprocess.DEVNULL, check=True))
        started = time.perf_counter()
        sizes = backfill(server, client, url)
        loaded = rows / (time.perf_counter() - started)
        assert client.sources.get("plant")["rows"] == rows

        def ours():
            return client.telemetry.series("rotations", query="*", every="1h", agg=["avg"], **MONTH)[0]["avg"]

        def theirs():
            return [average for _, average in database.execute(CHART)]

        at_once, began = seconds(ours), time.perf_counter()
        until(lambda: not client.telemetry.usage()["busy"], timeout=600, every=0.2)
        rolling_up = time.perf_counter() - began
        assert np.allclose(ours(), theirs())
        chart = alternate({"ours": lambda: seconds(ours), "theirs": lambda: seconds(theirs)})
    publish(
        "SQL sources",
        f"`python -m benchmarks.databases`: {rows:,} rows of {DEVICES} devices with two values each, in a "
        "PostgreSQL table indexed by time. The backfill is one run, beside one binary `COPY` of the table "
        "to nowhere. The chart is the month by the hour over all devices: once as the backfill ends, and "
        f"then the median of three when the roll-ups are written, {rolling_up:.0f} s later. The answers "
        "agree.",
        ["Work", "Fleetward", "PostgreSQL", "Ratio"],
        [
            ["Backfill, rows/s", f"{loaded:,.0f}", f"{copied:,.0f}", f"{loaded / copied:.2f}x"],
            ["Month chart, at once", f"{at_once * 1000:,.0f} ms", "", f"{chart['theirs'] / at_once:,.0f}x"],
            [
                "Month chart",
                f"{chart['ours'] * 1000:,.0f} ms",
                f"{chart['theirs'] * 1000:,.0f} ms",
                f"{chart['theirs'] / chart['ours']:,.0f}x",
            ],
            [
                "Most resident MB in each quarter",
                ", ".join(f"{max(part):.0f}" for part in np.array_split(sizes, 4)),
                "",
                "",
            ],
        ],
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 50_000_000)
