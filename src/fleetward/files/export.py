"""Writes readings as CSV that imports back to the same data."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetward.files import formulas
from fleetward.files.blocks import EXPORT_HEADER

_ROWS = 2**17


def write_csv(batches: Iterable[pa.RecordBatch]) -> Iterator[bytes]:
    """Takes batches like `readings_schema`, in which kinds of value that do not occur may be left out.

    Text is always quoted and nothing else is, unless it must be: that is how `"0123"` stays text.
    """
    yield ",".join(EXPORT_HEADER).encode() + b"\n"
    for batch in batches:
        for start in range(0, len(batch), _ROWS):
            rows = batch.slice(start, _ROWS)
            value = pc.binary_join_element_wise(_values(rows), "\n", "")
            cells = _names(rows["device"]), _times(rows["time"]), _names(rows["metric"]), value
            lines = pc.binary_join_element_wise(*cells, ",")
            _, offsets, content = lines.buffers()
            yield content[: np.frombuffer(offsets, np.int32)[len(lines)]].to_pybytes()


def _times(time: pa.Array) -> pa.StringArray:
    """With as many decimals as the batch needs."""
    time = time.cast(pa.timestamp("us"))
    micros = time.cast(pa.int64()).to_numpy()
    unit = "us" if (micros % 1000).any() else "ms" if (micros % 1_000_000).any() else "s"
    text = pc.binary_replace_slice(time.cast(pa.timestamp(unit)).cast(pa.string()), 10, 11, "T")
    return pc.binary_join_element_wise(text, "Z", "")


def _names(names: pa.Array) -> pa.StringArray:
    encoded = names.dictionary_encode()
    if len(encoded.dictionary) > len(encoded):
        encoded = encoded.dictionary_decode().dictionary_encode()
    text = encoded.dictionary.cast(pa.string())
    plain = pc.replace_substring_regex(text, formulas.RISKY, formulas.GUARD)
    return pc.if_else(pc.match_substring_regex(text, r'[",;|\t\r\n]'), _quoted(text), plain).take(
        encoded.indices
    )


def _values(rows: pa.RecordBatch) -> pa.StringArray:
    kinds = [
        _quoted(rows[kind].cast(pa.string())) if kind == "text" else rows[kind].cast(pa.string())
        for kind in ("integer", "text", "flag", "value")
        if kind in rows.schema.names and rows[kind].null_count < len(rows)
    ]
    return pc.coalesce(*kinds, pa.repeat("", len(rows)))


def _quoted(text: pa.StringArray) -> pa.StringArray:
    guarded = pc.replace_substring_regex(text, formulas.RISKY, formulas.GUARD)
    return pc.binary_join_element_wise('"', pc.replace_substring(guarded, '"', '""'), '"', "")
