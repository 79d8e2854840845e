"""How far a result may stray, given the liberties of docs/operators.md.

A program is evaluated once as NumPy rounds it, and again with each inexact operator pushed up, down
and at random. Only if those agree does a mismatch mean a fault.
"""

import ml_dtypes
import numpy as np
from helpers import FLOATS

GRAIN = 16  # Sums of multiples of 1/GRAIN are exact until they are large.


class Unfit(Exception):
    """The operands are outside the operator's domain, or leave its result open."""


def require(condition):
    if not np.all(condition):
        raise Unfit


def is_float(x):
    return x.dtype.name in FLOATS


def wide(x):
    return np.asarray(x).astype(np.float64)


def narrow(x, dtype):
    """NumPy and ml_dtypes may round to 16 bits twice, on their way through float32."""
    x = np.asarray(x)
    if np.dtype(dtype).name in ("float16", "bfloat16") and x.dtype.itemsize > 2:
        x, info = x.astype(np.longdouble), ml_dtypes.finfo(dtype)
        unit = np.ldexp(np.longdouble(1), np.maximum(np.frexp(x)[1] - 1, info.minexp) - info.nmant)
        x = (np.rint(x / unit) * unit).astype(np.float32)
    return np.asarray(x).astype(dtype)


def largest(x):
    return np.abs(x[np.isfinite(x)]).max(initial=0)


def moderate(x):
    """In float64. Its squares, and sums of them, neither overflow nor vanish."""
    x = wide(x)
    require(largest(x) == 0 or 1e-9 < largest(x) < 1e9)
    return x


class Rounding:
    def __init__(self, push):
        self.push = push  # 1, -1, 0 for none, or None for either.
        self.random = np.random.default_rng(0)
        self.was_inexact = self.was_discontinuous = False

    def direction(self, y):
        return self.push or self.random.choice([-1, 1], np.shape(y))

    def stray(self, y, dtype, scale=0, ulps=4):
        """Still in float64. The error is relative to y and the scale."""
        self.was_inexact = True
        if self.push == 0:
            return y
        info = ml_dtypes.finfo(dtype if dtype.itemsize > 2 else np.float32)
        error = (np.abs(y) + scale) * float(info.eps) + float(info.smallest_subnormal)
        error = ulps * error * self.direction(y) * self.random.uniform(0.75, 1.25, np.shape(y))
        return np.where(np.isfinite(error) & ((y != 0) | (scale != 0)), y + error, self.zeros(y))

    def zeros(self, y):
        return y if self.push == 0 else np.where(y == 0, 0.0 * self.direction(y), y)

    def inexact(self, y, dtype, scale=0, ulps=4):
        return narrow(self.stray(y, dtype, scale, ulps), dtype)

    def linear(self, function, *operands, exact=True):
        """A sum of products with one factor from each operand, in any order."""
        dtype = operands[0].dtype
        if not is_float(operands[0]):
            return np.asarray(function(*operands)).astype(dtype)
        terms = [moderate(x) for x in operands]
        y = np.asarray(function(*terms))
        finite = [np.nan_to_num(x, posinf=0, neginf=0) for x in terms]
        bound = largest(np.asarray(function(*map(np.abs, finite)))) * GRAIN ** len(terms)
        if exact and bound < 2**24 and all(np.all(x * GRAIN % 1 == 0) for x in finite):
            return narrow(self.zeros(y), dtype)
        return self.inexact(y, dtype, np.sqrt(np.abs(function(*(x * x for x in finite)))))

    def discontinuous(self, result):
        self.was_discontinuous = True
        return result
