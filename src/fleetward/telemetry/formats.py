"""Readings and aggregates as Arrow batches, and those as a stream of CSV, Parquet or Arrow."""

import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, Literal, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fleetward import files
from fleetward.readings import Kind
from fleetward.telemetry.questions import Question
from fleetward.telemetry.runs import Ints
from fleetward.telemetry.series import Points

Format = Literal["csv", "parquet", "arrow"]
#: Part of a file, made apart from the others: lines of CSV, or a record batch.
Piece: TypeAlias = bytes | pa.RecordBatch

_TIME = pa.timestamp("us", "UTC")
_VALUES = {"value": pa.float64(), "flag": pa.bool_(), "text": pa.string(), "integer": pa.string()}
_ROWS_IN_A_BATCH = 1 << 17
_BYTES_WORTH_WRITING = 2 << 20


def schema_of(question: Question) -> pa.Schema:
    """Raw readings have the long form that bulk loads and imports take."""
    label = {} if question.by is None else {question.by: pa.string()}
    values: dict[str, Any] = {
        name: pa.int64() if name == "count" else pa.float64() for name in question.aggregates
    }
    return pa.schema(
        {**label, "metric": pa.string(), "time": _TIME, **(_VALUES if question.every == "raw" else values)}
    )


def pieces(found: Iterable[Points], schema: pa.Schema, format: Format) -> Iterator[Piece]:
    batches = _batches(found, schema)
    if format != "csv":
        return batches
    header = len(b"".join(_csv([], schema)))
    return (b"".join(_csv([batch], schema))[header:] for batch in _gathered(batches))


def file(pieces: Iterable[Piece], schema: pa.Schema, format: Format) -> Iterator[bytes]:
    return chain(_csv([], schema), pieces) if format == "csv" else _binary(pieces, schema, format)


def _csv(batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> Iterator[bytes]:
    """The header, and then the lines."""
    if schema.names[0] == "device" and "value" in schema.names:
        return files.write_csv(batches)
    return files.write_records(schema.names, (row for batch in batches for row in _rows(batch)))


def _batches(found: Iterable[Points], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    after_time = schema.names[schema.names.index("time") + 1 :]
    known: tuple[Sequence[str | None], pa.Array] | None = None
    for metric, labels, all_rows, all_columns in found:
        if known is None or known[0] is not labels:
            known = labels, pa.array(labels, pa.string())
        for offset in range(0, len(all_rows), _ROWS_IN_A_BATCH):
            some = slice(offset, offset + _ROWS_IN_A_BATCH)
            rows: Ints = all_rows[some]
            columns = {name: column[some] for name, column in all_columns.items()}
            arrays = [] if schema.names[0] == "metric" else [known[1].take(rows)]
            arrays += [pa.repeat(metric, len(rows)), pa.array(columns["time"], _TIME)]
            if "value" in after_time:
                arrays += _values(columns)
            else:
                arrays += [pa.array(columns[name], from_pandas=True) for name in after_time]
            yield pa.record_batch(arrays, schema=schema)


def _gathered(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Joins small ones. There is one for each metric, and writing one has a cost of its own."""
    waiting, size = [], 0
    for batch in batches:
        waiting.append(batch)
        if (size := size + batch.get_total_buffer_size()) >= _BYTES_WORTH_WRITING:
            yield pa.concat_batches(waiting) if waiting[1:] else batch
            waiting, size = [], 0
    if waiting:
        yield pa.concat_batches(waiting)


def _values(columns: dict[str, Any]) -> list[pa.Array]:
    value = columns["value"]
    if (kind := columns.get("kind")) is None:
        return [pa.array(value), *(pa.nulls(len(value), each) for each in list(_VALUES.values())[1:])]
    text = columns.get("text", pa.nulls(len(value), pa.string()))
    return [
        pa.array(value, mask=kind != Kind.NUMBER),
        pa.array(value != 0, mask=kind != Kind.BOOLEAN),
        pc.if_else(kind == Kind.TEXT, text, None),
        pc.if_else(kind == Kind.INTEGER, text, None),
    ]


def _rows(batch: pa.RecordBatch) -> Iterator[tuple[Any, ...]]:
    stamps = pc.replace_substring(pc.strftime(batch["time"], "%Y-%m-%dT%H:%M:%SZ"), ".000000Z", "Z")
    columns = [stamps if name == "time" else batch[name] for name in batch.schema.names]
    return zip(*(column.to_pylist() for column in columns), strict=True)


def _drained(pipe: io.BytesIO) -> bytes:
    written = pipe.getvalue()
    pipe.truncate(pipe.seek(0))
    return written


def _binary(batches: Iterable[pa.RecordBatch], schema: pa.Schema, format: Format) -> Iterator[bytes]:
    pipe = io.BytesIO()
    if format == "arrow":
        writer = pa.ipc.new_stream(pipe, schema)
    else:
        plain = [name for name in schema.names if name != "time"]
        writer = pq.ParquetWriter(
            pipe,
            schema,
            compression="zstd",
            use_dictionary=plain,
            column_encoding={"time": "DELTA_BINARY_PACKED"},
        )
    with writer:
        for batch in _gathered(batches):
            writer.write_batch(batch)
            yield _drained(pipe)
    yield _drained(pipe)
