"""NumPy chooses the dtypes of a ufunc's loop, and the builder supplies the loop."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from tenfuse._core import Error, NetBuilder, Variable
from tenfuse.tracing.array import Array
from tenfuse.tracing.chains import Loop
from tenfuse.tracing.dispatch import TRANSLATIONS, call, translates
from tenfuse.tracing.operands import fits, is_float, operand, pointwise, variable, weak_type
from tenfuse.tracing.trace import builder

B = NetBuilder

_COMPARISONS: dict[str, Loop] = {
    "equal": B.equal,
    "not_equal": B.not_equal,
    "less": B.less_than,
    "less_equal": B.less_equal,
    "greater": B.greater_than,
    "greater_equal": B.greater_equal,
}
# Those that Python's operators call, under which Python's numbers stay Python's.
_ARITHMETIC = [
    "add", "subtract", "multiply", "divide", "floor_divide", "remainder", "power", "negative",
    "positive", "absolute", "invert", "left_shift", "right_shift",
]  # fmt: skip
_OPERATORS = [*_ARITHMETIC, *_COMPARISONS, "bitwise_and", "bitwise_or", "bitwise_xor"]
_SAME_NAME = [
    "add", "subtract", "multiply", "divide", "floor_divide", "remainder", "negative", "sign",
    "sqrt", "cbrt", "exp", "expm1", "log", "log1p", "log2", "log10", "sin", "cos", "tan", "sinh",
    "cosh", "tanh", "floor", "ceil", "trunc", "isnan", "isinf", "isfinite", "logical_not",
    "logical_and", "logical_or", "logical_xor", "bitwise_and", "bitwise_or", "bitwise_xor",
    "left_shift", "right_shift", "erf",
]  # fmt: skip
_INVERTED = ["sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2"]
_REDUCTIONS = {
    "add": np.sum,
    "multiply": np.prod,
    "maximum": np.max,
    "minimum": np.min,
    "logical_and": np.all,
    "logical_or": np.any,
}
_SCANS = {"add": np.cumsum, "multiply": np.cumprod}


def _by_nonzero(divide: Loop) -> Loop:
    """An integer over zero is zero in NumPy, which `np.where(y != 0, x // y, 0)` relies on."""

    def loop(b: B, x: Variable, y: Variable) -> Variable:
        if is_float(np.dtype(x.dtype)):
            return divide(b, x, y)
        is_zero = b.equal(y, 0)
        return b.select(is_zero, 0, divide(b, x, b.select(is_zero, 1, y)))

    return loop


def _sign_bit(b: B, x: Variable) -> Variable:
    return b.less_than(b.bitcast_convert(x, f"int{8 * np.dtype(x.dtype).itemsize}"), 0)


def _copy_sign(b: B, x: Variable, y: Variable) -> Variable:
    return b.select(_sign_bit(b, y), -abs(x), abs(x))


def _fmod(b: B, x: Variable, y: Variable) -> Variable:
    if is_float(np.dtype(x.dtype)):
        return _copy_sign(b, abs(x) % abs(y), x)
    return x - b.divide(x, y) * y


def _hypot(b: B, x: Variable, y: Variable) -> Variable:
    large, small = b.max(abs(x), abs(y)), b.min(abs(x), abs(y))
    ratio = b.select(b.equal(large, 0), 0, small / large)
    return b.select(b.is_inf(x) | b.is_inf(y), math.inf, large * b.sqrt(ratio * ratio + 1))


def _log_add_exp(b: B, x: Variable, y: Variable) -> Variable:
    return b.max(x, y) + b.log1p(b.exp(b.select(b.equal(x, y), 0, -abs(x - y))))


def _ignoring_nan(choose: Loop) -> Loop:
    return lambda b, x, y: b.select(b.is_nan(x), y, b.select(b.is_nan(y), x, choose(b, x, y)))


def _erfc(b: B, x: Variable) -> Variable:
    """1 - erf cancels in the tail, where Laplace's continued fraction converges instead."""
    wide = b.cast(x, "float64")
    tail = b.min(wide, 30.0)
    square = tail * tail
    numerator, denominator = b.constant(1.0), square + 60.5
    for k in range(30, 0, -1):
        numerator, denominator = (
            denominator,
            (square + (2 * k - 1.5)) * denominator - k * (k - 0.5) * numerator,
        )
    fraction = tail * b.exp(-square) * numerator / (denominator * math.sqrt(math.pi))
    return b.cast(b.select(wide > 2.0, fraction, 1 - b.erf(wide)), x.dtype)


_LOOPS: dict[str, Loop] = {
    **{name: getattr(B, name) for name in _SAME_NAME},
    **{f"arc{name}": getattr(B, f"a{name}") for name in _INVERTED},
    **_COMPARISONS,
    "absolute": B.abs,
    "fabs": B.abs,
    "positive": B.identity,
    "conjugate": B.identity,
    "invert": B.bitwise_not,
    "rint": B.round,
    "maximum": B.max,
    "minimum": B.min,
    "fmax": _ignoring_nan(B.max),
    "fmin": _ignoring_nan(B.min),
    "power": B.pow,
    "float_power": B.pow,
    "floor_divide": _by_nonzero(B.floor_divide),
    "remainder": _by_nonzero(B.mod),
    "fmod": _by_nonzero(_fmod),
    "reciprocal": B.reciprocal,
    "square": lambda b, x: x * x,
    "exp2": lambda b, x: b.pow(2, x),
    "deg2rad": lambda b, x: x * (math.pi / 180),
    "radians": lambda b, x: x * (math.pi / 180),
    "rad2deg": lambda b, x: x * (180 / math.pi),
    "degrees": lambda b, x: x * (180 / math.pi),
    "heaviside": lambda b, x, y: b.select(b.equal(x, 0), y, b.max(b.sign(x), 0)),
    "signbit": _sign_bit,
    "copysign": _copy_sign,
    "hypot": _hypot,
    "logaddexp": _log_add_exp,
    # SciPy's.
    "expit": B.sigmoid,
    "erfc": _erfc,
    "ndtr": lambda b, x: b.cast(_erfc(b, b.cast(x, "float64") * -math.sqrt(0.5)) * 0.5, x.dtype),
}


def _loop_dtypes(ufunc: np.ufunc, operands: Sequence[Any], dtype: Any) -> Sequence[np.dtype[Any]]:
    given = (*[weak_type(each) or each.dtype for each in operands], None)
    if all(map(weak_type, operands)):
        given = (*[np.dtype(each) for each in given[:-1]], None)
    if dtype is None:
        return ufunc.resolve_dtypes(given)
    return ufunc.resolve_dtypes(given, signature=(*[None] * ufunc.nin, np.dtype(dtype)))


def _compare_integers(compare: Loop, x: Any, y: Any, dtypes: Sequence[np.dtype[Any]]) -> Variable:
    """NumPy compares integers by value, even where no dtype holds them both."""
    b = builder()
    if dtypes[0] != dtypes[1]:  # int64 and uint64
        left, right = variable(x, dtypes[0]), variable(y, dtypes[1])
        either_negative = (left < 0) | (right < 0)
        as_reals = compare(b, b.cast(left, "float64"), b.cast(right, "float64"))
        as_unsigned = compare(b, b.cast(left, "uint64"), b.cast(right, "uint64"))
        return b.select(either_negative, as_reals, as_unsigned)
    dtype = dtypes[0]
    for weak, other in ((x, y), (y, x)):
        if weak_type(weak) and isinstance(weak, Array):
            dtype = np.dtype(np.int64) if dtype.itemsize < 8 else dtype
        elif weak_type(weak) and not fits(weak, dtype):
            beyond = math.inf if weak > 0 else -math.inf
            pair = [b.constant(beyond), variable(other, np.dtype(float))]
            return compare(b, *(pair if weak is x else pair[::-1]))
    return pointwise(compare, [x, y], [dtype, dtype])


def _exponent(value: Any) -> Any:
    """An integer's, which cannot be negative."""
    if not isinstance(value, Array):
        if value < 0 if weak_type(value) else np.any(np.asarray(value) < 0):
            raise ValueError("Integers to negative integer powers are not allowed.")
        return operand(value)
    b, exponent = builder(), variable(value)
    zero = b.fill_constant([1], 0, dtype=exponent.dtype)

    def checked(*i: Variable) -> Variable:
        return exponent[i] + zero[b.min(b.cast(exponent[i], "int64"), 0)]

    name = "a negative power of an integer"
    return Array(b.compute(exponent.shape, checked, name), weak=value.is_weak)


def _is_python_number(value: Any) -> bool:
    return value.__class__ in (bool, int, float)


def _call(ufunc: np.ufunc, *inputs: Any, dtype: Any = None) -> Any:
    name = ufunc.__name__
    if ufunc in TRANSLATIONS and dtype is None:
        return TRANSLATIONS[ufunc](*inputs)
    if name not in _LOOPS:
        raise Error(f"jit does not support the ufunc {name}")
    is_python = name in _OPERATORS and all(map(_is_python_number, inputs))
    operands = list(map(operand, inputs))
    if is_python and name in _ARITHMETIC:  # Python's bools count as ints.
        operands = [each if weak_type(each) else each.astype(int).item() for each in operands]
    dtypes = _loop_dtypes(ufunc, operands, dtype)[:-1]
    are_integers = all(each.kind in "iu" for each in dtypes)
    if name == "power" and are_integers and dtypes[1].kind == "i":
        operands[1] = _exponent(inputs[1])
    if name in _COMPARISONS and are_integers:
        result = _compare_integers(_LOOPS[name], operands[0], operands[1], dtypes)
    else:
        result = pointwise(_LOOPS[name], operands, dtypes)
    return Array(result, scalar=True, weak=is_python)


def _outer(ufunc: np.ufunc, x: Any, y: Any) -> Any:
    x, y = (TRANSLATIONS[np.asarray](each) for each in (x, y))
    return ufunc(x[(..., *[None] * y.ndim)], y)


@translates(np.ufunc)
def _apply(ufunc: np.ufunc, method: str, inputs: Sequence[Any], options: dict[str, Any]) -> Any:
    name = ufunc.__name__
    outs = options.pop("out", None)
    where = options.pop("where", True) if outs and method == "__call__" else True
    casting = options.pop("casting", "same_kind") if outs else "same_kind"
    if method == "__call__" and options.keys() <= {"dtype"} and (ufunc.nout == 1 or not outs):
        result = _call(ufunc, *inputs, **options)
    elif method == "reduce" and name in _REDUCTIONS:
        result = call(_REDUCTIONS[name], inputs, {"axis": 0} | options)
    elif method == "accumulate" and name in _SCANS:
        result = call(_SCANS[name], inputs, {"axis": 0} | options)
    elif method == "accumulate" and name in ("maximum", "minimum") and options.keys() <= {"axis"}:
        scan = B.cummax if name == "maximum" else B.cummin
        result = Array(
            scan(builder(), variable(*inputs), operator.index(options.get("axis", 0)))[0]
        )
    elif method == "outer" and not options:
        result = _outer(ufunc, *inputs)
    elif method == "at" and name == "add":
        result = TRANSLATIONS[np.ufunc.at](*inputs)
    else:
        user = name if method == "__call__" else f"{name}.{method}"
        raise Error(
            f"jit does not support {user}" + (f" with {sorted(options)}" if options else "")
        )
    if not outs:
        return result
    TRANSLATIONS[np.copyto](outs[0], result, casting, where)
    return outs[0]


@translates(np.divmod)
def _divmod(x: Any, y: Any) -> tuple[Any, Any]:
    return _call(np.floor_divide, x, y), _call(np.remainder, x, y)
