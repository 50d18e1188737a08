"""Raw access, from compiled code, to the records and to functions known by their address."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from fleetward.models.engine.records import (
    CHAIN,
    INSTANCE,
    NODE,
    RAISED_FAILURE,
    ROUTED,
    RUN,
    SELDOM,
    WAITING,
    WIRE,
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
        with builder.goto_entry_block():  # and not zeroed, as `alloca_once` would before each call
            result, exception = (builder.alloca(kind.pointee) for kind in function.type.pointee.args[:2])
        status = builder.call(function, [result, exception, *cgutils.unpack_tuple(builder, values[1])])
        return builder.select(
            cgutils.is_null(builder, status), builder.load(result), ir.IntType(64)(RAISED_FAILURE)
        )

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
