"""Runs a trained model in the ONNX format."""

import functools
import os
import threading
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import model_validator

from fleetward.limits import Limit
from fleetward.models.block import Block, Category, Port, parameter
from fleetward.models.steps import NEVER, Fields
from fleetward.models.wires import ANY, PULSE

FOLDER = "FLEETWARD_ONNX_DIR"
FILE_SIZE = Limit("onnx_size", 100_000_000, "bytes in an ONNX file")
RUN_TIME = Limit("onnx_time", 1, "seconds for one run of an ONNX model")

_NUMPY_TYPES = {"float": "float32", "double": "float64", "string": "object"}


@functools.lru_cache(maxsize=16)
def _session(path: Path, modified: float) -> Any:
    try:
        import onnxruntime
    except ImportError:
        raise ValueError("needs the onnx extra: pip install 'fleetward[onnx]'") from None
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    try:
        return onnxruntime.InferenceSession(path.read_bytes(), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # The runtime's errors share no other base.
        raise ValueError(f"{path.name} is not an ONNX model that can run here: {error}") from None


class Onnx(Block):
    """Runs a trained model for each pulse. It needs the `onnx` extra.

    Tensors travel as properties of the same names, and it is silent until all its inputs are there. The
    file is in the folder that `FLEETWARD_ONNX_DIR` names; `model run` looks beside the document by default.
    """

    category = Category.CALCULATION
    inputs = (Port("value", ANY, "A pulse with the input tensors as properties."),)
    outputs = (
        Port("value", PULSE, "A pulse with the output tensors. One of a single number is that number."),
    )
    compiled = False
    fixed = ("file",)

    file: str = parameter("The file's name, such as `bearing.onnx`.", pattern=r"^[\w][\w. -]{0,200}\.onnx$")
    features: list[str] = parameter(
        "For a model with one input: the properties that make it up, in order.", []
    )

    @functools.cached_property
    def session(self) -> Any:
        path = Path(os.environ.get(FOLDER, ""), self.file)
        if FOLDER not in os.environ or not path.is_file():
            raise ValueError(f"there is no {self.file} in the folder that {FOLDER} names")
        if path.stat().st_size > FILE_SIZE.value:
            raise ValueError(FILE_SIZE.exceeded().message)
        return _session(path, path.stat().st_mtime)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.session.get_inputs()) != 1 and self.features:
            raise ValueError(f"{self.file} has several inputs, so it cannot take features")
        return self

    @staticmethod
    def step(now: int, inputs: Fields, fresh: Fields, params: Fields, state: Fields, out: Fields) -> int:
        import onnxruntime

        given = inputs.value if isinstance(inputs.value, dict) else {}
        wanted, tensors = params.session.get_inputs(), {}
        if any(name not in given for name in params.features or [each.name for each in wanted]):
            return NEVER
        for each in wanted:
            kind = each.type.removeprefix("tensor(").removesuffix(")")
            value = [given[name] for name in params.features] or given[each.name]
            tensors[each.name] = np.array(value, _NUMPY_TYPES.get(kind, kind), ndmin=len(each.shape))
        options = onnxruntime.RunOptions()
        watchdog = threading.Timer(RUN_TIME.value, setattr, (options, "terminate", True))
        watchdog.start()
        try:
            results = params.session.run(None, tensors, options)
        finally:
            watchdog.cancel()
        out.value = {
            each.name: np.asarray(result).item() if np.size(result) == 1 else np.asarray(result).tolist()
            for each, result in zip(params.session.get_outputs(), results, strict=True)
        }
        return NEVER
