"""A JIT compiler for tensor expressions: build a graph, compile it once, run it at any size."""

from tenfuse._core import (
    ConstantNeeded,
    DeviceArray,
    Error,
    Executable,
    InternalError,
    NetBuilder,
    Program,
    Size,
    Variable,
    compile,
    from_onnx,
    from_paddle,
    interpret,
    seed,
    to_device,
)
from tenfuse.tracing import Jitted, cond, jit, while_loop

__all__ = [
    "ConstantNeeded",
    "DeviceArray",
    "Error",
    "Executable",
    "InternalError",
    "Jitted",
    "NetBuilder",
    "Program",
    "Size",
    "Variable",
    "compile",
    "cond",
    "from_onnx",
    "from_paddle",
    "interpret",
    "jit",
    "seed",
    "to_device",
    "while_loop",
]
