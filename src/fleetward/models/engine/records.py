"""The records that Python lays out and the driver walks, and raw access to them from compiled code."""

import functools
import hashlib
from enum import IntEnum
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from fleetward.models.block import MAX_PORTS
from fleetward.models.steps import failure

WORD = 8
_RAISED = failure("the block's step raised an exception")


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
CHAIN = _record(
    "nodes nodes_end rows row_size count slots slots_size dues due wakes timers timer_count "
    "template resettable seldom times_silence evaluations late_sink next"
)

#: A reading in a reorder buffer. `next` is an offset into the pool, 0 at the end.
WAITING = _record("time value wire next")

#: A reading on its way to the instance at `row`; with 0 there, to every instance.
ROUTED = _record("wire row time value")

RUN = _record(
    "live arrival uptime delay derived wire chains routes routes_size seen seen_size named "
    "routed routed_enough pool free "
    "grow_pool emitted capacity grow_effects sinks devices evaluated values times"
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


@functools.cache
def stamp() -> str:
    """A digest of the sources that compiled code may draw on.

    Numba's cache watches a function's own file alone. As a field name, this becomes part of a signature,
    so that code is compiled again when a file that it calls into has changed.
    """
    package = Path(__file__).parent.parent
    shared = ["wires", "steps", "windows", "engine/records", "engine/evaluation", "expressions/machine"]
    return (
        "_"
        + hashlib.sha256(b"".join((package / f"{name}.py").read_bytes() for name in shared)).hexdigest()[:12]
    )


def _viewer(dtype: np.dtype[np.void]) -> Any:
    record = numba.from_dtype(dtype)

    def view(typing: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.inttoptr(arguments[0], context.get_value_type(record))

        return record(numba.int64), generate

    return intrinsic(view)


def _pointer(item: Any) -> Any:
    pointer = numba.types.CPointer(item)

    def view(typing: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.inttoptr(arguments[0], context.get_value_type(pointer))

        return pointer(numba.int64), generate

    return intrinsic(view)


@intrinsic  # type: ignore[untyped-decorator]
def call_back(typing: Any, address: Any, argument: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        function = ir.FunctionType(ir.IntType(64), [ir.IntType(64)])
        return builder.call(builder.inttoptr(values[0], function.as_pointer()), [values[1]])

    return numba.int64(numba.int64, numba.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def call_step(typing: Any, address: Any, arguments: Any) -> Any:
    """Calls as Numba's functions call one another: where to put the result and an exception come first.

    That saves a C wrapper's second call, and makes a step that raises a failure like any other.
    """
    words = [numba.int64] * 6

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        function = builder.inttoptr(
            values[0], context.call_conv.get_function_type(numba.int64, words).as_pointer()
        )
        result, exception = (
            cgutils.alloca_once(builder, kind.pointee) for kind in function.type.pointee.args[:2]
        )
        status = builder.call(function, [result, exception, *cgutils.unpack_tuple(builder, values[1])])
        return builder.select(cgutils.is_null(builder, status), builder.load(result), ir.IntType(64)(_RAISED))

    return numba.int64(numba.int64, numba.types.Tuple(words)), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(typing: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        byte, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        function = builder.module.declare_intrinsic(
            "llvm.prefetch", [byte], ir.FunctionType(ir.VoidType(), [byte, number, number, number])
        )
        builder.call(function, [builder.inttoptr(arguments[0], byte), number(1), number(3), number(1)])
        return context.get_dummy_value()

    return numba.void(numba.int64), generate


instance_at, seldom_at, node_at, wire_at, chain_at, waiting_at, routed_at, run_at = map(
    _viewer, (INSTANCE, SELDOM, NODE, WIRE, CHAIN, WAITING, ROUTED, RUN)
)
words_at, halves_at, bytes_at = map(_pointer, (numba.int64, numba.int32, numba.uint8))


def offset(dtype: np.dtype[np.void], field: str) -> int:
    assert dtype.fields is not None
    return int(dtype.fields[field][1])


def structure(dtype: Any) -> Any:
    """A zeroed record that Python reads and writes quickly."""
    return np.ctypeslib.as_ctypes_type(dtype)()
