"""Gives the driver something to call for a block: compiled code, or a way back into Python."""

import ctypes
import functools
import inspect
import json
from collections.abc import Mapping
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from fleetward.errors import Invalid
from fleetward.models import wires
from fleetward.models.block import MAX_PORTS, Block, Boxed, InputBlock, Port
from fleetward.models.engine.handles import Handles
from fleetward.models.engine.records import WORD, stamp
from fleetward.models.steps import EARLIEST, NEVER, as_text, register_helpers
from fleetward.models.wires import BOOLEAN, FLOAT, PULSE, STRING, Wire

#: A Python step that raised returns this, less the handle of its message.
RAISED = EARLIEST - (1 << 32) - 1

Fields = tuple[tuple[Any, ...], ...]

_STEP = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.POINTER(ctypes.c_int64), *[ctypes.c_int64] * 7)


def _field(name: str, value: Any) -> tuple[Any, ...]:
    if isinstance(value, np.ndarray):
        return name, np.float64 if value.dtype.kind == "f" else np.int64, value.shape
    if isinstance(value, list):
        return name, np.float64, (len(value),)
    return name, np.float64 if isinstance(value, float | Boxed) else np.int64


def _fields(values: Mapping[str, Any]) -> Fields:
    return tuple(map(_field, values, values.values()))


@functools.cache
def _record_type(fields: Fields) -> np.dtype[np.void]:
    return np.dtype(list(fields), align=True)


@functools.cache
def _shape(fields: Fields) -> str:
    return str(_record_type(fields))


def _pack(values: Mapping[str, Any], fields: Fields, handles: Handles) -> NDArray[np.int64]:
    """The words of a record with these values."""

    def unboxed(value: Any) -> Any:
        if isinstance(value, list):
            return [unboxed(each) for each in value]
        return wires.to_number(handles.word(value.value)) if isinstance(value, Boxed) else value

    record = np.array([tuple(map(unboxed, values.values()))], _record_type(fields))
    return np.ndarray(record.nbytes // WORD, np.int64, record)


def has_step(block: Block) -> bool:
    return not (isinstance(block, InputBlock) and block.transparent())


def first_state(block: Block) -> tuple[list[int], str]:
    """The words of a new instance's state, and a text that differs if their meaning does."""
    state = block.state()
    if not block.implementation().compiled:
        return [0] if state else [], json.dumps(sorted(state))
    fields = _fields(state)
    return _pack(state, fields, Handles()).tolist() if state else [], _shape(fields)


def params_size(block: Block) -> int:
    return _record_type(_fields(block.constants())).itemsize // WORD if block.implementation().compiled else 1


def ports_type(ports: tuple[Port, ...], item: Any) -> np.dtype[np.void]:
    """A field for each port, and `each` for all of them by position."""
    size = np.dtype(item).itemsize
    layout: Any = {
        "names": [*(port.name for port in ports), "each", stamp()],
        "formats": [*[item] * len(ports), (item, MAX_PORTS), item],
        "offsets": [*range(0, len(ports) * size, size), 0, 0],
    }
    return cast(np.dtype[np.void], np.dtype(layout, align=True))


@functools.cache
def _compile(definition: type[Block], params: Fields, state: Fields) -> tuple[int, object]:
    """The address of the step, and what keeps it there."""
    import numba

    register_helpers()
    inputs = () if definition.named_inputs else definition.inputs
    records = (
        ports_type(inputs, np.float64),
        ports_type(inputs, np.uint8),
        _record_type(params),
        _record_type(state),
        ports_type(definition.outputs, np.float64),
    )
    signature = numba.int64(numba.int64, *map(numba.from_dtype, records))
    try:
        step = numba.njit(signature, cache=True, error_model="numpy", no_cfunc_wrapper=True)(definition.step)
    except Exception as error:  # Not only Numba's own: a misspelt port is a KeyError.
        where = inspect.getsourcefile(definition)
        raise Invalid(
            f"the block {definition.type_name()} in {where} does not compile: {type(error).__name__}: {error}"
        ) from None
    [compiled] = step.overloads.values()
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)), step


class CompiledStep:
    def __init__(self, block: Block, handles: Handles) -> None:
        constants, self._handles = block.constants(), handles
        self._types = block.implementation(), _fields(constants), _fields(block.state())
        self.address, _ = _compile(*self._types)
        self.params = _pack(constants, self._types[1], handles)

    def params_of(self, block: Block) -> NDArray[np.int64]:
        """For the same block with a device's own parameters."""
        constants = block.constants()
        if (block.implementation(), _fields(constants), _fields(block.state())) != self._types:
            raise ValueError("changes what the block must remember; give the parameter a default")
        return _pack(constants, self._types[1], self._handles)


class _Fields:
    def __init__(self, values: dict[str, Any]) -> None:
        self.__dict__ = values


class PythonStep:
    """Calls a step with Python values: None, float, bool, str, and a dict of properties for a pulse.

    Its `params` are one handle, of a configured block, and its state is another.
    """

    def __init__(self, block: Block, handles: Handles) -> None:
        self._handles = handles
        self._step = block.implementation().step
        self._initial = json.dumps(state) if (state := block.state()) else None
        ports = block.ports()
        self._inputs = [
            (index, port.name, port.type)
            for index, port in enumerate(ports)
            if port.hidden or port.name in block.sources
        ]
        self._unwired = {port.name: False if port.type is BOOLEAN else None for port in ports}
        self._stale = dict.fromkeys(self._unwired, False)
        self._outputs = {port.name: (at, block.output_type(port)) for at, port in enumerate(block.outputs)}
        self._words, self._flags = ctypes.c_int64 * MAX_PORTS, ctypes.c_bool * MAX_PORTS
        self._callback = _STEP(self._call)
        self.address = ctypes.c_void_p.from_buffer(self._callback).value or 0
        self.params = self.params_of(block)

    def params_of(self, block: Block) -> NDArray[np.int64]:
        return np.array([self._handles.add(wires.STATE, block)])

    def _call(self, result: Any, exception: int, *arguments: int) -> int:
        result[0] = self._run(*arguments)
        return 0

    def _run(self, now: int, inputs: int, fresh: int, params: int, state: int, out: int) -> int:
        try:
            words, flags = self._words.from_address(inputs), self._flags.from_address(fresh)
            values, news = self._unwired.copy(), self._stale.copy()
            for index, name, wire in self._inputs:
                values[name], news[name] = self._read(words[index], wire), flags[index]
            block = self._handles.value(self._words.from_address(params)[0])
            results: dict[str, Any] = {}
            wake = self._step(
                now, _Fields(values), _Fields(news), block, _Fields(self._state(state)), _Fields(results)
            )
            words = self._words.from_address(out)
            for name, value in results.items():
                if name not in self._outputs:
                    raise ValueError(f"the block has no output {name}")
                if value is not None:
                    index, wire = self._outputs[name]
                    words[index] = self._write(value, wire)
            return NEVER if wake is None else min(max(int(wake), now), NEVER)
        except Exception as error:  # Whatever it is, it is this one device's failure, shown with its cause.
            cause = str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"
            return RAISED - (self._handles.word(cause[:500]) & wires.HANDLE)

    def _state(self, address: int) -> Any:
        if not self._initial:
            return {}
        word = ctypes.c_int64.from_address(address)
        if word.value < wires.STATE:
            word.value = self._handles.add(wires.STATE, json.loads(self._initial))
        return self._handles.value(word.value)

    def _read(self, word: int, wire: Wire) -> Any:
        if wire is BOOLEAN:
            return word == wires.ONE_WORD
        if wire is PULSE:
            return self._handles.value(word) if word >= wires.PROPERTIES else {}
        value = self._handles.value(word)
        return as_text(value) if wire is STRING and value is not None else value

    def _write(self, value: Any, wire: Wire) -> int:
        if wire is BOOLEAN:
            return wires.ONE_WORD if value else 0
        if wire is PULSE and not isinstance(value, dict):
            return wires.PROPERTIES if value else wires.SILENT_WORD
        if wire is FLOAT:
            return self._handles.word(float(value))
        return self._handles.word(as_text(value) if wire is STRING or isinstance(value, list) else value)


def prepare(block: Block, handles: Handles) -> CompiledStep | PythonStep:
    return (CompiledStep if block.implementation().compiled else PythonStep)(block, handles)
