"""How hot loops are compiled: cached on disk, releasing the GIL, and not before one is called.

Numba takes half a second to load, and over 100 MB. So no module that a server imports at its start imports
Numba. It holds stand-ins for its kernels, and the first call of one puts the real ones in their place.
"""

import gc
import threading
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., object])

_lock = threading.Lock()


class _StandIn:
    def __init__(self, function: Callable[..., object], make: Callable[[Any], Any]) -> None:
        self._module, self._make = function.__globals__, make
        self._real: Any = None
        self._in_place = False

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        if self._in_place:
            return self._real(*arguments, **named)
        self._replace_all()
        result = self._real(*arguments, **named)
        _set_numba_aside()
        return result

    def _replace_all(self) -> None:
        """Those of the whole module, since a kernel finds the ones that it calls there, by name."""
        import numba

        with _lock:
            found = {name: each for name, each in self._module.copy().items() if isinstance(each, _StandIn)}
            for name, each in found.items():
                self._module[name] = each._real = each._real or each._make(numba)
            self._in_place = True


@cache
def _set_numba_aside() -> None:
    """Its objects would add 150 ms to each full collection. Only once, as a frozen cycle is never freed."""
    gc.collect(1)
    gc.freeze()


def kernel(function: Function) -> Function:
    """Numba's cache watches the kernel's own file alone, so kernels that call each other share a file."""
    options = {"cache": True, "nogil": True, "no_cfunc_wrapper": True}
    return cast(Function, _StandIn(function, lambda numba: numba.njit(function, **options)))


def c_function(name: str, returns: str, *takes: str) -> Callable[[Function], Function]:
    """Makes an empty function stand, in kernels, for one of the C library. Types have Numba's names."""

    def make(numba: Any) -> Any:
        result, *arguments = (getattr(numba.types, each) for each in (returns, *takes))
        return numba.types.ExternalFunction(name, result(*arguments))

    def stand_in(function: Function) -> Function:
        return cast(Function, _StandIn(function, make))

    return stand_in
