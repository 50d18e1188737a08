import random
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

from fleetward import times
from fleetward.ingest.json_times import _read_iso, _read_spelled


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Asia/Kathmandu", "+10:00", "UTC"])
@pytest.mark.parametrize("day", [datetime(2026, 3, 29, tzinfo=UTC), datetime(2026, 10, 25, tzinfo=UTC)])
def test_local_times_read_at_once_equal_those_read_one_by_one(zone, day):
    chance = random.Random(1)
    moments = [day + timedelta(seconds=chance.uniform(0, 5 * 3600)) for _ in range(200)]
    texts = [f"{moment:%Y-%m-%dT%H:%M:%S.%f}".encode() for moment in moments]
    arrivals = [times.from_datetime(each) - chance.randrange(3 * times.HOUR) for each in moments]
    found = _read_spelled(pa.array(texts), zone, np.array(arrivals))
    assert list(found) == [_read_iso(text, zone, at) for text, at in zip(texts, arrivals, strict=True)]
