"""New arrays, and questions about an array's type."""

import operator
from typing import Any

import numpy as np

from tenfuse._core import Error
from tenfuse.tracing.array import Array, View
from tenfuse.tracing.dispatch import translates
from tenfuse.tracing.number import Number, fixed
from tenfuse.tracing.operands import (
    as_array,
    broadcast,
    holds_traced,
    result_type,
    size,
    sizes,
    variable,
    weak_type,
)
from tenfuse.tracing.trace import builder, current


@translates(np.full)
def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Array:
    element = variable(fill_value, None if dtype is None else np.dtype(dtype))
    return Array(broadcast(element, sizes(shape)))


@translates(np.zeros, np.empty)
def _zeros(shape: Any, dtype: Any = float) -> Array:
    return _full(shape, 0, np.dtype(dtype))


@translates(np.ones)
def _ones(shape: Any, dtype: Any = float) -> Array:
    return _full(shape, 1, np.dtype(dtype))


@translates(np.full_like)
def _full_like(a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Array:
    like = as_array(a)
    shape = like.shape if shape is None else shape
    return _full(shape, fill_value, like.dtype if dtype is None else dtype)


@translates(np.zeros_like, np.empty_like)
def _zeros_like(a: Any, dtype: Any = None, *, shape: Any = None) -> Array:
    return _full_like(a, 0, dtype, shape=shape)


@translates(np.ones_like)
def _ones_like(a: Any, dtype: Any = None, *, shape: Any = None) -> Array:
    return _full_like(a, 1, dtype, shape=shape)


@translates(np.array)
def _array(object: Any, dtype: Any = None, *, copy: Any = True) -> Array:
    if not holds_traced(object):
        return as_array(np.array(object, dtype))
    x = as_array(object)
    if dtype is not None:
        x = x.astype(dtype, copy=False)
    return Array(x.variable) if copy or x.is_scalar else x


@translates(np.asarray, np.asanyarray)
def _asarray(a: Any, dtype: Any = None) -> Array:
    return _array(a, dtype, copy=False)


@translates(np.ascontiguousarray)
def _contiguous(a: Any, dtype: Any = None) -> Array:
    x = as_array(np.atleast_1d(_asarray(a, dtype)))
    return Array(View(x, lambda base: base, lambda _, new: new, needs_contiguous_base=True))


@translates(np.copy)
def _copy(a: Any, order: Any = "K") -> Array:
    current().has_reordered_axes |= order == "F"
    return Array(variable(a))


@translates(np.arange)
def _arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Array:
    bounds = (0, start, step) if stop is None else (start, stop, step)
    if any(weak_type(each) is not int for each in bounds):
        return as_array(np.arange(*map(fixed, bounds), dtype=dtype))
    first, end = size(bounds[0]), size(bounds[1])
    name = np.dtype(np.int64 if dtype is None else dtype).name
    return Array(builder().arange(first, end, operator.index(step), name))


@translates(np.linspace)
def _linspace(
    start: Any, stop: Any, num: Any = 50, endpoint: Any = True, *, dtype: Any = None
) -> Any:
    if not holds_traced([start, stop, num]):
        return as_array(np.linspace(start, stop, num, bool(endpoint), dtype=dtype))
    real = result_type(start, stop, 1.0)
    first, last = (Array(variable(each, real)) for each in (start, stop))
    if first.ndim or last.ndim or np.dtype(dtype).kind != "f":
        raise Error("jit supports linspace only between scalars, and of floats")
    places = _arange(num, dtype=real)
    steps = np.maximum(Array(variable(num - 1 if endpoint else num, real)), 1)
    points = places * ((last - first) / steps) + first
    return np.where(places == steps, last, points).astype(real if dtype is None else dtype)


@translates(np.eye)
def _eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Any:
    return (_arange(N)[:, None] + k == _arange(N if M is None else M)).astype(dtype)


@translates(np.identity)
def _identity(n: Any, dtype: Any = float) -> Any:
    return _eye(n, dtype=dtype)


@translates(np.meshgrid)
def _meshgrid(*xi: Any, indexing: str = "xy", sparse: bool = False) -> tuple[Any, ...]:
    axes = list(range(len(xi)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    lines: list[Any] = [
        np.ravel(as_array(x))[tuple(slice(None) if i == axis else None for i in range(len(xi)))]
        for x, axis in zip(xi, axes, strict=True)
    ]
    return tuple(map(_copy, lines if sparse else np.broadcast_arrays(*lines)))


@translates(np.shape)
def _shape(a: Any) -> tuple[Any, ...]:
    return () if isinstance(a, Number) else as_array(a).shape


@translates(np.ndim)
def _ndim(a: Any) -> int:
    return len(_shape(a))


@translates(np.size)
def _size(a: Any, axis: Any = None) -> Any:
    return as_array(a).size if axis is None else _shape(a)[axis]


@translates(np.result_type)
def _result_type(*given: Any) -> np.dtype[Any]:
    return np.result_type(
        *[
            (weak_type(each) or result_type(each).type)(0) if holds_traced(each) else each
            for each in given
        ]
    )


@translates(np.iscomplexobj)
def _is_complex(x: Any) -> bool:
    return False
