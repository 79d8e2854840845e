"""A JIT compiler for tensor expressions: build a graph, compile it once, run it at any size."""

from tenfuse._core import (
    Error,
    Executable,
    InternalError,
    NetBuilder,
    Program,
    Size,
    Variable,
    compile,
    interpret,
)

__all__ = [
    "Error",
    "Executable",
    "InternalError",
    "NetBuilder",
    "Program",
    "Size",
    "Variable",
    "compile",
    "interpret",
]
