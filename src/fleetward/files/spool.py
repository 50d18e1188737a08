"""Holds a file's readings on disk, so that all of it is checked before any of it is stored."""

import tempfile
from collections.abc import Iterable, Iterator
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetward.errors import Unavailable
from fleetward.files.readings import readings_schema


class Spool:
    """Making one reads all the batches. Iterating it gives them again, after a batch of samples.

    The samples are the readings that a server could refuse: the oldest, the newest, the longest text and
    one of each metric. A large load takes several commits, so these go in the first. They come again in
    their place, which makes storing them early harmless.
    """

    def __init__(self, batches: Iterable[pa.RecordBatch]) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._samples: list[pa.RecordBatch] = []
        metrics: set[str] = set()
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        try:
            with pa.ipc.new_stream(self._file, readings_schema(), options=options) as writer:
                for batch in batches:
                    writer.write_batch(batch)
                    self._samples.append(_samples(batch, metrics))
        except BaseException as error:
            self._file.close()
            if isinstance(error, OSError):
                folder = tempfile.gettempdir()
                raise Unavailable(f"cannot hold the readings in {folder} ({error}); set TMPDIR") from None
            raise

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        if self._samples:
            yield pa.concat_batches(self._samples)
        self._file.seek(0)
        yield from pa.ipc.open_stream(self._file, options=pa.ipc.IpcReadOptions(use_threads=False))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()


def _samples(batch: pa.RecordBatch, known_metrics: set[str]) -> pa.RecordBatch:
    time, metric = batch["time"].cast(pa.int64()).to_numpy(), batch["metric"]
    rows = {int(time.argmin()), int(time.argmax())}
    if batch["text"].null_count < len(batch):
        rows.add(int(pc.binary_length(batch["text"]).fill_null(0).to_numpy().argmax()))
    names = metric.dictionary.to_pylist()
    if not known_metrics.issuperset(names):
        for code, row in zip(*np.unique(metric.indices.to_numpy(), return_index=True), strict=True):
            if names[code] not in known_metrics:
                known_metrics.add(names[code])
                rows.add(int(row))
    # Built anew, so that it holds on to none of the batch's dictionaries.
    return pa.RecordBatch.from_pylist(batch.take(sorted(rows)).to_pylist(), readings_schema())
