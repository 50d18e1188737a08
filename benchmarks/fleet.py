"""The fleet at a million devices: python -m benchmarks.fleet [scale] [queries] [shadows]"""

import argparse
import json
import random
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from multiprocessing import get_context
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlencode

import msgspec
import psycopg

from benchmarks.harness import alternate, memory, peak_memory, publish, seconds
from tests.support import ServerProcess, postgres_server, until

PAGE = 50
TYPES = ["pump", "valve", "meter", "gateway", "sensor"]
REGIONS = ["eu", "eu", "us", "us", "apac", "latam"]
FIRMWARE = ["1.9.2", "2.0.0", "2.0.1", "2.1.0", "2.1.0", "2.1.0", "2.2.0"]

REGION, SITE, SERIAL = (f"(attributes->>'{key}')" for key in ("region", "site", "serial"))
REV = "((attributes->'rev')::int)"
VERSION = "(shadow->'reported'->>'firmware')"
BATTERY = "((shadow->'reported'->'battery')::int)"
TEMPERATURE = "((shadow->'reported'->'temperature')::float8)"

#: Each query with the ways to ask PostgreSQL, of which the quickest counts.
QUERIES = {
    "attributes.serial:sn0007919": [f"{SERIAL} = 'sn0007919'"],
    "attributes.site:site-042": [f"{SITE} = 'site-042'", """attributes @> '{"site": "site-042"}'"""],
    "thingTypeName:pump AND attributes.region:eu": [
        f"type = 'pump' AND {REGION} = 'eu'",
        """type = 'pump' AND attributes @> '{"region": "eu"}'""",
    ],
    "shadow.reported.firmware:(2.0.0 OR 2.0.1)": [f"{VERSION} IN ('2.0.0', '2.0.1')"],
    "shadow.reported.battery<20": [f"{BATTERY} < 20"],
    "shadow.reported.temperature:[30 TO 32.5] AND attributes.rev>2": [
        f"{TEMPERATURE} BETWEEN 30 AND 32.5 AND {REV} > 2"
    ],
    "thingName:valve-00*": ["name LIKE 'valve-00%'"],
    "attributes.site:site-1* AND shadow.reported.battery>=90": [f"{SITE} LIKE 'site-1%' AND {BATTERY} >= 90"],
    "NOT shadow.reported.firmware:2.1.0": [
        f"{VERSION} IS DISTINCT FROM '2.1.0'",
        f"{VERSION} < '2.1.0' OR {VERSION} > '2.1.0' OR {VERSION} IS NULL",
    ],
    "thingTypeName:meter AND NOT attributes.region:us AND NOT attributes.rev:1": [
        f"type = 'meter' AND {REGION} IS DISTINCT FROM 'us' AND {REV} IS DISTINCT FROM 1"
    ],
}
INDEXES = [
    "(name text_pattern_ops)",
    "(type)",
    f"(type, {REGION}, {REV})",
    f"({SITE} text_pattern_ops, {BATTERY})",
    f"({TEMPERATURE}, {REV})",
    *(f"({expression})" for expression in (SERIAL, VERSION, BATTERY)),
    "USING gin (attributes jsonb_path_ops)",
]


def write_devices(file, count):
    draw, encode = random.Random(1), msgspec.json.Encoder().encode
    with file.open("wb") as output:
        for number in range(count):
            kind = draw.choice(TYPES)
            attributes = {
                "serial": f"sn{number * 7919 % 9_999_991:07}",
                "region": draw.choice(REGIONS),
                "site": f"site-{int(draw.random() * 500):03}",
                "customer": f"customer-{int(draw.random() * 20_000)}",
                "rev": 1 + int(draw.random() * 4),
            }
            reported = {
                "firmware": draw.choice(FIRMWARE),
                "battery": int(draw.random() * 101),
                "temperature": round(draw.gauss(25, 6), 2),
                "interval": draw.choice([60, 60, 60, 300]),
            }
            shadow = {"reported": reported, "desired": {"interval": 60}}
            device = {"name": f"{kind}-{number:07}", "type": kind, "attributes": attributes, "shadow": shadow}
            output.write(encode(device) + b"\n")


class Http:
    """One connection of the standard library's client, which costs less than the answers take."""

    def __init__(self, server):
        self._connection = HTTPConnection(server.host, server.http_port)
        self._headers = {"Authorization": f"Bearer {server.key}", "Content-Type": "application/json"}

    def call(self, method, path, body=None):
        self._connection.request(method, f"/api/v1{path}", body and json.dumps(body).encode(), self._headers)
        response = self._connection.getresponse()
        answer = msgspec.json.decode(response.read() or b"null")
        assert response.status < 300, answer
        return answer

    def search(self, query):
        page = self.call("GET", "/devices?" + urlencode({"query": query, "limit": PAGE}))
        return page["total"], [device["name"] for device in page["items"]]

    def close(self):
        self._connection.close()


def _probe(server, ready, done):
    delays = []
    with closing(Http(server)) as http:
        ready.touch()
        while not done.exists() and len(delays) < 30_000:
            time.sleep(0.02)
            delays.append(seconds(lambda: http.call("POST", "/telemetry", {"device": "probe", "level": 1})))
    return delays


@contextmanager
def probing(server, delays):
    """Sends a reading every 20 ms meanwhile, and notes how long each took to be acknowledged.

    It has a process of its own, since a thread would also time its waits for the load generator's GIL.
    """
    address = SimpleNamespace(host=server.host, http_port=server.http_port, key=server.key)
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("fork")) as pool:
        ready, done = Path(folder, "ready"), Path(folder, "done")
        probed = pool.submit(_probe, address, ready, done)
        try:
            until(ready.exists)
            yield
        finally:
            done.touch()
        delays += probed.result()


def median_and_tail(delays):
    return f"{statistics.median(delays) * 1e3:.0f} ms; {statistics.quantiles(delays, n=100)[98] * 1e3:.0f} ms"


def answer_all(server):
    with closing(Http(server)) as http:
        return [http.search(query) for query in QUERIES]


def scale(server, file, count):
    idle, busy = [], []
    with probing(server, []):  # the first readings load and compile code
        time.sleep(3)
    with probing(server, idle):
        time.sleep(3)
    with server.client() as client:
        with probing(server, busy):
            imported = seconds(lambda: (client.devices.import_file(file), answer_all(server)))
        client.devices.delete("probe")
        assert client.selections.count("*") == count
    answers, peak = answer_all(server), peak_memory(server.process)
    server.kill()
    listening = seconds(server.start)
    restarted = listening + seconds(lambda: answer_all(server))
    assert answer_all(server) == answers

    publish(
        "Fleet: import, restart and memory",
        f"`python -m benchmarks.fleet scale`. {count:,} devices, each with a type, five attributes and "
        f"five shadow values, from {file.stat().st_size / 1e6:.0f} MB of JSON lines. Import and restart "
        "end when the ten queries of the query benchmark have been answered. The restart follows a kill.",
        ["Work", "Result"],
        [
            ["Import", f"{imported:.1f} s"],
            ["Restart", f"{restarted:.1f} s (listening after {listening:.1f} s)"],
            ["Memory after the restart", f"{memory(server.process):,.0f} MB"],
            [
                "Most memory, in the import or the restart",
                f"{max(peak, peak_memory(server.process)):,.0f} MB",
            ],
            ["A reading over HTTP while idle: median; 99th percentile", median_and_tail(idle)],
            ["The same during the import", median_and_tail(busy)],
        ],
    )


def load_postgres(db, file):
    columns = 'id int, name text COLLATE "C", type text, attributes jsonb, shadow jsonb'
    db.execute(f"CREATE UNLOGGED TABLE devices ({columns})")
    with db.cursor().copy("COPY devices FROM STDIN") as copy, file.open("rb") as lines:
        for number, device in enumerate(map(msgspec.json.decode, lines)):
            documents = (msgspec.json.encode(device[key]).decode() for key in ("attributes", "shadow"))
            copy.write_row((number, device["name"], device["type"], *documents))
    db.execute("ALTER TABLE devices ADD PRIMARY KEY (id)")
    for index in INDEXES:
        db.execute(f"CREATE INDEX ON devices {index}")
    db.execute("VACUUM ANALYZE devices")


def queries(server, file, count):
    settings = [
        "shared_buffers=1GB",
        "work_mem=64MB",
        "maintenance_work_mem=256MB",
        "random_page_cost=1.1",
        "jit=off",
    ]
    with (
        postgres_server(*(f"-c {setting}" for setting in settings)) as url,
        psycopg.connect(f"{url}/postgres", autocommit=True) as db,
    ):
        load_postgres(db, file)

        def ask_postgres(condition):
            [total] = db.execute(f"SELECT count(*) FROM devices WHERE {condition}").fetchone()
            page = db.execute(f"SELECT * FROM devices WHERE {condition} ORDER BY id LIMIT {PAGE}")
            return total, [row[1] for row in page]

        def compare(query, conditions):
            with closing(Http(server)) as http:
                answer = http.search(query)
                assert all(ask_postgres(condition) == answer for condition in conditions), query
                contenders = {way: lambda way=way: seconds(lambda: ask_postgres(way)) for way in conditions}
                times = alternate(contenders | {query: lambda: seconds(lambda: http.search(query))}, rounds=5)
            return f"`{query}`", f"{answer[0]:,}", times.pop(query), min(times.values())

        rows = [compare(query, conditions) for query, conditions in QUERIES.items()]
    rows.append(("All ten", "", sum(row[2] for row in rows), sum(row[3] for row in rows)))
    publish(
        "Fleet: queries",
        f"`python -m benchmarks.fleet queries`. The count and the first {PAGE} of {count:,} devices, "
        "median of five. Fleetward answers over HTTP. PostgreSQL answers over its own protocol from "
        "memory, with JSONB columns, a GIN index and expression indexes chosen for these queries, and by "
        "the quickest of the wordings tried. The answers are checked to agree.",
        ["Query", "Devices", "Fleetward", "PostgreSQL", "Ratio"],
        [
            (*row[:2], f"{row[2] * 1e3:.1f} ms", f"{row[3] * 1e3:.1f} ms", f"{row[3] / row[2]:.1f}x")
            for row in rows
        ],
    )


def shadows(server, file, count):
    draw = random.Random(2)
    with closing(Http(server)) as http:
        names = [device["name"] for device in http.call("GET", "/devices?limit=500")["items"]]

        def update(name):
            state = {"reported": {"battery": draw.randrange(101)}}
            return seconds(lambda: http.call("PATCH", f"/devices/{name}/shadow", {"state": state}))

        def measure(groups):
            for number in range(groups):
                query = (
                    f"attributes.site:site-{number % 500:03} AND shadow.reported.battery<{10 + number // 20}"
                )
                http.call("POST", "/groups", {"name": f"low-{number}", "query": query})
            median = statistics.median(map(update, names))
            for number in range(groups):
                http.call("DELETE", f"/groups/low-{number}")
            return median

        times = alternate({groups: lambda groups=groups: measure(groups) for groups in (0, 1_000)}, rounds=3)
    publish(
        "Fleet: shadow updates",
        "`python -m benchmarks.fleet shadows`. The median time to a durable answer over HTTP, one update "
        f"at a time, among {count:,} devices. The query of every group tests the value that is updated.",
        ["Dynamic groups", "Time of an update", "Against none"],
        [
            (f"{groups:,}", f"{median * 1e3:.2f} ms", f"{median / times[0]:.2f}x")
            for groups, median in times.items()
        ],
    )


def main():
    parts = {"scale": scale, "queries": queries, "shadows": shadows}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=parts)
    parser.add_argument("--devices", type=int, default=1_000_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ServerProcess(Path(folder) / "data") as server:
        file = Path(folder) / "devices.jsonl"
        write_devices(file, options.devices)
        if "scale" not in options.parts:
            server.client().devices.import_file(file)
        for name, part in parts.items():
            if name in options.parts:
                part(server, file, options.devices)


if __name__ == "__main__":
    main()
