"""`python -m benchmarks.ingest [mqtt] [mqtt-one] [lines]`; all of them by default."""

import sys
import tempfile
from pathlib import Path

from benchmarks.ingest import lines, mqtt

PARTS = {"mqtt": mqtt.sustained, "mqtt-one": mqtt.one_in_flight, "lines": lines.run}

for part in sys.argv[1:] or PARTS:
    with tempfile.TemporaryDirectory() as folder:
        PARTS[part](Path(folder))
