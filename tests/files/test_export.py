import csv
import io
import random
import struct

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fleetward import files

TEXTS = [
    "0123",
    "241408E4",
    "840380235174088834",
    "",
    " a ",
    "NaN",
    "true",
    "1,234",
    "=1+1",
    "'=1",
    "-5",
    "\t@",
]


def random_batch(rng):
    def row():
        kind, value = rng.choice(
            [
                ("value", rng.choice([0.00000000123456789, -1.5, 7, 2.0**53, 2.0**53 + 2, 1e20])),
                ("value", struct.unpack("d", rng.randbytes(7) + bytes([rng.randrange(127)]))[0]),
                ("flag", rng.random() < 0.5),
                ("text", rng.choice(TEXTS)),
                ("text", "".join(rng.choices("a1é\"',;|\t\r\n =", k=6))),
                ("integer", str(rng.choice([1, -1]) * (2**53 + 1 + rng.getrandbits(rng.choice([0, 70]))))),
            ]
        )
        names = ["007", "=cmd", "'-a", 'a "b", c', "x;y|z", "null", "2026-01-01", "time"]
        time = rng.randrange(2 * 10**15)
        return {"device": rng.choice(names), "metric": rng.choice(names), "time": time, kind: value}

    return pa.RecordBatch.from_pylist(
        [row() for _ in range(rng.choice([1, 3, 200]))], files.readings_schema()
    )


def rows(batches):
    return [row for batch in batches for row in batch.to_pylist()]


@pytest.mark.parametrize("seed", range(40))
def test_export_then_import_gives_the_same_data(seed):
    batch = random_batch(random.Random(seed))
    written = b"".join(files.write_csv([batch[:1], batch[1:]]))
    assert rows(files.read_readings(written)) == rows([batch])
    assert rows(files.read_readings(b"\xef\xbb\xbf" + written[:-1])) == rows([batch])

    pq.write_table(pa.table(batch), saved := io.BytesIO())
    assert sorted(map(str, rows(files.read_readings(saved.getvalue())))) == sorted(map(str, rows([batch])))


def test_no_cell_is_a_formula():
    batch = pa.record_batch(
        {
            "device": ["=a", "b"],
            "metric": ["@m", "m"],
            "time": pa.array([0, 1000], pa.timestamp("us", "UTC")),
            "value": [None, -1.5],
            "text": ["+1", None],
        }
    )
    assert list(csv.reader(b"".join(files.write_csv([batch])).decode().splitlines())) == [
        ["device", "time", "metric", "value"],
        ["'=a", "1970-01-01T00:00:00.000Z", "'@m", "'+1"],
        ["b", "1970-01-01T00:00:00.001Z", "m", "-1.5"],
    ]
