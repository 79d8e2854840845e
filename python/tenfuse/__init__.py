"""A JIT compiler for tensor expressions: build a graph, compile it once, run it at any size."""

from tenfuse._core import (
    DeviceArray,
    Error,
    Executable,
    InternalError,
    NetBuilder,
    Program,
    Size,
    Variable,
    compile,
    interpret,
    seed,
    to_device,
)

__all__ = [
    "DeviceArray",
    "Error",
    "Executable",
    "InternalError",
    "NetBuilder",
    "Program",
    "Size",
    "Variable",
    "compile",
    "interpret",
    "seed",
    "to_device",
]
