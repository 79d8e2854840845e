"""Finds the translation of a NumPy function."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from tenfuse._core import Error

Function = TypeVar("Function", bound=Callable[..., Any])

TRANSLATIONS: dict[object, Callable[..., Any]] = {}


def translates(*originals: object) -> Callable[[Function], Function]:
    """A string is a name in NumPy, which not every version need have."""

    def register(translation: Function) -> Function:
        for each in originals:
            TRANSLATIONS[getattr(np, each, each) if isinstance(each, str) else each] = translation
        return translation

    return register


def call(original: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    name = f"{original.__module__}.{original.__name__}"
    if original not in TRANSLATIONS:
        raise Error(f"jit does not support {name}")
    translation = TRANSLATIONS[original]
    options = dict(kwargs)
    out = options.pop("out", None)
    try:
        inspect.signature(translation).bind(*args, **options)
    except TypeError as error:
        raise Error(f"jit does not support this call of {name}: {error}") from None
    result = translation(*args, **options)
    if out is None:
        return result
    TRANSLATIONS[np.copyto](out, result)
    return out
