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

__all__ = [
    "ConstantNeeded",
    "DeviceArray",
    "Error",
    "Executable",
    "InternalError",
    "NetBuilder",
    "Program",
    "Size",
    "Variable",
    "compile",
    "from_onnx",
    "from_paddle",
    "interpret",
    "seed",
    "to_device",
]
