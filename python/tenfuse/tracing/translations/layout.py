"""Functions that move elements. Where NumPy returns a view, so do these."""

import functools
import itertools
import operator
from typing import Any

import numpy as np

from tenfuse._core import Error, Variable
from tenfuse.tracing.array import Array, View
from tenfuse.tracing.dispatch import translates
from tenfuse.tracing.number import fixed
from tenfuse.tracing.operands import (
    Sizes,
    as_array,
    axes_of,
    axis_of,
    broadcast,
    is_float,
    listed,
    result_type,
    size,
    sizes,
    variable,
    with_shape,
)
from tenfuse.tracing.trace import builder, current
from tenfuse.tracing.translations.ordering import along

_PAD_MODES = {"constant": "constant", "reflect": "reflect", "edge": "replicate", "wrap": "circular"}


def _reshaped(x: Variable, shape: Sizes) -> Variable:
    b = builder()
    if 0 not in shape:
        return b.reshape(x, shape)
    # To reshape, a size of 0 means the input's.
    return broadcast(b.reduce_sum(with_shape(b.flatten(x), [0])), shape)


@translates(np.reshape)
def _reshape(a: Any, shape: Any, order: str = "C") -> Array:
    if order != "C":
        raise Error(f"jit supports only the order 'C', got {order!r}")
    new = sizes(shape)
    return Array(
        View(
            as_array(a),
            lambda base: _reshaped(base, new),
            lambda base, value: _reshaped(value, base.shape),
            needs_contiguous_base=True,
        )
    )


@translates(np.ravel)
def _ravel(a: Any, order: str = "C") -> Array:
    return _reshape(a, -1, order)


@translates(np.transpose)
def _transpose(a: Any, axes: Any = None) -> Array:
    b, x = builder(), as_array(a)
    if x.is_scalar:
        return x
    order = axes_of(axes, x.ndim)[:: -1 if axes is None else 1]
    inverse = np.argsort(order).tolist()
    current().has_reordered_axes = True
    return Array(
        View(x, lambda base: b.transpose(base, order), lambda _, v: b.transpose(v, inverse))
    )


@translates(np.swapaxes)
def _swap_axes(a: Any, axis1: Any, axis2: Any) -> Array:
    x = as_array(a)
    order = list(range(x.ndim))
    i, j = axes_of((axis1, axis2), x.ndim)
    order[i], order[j] = j, i
    return _transpose(x, order)


@translates(np.moveaxis)
def _move_axes(a: Any, source: Any, destination: Any) -> Array:
    x = as_array(a)
    moved = dict(zip(axes_of(destination, x.ndim), axes_of(source, x.ndim), strict=True))
    others = (axis for axis in range(x.ndim) if axis not in moved.values())
    return _transpose(x, [moved[i] if i in moved else next(others) for i in range(x.ndim)])


@translates(np.expand_dims)
def expand_dims(a: Any, axis: Any) -> Array:
    b, x = builder(), as_array(a)
    axes = axes_of(axis, x.ndim + len(listed(axis)))
    if not axes:
        return x
    return Array(View(x, lambda base: b.expand_dims(base, axes), lambda _, v: b.squeeze(v, axes)))


@translates(np.squeeze)
def _squeeze(a: Any, axis: Any = None) -> Array:
    b, x = builder(), as_array(a)
    axes = axes_of([i for i, n in enumerate(x.shape) if n == 1] if axis is None else axis, x.ndim)
    if not axes:
        return x
    return Array(View(x, lambda base: b.squeeze(base, axes), lambda _, v: b.expand_dims(v, axes)))


@translates(np.atleast_1d)
def _at_least(a: Any, *, rank: int = 1) -> Array:
    x = as_array(a)
    return expand_dims(x, range(rank - x.ndim))


translates(np.atleast_2d)(functools.partial(_at_least, rank=2))


@translates(np.flip)
def _flip(m: Any, axis: Any = None) -> Any:
    x = as_array(m)
    axes = axes_of(axis, x.ndim)
    return x[tuple(slice(None, None, -1 if i in axes else 1) for i in range(x.ndim))]


translates(np.flipud)(functools.partial(_flip, axis=0))
translates(np.fliplr)(functools.partial(_flip, axis=1))


@translates(np.broadcast_to)
def _broadcast_to(array: Any, shape: Any) -> Array:
    x, new = as_array(array), sizes(shape)
    if x.ndim > len(new):
        raise Error(f"cannot broadcast {x.ndim} axes to {len(new)}")
    return Array(View(x, lambda base: broadcast(base, new), None))


@translates(np.broadcast_arrays)
def broadcast_arrays(*args: Any) -> tuple[Array, ...]:
    arrays: list[Any] = list(map(as_array, args))
    shape = functools.reduce(np.logical_or, arrays).shape
    return tuple(_broadcast_to(each, shape) for each in arrays)


def _alike(arrays: Any) -> list[Variable]:
    parts = list(map(as_array, arrays))
    dtype = result_type(*parts)
    return [variable(each, dtype) for each in parts]


@translates(np.concatenate)
def _concatenate(arrays: Any, axis: Any = 0) -> Array:
    parts = _alike([_ravel(each) for each in arrays] if axis is None else arrays)
    return Array(builder().concat(parts, 0 if axis is None else operator.index(axis)))


@translates(np.stack)
def _stack(arrays: Any, axis: Any = 0) -> Array:
    return Array(builder().stack(_alike(arrays), operator.index(axis)))


@translates(np.vstack)
def _vstack(tup: Any) -> Array:
    return _concatenate([_at_least(each, rank=2) for each in tup])


@translates(np.hstack)
def _hstack(tup: Any) -> Array:
    parts = list(map(_at_least, tup))
    return _concatenate(parts, min(parts[0].ndim - 1, 1))


@translates(np.column_stack)
def _column_stack(tup: Any) -> Array:
    parts = map(_at_least, tup)
    return _concatenate([each[:, None] if each.ndim == 1 else each for each in parts], 1)


@translates(np.append)
def _append(arr: Any, values: Any, axis: Any = None) -> Array:
    return _concatenate([arr, values], axis)


def _cut(x: Array, axis: int, start: Any, stop: Any) -> Any:
    return x[(*[slice(None)] * axis, slice(start, stop))]


@translates(np.split)
def _split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> list[Any]:
    x, cuts = as_array(ary), indices_or_sections
    axis = axis_of(axis, x.ndim)
    if np.ndim(cuts) == 0:
        count = operator.index(cuts)
        part = x.shape[axis] // count
        if x.shape[axis] % count:
            raise ValueError("array split does not result in an equal division")
        cuts = [part * i for i in range(1, count)]
    return [_cut(x, axis, *pair) for pair in itertools.pairwise([0, *cuts, None])]


@translates(np.diff)
def _difference(a: Any, n: Any = 1, axis: Any = -1) -> Any:
    x = as_array(a)
    axis = axis_of(axis, x.ndim)
    subtract = np.not_equal if x.dtype == np.bool_ else np.subtract
    for _ in range(n):
        x = subtract(_cut(x, axis, 1, None), _cut(x, axis, None, -1))
    return x


@translates(np.gradient)
def _gradient(f: Any, *spacings: Any, axis: Any = None) -> Any:
    x: Any = as_array(f)
    x = x if is_float(x.dtype) else x.astype(float)
    axes = axes_of(axis, x.ndim)
    if any(map(np.ndim, spacings)):
        raise Error("jit supports gradient only with even spacings")
    steps = spacings if len(spacings) > 1 else (spacings or (1.0,)) * len(axes)
    slopes = []
    for each, step in zip(axes, steps, strict=True):
        line: Any = np.moveaxis(x, each, 0)
        slope: Any = np.empty_like(line)
        slope[1:-1] = (line[2:] - line[:-2]) / (2.0 * step)
        slope[0], slope[-1] = (line[1] - line[0]) / step, (line[-1] - line[-2]) / step
        slopes.append(np.moveaxis(slope, 0, each))
    return tuple(slopes) if len(slopes) > 1 else slopes[0]


@translates(np.roll)
def _roll(a: Any, shift: Any, axis: Any = None) -> Any:
    b, x = builder(), as_array(a)
    if axis is None:
        return np.copy(_reshape(_roll(_ravel(x), shift, 0), x.shape))
    result = x.variable
    for places, each in np.broadcast(list(map(fixed, listed(shift))), axes_of(axis, x.ndim)):
        length: Any = result.shape[each]
        at_least_one = length + b.arange(length, 1, 1, "int64").shape[0]
        cut = -int(places) % at_least_one
        parts = [b.slice(result, [each], [cut], [length]), b.slice(result, [each], [0], [cut])]
        result = with_shape(b.concat(parts, each), result.shape)
    return Array(result)


@translates(np.repeat)
def _repeat(a: Any, repeats: Any, axis: Any = None) -> Array:
    if np.ndim(repeats) > 0:
        raise Error("jit supports repeat only with one count for all elements")
    x, axis = along(a, axis)
    return Array(builder().repeat(x, size(repeats), axis))


@translates(np.tile)
def _tile(A: Any, reps: Any) -> Array:
    return Array(builder().tile(variable(A), sizes(reps)))


@translates(np.pad)
def _pad(array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = 0) -> Array:
    x = as_array(array)
    if mode not in _PAD_MODES or np.ndim(constant_values) > 0:
        raise Error(f"jit supports pad only with one constant, and the modes {list(_PAD_MODES)}")
    widths = np.broadcast_to(np.asarray(pad_width), (x.ndim, 2)).ravel().tolist()
    value = np.asarray(constant_values).astype(x.dtype).item()
    return Array(builder().pad(x.variable, widths, _PAD_MODES[mode], value))


@translates(np.tril)
def _lower(m: Any, k: Any = 0) -> Array:
    return Array(builder().tril(variable(m), size(k)))


@translates(np.triu)
def _upper(m: Any, k: Any = 0) -> Array:
    return Array(builder().triu(variable(m), size(k)))


@translates(np.diagonal)
def _diagonal(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Array:
    b, shift = builder(), operator.index(offset)
    corner = _move_axes(a, (axis1, axis2), (-2, -1))[..., max(-shift, 0) :, max(shift, 0) :]
    length = corner[..., : corner.shape[-2]].variable.shape[-1]

    def read(base: Variable) -> Variable:
        places = Array(b.arange(0, length, 1, "int64"))
        return variable(Array(base)[..., places, places])

    return Array(View(corner, read, None))


@translates(np.diag)
def _diag(v: Any) -> Any:
    x = as_array(v)
    if x.ndim != 1:
        return _diagonal(x)
    places = Array(builder().arange(0, x.variable.shape[0], 1, "int64"))
    return np.where(places[:, None] == places, x, x.dtype.type(0))
