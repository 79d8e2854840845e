"""Stands in for a scalar argument, a size, or what Python computes from them."""

import contextlib
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tenfuse._core import Error, Size
from tenfuse.tracing import dispatch
from tenfuse.tracing.trace import Trace

_SYMBOLS = {
    "add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%",
    "and": "&", "or": "|", "xor": "^", "lshift": "<<", "rshift": ">>",
}  # fmt: skip
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_ON_SIZES = ("add", "sub", "mul", "floordiv", "mod")


def is_scalar(value: object) -> bool:
    return type(value) in (bool, int, float) or issubclass(type(value), np.number | np.bool_)


class Number:
    """The host code repeats its arithmetic on each call. Where Python needs the value itself, as
    `range` and `if` do, a guard ties the executable to that answer."""

    def __init__(self, trace: Trace, expression: str, size: Size | None = None) -> None:
        self.trace = trace
        self.name, self.value = trace.host.assign(expression)
        self.as_size = size

    def fixed(self) -> Any:
        self.trace.host.guard_value(self.name)
        return self.value

    def text(self, operand: object) -> str:
        """This or another scalar in the host code."""
        if not isinstance(operand, Number):
            return self.trace.host.constant(operand)
        if operand.trace is not self.trace:
            raise Error("a traced value is used outside the call that traced it")
        return operand.name

    def __bool__(self) -> bool:
        self.trace.host.guard(self.name if self.value else f"not {self.name}")
        return bool(self.value)

    def __index__(self) -> int:
        return operator.index(self.fixed())

    def __int__(self) -> int:
        return int(apply(int, self).fixed())

    def __float__(self) -> float:
        return float(self.fixed())

    def __hash__(self) -> int:
        return hash(self.fixed())

    def __format__(self, specification: str) -> str:
        return format(self.fixed(), specification)

    def __str__(self) -> str:
        return str(self.fixed())

    def __repr__(self) -> str:
        return repr(self.as_size) if self.as_size is not None else f"traced({self.value!r})"

    def __round__(self, digits: int | None = None) -> Any:
        return apply(round, self, digits)

    def __neg__(self) -> Any:
        return 0 - self if self.as_size is not None else apply(operator.neg, self)  # type: ignore[operator]

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self.value, name):
            raise AttributeError(f"{type(self.value).__name__!r} object has no attribute {name!r}")
        depends_on_type_alone = name in ("dtype", "shape", "ndim", "size")
        return getattr(self.value if depends_on_type_alone else self.fixed(), name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance` takes the same branch as it would on the number."""
        return type(self.value)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self.fixed(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "__call__" and not options and all(map(_is_on_host, inputs)):
            return apply(ufunc, *inputs)
        return dispatch.TRANSLATIONS[np.ufunc](ufunc, method, inputs, options)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return dispatch.call(function, args, kwargs)


def fixed(value: Any) -> Any:
    return value.fixed() if isinstance(value, Number) else value


def apply(function: Callable[..., Any], *operands: Any) -> Any:
    """A pure function, of operands among which is a Number."""
    first = next(each for each in operands if isinstance(each, Number))
    host = first.trace.host
    result = Number(first.trace, host.call(function, *map(first.text, operands)))
    if not is_scalar(result.value):
        return function(*map(fixed, operands))
    host.guard_type(result.name)  # That of 2 ** n, for one, depends on the value.
    return result


def _is_on_host(value: object) -> bool:
    return isinstance(value, Number) or is_scalar(value)


def _size(value: object) -> Size | int | None:
    if isinstance(value, Number):
        return value.as_size
    return value if type(value) is int and abs(value) < 2**48 else None


def _binary(name: str, symbol: str, *, reflected: bool) -> Callable[[Number, Any], Any]:
    def method(self: Number, other: Any) -> Any:
        if not _is_on_host(other):
            return NotImplemented
        a, b = (other, self) if reflected else (self, other)
        if name == "pow":
            return apply(pow, a, b)
        size = None
        if name in _ON_SIZES and _size(a) is not None and _size(b) is not None:
            with contextlib.suppress(Error):  # The builder divides only by a known sign.
                size = getattr(operator, name)(_size(a), _size(b))
        if type(size) is int:
            return size
        return Number(self.trace, f"{self.text(a)} {symbol} {self.text(b)}", size)

    return method


def _unary(function: Callable[[Any], Any]) -> Callable[[Number], Any]:
    return lambda self: apply(function, self)


for _name, _symbol in (_SYMBOLS | {"pow": "**"}).items():
    setattr(Number, f"__{_name}__", _binary(_name, _symbol, reflected=False))
    setattr(Number, f"__r{_name}__", _binary(_name, _symbol, reflected=True))
for _name, _symbol in _COMPARISONS.items():
    setattr(Number, f"__{_name}__", _binary(_name, _symbol, reflected=False))
for _function in (abs, operator.pos, operator.invert, math.floor, math.ceil, math.trunc):
    setattr(Number, f"__{_function.__name__}__", _unary(_function))
