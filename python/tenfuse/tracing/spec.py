"""The sizes that the user declares for array arguments."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

from tenfuse._core import Error

Shape = Sequence[int | str | None]
Spec = Shape | Sequence[Shape | None] | Mapping[str, Shape]


class InputSpec:
    """Hands the shapes out to the arrays of one trace."""

    def __init__(self, spec: Spec | None) -> None:
        self._named: dict[str, Any] = {}
        self._in_order: list[Any] = []
        if isinstance(spec, Mapping):
            self._named = dict(spec)
        elif isinstance(spec, list | tuple):
            is_nested = any(isinstance(each, list | tuple) for each in spec)
            self._in_order = list(spec) if is_nested or not spec else [spec]
        elif spec is not None:
            raise Error(
                f"jit: input_spec must be a shape, a list of shapes or a dict, got {spec!r}"
            )
        for shape in (*self._named.values(), *self._in_order):
            if shape is not None and not (
                isinstance(shape, list | tuple) and all(map(_is_size, shape))
            ):
                raise Error(f"jit: a shape in input_spec lists ints, names and None, got {shape!r}")

    def shape_of(self, label: str, rank: int) -> list[int | str | None]:
        shape = self._in_order.pop(0) if self._in_order else self._named.pop(label, None)
        if shape is None:
            return [None] * rank
        if len(shape) != rank:
            raise Error(f"input '{label}' must have shape {list(shape)}, got rank {rank}")
        return [None if size == -1 else size for size in shape]

    def require_used(self) -> None:
        if unused := self._in_order or self._named:
            raise Error(f"input_spec has {unused} left over after the array arguments")


def _is_size(size: object) -> bool:
    if isinstance(size, str):
        return size.isidentifier()
    return size is None or (isinstance(size, numbers.Integral) and int(size) >= -1)
