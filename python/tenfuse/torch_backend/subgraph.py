"""Neighbouring operators on one device, as one tenfuse program."""

import ctypes
import functools
import logging
import math
import operator
from collections.abc import Callable
from typing import Any

import sympy
import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import optimization_hint
from torch.utils._sympy import functions

import tenfuse
from tenfuse import Size, Variable, _core
from tenfuse.torch_backend.call import Call, Unsupported, name_of, require

_log = logging.getLogger(__package__)

_ARITHMETIC: dict[Any, Callable[[list[Any]], Any]] = {
    sympy.Add: sum,
    sympy.Mul: math.prod,
    functions.FloorDiv: lambda x: x[0] // x[1],
    functions.CleanDiv: lambda x: x[0] // x[1],
    functions.Mod: lambda x: x[0] % x[1],
    functions.PythonMod: lambda x: x[0] % x[1],
}


def _memory_order(tensor: Any) -> list[int]:
    """The axes by falling stride. Those that have no stride to speak of keep their places."""
    sizes, strides = (
        [optimization_hint(x) for x in each] for each in (tensor.shape, tensor.stride())
    )
    moving = [axis for axis, size in enumerate(sizes) if size > 1 and strides[axis] != 0]
    ranked = iter(sorted(moving, key=lambda axis: -strides[axis]))
    return [next(ranked) if axis in moving else axis for axis in range(len(sizes))]


def _inverse(order: list[int]) -> list[int]:
    return [order.index(axis) for axis in sorted(order)]


def _integer_as_shape(value: int, device: torch.device) -> Any:
    return torch.empty((max(value, 0), max(-value, 0), 0), device=device)


@functools.cache
def _openmp() -> tuple[int, int]:
    """The addresses of two functions of PyTorch's OpenMP, whose threads then run our kernels."""
    library = ctypes.CDLL(torch._C.__file__)
    run, number = (
        ctypes.cast(f, ctypes.c_void_p).value or 0
        for f in (library.GOMP_parallel, library.omp_get_thread_num)
    )
    return run, number


class Subgraph:
    """`outer` gives a node's value in the graph around this one, and `symbol` a symbol's."""

    def __init__(
        self,
        graph: torch.fx.Graph,
        device: torch.device,
        outer: Callable[[Node], Node],
        symbol: Callable[[sympy.Symbol], Node],
    ) -> None:
        self.device = device
        self.values: dict[Node, Any] = {}
        self.b = tenfuse.NetBuilder("torch")
        self._graph, self._outer, self._symbol = graph, outer, symbol
        self._arguments: list[Callable[[], Node]] = []
        self._sizes: dict[sympy.Expr, int | Size] = {}
        self._outputs: list[Variable] = []
        self._call: Node | None = None

    def size_of(self, size: Any) -> int | Size:
        return size if isinstance(size, int) else self._size(size.node.expr)

    def _size(self, e: sympy.Expr) -> int | Size:
        if e.is_Integer:
            return int(e)
        if e not in self._sizes:
            if e.is_Symbol:
                self._sizes[e] = self._add_integer(
                    self._symbol(e), str(e) if e.is_nonnegative else None
                )
            elif e.is_Pow and e.exp.is_Integer and e.exp > 0:
                return math.prod([self._size(e.base)] * int(e.exp))
            else:
                require(e.func in _ARITHMETIC, f"a size is {e}")
                return _ARITHMETIC[e.func]([self._size(part) for part in e.args])  # type: ignore
        return self._sizes[e]

    def _add_integer(self, value: Node | int, name: str | None = None) -> int | Size:
        """Sizes reach a program only as shapes, so an empty tensor carries one.

        An integer with no name may be negative.
        """
        self._arguments.append(
            lambda: self._graph.call_function(_integer_as_shape, (value, self.device))
        )
        above, below, _ = self.b.create_input("float32", [name, None, 0]).shape
        return above if name else above - below

    def conform(self, g: Call, x: Variable, example: Any) -> Variable:
        """Gives x PyTorch's dtype and sizes. A size that we cannot spell is x's from now on."""
        require(len(x.shape) == example.dim(), "its rank would differ")
        shape = []
        for own, size in zip(x.shape, example.shape, strict=True):
            try:
                shape.append(self.size_of(size))
            except Unsupported:
                shape.append(self._sizes.setdefault(size.node.expr, own))
        return g.with_shape(g.to(x, name_of(example.dtype)), shape)

    def add_input(self, node: Node) -> Variable:
        """A tensor is read in the order of its memory, so that a transposed one is not copied."""
        example = node.meta["val"]
        # Results go where the first input is.
        if not self._arguments and example.device != self.device:
            self._add_integer(0)
        order = _memory_order(example)
        sizes = [example.shape[axis] for axis in order]
        repeats = [
            axis
            for axis, (size, stride) in enumerate(zip(example.shape, example.stride(), strict=True))
            if isinstance(stride, int) and stride == 0 and not (isinstance(size, int) and size <= 1)
        ]
        declared = [1 if axis in repeats else size for axis, size in zip(order, sizes, strict=True)]
        x = self.b.create_input(name_of(example.dtype), [self._declared(size) for size in declared])

        def argument() -> Node:
            value = self._outer(node)
            for axis in repeats:
                value = self._graph.call_method("narrow", (value, axis, 0, 1))
            return self._permuted(value, order)

        self._arguments.append(argument)
        for own, size in zip(x.shape, declared, strict=True):
            if not isinstance(size, int) and size.node.expr.is_Symbol:
                self._sizes.setdefault(size.node.expr, own)
        x = self.b.transpose(x, _inverse(order))
        if repeats:
            sizes = [
                self.size_of(example.shape[a]) if a in repeats else x.shape[a]
                for a in sorted(order)
            ]
            x = self.b.broadcast_to(x, sizes)
        return self.conform(Call(self.b, node, self.size_of), x, example)

    def _declared(self, size: Any) -> Any:
        if isinstance(size, int) or size.node.expr.is_Integer:
            return self.size_of(size)
        return str(size.node.expr) if size.node.expr.is_Symbol else None

    def _permuted(self, value: Node, order: list[int]) -> Node:
        return (
            value if order == sorted(order) else self._graph.call_method("permute", (value, order))
        )

    def close(self) -> None:
        """Puts the call in the graph. Outputs may still be added."""
        if not self._arguments:
            self._add_integer(0)
        arguments = tuple(argument() for argument in self._arguments)
        self._call = self._graph.call_function(print, arguments, name="tenfuse")

    def add_output(self, node: Node) -> Node:
        """With the strides that PyTorch expects."""
        order = _memory_order(node.meta["val"])
        self._outputs.append(self.b.transpose(self.values[node], order))
        result = self._graph.call_function(operator.getitem, (self._call, len(self._outputs) - 1))
        return self._permuted(result, _inverse(order))

    def compile(self) -> None:
        assert self._call is not None
        if not self._outputs:
            self._graph.erase_node(self._call)
            return
        target = "cpu"
        if self.device.type == "cuda":
            target = "cuda:sm_{}{}".format(*torch.cuda.get_device_capability(self.device))
        executable = tenfuse.compile(self.b.build(self._outputs), target, torch.get_num_threads())
        if _log.isEnabledFor(logging.DEBUG):
            _log.debug("%s", executable.explain())
        openmp = _openmp()

        def run(*arguments: Any) -> Any:
            return _core.call_on_openmp(*openmp, executable, arguments)

        self._call.target = run
