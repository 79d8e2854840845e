"""Functions of each element that are not ufuncs."""

import operator
from typing import Any

import numpy as np

from tenfuse._core import Error, NetBuilder
from tenfuse.tracing.array import Array
from tenfuse.tracing.dispatch import translates
from tenfuse.tracing.number import fixed
from tenfuse.tracing.operands import (
    as_array,
    broadcast,
    fits,
    is_float,
    operand,
    pointwise,
    result_type,
    variable,
    weak_type,
)
from tenfuse.tracing.trace import builder


@translates(np.where)
def _where(condition: Any, *choices: Any) -> Any:
    if not choices:
        return np.nonzero(as_array(condition))
    dtype = result_type(*choices)
    dtypes = [np.dtype(bool), dtype, dtype]
    return Array(pointwise(NetBuilder.select, [condition, *choices], dtypes))


@translates(np.select)
def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Array:
    result = Array(variable(default, result_type(default, *choicelist)))
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        result = _where(condition, choice, result)
    return result


@translates(np.ndarray.astype, "astype")
def astype(x: Any, dtype: Any, *, copy: bool = True) -> Array:
    array = as_array(x)
    if array.dtype == dtype and not copy:
        return array
    via = target = np.dtype(dtype)
    if is_float(array.dtype) and target.kind in "iu" and target.itemsize < 8:
        # NumPy wraps a float that a narrow integer cannot hold, where the builder saturates.
        via = np.dtype(np.int64 if target == np.uint32 else np.int32)
    result = pointwise(lambda b, x: b.cast(x, target.name), [array], [via])
    return Array(result, scalar=array.is_scalar)


@translates(np.copyto)
def _copy_to(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    if not isinstance(dst, Array):
        raise Error("cannot write a traced value into an array that is not traced")
    dtype = result_type(dst, src) if weak_type(src) else result_type(src)
    if not np.can_cast(dtype, dst.dtype, casting):
        raise TypeError(f"Cannot cast from {dtype} to {dst.dtype} with casting rule {casting!r}")
    value = astype(Array(variable(src, dtype)), dst.dtype, copy=False)
    if where is not True:
        value = _where(where, value, dst)
    dst.store(broadcast(value.variable, dst.variable.shape))


@translates(np.clip)
def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    result: Any = as_array(a)
    low, high = a_min if min is None else min, a_max if max is None else max
    dtype = result_type(result, *[each for each in (low, high) if each is not None])
    result = astype(result, dtype)
    for limit, bound, sign in ((np.maximum, low, -1), (np.minimum, high, 1)):
        is_python_int = weak_type(bound) is int and not isinstance(bound, Array)
        if is_python_int and dtype.kind in "iu" and not fits(bound, dtype) and bound * sign > 0:
            continue  # NumPy ignores a bound that no element can pass.
        if bound is not None:
            result = limit(result, bound)
    return result


@translates(np.round, np.around)
def _round(a: Any, decimals: Any = 0) -> Any:
    x, places = as_array(a), operator.index(decimals)
    if x.dtype.kind in "iu" and places >= 0:
        return Array(x.variable, scalar=True)
    scale = 10.0 ** abs(places)
    result = np.rint(x * scale) / scale if places > 0 else np.rint(x / scale) * scale
    return np.rint(x) if places == 0 else astype(result, x.dtype)


@translates(np.nan_to_num)
def _nan_to_num(x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Array:
    array = as_array(x)
    result = array.variable
    if array.dtype.kind == "f":
        b, largest, given = builder(), np.finfo(array.dtype).max, result
        for found, value in (
            (b.is_nan(given), nan),
            (b.equal(given, np.inf), largest if posinf is None else posinf),
            (b.equal(given, -np.inf), -largest if neginf is None else neginf),
        ):
            result = b.select(found, variable(value, array.dtype), result)
    return Array(result, scalar=True)


@translates(np.isclose)
def _is_close(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> Array:
    dtype = result_type(a, b, 1.0)
    x, y = variable(a, dtype), variable(b, dtype)
    return Array(builder().isclose(x, y, fixed(rtol), fixed(atol), bool(equal_nan)), scalar=True)


@translates(np.allclose)
def _all_close(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> Any:
    return np.all(_is_close(a, b, rtol, atol, equal_nan)).item()


@translates(np.polyval)
def _polynomial(p: Any, x: Any) -> Any:
    point = as_array(x)
    result: Any = np.zeros_like(point)
    for coefficient in as_array(p):
        result = result * point + coefficient
    return result


@translates(np.real)
def _real(val: Any) -> Any:
    return operand(val)
