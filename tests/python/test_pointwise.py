import math

import numpy as np
import pytest
from helpers import DTYPES, FLOATS, INTEGERS, NUMBERS, check, inf, nan, random
from random_programs.pointwise import COMPARISONS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
erf = np.vectorize(math.erf)
SPECIAL = [0.0, -0.0, inf, -inf, nan, 1, -1, 0.5, -2.5, 3, 1e-40, 1e30]


def sample(dtype, seed=0):
    """Random values, then every pair of special ones against the other seed's."""
    if dtype in FLOATS:
        special = np.array(SPECIAL).astype(dtype)
    else:
        low, high = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        special = np.array([low, high, 0, 1, max(low, -1), min(high, 7)], dtype)
    pairs = (np.tile if seed else np.repeat)(special, len(special))
    return np.concatenate([random(45, dtype, seed), pairs])


def wide(x):
    return x.astype(np.float32) if x.dtype.itemsize == 2 and x.dtype.name in FLOATS else x


def check_table(table, *arrays, exact=True, convert=wide):
    def reference(function):
        result = function(*map(convert, arrays))
        return result if result.dtype == bool else result.astype(arrays[0].dtype)

    for name, function in table.items():
        check(
            lambda b, *xs, name=name: getattr(b, name)(*xs),
            *arrays,
            expect=reference(function),
            exact=exact,
            kernels=1,
            modes=["symbolic"],
        )


@pytest.mark.parametrize("dtype", DTYPES)
def test_exact_operators_of_one_input(dtype):
    table = {
        "identity": np.copy,
        "abs": np.abs,
        "is_nan": np.isnan,
        "is_inf": np.isinf,
        "is_finite": np.isfinite,
        "logical_not": np.logical_not,
    }
    if dtype in NUMBERS:
        table |= {"negative": np.negative, "sign": np.sign}
    if dtype in FLOATS:
        table |= {"floor": np.floor, "ceil": np.ceil, "trunc": np.trunc, "round": np.rint}
        table |= {"sqrt": np.sqrt, "reciprocal": np.reciprocal}
    else:
        table |= {"bitwise_not": np.invert, "floor": np.copy}
    check_table(table, sample(dtype))


@pytest.mark.parametrize("dtype", FLOATS)
def test_math_functions(dtype):
    table = {
        "exp": np.exp,
        "log": np.log,
        "tanh": np.tanh,
        "sin": np.sin,
        "cos": np.cos,
        "erf": erf,
        "rsqrt": lambda x: 1 / np.sqrt(x),
        "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
        "silu": lambda x: x / (1 + np.exp(-x)),
        "gelu": lambda x: x / 2 * (1 + erf(x / np.sqrt(2))),
        "relu": lambda x: np.maximum(x, 0),
    }
    check_table(table, sample(dtype), exact=False, convert=np.float64)


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_rest_of_cs_math_library(dtype):
    names = [
        "cbrt",
        "expm1",
        "log1p",
        "log2",
        "log10",
        "tan",
        "asin",
        "acos",
        "atan",
        "sinh",
        "cosh",
        "asinh",
        "acosh",
        "atanh",
    ]
    x, y = sample(dtype), sample(dtype, 1)
    expected = [getattr(np, name)(x.astype("d")).astype(dtype) for name in names]
    check(
        lambda b, x: [getattr(b, name)(x) for name in names], x, expect=expected, modes=["symbolic"]
    )
    check_table({"atan2": np.atan2}, x, y, exact=False, convert=np.float64)
    zeros, odd = (
        np.array([0.0, -0.0], dtype),
        [name for name in names if getattr(np, name)(0.0) == 0],
    )
    check(
        lambda b, x: [b.atan2(x, 1), *(getattr(b, name)(x) for name in odd)],
        zeros,
        expect=[zeros] * (len(odd) + 1),
        exact=True,
        modes=["symbolic"],
    )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_whole_powers_have_whole_logarithms_and_roots(dtype):
    k = np.arange(-140, 128).astype(dtype)
    check(lambda b, x: b.log2(x), 2**k, expect=k, exact=True)
    k = np.arange(1, 11).astype(dtype)
    check(lambda b, x, y: [b.log10(x), b.cbrt(y)], 10**k, -(k**3), expect=[k, -k], exact=True)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_bit_counts(dtype):
    x = sample(dtype)
    x[:40] >>= np.arange(40, dtype=dtype)
    words = [int(value) % 2 ** (8 * x.itemsize) for value in x]
    expected = [[8 * x.itemsize - w.bit_length() for w in words], [w.bit_count() for w in words]]
    check(
        lambda b, x: [b.clz(x), b.popc(x)],
        x,
        expect=[*np.array(expected, dtype)],
        modes=["symbolic"],
    )


def test_operators_with_settings():
    x, n = random(37) * 5, random(37, "int32") >> 26
    cases = [
        (lambda b, x, n: [b.relu6(x), b.relu6(n, 2.5)], [x.clip(0, 6), n.clip(0, 2)]),
        (
            lambda b, x, n: [b.scale(x, 2, 3), b.scale(x, 2, 3, False), b.scale(n, 2.9, -1.5)],
            [2 * x + 3, 2 * (x + 3), 2 * n - 1],
        ),
        (lambda b, x, n: [b.increment(x[:1]), b.increment(n[0], 2.0)], [x[:1] + 1, n[0] + 2]),
        (
            lambda b, x, n: [
                b.dropout_infer(x, 0.25),
                b.dropout_infer(x, 0.25, "upscale_in_train"),
            ],
            [x * 0.75, x],
        ),
    ]
    for graph, expected in cases:
        check(graph, x, n, expect=expected)


@pytest.mark.parametrize("equal_nan", [False, True])
def test_closeness(equal_nan):
    x, y = sample("float32"), sample("float32", 1)
    y[:20] = x[:20] * (1 + np.linspace(0, 2e-3, 20))
    expected = [np.isclose(x, y, 1e-3, 0, equal_nan), np.False_, np.bool(equal_nan), np.True_]

    def graph(b, x, y):
        whole = [b.allclose(*pair, equal_nan=equal_nan) for pair in [(x, y), (x, x), (x[:0], 1)]]
        return [b.isclose(x, y, 1e-3, 0, equal_nan), *whole]

    check(graph, x, y, expect=expected)


@pytest.mark.parametrize("dtype", DTYPES)
def test_exact_operators_of_two_inputs(dtype):
    table = {"add": np.add, "multiply": np.multiply} | COMPARISONS
    if dtype in NUMBERS:
        table["subtract"] = np.subtract
    if dtype in FLOATS:
        table |= {"divide": np.divide, "floor_divide": np.floor_divide, "mod": np.mod}
        # NumPy leaves the sign of max(0, -0) open. We follow IEEE 754.
        table["max"] = lambda x, y: np.where((x == 0) & (y == 0), x + y, np.maximum(x, y))
        table["min"] = lambda x, y: np.where((x == 0) & (y == 0), -(-x - y), np.minimum(x, y))
    else:
        table |= {"max": np.maximum, "min": np.minimum, "bitwise_and": np.bitwise_and}
        table |= {"bitwise_or": np.bitwise_or, "bitwise_xor": np.bitwise_xor}
    check_table(table, sample(dtype), sample(dtype, 1))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_division_shifts_and_powers(dtype):
    x, y = sample(dtype), sample(dtype, 1)
    y[:40] %= 70
    bits, unsigned = 8 * x.itemsize, f"uint{8 * x.itemsize}"

    def exactly(function):
        return lambda x, y: np.array(
            [function(int(a), int(b)) % 2**bits for a, b in zip(x, y, strict=True)], unsigned
        )

    def power(a, b):
        return pow(a, abs(b), 2**bits) if b >= 0 or abs(a) == 1 else 0

    shifts = {
        "left_shift": exactly(lambda a, b: a << b if 0 <= b < bits else 0),
        "right_shift": exactly(lambda a, b: a >> (b if 0 <= b < bits else bits)),
        "logical_right_shift": exactly(lambda a, b: a % 2**bits >> b if 0 <= b < bits else 0),
        "pow": exactly(power),
    }
    check_table(shifts, x, y)
    y[y == 0] = 3
    divisions = {
        "floor_divide": exactly(lambda a, b: a // b),
        "mod": exactly(lambda a, b: a % b),
        "divide": exactly(lambda a, b: abs(a) // abs(b) * (1 if a * b > 0 else -1)),
    }
    check_table(divisions, x, y)


@pytest.mark.parametrize("dtype", FLOATS)
def test_float_pow(dtype):
    x, y = sample(dtype), sample(dtype, 1)
    check_table({"pow": np.power}, x, y, exact=False, convert=np.float64)


@pytest.mark.parametrize("source", DTYPES)
def test_casts(source):
    x = sample(source)
    if source in FLOATS:
        x = np.concatenate([x, (random(60, "float64") * 10.0 ** np.arange(-30, 30)).astype(source)])

    def expected(dtype):
        if source not in FLOATS or dtype not in INTEGERS:
            return wide(x).astype(dtype)
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        reals = [0 if math.isnan(v) else v for v in x.astype(np.float64).tolist()]
        return np.array([int(min(max(v, low), high)) for v in reals], dtype)

    def graph(b, x):
        return [b.cast(x, dtype) for dtype in DTYPES]

    check(graph, x, expect=[expected(dtype) for dtype in DTYPES], exact=True, modes=["symbolic"])


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_every_16_bit_float_widens_and_every_tie_rounds_to_even(dtype):
    values = np.arange(2**16, dtype=np.uint16).view(dtype)
    widened = values.astype(np.float32)
    check(lambda b, x: b.cast(x, "float32"), values, expect=widened, exact=True)
    ties = widened[:-1] / 2 + widened[1:] / 2
    near = np.concatenate([ties, np.nextafter(ties, inf), np.nextafter(ties, -inf)])
    check(lambda b, x: b.cast(x, dtype), near, expect=near.astype(dtype), exact=True)


def test_large_integers_round_once_to_bfloat16():
    x = np.array([2**60 + 2**52 + 1, -(2**60 + 2**52 + 1), 2**60 + 2**52, 2**30 + 2**22 + 1])
    expected = np.array([2.0**60 + 2**53, -(2.0**60 + 2**53), 2.0**60, 2.0**30 + 2**23])
    check(lambda b, x: b.cast(x, "bfloat16"), x, expect=expected.astype("bfloat16"), exact=True)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_each_operator_rounds_to_its_dtype_when_fused(dtype):
    x, y = random(99, dtype), random(99, dtype, 1)
    check(lambda b, x, y: (x * y + x) * y - y, x, y, expect=(x * y + x) * y - y, exact=True)


def test_a_product_with_two_readers_is_not_contracted():
    x, y = random(99), random(99, seed=1)
    check(lambda b, x, y: x * y - x * y, x, y, expect=np.zeros_like(x), exact=True)


@pytest.mark.parametrize("shapes", [((), ()), ((0, 3), (3,)), ((5, 1, 9), (4, 1)), ((), (2, 35))])
def test_broadcasting(shapes):
    x, y = random(shapes[0]), random(shapes[1], seed=1)
    expected = np.where(x > y, x - y, np.float32(2))
    check(lambda b, x, y: b.select(x > y, x - y, 2), x, y, expect=expected, exact=True)


def test_axis_aligns_the_lower_rank_operand():
    x, y = random((2, 3, 4)), random(3)
    expected = [x - y[:, None], y[:, None] - x]
    check(lambda b, x, y: [b.subtract(x, y, 1), b.subtract(y, x, axis=1)], x, y, expect=expected)


def test_python_operators_take_plain_numbers_on_either_side():
    def formula(b, x):
        return [2 - x, x // 3, 100 % (x | 1), ~x ^ 5, 1 << (x & 7), abs(-x) ** 2, np.int32(3) * x]

    x = random(37, "int32") >> 20
    check(formula, x, expect=formula(None, x), kernels=1)
    top = np.array([2**64 - 1, 5], np.uint64)
    check(lambda b, x: x == 2**64 - 1, top, expect=np.array([True, False]))
