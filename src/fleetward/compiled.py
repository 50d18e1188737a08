"""How hot loops are compiled: cached on disk, and releasing the GIL."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Numba's cache watches the kernel's own file alone, so kernels that call each other share a file."""
    return cast(Function, numba.njit(cache=True, nogil=True)(function))
