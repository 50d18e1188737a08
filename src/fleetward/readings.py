"""The column batch in which readings and events pass between all packages."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


class Kind(IntEnum):
    """What a row holds, and so which columns carry it."""

    NUMBER = 0  # `value`
    BOOLEAN = 1  # `value` is 0 or 1
    TEXT = 2  # `text`; `value` is NaN
    INTEGER = 3  # too big for a float: its digits are in `text`, the nearest float in `value`
    EVENT = 4  # the metric is the event's type, `text` its JSON object; `value` is NaN


@dataclass(frozen=True, slots=True)
class Readings:
    """Rows in the order in which they were written: of two for one series and instant, the later wins."""

    device: NDArray[np.uint32]
    metric: NDArray[np.uint32]
    time: NDArray[np.int64]
    value: NDArray[np.float64]
    kind: NDArray[np.uint8]
    text: pa.StringArray | None = None  # null in rows without text; None when no row has any

    def __len__(self) -> int:
        return len(self.time)

    @classmethod
    def numbers(cls, device: Any, metric: Any, time: Any, value: Any) -> "Readings":
        """Builds a batch of numbers from arrays, lists or single values."""
        device, metric, time, value = np.broadcast_arrays(device, metric, np.atleast_1d(time), value)
        return cls(
            np.array(device, np.uint32),
            np.array(metric, np.uint32),
            np.array(time, np.int64),
            np.array(value, np.float64),
            np.zeros(len(time), np.uint8),
        )

    @classmethod
    def concat(cls, batches: Sequence["Readings"]) -> "Readings":
        if len(batches) <= 1:
            return batches[0] if batches else EMPTY
        text = None
        if any(batch.text is not None for batch in batches):
            text = pa.concat_arrays(
                [pa.nulls(len(batch), pa.string()) if batch.text is None else batch.text for batch in batches]
            )
        return cls(
            np.concatenate([batch.device for batch in batches]),
            np.concatenate([batch.metric for batch in batches]),
            np.concatenate([batch.time for batch in batches]),
            np.concatenate([batch.value for batch in batches]),
            np.concatenate([batch.kind for batch in batches]),
            text,
        )

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Readings":
        """The rows in a slice, a mask or an array of indexes."""
        text = None if self.text is None else self.text.take(np.arange(len(self))[rows])
        if text is not None and text.null_count == len(text):
            text = None
        return Readings(
            self.device[rows], self.metric[rows], self.time[rows], self.value[rows], self.kind[rows], text
        )


EMPTY = Readings.numbers([], [], [], [])
