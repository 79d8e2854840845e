"""Functions that do not ask their operands what to do, and so are replaced in traced code."""

import functools
import inspect
import math
import random
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from tenfuse._core import Error
from tenfuse.tracing import dispatch, number
from tenfuse.tracing.array import Array
from tenfuse.tracing.operands import holds_traced
from tenfuse.tracing.trace import current

_MAKERS = (
    np.arange, np.array, np.asanyarray, np.asarray, np.ascontiguousarray, np.empty, np.eye, np.full,
    np.identity, np.linspace, np.ones, np.zeros,
)  # fmt: skip
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


def _maker(original: Callable[..., Any]) -> Callable[..., Any]:
    """A new array is traced, since a traced value may be assigned into it."""

    def make(*args: Any, **kwargs: Any) -> Any:
        if not holds_traced([args, kwargs]):
            if current().eager or any(isinstance(each, np.ndarray) for each in args):
                return original(*args, **kwargs)
            current().could_be_eager = True
        return dispatch.call(original, args, kwargs)

    return make


def _on_numbers(original: Callable[..., Any]) -> Callable[..., Any]:
    def compute(*args: Any, **kwargs: Any) -> Any:
        kinds = set(map(type, args))
        if number.Number in kinds and kinds <= {number.Number, int, float} and not kwargs:
            return number.apply(original, *args)
        return original(*args, **kwargs)

    return compute


def _looking_inside_lists(original: Callable[..., Any]) -> Callable[..., Any]:
    """NumPy does not look for stand-ins in `np.sum([x, y])` or `np.prod(x.shape)`."""

    @functools.wraps(original)
    def call(*args: Any, **kwargs: Any) -> Any:
        first = args[0] if args and isinstance(args[0], list | tuple) else []
        if any(isinstance(each, Array) for each in first):
            return dispatch.call(original, args, kwargs)
        if original is np.prod and len(args) == 1 and not kwargs and holds_traced(first):
            product: Any = math.prod(first)
            if isinstance(product, number.Number) and product.as_size is not None:
                strong = product.trace.host.call(np.int64, product.name)
                return number.Number(product.trace, strong, product.as_size)
        return original(*args, **kwargs)

    return call


class _Called:
    """A builtin type where it is called. Anywhere else, as in `dtype=float`, it must be itself."""

    def __init__(self, original: type) -> None:
        self._original = original

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if len(args) == 1 and not kwargs:
            (value,) = args
            if self._original is type:
                return value.__class__
            if isinstance(value, number.Number):
                is_unchanged = type(value.value) is self._original
                return value if is_unchanged else number.apply(self._original, value)
            if isinstance(value, Array):
                return value.astype(self._original).item()
        return self._original(*args, **kwargs)


def called_stand_in(value: Any) -> Any:
    return _Called(value) if value in (float, int, type) else stand_in(value)


def _length(value: Any) -> Any:
    return value.length() if isinstance(value, Array) else len(value)


class _Module(types.ModuleType):
    def __init__(self, original: types.ModuleType) -> None:
        super().__init__(original.__name__)
        self._original = original

    def __getattr__(self, name: str) -> Any:
        return stand_in(getattr(self._original, name))


@functools.cache
def _stand_ins() -> dict[int, Any]:
    translated: list[Any] = [each for each in dispatch.TRANSLATIONS if type(each) is type(np.sum)]
    of_math = filter(inspect.isbuiltin, vars(math).values())
    return (
        {id(each): _looking_inside_lists(each) for each in translated}
        | {id(each): _maker(each) for each in _MAKERS}
        | {id(each): _on_numbers(each) for each in of_math}
        | {id(len): _length, id(np): _Module(np), id(math): _Module(math)}
    )


def stand_in(value: Any) -> Any:
    """What traced code gets in place of something from a library: mostly the thing itself."""
    owner = (
        value.__self__ if isinstance(value, types.BuiltinMethodType | types.MethodType) else value
    )
    if value is np.random or value is random or isinstance(owner, _GENERATORS):
        raise Error(
            "random numbers drawn while tracing would be the same in every call; pass them in as "
            "an argument"
        )
    return _stand_ins().get(id(value), value)
