"""The records that Python lays out and the driver walks."""

import functools
import hashlib
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np

from fleetward.models.block import MAX_PORTS
from fleetward.models.steps import failure

WORD = 8
_MARGIN = 128
#: A clock that jumps by decades would fire a periodic timer for hours. After so many in a row, it may skip.
TIMER_STREAK = 100_000
RAISED_FAILURE = failure("the block's step raised an exception")


def _record(words: str, *others: tuple[Any, ...]) -> np.dtype[np.void]:
    return np.dtype([(name, np.int64) for name in words.split()] + list(others), align=True)


#: The head of one device's row in a chain. The latches, state and timers of every block follow it.
#: The device's clock is the runner's uptime plus `skew`. `first` and `last` are its waiting readings.
INSTANCE = _record(
    "newest skew evaluated wake first last",
    ("device", np.uint32),
    ("slot", np.uint32),
    ("faults", np.int32),
    ("spoke", np.int32),
)
#: Seldom read, so kept apart: when the instance began, its last timestamp from the future,
#: and the server's downtime that its clock has yet to jump over.
SELDOM = _record("began future excused")

#: One block of a chain. `inputs`, `state`, `wake`, `fault` and `member` are offsets into a row, and so is
#: `params` if `own_params` is all ones. `fresh` and `out` are empty between evaluations.
NODE = _record(
    "dirty step inputs state params own_params wake wires wires_end "
    "momentary fault member starts silence sink",
    ("fresh", np.int64, MAX_PORTS // WORD),
    ("out", np.int64, MAX_PORTS),
)

#: Carries the word at `source` to the input at `latch` of the node `target`. The `last` from a port silences
#: it. A wire that feeds an input block has no source, and also routes readings: the second line.
#: `writers` points to the membership bytes of the models that feed the same input, and then 0.
WIRE = _record(
    "conversion source last latch in_row fresh target port fired member sink "
    "chain next events named by_arrival moves_clock writers newest value"
)

#: `timers` are the addresses of the nodes whose wake times stand side by side at `wakes` in a row.
#: `dues` holds for each instance the uptime at which it next has work; `due` is at most the least of them.
#: Unless `excusing` is set, no instance has downtime to jump over.
CHAIN = _record(
    "nodes nodes_end rows row_size count slots slots_size dues due wakes timers timer_count "
    "template resettable seldom excusing evaluations late_sink next"
)

#: A reading in a reorder buffer. `next` is an offset into the pool, 0 at the end.
WAITING = _record("time value wire next")

#: A reading on its way to the instance at `row`; with 0 there, to every instance.
ROUTED = _record("wire row time value")

RUN = _record(
    "live arrival uptime due delay derived wire chains routes routes_size seen seen_size named is_large "
    "routed routed_enough pool free "
    "grow_pool emitted capacity grow_effects counts sinks devices evaluated values times"
)

#: Bits of a block's fault word, above those of its inputs.
STEP_FAULT = 1 << MAX_PORTS
PARAMETER_FAULT = 2 << MAX_PORTS


class Task(IntEnum):
    FEED = 0  # readings in any order; refused, with nothing done, if they need sorting
    FEED_SORTED = 1
    POST = 2  # values for `run.wire` from outside the device
    REQUEUE = 3  # values for `run.wire` from a snapshot
    ADVANCE = 4
    FIND_DUE = 5  # sets `run.due` to the least of the chains'


@functools.cache
def stamp() -> str:
    """A digest of the sources that compiled code may draw on.

    Numba's cache watches a function's own file alone. As a field name, this becomes part of a signature,
    so that code is compiled again when a file that it calls into has changed.
    """
    package = Path(__file__).parent.parent
    shared = [
        "wires",
        "steps",
        "windows",
        "engine/records",
        "engine/memory",
        "engine/evaluation",
        "expressions/machine",
    ]
    return (
        "_"
        + hashlib.sha256(b"".join((package / f"{name}.py").read_bytes() for name in shared)).hexdigest()[:12]
    )


def handle_type() -> np.dtype[np.void]:
    """Of the array that tells the driver where its RUN record is."""
    return np.dtype([("address", np.int64), (stamp(), np.int64)])


def offset(dtype: np.dtype[np.void], field: str) -> int:
    assert dtype.fields is not None
    return int(dtype.fields[field][1])


_structure_type = functools.cache(np.ctypeslib.as_ctypes_type)


def set_apart(count: int, dtype: Any) -> Any:
    """Zeroed records on cache lines of their own, so that writing them never stalls another worker."""
    return np.zeros(count * dtype.itemsize + 2 * _MARGIN, np.uint8)[_MARGIN:-_MARGIN].view(dtype)


def structure(dtype: Any) -> Any:
    """A zeroed record that Python reads and writes quickly."""
    return _structure_type(dtype).from_buffer(set_apart(1, dtype))
