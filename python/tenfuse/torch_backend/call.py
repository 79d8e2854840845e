"""What a translator is given, and the steps that many share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from tenfuse import NetBuilder, Size, Variable

Shape = list[int | Size]
# It takes a Call and then the operator's own arguments, with variables for tensors and sizes for
# symbolic integers. Its results are given PyTorch's dtypes afterwards.
Table = dict[str, Callable[..., Any]]


class Unsupported(Exception):
    """The operator is left to PyTorch."""


@dataclass
class Call:
    b: NetBuilder
    node: torch.fx.Node
    size_of: Callable[[Any], int | Size]

    @property
    def result(self) -> Any:
        """PyTorch's own account of the first result."""
        value = self.node.meta["val"]
        return value[0] if isinstance(value, list | tuple) else value

    @property
    def dtype(self) -> str:
        return name_of(self.result.dtype)

    @property
    def shape(self) -> Shape:
        return [self.size_of(size) for size in self.result.shape]

    def to(self, x: Any, dtype: str | None = None) -> Any:
        """In the result's dtype by default. A number stays one."""
        dtype = dtype or self.dtype
        return self.b.cast(x, dtype) if isinstance(x, Variable) and x.dtype != dtype else x

    def wide(self, x: Any) -> Any:
        """As PyTorch computes on it: 16-bit floats widen, and meet numbers unrounded."""
        wide = "float32" if self.dtype in ("float16", "bfloat16") else self.dtype
        is_scalar = isinstance(x, Variable) and not x.shape and "float" in x.dtype
        return self.to(x if is_scalar else self.to(x), wide)

    def tensor(self, x: Any, dtype: str | None = None) -> Variable:
        if isinstance(x, Size):
            x = self.b.add(self.b.fill_constant([], 0, dtype="int64"), x)
        if isinstance(x, Variable):
            return self.to(x, dtype)  # type: ignore[no-any-return]
        return self.b.fill_constant([], x, dtype=dtype or self.dtype)

    def full(self, value: Any) -> Variable:
        return self.b.broadcast_to(self.tensor(value), self.shape)

    def section(self, x: Variable, axis: int, start: int | Size, length: int | Size) -> Variable:
        """Unlike a slice it is never clamped: it has this length, or the call fails."""
        if start == 0 and length == x.shape[axis]:
            return x
        return self.b.split(x, [start, length, x.shape[axis] - start - length], axis)[1]

    def with_shape(self, x: Variable, shape: Sequence[int | Size]) -> Variable:
        """x, known by sizes that PyTorch has proved equal to its own."""
        require(len(shape) == len(x.shape), "its rank would differ")
        for axis, size in enumerate(shape):
            if x.shape[axis] != size:
                x = self.b.split(x, [size, 0], axis)[0]
        return x


def require(holds: Any, reason: str) -> None:
    if not holds:
        raise Unsupported(reason)


def name_of(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")
