"""Reductions and scans. NumPy itself says which dtype each gives."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tenfuse._core import Error, NetBuilder, Variable
from tenfuse.tracing.array import Array, size_value
from tenfuse.tracing.dispatch import translates
from tenfuse.tracing.operands import as_array, axes_of, axis_of, flattened, is_float, variable
from tenfuse.tracing.trace import builder

B = NetBuilder


def _dtype_of(function: Callable[..., Any], x: Array, dtype: Any = None) -> np.dtype[Any]:
    options = {} if dtype is None else {"dtype": dtype}
    example: np.generic = function(np.ones(2, x.dtype), **options)
    return example.dtype


def _reduced(
    method: Callable[..., Variable], x: Array, dtype: np.dtype[Any], axis: Any, keepdims: Any
) -> Array:
    result = variable(x, dtype)
    if axes := axes_of(axis, x.ndim):  # To the builder, no axes means all of them.
        result = method(builder(), result, axes, bool(keepdims))
    return Array(result, scalar=True)


def _count(x: Array, axis: Any) -> Any:
    return size_value(math.prod(x.variable.shape[each] for each in axes_of(axis, x.ndim)))


def _translate_total(function: Any, method: Any, combine: np.ufunc) -> None:
    @translates(function)
    def total(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        *,
        keepdims: Any = False,
        initial: Any = None,
        where: Any = True,
    ) -> Any:
        x = as_array(a)
        wide = _dtype_of(function, x, dtype)
        if where is not True:
            x = as_array(np.where(where, x, x.dtype.type(combine.identity)))
        result = _reduced(method, x, wide, axis, keepdims)
        return result if initial is None else combine(result, Array(variable(initial, wide)))


def _translate_extreme(functions: tuple[Any, ...], method: Any, dtype: type | None = None) -> None:
    @translates(*functions)
    def extreme(a: Any, axis: Any = None, *, keepdims: Any = False) -> Array:
        x = as_array(a)
        return _reduced(method, x, np.dtype(dtype or x.dtype), axis, keepdims)


def _translate_place(function: Any, method: Any) -> None:
    @translates(function)
    def place(a: Any, axis: Any = None, *, keepdims: Any = False) -> Array:
        b, x = builder(), as_array(a)
        if axis is not None:
            return Array(method(b, x.variable, operator.index(axis), bool(keepdims)), scalar=True)
        found = method(b, flattened(x.variable), 0)
        return Array(b.reshape(found, [1] * x.ndim) if keepdims else found, scalar=True)


def _translate_scan(function: Any, method: Any) -> None:
    @translates(function)
    def scan(a: Any, axis: Any = None, dtype: Any = None) -> Array:
        x = as_array(a)
        terms = variable(x, _dtype_of(function, x, dtype))
        if axis is None or x.ndim == 0:
            terms = flattened(terms)
        return Array(
            method(builder(), terms, axis_of(0 if axis is None else axis, len(terms.shape)))
        )


_translate_total(np.sum, B.reduce_sum, np.add)
_translate_total(np.prod, B.reduce_prod, np.multiply)
_translate_extreme((np.max, np.amax), B.reduce_max)
_translate_extreme((np.min, np.amin), B.reduce_min)
_translate_extreme((np.all,), B.reduce_all, bool)
_translate_extreme((np.any,), B.reduce_any, bool)
_translate_place(np.argmax, B.argmax)
_translate_place(np.argmin, B.argmin)
_translate_scan(np.cumsum, B.cumsum)
_translate_scan(np.cumprod, B.cumprod)


@translates(np.mean)
def _mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False) -> Array:
    x = as_array(a)
    return _reduced(B.reduce_mean, x, _dtype_of(np.mean, x, dtype), axis, keepdims)


@translates(np.var)
def _variance(
    a: Any, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: Any = False
) -> Any:
    given = as_array(a)
    result = _dtype_of(np.var, given, dtype)
    x = Array(variable(given, np.promote_types(result, np.float32)))
    squares = np.square(x - _mean(x, axis, keepdims=True))
    freedom = Array(variable(_count(x, axis) - ddof, x.dtype))
    return (np.sum(squares, axis, keepdims=keepdims) / np.maximum(freedom, 0)).astype(result)


@translates(np.std)
def _deviation(
    a: Any, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: Any = False
) -> Any:
    return np.sqrt(_variance(a, axis, dtype, ddof=ddof, keepdims=keepdims))


@translates(np.average)
def _average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: Any = False) -> Any:
    x = as_array(a)
    if weights is None:
        return _mean(x, axis, keepdims=keepdims)
    w: Any = as_array(weights)
    if w.ndim != x.ndim:
        if w.ndim != 1 or axis is None:
            raise Error("average: weights must have the array's shape, or lie along one axis")
        w = w[(..., *[None] * (x.ndim - 1 - axis_of(axis, x.ndim)))]
    w = w.astype(np.result_type(x.dtype, w.dtype, *([] if is_float(x.dtype) else [float])))
    total = np.sum(np.broadcast_to(w, x.shape), axis, keepdims=keepdims)
    return np.sum(x * w, axis, keepdims=keepdims) / total


@translates(np.ptp)
def _range(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    x = as_array(a)
    return np.max(x, axis, keepdims=keepdims) - np.min(x, axis, keepdims=keepdims)


@translates(np.count_nonzero)
def _count_nonzero(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return np.sum(as_array(a).astype(bool), axis, keepdims=keepdims)


@translates(np.nansum)
def _sum_without_nan(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False) -> Any:
    x = as_array(a)
    return np.sum(x, axis, dtype, keepdims=keepdims, where=~np.isnan(x))


@translates(np.nanmean)
def _mean_without_nan(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    x = as_array(a)
    count = _count_nonzero(~np.isnan(x), axis, keepdims=keepdims)
    return (_sum_without_nan(x, axis, keepdims=keepdims) / count).astype(_dtype_of(np.mean, x))


def _translate_without_nan(function: Any, extreme: Any, filler: float) -> None:
    @translates(function)
    def without_nan(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
        x = as_array(a)
        if not is_float(x.dtype):
            return extreme(x, axis, keepdims=keepdims)
        found = extreme(np.where(np.isnan(x), filler, x), axis, keepdims=keepdims)
        return np.where(np.all(np.isnan(x), axis, keepdims=keepdims), np.nan, found)[()]


_translate_without_nan(np.nanmax, np.max, -np.inf)
_translate_without_nan(np.nanmin, np.min, np.inf)


@translates(np.linalg.norm)
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    array = as_array(x)
    magnitudes = np.abs(array if is_float(array.dtype) else array.astype(float))
    rank = len(axes_of(axis, array.ndim))
    if ord is None or (ord, rank) in ((2, 1), ("fro", 2)):
        return np.sqrt(np.sum(np.square(magnitudes), axis, keepdims=keepdims))
    if rank != 1 or isinstance(ord, str):
        raise Error(f"jit does not support norm with ord={ord} over {rank} axes")
    if ord in (np.inf, -np.inf):
        return (np.max if ord > 0 else np.min)(magnitudes, axis, keepdims=keepdims)
    if ord == 0:
        return _count_nonzero(magnitudes, axis, keepdims=keepdims).astype(magnitudes.dtype)
    return np.sum(magnitudes**ord, axis, keepdims=keepdims) ** (1 / ord)


@translates(np.trace)
def _trace(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Any:
    return np.sum(np.diagonal(a, offset, axis1, axis2), -1)
