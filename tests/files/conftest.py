import pytest

from fleetward import files
from fleetward.files import source


@pytest.fixture
def read():
    """Reads a file into (device, metric, time in UTC, value) in the order given; big integers become int."""

    def read(content, filename="pump.csv", **options):
        content = content.encode() if isinstance(content, str) else content
        readings = []
        for batch in files.read_readings(content, filename, **{"timezone": "UTC", **options}):
            batch.validate(full=True)
            for row in batch.to_pylist():
                row["integer"] = row["integer"] and int(row["integer"])
                (value,) = (
                    row[kind] for kind in ("value", "flag", "text", "integer") if row[kind] is not None
                )
                readings.append(
                    (row["device"], row["metric"], f"{row['time']}".removesuffix("+00:00"), value)
                )
        return readings

    return read


@pytest.fixture
def small_pieces(monkeypatch):
    """Makes a small file span many blocks."""
    monkeypatch.setattr(source, "PIECE_SIZE", 257)
