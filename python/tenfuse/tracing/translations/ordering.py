"""Sorting. The builder's is stable, which is a valid answer for each of NumPy's kinds."""

from typing import Any

import numpy as np

from tenfuse._core import Variable
from tenfuse.tracing.array import Array
from tenfuse.tracing.dispatch import translates
from tenfuse.tracing.operands import axis_of, flattened, variable
from tenfuse.tracing.trace import builder


def along(a: Any, axis: Any) -> tuple[Variable, int]:
    """An axis of None means the flattened array."""
    x = variable(a)
    return (flattened(x), 0) if axis is None else (x, axis_of(axis, len(x.shape)))


@translates(np.sort)
def _sort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Array:
    return Array(builder().sort(*along(a, axis)))


@translates(np.argsort)
def _argsort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Array:
    return Array(builder().argsort(*along(a, axis))[0])


@translates(np.median)
def _median(a: Any, axis: Any = None) -> Any:
    ordered: Any = _sort(a, axis)
    line = np.moveaxis(ordered, 0 if axis is None else axis, 0)
    count = line.shape[0]
    middle = np.mean(line[(count - 1) // 2 : count // 2 + 1], 0)
    # NaN sorts last.
    return np.where(np.isnan(line[-1]), np.nan, middle)[()]
