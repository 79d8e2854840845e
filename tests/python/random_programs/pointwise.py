"""The pointwise operators in NumPy."""

import functools

import ml_dtypes
import numpy as np
from scipy import special

from .rounding import Rounding, is_float, moderate, narrow, require, wide

NAMED_AS_IN_NUMPY = "sqrt cbrt exp expm1 log log1p log2 log10 sin cos tan sinh cosh tanh"
NAMED_AS_IN_NUMPY += " asin acos atan asinh acosh atanh"
MATH = {name: getattr(np, name) for name in NAMED_AS_IN_NUMPY.split()} | {
    "erf": special.erf,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x.astype(np.longdouble))),
}
ROUNDERS = {"floor": np.floor, "ceil": np.ceil, "trunc": np.trunc, "round": np.rint}
TESTS = {"is_nan": np.isnan, "is_inf": np.isinf, "is_finite": np.isfinite}
TESTS |= {name.replace("_", ""): test for name, test in TESTS.items()}
COMPARISONS = {
    "equal": np.equal,
    "not_equal": np.not_equal,
    "less_than": np.less,
    "less_equal": np.less_equal,
    "greater_than": np.greater,
    "greater_equal": np.greater_equal,
    "logical_and": np.logical_and,
    "logical_or": np.logical_or,
    "logical_xor": np.logical_xor,
}
BITWISE = ["bitwise_and", "bitwise_or", "bitwise_xor"]


def alike(*operands):
    """Plain numbers take the dtype of the array beside them."""
    dtype = next(x.dtype for x in operands if isinstance(x, np.ndarray | np.generic))
    return [
        narrow(x, dtype) if np.dtype(dtype).kind in "fV" else np.asarray(x, dtype) for x in operands
    ]


def binary(function):
    @functools.wraps(function)
    def aligned(self, x, y, axis=-1):
        x, y = alike(x, y)
        if axis != -1:
            y = y.reshape(y.shape + (1,) * (x.ndim - y.ndim - axis))
        return np.asarray(function(self, x, y))

    return aligned


def unsigned(x):
    return x.view(f"uint{8 * x.itemsize}")


def each(function, *operands):
    """On Python's integers, wrapped back into the first operand's dtype."""
    bits = np.frompyfunc(lambda *a: function(*map(int, a)) % 2**64, len(operands), 1)(*operands)
    return np.asarray(bits).astype(np.uint64).astype(operands[0].dtype)


class Pointwise(Rounding):
    def math(self, x, function):
        y = function(wide(x))
        if function is np.sqrt:
            return narrow(y, x.dtype)
        return self.inexact(wide(y), x.dtype)

    def rounder(self, x, function):
        return self.discontinuous(narrow(function(wide(x)), x.dtype)) if is_float(x) else x

    def test(self, x, function):
        return self.discontinuous(function(wide(x)))

    def compare(self, x, y, axis=-1, *, function):
        values = binary(lambda _, *a: function(*(wide(v) if is_float(v) else v for v in a)))
        return self.discontinuous(values(self, x, y, axis))

    def identity(self, x):
        return x

    def negative(self, x):
        return -x

    def abs(self, x):
        return np.abs(x)

    def reciprocal(self, x):
        return self.divide(1, x)

    def sign(self, x):
        return self.discontinuous(narrow(self.zeros(np.sign(wide(x))), x.dtype))

    def relu(self, x):
        return self.max(x, 0)

    def relu6(self, x, threshold):
        return self.clip(x, 0, threshold)

    def clip(self, x, low, high):
        x = x if low is None else self.max(x, low)
        return x if high is None else self.min(x, high)

    def silu(self, x):
        v = moderate(x)
        return self.inexact(wide(v * MATH["sigmoid"](v)), x.dtype, np.where(v < -80, 1e-20, 0))

    def gelu(self, x, approximate):
        v = moderate(x)
        require(np.isfinite(v))
        inner = np.sqrt(2 / np.pi) * (v + 0.044715 * v**3)
        half = 1 + (np.tanh(inner) if approximate else special.erf(v / np.sqrt(2)))
        return self.inexact(v / 2 * half, x.dtype, np.abs(v))

    def logical_not(self, x):
        return self.equal(x, False)

    def bitwise_not(self, x):
        return ~x

    def clz(self, x):
        return each(lambda v: 8 * x.itemsize - v.bit_length(), unsigned(x)).view(x.dtype)

    def popc(self, x):
        return np.bitwise_count(unsigned(x)).astype(x.dtype)

    def scale(self, x, scale, bias, bias_after_scale):
        if not is_float(x):
            return self.add(self.multiply(x, scale), bias if bias_after_scale else bias * scale)
        v = moderate(x)
        y = v * scale + bias if bias_after_scale else (v + bias) * scale
        return self.inexact(y, x.dtype, np.abs(v * scale), ulps=1)

    def increment(self, x, value):
        return self.add(x, value)

    def dropout_infer(self, x, probability):
        return self.multiply(x, 1 - probability)

    def cast(self, x, dtype):
        dtype = np.dtype(dtype)
        if not is_float(x) or dtype.kind in "fV":
            return narrow(x.astype(np.longdouble), dtype) if dtype.kind in "fV" else x.astype(dtype)
        if dtype.kind == "b":
            return self.not_equal(x, 0)
        info, whole = np.iinfo(dtype), np.nan_to_num(np.trunc(wide(x))).astype(np.longdouble)
        return self.discontinuous(np.asarray(np.clip(whole, info.min, info.max)).astype(dtype))

    def bitcast_convert(self, x, dtype):
        require(~np.isnan(wide(x)))
        ratio = x.itemsize / np.dtype(dtype).itemsize
        shape = (*x.shape, int(ratio)) if ratio > 1 else x.shape[:-1] if ratio < 1 else x.shape
        return self.discontinuous(x.flatten().view(dtype).reshape(shape))

    @binary
    def add(self, x, y):
        return x + y

    @binary
    def subtract(self, x, y):
        return x - y

    @binary
    def multiply(self, x, y):
        product = np.asarray(x * y)
        if not is_float(x) or x.itemsize == 2:
            return product
        # An addition may take it unrounded.
        exact = x.astype(np.longdouble) * y
        require(np.isfinite(product) == np.isfinite(exact))
        short = all(np.array_equal(v, v.astype(np.float32), equal_nan=True) for v in (x, y))
        if short and np.array_equal(exact, product, equal_nan=True):
            return product
        return self.inexact(wide(product), x.dtype, ulps=1)

    @binary
    def divide(self, x, y):
        if is_float(x):
            return x / y
        require(y != 0)
        return each(lambda a, b: a // b if (a < 0) == (b < 0) else -(-a // b), x, y)

    def dividing(self, x, y, function):
        if not is_float(x):
            require(y != 0)
            return function(x, y)
        compute = x.dtype if x.itemsize > 2 else np.float32
        return self.discontinuous(narrow(function(x.astype(compute), y.astype(compute)), x.dtype))

    @binary
    def floor_divide(self, x, y):
        return self.dividing(x, y, np.floor_divide)

    @binary
    def mod(self, x, y):
        return self.dividing(x, y, np.mod)

    @binary
    def pow(self, x, y):
        if is_float(x):
            # NumPy takes a square root for a lone exponent of 0.5.
            x, y = np.broadcast_arrays(x, y)
            power = np.power(*(wide(v).astype(np.longdouble) for v in (x, y)))
            return self.inexact(wide(power), x.dtype)
        return each(lambda a, b: pow(a, abs(b), 2**64) if b >= 0 or abs(a) == 1 else 0, x, y)

    @binary
    def atan2(self, x, y):
        return self.discontinuous(self.inexact(np.arctan2(wide(x), wide(y)), x.dtype))

    @binary
    def max(self, x, y):
        if not is_float(x):
            return np.maximum(x, y)
        a, b = wide(x), wide(y)
        return np.where(np.isnan(a) | (a > b) | ((a == b) & np.signbit(b)), x, y)

    @binary
    def min(self, x, y):
        return -self.max(-x, -y) if is_float(x) else np.minimum(x, y)

    @binary
    def left_shift(self, x, y):
        return each(lambda a, b: a << b if 0 <= b < 64 else 0, x, y)

    @binary
    def right_shift(self, x, y):
        return each(lambda a, b: a >> (b if 0 <= b < 64 else 64), x, y)

    @binary
    def logical_right_shift(self, x, y):
        return self.right_shift(unsigned(x), unsigned(y)).view(x.dtype)

    def select(self, condition, x, y):
        return np.where(condition, *alike(x, y))

    def sum(self, inputs):
        return self.linear(lambda x: x.sum(0), np.stack(inputs))

    def isclose(self, x, y, rtol, atol, equal_nan):
        a, b = moderate(x), moderate(y)
        slack = 8 * float(ml_dtypes.finfo(x.dtype).eps)
        near = [np.isclose(a, b, rtol * k, atol * k, equal_nan) for k in (1 - slack, 1 + slack)]
        require(near[0] == near[1])
        return self.discontinuous(near[0])

    def allclose(self, *arguments):
        return self.isclose(*arguments).all()

    def bce_loss(self, x, label):
        p, q = wide(x), moderate(label)
        require((p >= 0) & (p <= 1) & np.isfinite(q))
        terms = q * np.maximum(np.log(p), -100), (1 - q) * np.maximum(np.log1p(-p), -100)
        scale = np.abs(terms[0]) + np.abs(terms[1])
        return self.discontinuous(self.inexact(-terms[0] - terms[1], x.dtype, scale))

    def relu_grad(self, gradient, x):
        return self.select(self.greater_than(x, 0), gradient, 0)

    elementwise_add, elementwise_mul, remainder = add, multiply, mod


for method, functions in [
    (Pointwise.math, MATH),
    (Pointwise.rounder, ROUNDERS),
    (Pointwise.test, TESTS),
    (Pointwise.compare, COMPARISONS),
]:
    for name, function in functions.items():
        setattr(Pointwise, name, functools.partialmethod(method, function=function))
for name in BITWISE:
    setattr(Pointwise, name, binary(lambda _, x, y, name=name: getattr(np, name)(x, y)))
