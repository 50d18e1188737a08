"""Readings: queries, bulk loads, exports and retention."""

import io
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from itertools import chain, groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from fleetward.client.connection import Area, path
from fleetward.client.saving import save
from fleetward.errors import BY_CODE, FleetwardError, Invalid, Unavailable

if TYPE_CHECKING:
    import pyarrow as pa

Names = str | Sequence[str]

# A refusal is heard only once the whole request has been sent.
_BYTES_IN_A_REQUEST = 1 << 30
_ROWS_IN_A_SLICE = 1 << 17


class Telemetry(Area):
    """Queries take `device`, `group` or `query`; `start` and `end` (the API's `from` and `to`); and `tz`.

    Series queries also take `selection`, `every`, `agg`, `by`, `points`, `top`, `order` and `limit`.
    """

    def send(self, *rows: Mapping[str, Any]) -> None:
        """Live readings, which models get too. Each row has `device`, its metrics, and optionally `ts`."""
        self._call("POST", "/telemetry", json=list(map(dict, rows)))

    def series(self, metric: Names, **options: Any) -> list[dict[str, Any]]:
        answer = self._call("POST", "/series", json=_named(metric=metric, **options))
        return list(answer["series"])

    def query(self, metric: Names, **options: Any) -> "pa.Table":
        """The same as one table, which pandas and Polars take."""
        import pyarrow as pa

        body = _named(metric=metric, **options)
        with self._connection.stream("POST", "/series", {"format": "arrow"}, json=body) as response:
            return pa.ipc.open_stream(response.read()).read_all()

    def watch(self, metric: Names, **options: Any) -> Iterator[dict[str, Any]]:
        """Yields the `answer`, then an `update` with the buckets that change, without end."""
        from websockets.exceptions import WebSocketException
        from websockets.sync.client import connect

        url = "ws" + self._connection.url.removeprefix("http") + "/api/v1/series/live"
        try:
            headers = {"Authorization": f"Bearer {self._connection.key}"}
            with connect(url, additional_headers=headers, max_size=None, ssl=self._connection.tls) as socket:
                socket.send(json.dumps({"id": "1", "query": _named(metric=metric, **options)}))
                while True:
                    message = json.loads(socket.recv())
                    if error := message.get("error"):
                        raise BY_CODE.get(error["code"], FleetwardError)(error["message"])
                    yield message
        except (OSError, WebSocketException) as error:
            raise Unavailable(f"no live connection to {self._connection.url}: {error}") from error

    def latest(self, metric: Names = (), **options: Any) -> list[dict[str, Any]]:
        """The newest reading of each series, of all metrics by default."""
        return list(self._pages("/latest", "readings", _named(metric=metric, limit=10_000, **options)))

    def events(self, type: Names = (), **options: Any) -> list[dict[str, Any]]:
        """Newest first, up to `limit`."""
        return list(self._call("GET", "/events", _named(type=type, **options))["events"])

    def metrics(self, **options: Any) -> list[dict[str, Any]]:
        """All metrics, or those that some devices have."""
        return list(self._pages("/metrics", "metrics", _named(limit=10_000, **options)))

    def describe(self, metric: str, **fields: Any) -> dict[str, Any]:
        """Sets a metric's `unit` or `label`. With `was`, it fails unless the metric still has those two."""
        return dict(self._call("PATCH", path("metrics", metric), json=fields))

    def load(self, readings: Any, timezone: str | None = None) -> int:
        """Stores history from a table, a data frame or record batches, and returns the number of readings.

        The columns are `device`, `time` and one for each metric, or else `metric` and `value`. It is stored
        some millions of values at a time, so after an error the earlier ones of a large load stay. Loading
        again is harmless.
        """
        headers = {"Content-Type": "application/vnd.apache.arrow.stream"}
        return sum(
            self._call(
                "POST", "/history", {"timezone": timezone}, content=_Body().stream(batches), headers=headers
            )["readings"]
            for batches in _requests(readings)
        )

    def export(
        self, file: str | Path | BinaryIO, metric: Names = (), format: str = "csv", **options: Any
    ) -> None:
        """Streams raw readings into a file, as `csv`, `parquet` or `arrow`."""
        with self._connection.stream(
            "GET", "/history", _named(metric=metric, format=format, **options)
        ) as response:
            if isinstance(file, str | Path):
                save(response.iter_bytes(), file)
            else:
                file.writelines(response.iter_bytes())

    def delete(self, metric: Names = (), **options: Any) -> None:
        """Deletes the readings of some devices from `start` to `end`, which are both required."""
        self._call("DELETE", "/history", _named(metric=metric, **options))

    def retention(self) -> dict[str, Any]:
        return dict(self._call("GET", "/retention"))

    def set_retention(self, **tiers: str | float | None) -> dict[str, Any]:
        """Changes how long `raw`, `minute`, `hour` or `day` is kept, such as `90d`. None is for ever."""
        was = self.retention()
        return dict(self._call("PUT", "/retention", {"was": json.dumps(was)}, json=was | tiers))

    def usage(self) -> dict[str, Any]:
        """What each tier holds, and whether background work is pending."""
        return dict(self._call("GET", "/history/usage"))

    def _pages(self, route: str, items: str, parameters: dict[str, Any]) -> Iterator[dict[str, Any]]:
        while True:
            page = self._call("GET", route, parameters)
            yield from page[items]
            if page["next"] is None:
                return
            parameters = parameters | {"after": page["next"]}


def _named(**options: Any) -> dict[str, Any]:
    """As the API names and spells them."""
    named = {name: value for name, value in options.items() if value is not None}
    for name, parameter in (("start", "from"), ("end", "to")):
        if (moment := named.pop(name, None)) is not None:
            ago = isinstance(moment, str) and re.fullmatch(r"(\d[\d.]*(ms|[wdhms]))+", moment)
            named[parameter] = (
                moment.isoformat() if isinstance(moment, date) else f"now-{moment}" if ago else moment
            )
    return named


def _batches(readings: Any) -> Iterator["pa.RecordBatch"]:
    import pyarrow as pa

    if isinstance(readings, pa.RecordBatch):
        for offset in range(0, len(readings), _ROWS_IN_A_SLICE):
            yield readings.slice(offset, _ROWS_IN_A_SLICE)
    elif isinstance(readings, dict):
        yield from _batches(pa.table(readings))
    elif hasattr(readings, "__arrow_c_stream__"):
        for batch in pa.RecordBatchReader.from_stream(readings):
            # The row labels of a pandas frame are no metric.
            yield from _batches(batch.drop_columns({"__index_level_0__"} & set(batch.schema.names)))
    elif isinstance(readings, str | bytes | Path):
        raise Invalid(
            "load takes a table, a data frame or record batches; use `fleetward telemetry import` for a file"
        )
    else:
        for each in readings:
            yield from _batches(each)


def _requests(readings: Any) -> Iterator[Iterator["pa.RecordBatch"]]:
    """Each request must be read to its end before the next."""
    sent = 0

    def request_of(batch: "pa.RecordBatch") -> tuple[int, "pa.Schema"]:
        nonlocal sent
        sent += batch.nbytes
        return sent // _BYTES_IN_A_REQUEST, batch.schema

    return (batches for _, batches in groupby(_batches(readings), request_of))


class _Body(io.RawIOBase):
    """An Arrow stream that refers to the batches' own memory, so that nothing is copied before it is sent."""

    def __init__(self) -> None:
        self._chunks: list[memoryview] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._chunks.append(memoryview(data).cast("B"))
        return len(self._chunks[-1])

    def stream(self, batches: Iterator["pa.RecordBatch"]) -> Iterator[memoryview]:
        import pyarrow as pa

        first = next(batches)
        with pa.ipc.new_stream(self, first.schema) as writer:
            for batch in chain([first], batches):
                writer.write_batch(batch)
                yield from self._chunks
                self._chunks.clear()
        yield from self._chunks
