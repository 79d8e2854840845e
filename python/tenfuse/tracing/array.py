"""Stands in for a NumPy array or scalar. Changing one gives it, and its base, a new variable."""

import dataclasses
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from tenfuse._core import Error, Size, Variable
from tenfuse.dtypes import numpy_dtype
from tenfuse.tracing import dispatch
from tenfuse.tracing.number import Number
from tenfuse.tracing.trace import current

# Those that are the NumPy function of the same name.
_METHODS = [
    "all", "any", "argmax", "argmin", "argsort", "clip", "copy", "cumprod", "cumsum", "diagonal",
    "dot", "max", "mean", "min", "nonzero", "prod", "ravel", "repeat", "round", "squeeze", "std",
    "sum", "swapaxes", "take", "trace", "var",
]  # fmt: skip
_IN_PLACE = [
    "add", "sub", "mul", "matmul", "truediv", "floordiv", "mod", "pow", "lshift", "rshift", "and",
    "xor", "or",
]  # fmt: skip


@dataclasses.dataclass(frozen=True)
class View:
    base: "Array"
    read: Callable[[Variable], Variable]
    # The base with the view's elements replaced. None for a read-only view.
    write: Callable[[Variable, Variable], Variable] | None
    # NumPy would make a copy instead, unless the base is contiguous.
    needs_contiguous_base: bool = False


class Array(NDArrayOperatorsMixin):
    def __init__(self, value: Variable | View, *, scalar: bool = False, weak: bool = False) -> None:
        self.trace = current()
        self.body = self.trace.body
        self._view = value if isinstance(value, View) else None
        self._base_variable = self._view and self._view.base.unfinished
        self._variable = value.read(value.base.variable) if isinstance(value, View) else value
        self.is_scalar = (scalar or weak) and not self._variable.shape
        # It promotes as Python's own numbers do.
        self.is_weak = weak
        self.as_size: Size | None = None
        self.indexed_from: tuple[Array, object] | None = None

    @property
    def variable(self) -> Variable:
        return self.trace.chains.finished(self.unfinished, self.trace.body)

    @property
    def unfinished(self) -> Variable:
        """The variable, for a pointwise operator to go on from."""
        self.trace.require_active()
        if self._view is None:
            return self._variable
        if self._view.base.unfinished is self._base_variable:
            return self._variable
        self._require_shared_memory(self._view)
        return self._view.read(self._view.base.variable)

    def store(self, variable: Variable) -> None:
        if self.is_scalar:
            raise Error("a scalar cannot be changed in place")
        if self._view is None:
            if self.body is not self.trace.body:
                raise Error(
                    "the body of a cond or while_loop cannot change an array from outside it; "
                    "change a copy, and return that"
                )
            self._variable = variable
        elif self._view.write is None:
            raise Error("assignment destination is read-only")
        else:
            self._require_shared_memory(self._view)
            self._view.base.store(self._view.write(self._view.base.variable, variable))

    def _require_shared_memory(self, view: View) -> None:
        if not view.needs_contiguous_base:
            return
        base = view.base
        while base._view and base._view.needs_contiguous_base:
            base = base._view.base
        # NumPy lays a result out like its operands, so each input has a say.
        flags = [
            Number(self.trace, self.trace.host.call(_is_contiguous, source))
            for source in self.trace.array_sources
        ]
        if base._view or self.trace.has_reordered_axes or not all(flags):
            raise Error(
                "an array is changed after a reshape that may be a view or a copy, since the array "
                "is not known to be contiguous; call copy() on the reshaped array"
            )

    @property
    def dtype(self) -> np.dtype[Any]:
        return numpy_dtype(self._variable.dtype)

    @property
    def ndim(self) -> int:
        return len(self._variable.shape)

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(map(size_value, self._variable.shape))

    @property
    def size(self) -> Any:
        return size_value(math.prod(self._variable.shape))

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def T(self) -> Any:
        return np.transpose(self)

    @property
    def mT(self) -> Any:
        return np.swapaxes(self, -1, -2)

    @property
    def real(self) -> "Array":
        return self

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance` takes the same branch as it would in NumPy."""
        if self.is_weak:
            return type(self.dtype.type(0).item())
        return self.dtype.type if self.is_scalar else np.ndarray

    def astype(self, dtype: Any, *, copy: bool = True) -> Any:
        return dispatch.TRANSLATIONS[np.ndarray.astype](self, dtype, copy=copy)

    def reshape(self, *shape: Any, **options: Any) -> Any:
        return np.reshape(self, shape[0] if len(shape) == 1 else shape, **options)

    def transpose(self, *axes: Any) -> Any:
        return np.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def flatten(self, order: Any = "C") -> Any:
        return np.copy(np.ravel(self, order))

    def item(self) -> "Array":
        kind = {"b": bool, "i": int, "u": int}.get(self.dtype.kind, float)
        return Array(self.reshape(()).astype(kind).variable, weak=True)

    def fill(self, value: Any) -> None:
        self[...] = value

    def sort(self, *args: Any, **kwargs: Any) -> None:
        self[...] = np.sort(self, *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name in _METHODS:
            return lambda *args, **kwargs: getattr(np, name)(self, *args, **kwargs)
        if not name.startswith("_") and hasattr(np.ndarray, name):
            raise Error(f"jit does not support numpy.ndarray.{name}")
        raise AttributeError(f"'numpy.ndarray' object has no attribute {name!r}")

    def __pow__(self, exponent: Any) -> Any:
        # NumPy's operator has shortcuts, which differ from np.power in dtype and at -inf.
        if type(exponent) is int and exponent == 2 and not self.is_scalar:
            return np.square(self)
        if type(exponent) in (int, float) and self.dtype.kind == "f" and not self.is_scalar:
            shortcut = {0.5: np.sqrt, -1: np.reciprocal}.get(exponent)
            if shortcut:
                return shortcut(self)
        return np.power(self, exponent)

    def __getitem__(self, key: Any) -> Any:
        return dispatch.TRANSLATIONS[operator.getitem](self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        dispatch.TRANSLATIONS[operator.setitem](self, key, value)

    def length(self) -> Any:
        if self.ndim == 0:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __len__(self) -> int:
        return operator.index(self.length())

    def __iter__(self) -> Iterator[Any]:
        return (self[row] for row in range(len(self)))

    def __round__(self, digits: int | None = None) -> Any:
        return np.round(self).astype(int).item() if digits is None else np.round(self, digits)

    def __copy__(self) -> Any:
        return np.copy(self)

    def __deepcopy__(self, memo: object) -> Any:
        return np.copy(self)

    def __repr__(self) -> str:
        return f"traced({self.dtype}, {self._variable.shape})"

    def __bool__(self) -> NoReturn:
        raise Error(
            "cannot branch on a traced value, which is not known until the function runs; use "
            "tenfuse.cond or tenfuse.while_loop, or np.where for each element"
        )

    def _refuse_conversion(self, user: str) -> NoReturn:
        raise Error(
            f"{user} needs the contents of a traced value, which are not known until the function "
            "runs; keep it an array, and use tenfuse.cond or tenfuse.while_loop to act on it"
        )

    def __float__(self) -> NoReturn:
        self._refuse_conversion("math, or an assignment to an array that is not traced,")

    def __int__(self) -> NoReturn:
        self._refuse_conversion("an assignment to an array that is not traced")

    def __index__(self) -> NoReturn:
        self._refuse_conversion("a size, a count or a bound")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NoReturn:
        self._refuse_conversion("conversion to a NumPy array")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return dispatch.TRANSLATIONS[np.ufunc](ufunc, method, inputs, options)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return dispatch.call(function, args, kwargs)


def size_value(size: int | Size) -> Any:
    """A builder's size as the function sees it."""
    if isinstance(size, int):
        return size
    trace = current()
    if expression := trace.size_on_host(size):
        return Number(trace, expression, size)
    count = Array(trace.builder.cast(size, "int64"), weak=True)
    count.as_size = size
    return count


def _is_contiguous(array: Any) -> bool:
    return bool(array.flags.c_contiguous) if isinstance(array, np.ndarray) else False


def _in_place(name: str) -> Callable[[Array, Any], Any]:
    """On a scalar, `+=` makes a new value."""
    changing = getattr(NDArrayOperatorsMixin, f"__i{name}__")
    plain = getattr(operator, f"__{name}__")
    return lambda self, other: (plain if self.is_scalar else changing)(self, other)


for _name in _IN_PLACE:
    setattr(Array, f"__i{_name}__", _in_place(_name))
