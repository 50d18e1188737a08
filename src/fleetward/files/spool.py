"""Holds a file's readings on disk, so that all of it is checked before any of it is stored."""

import tempfile
from collections.abc import Iterable, Iterator
from typing import Self

import pyarrow as pa

from fleetward.errors import Unavailable
from fleetward.files.readings import readings_schema


class Spool:
    """Making one reads all the batches. Iterating it gives them again."""

    def __init__(self, batches: Iterable[pa.RecordBatch]) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        options = pa.ipc.IpcWriteOptions(compression="lz4")
        try:
            with pa.ipc.new_stream(self._file, readings_schema(), options=options) as writer:
                for batch in batches:
                    writer.write_batch(batch)
        except BaseException as error:
            self._file.close()
            if isinstance(error, OSError):
                folder = tempfile.gettempdir()
                raise Unavailable(f"cannot hold the readings in {folder} ({error}); set TMPDIR") from None
            raise

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        self._file.seek(0)
        yield from pa.ipc.open_stream(self._file)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()
