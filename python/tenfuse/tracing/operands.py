"""Turns whatever NumPy takes as an operand, a shape or an axis into what the builder takes."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from tenfuse._core import Error, Size, Variable
from tenfuse.tracing import chains, dispatch
from tenfuse.tracing.array import Array
from tenfuse.tracing.number import Number
from tenfuse.tracing.trace import builder, current

Sizes = Sequence[int | Size]
END = 2**63 - 1  # A slice's bound past every size.


def holds_traced(value: object) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return any(map(holds_traced, value))
    return isinstance(value, Array | Number)


def is_float(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "f" or dtype.name == "bfloat16"


def weak_type(value: Any) -> type | None:
    """int or float, if the value promotes as those do."""
    if isinstance(value, Array):
        return value.__class__ if value.is_weak and value.dtype.kind != "b" else None
    kind = type(value.value if isinstance(value, Number) else value)
    return kind if kind in (int, float) else None


def operand(value: Any) -> Any:
    """Something with a dtype, or a weak number."""
    if weak_type(value) or isinstance(value, Array):
        return value
    return as_array(value)


def result_type(*values: Any) -> np.dtype[Any]:
    kinds = [(weak_type(each), each) for each in map(operand, values)]
    return np.result_type(*[weak(0) if weak else each.dtype for weak, each in kinds])


def as_array(value: Any) -> Array:
    """As np.asarray, but that a scalar stays one."""
    if isinstance(value, Array):
        return Array(value.variable, scalar=True) if value.is_weak else value
    if isinstance(value, Number):
        return Array(variable(value, np.asarray(value.value).dtype), scalar=True)
    if holds_traced(value):
        stacked: Array = dispatch.TRANSLATIONS[np.stack](value)
        return stacked
    if isinstance(value, np.ma.MaskedArray | np.matrix):
        raise Error(f"jit does not support {type(value).__name__}")
    return Array(builder().constant(np.asarray(value)), scalar=np.isscalar(value))


def variable(value: Any, dtype: np.dtype[Any] | None = None) -> Variable:
    trace = current()
    return trace.chains.finished(_unfinished(value, dtype), trace.body)


def pointwise(
    loop: chains.Loop, values: Sequence[Any], dtypes: Sequence[np.dtype[Any]]
) -> Variable:
    """`loop(builder, *variables)`, with each value in its dtype."""
    return current().chains.apply(loop, list(map(_unfinished, values, dtypes)))


def _unfinished(value: Any, dtype: np.dtype[Any] | None) -> Variable:
    if dtype is not None and isinstance(value, Number):
        result = _number_variable(value, dtype)
    elif dtype is not None and weak_type(value) and not isinstance(value, Array):
        result = builder().constant(np.asarray(value, dtype))
    else:
        result = as_array(value).unfinished
    if dtype is None or dtype == result.dtype:
        return result
    return current().chains.apply(lambda b, x: b.cast(x, dtype.name), [result])


def fits(value: Any, dtype: np.dtype[Any]) -> bool:
    limits = np.iinfo(dtype)
    return bool((limits.min <= value) & (value <= limits.max))


def _number_variable(number: Number, dtype: np.dtype[Any]) -> Variable:
    trace = current()
    number.trace.require_active()
    is_int = type(number.value) is int
    always_fits = number.as_size is not None and dtype == np.int64
    if is_int and dtype.kind in "iu" and not always_fits and not fits(number, dtype):
        raise OverflowError(f"Python integer {number.value} out of bounds for {dtype}")
    if number.as_size is not None:
        return trace.builder.cast(number.as_size, "int64")
    source = number.name
    if is_int and (is_float(dtype) or dtype in (np.uint64, np.bool_)):
        # A Python int need not fit in int64.
        source = trace.host.call(float if is_float(dtype) else dtype.type, source)
    source, value = trace.host.assign(source)
    return trace.input(source, "number", np.asarray(value).dtype.name, [])


def size(value: Any) -> int | Size:
    if isinstance(value, Array | Number) and value.as_size is not None:
        return value.as_size
    return operator.index(value)


def listed(value: Any) -> list[Any]:
    is_sequence = isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0
    return list(value) if is_sequence else [value]


def sizes(shape: Any) -> list[int | Size]:
    return [size(each) for each in listed(shape)]


def axis_of(axis: Any, rank: int) -> int:
    index = operator.index(axis)
    if not -rank <= index < rank:
        raise Error(f"axis {index} is out of bounds for an array of dimension {rank}")
    return index % rank


def axes_of(axes: Any, rank: int) -> list[int]:
    """None means all."""
    return list(range(rank)) if axes is None else [axis_of(each, rank) for each in listed(axes)]


def broadcast(x: Variable, shape: Sizes) -> Variable:
    """As in an assignment, which also drops leading axes of size 1."""
    if (extra := len(x.shape) - len(shape)) > 0:
        x = builder().squeeze(x, range(extra))
    return chains.broadcast(builder(), x, shape)


def with_shape(x: Variable, shape: Sizes) -> Variable:
    """x, in a call that fails unless x has this shape."""
    if x.shape == tuple(shape):
        return x
    blank = builder().fill_constant(shape, 0, dtype=x.dtype)
    return builder().slice_assign(blank, x, [0], [0], [END])


def flattened(x: Variable) -> Variable:
    return builder().flatten(x)
