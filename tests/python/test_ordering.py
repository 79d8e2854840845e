import emulator
import numpy as np
import pytest
from helpers import DTYPES, FLOATS, assert_matches, build, check, f32, inf, nan, random

import tenfuse


def order_of(x, axis, descending=False):
    """Stable in both directions, with NaN above everything."""
    _, ranks = np.unique(x.astype("d") if x.dtype.name in FLOATS else x, return_inverse=True)
    return np.argsort(ranks.reshape(x.shape) * (-1 if descending else 1), axis, kind="stable")


def kth(x, k, axis):
    value = np.take_along_axis(x, np.take(order_of(x, axis), [k - 1], axis), axis)
    index = np.argmax((x == value) | ((x != x) & (value != value)), axis, keepdims=True)
    return [np.take_along_axis(x, index, axis), index]


def with_ties(shape, dtype):
    x, generator = random(shape, dtype), np.random.default_rng(3)
    special = (
        np.array([0.0, -0.0, inf, -inf, nan, 1]).astype(dtype) if dtype in FLOATS else x.flat[:4]
    )
    return np.where(generator.random(shape) < 0.3, generator.choice(special, shape), x)


def all_of(x, axis, k, descending):
    order = order_of(x, axis, descending)
    values = np.take_along_axis(x, order, axis)
    first = [np.take(each, range(k), axis) for each in (values, order)]

    def graph(b, x):
        return [
            b.sort(x, axis, not descending),
            *b.argsort(x, axis, not descending),
            *b.top_k(x, k, axis, descending),
            *b.kthvalue(x, k, axis, True),
        ]

    return graph, [values, order, np.argsort(order, axis), *first, *kth(x, k, axis)]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", DTYPES)
def test_dtypes(dtype):
    x = with_ties((2, 1301), dtype)
    graph, expected = all_of(x, 1, 40, DTYPES.index(dtype) % 2 == 0)
    check(graph, x, expect=expected, exact=True, kernels=4, modes=["symbolic"])


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize(
    ("shape", "axis", "k"),
    [
        ((300, 5), -1, 2),
        ((37, 4), 0, 37),
        ((2, 1100, 3), 1, 7),
        ((1, 1), 0, 1),
        ((0, 4), 1, 2),
        ((3100,), 0, 1500),
    ],
)
def test_layouts(shape, axis, k, descending):
    x = with_ties(shape, "float32") if shape[0] else random(shape)
    graph, expected = all_of(x, axis, k, descending)
    check(graph, x, expect=expected, exact=True)


PATTERNS = {
    "random": lambda n: random(n),
    "ties": lambda n: with_ties(n, "float32"),
    "rising": lambda n: np.arange(n, dtype="f"),
    "falling": lambda n: -np.arange(n, dtype="d"),
    "equal": lambda n: np.ones(n, "int16"),
    "periodic": lambda n: np.arange(n) % 64,
}


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_threads_share_one_long_row(pattern, threads):
    x = PATTERNS[pattern](150_001)
    for k in (1, 90, 700, 70_000, x.size):
        graph, expected = all_of(x, 0, k, k == 90)
        for actual, wanted in zip(
            tenfuse.compile(build(graph, x), threads=threads)(x), expected, strict=True
        ):
            assert_matches(actual, wanted, exact=True)


def test_selection_survives_a_sample_that_misleads():
    """Every rank of one row, so that some fall outside the sample's bounds."""
    b = tenfuse.NetBuilder()
    x, counter = b.create_input("int32", ["rows", "n"]), b.create_input("bool", ["k", 0])
    executable = tenfuse.compile(b.build(b.kthvalue(x, counter.shape[0])))
    data = np.random.default_rng(0).permuted(np.tile(np.arange(1100, dtype="i"), (300, 1)), axis=1)
    for k in range(1, 1101, 7):
        values, indices = executable(data, np.empty((k, 0), bool))
        assert (values == k - 1).all()
        assert (indices == np.argmax(data == k - 1, 1)).all()


def test_the_stated_cases():
    x = f32(2, nan, -0.0, 2, 0.0, -inf)
    expected = [np.array([5, 2, 4, 0, 3, 1]), np.array([1, 0, 3, 2, 4, 5])]
    check(
        lambda b, x: [b.argsort(x)[0], b.argsort(x, is_ascend=False)[0]],
        x,
        expect=expected,
        modes=["static", "constant"],
    )
    check(lambda b, x: b.kthvalue(x, 3), f32(5, 1, 5), expect=[np.float32(5), np.int64(0)])


@pytest.mark.parametrize("axis", [0, -1])
def test_0d(axis):
    x, zero = np.array(7, "f"), np.int64(0)
    check(
        lambda b, x: [
            b.sort(x, axis),
            *b.argsort(x, axis),
            *b.top_k(x, 5, axis),
            *b.kthvalue(x, 1, axis),
            b.argmax(x, axis),
        ],
        x,
        expect=[x, zero, zero, x, zero, x, zero, zero],
    )


def test_k_is_clamped_to_a_symbolic_axis(target):
    b = tenfuse.NetBuilder()
    values, indices = b.top_k(b.create_input("float32", ["n"]), 3)
    assert str(values.shape) == "(min(n, 3),)"
    executable = tenfuse.compile(b.build([values * 2, indices]), target)
    for n in (0, 2, 3, 500):
        x = random(n)
        assert_matches(executable(x)[0], np.sort(x)[::-1][:3] * 2, exact=True)


def test_kthvalue_does_not_clamp(target):
    b = tenfuse.NetBuilder()
    executable = tenfuse.compile(
        b.build(b.kthvalue(b.create_input("float32", ["n"]), 2**32 + 1)), target
    )
    with pytest.raises(tenfuse.Error, match=r"kthvalue: k must be in \[1, 3\], got 4294967297"):
        executable(f32(1, 2, 3))


def test_kthvalue_past_32_bits_copies_nothing():
    x = np.zeros(2**32 + 5000, np.uint8)  # Untouched pages take no memory.
    x[[2**32 + 10, 2**32 + 20, 7]] = 5, 5, 9
    executable = tenfuse.compile(
        build(lambda b, x: b.kthvalue(x, x.shape[0] - 1), x),
        "cuda" if emulator.ON_DEVICE else "cpu",
    )
    assert executable(x) == [5, 2**32 + 10]
    assert executable.temporary_bytes(x) < 2**28


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", "float32", "float64"])
@pytest.mark.parametrize(("shape", "axis"), [((6, 75), 1), ((40, 21), 0), ((5, 2053), 1)])
def test_the_first_extreme_wins(dtype, shape, axis):
    x = with_ties(shape, dtype)
    x[1] = x[:, 2] = x[0, 0]
    x[3:] = random(x[3:].shape, dtype, 1)
    expected = [np.argmax(x, axis), np.argmin(x, axis, keepdims=True)]
    check(lambda b, x: [b.argmax(x, axis), b.argmin(x, axis, True)], x, expect=expected, kernels=1)


def test_a_nan_is_the_extreme_wherever_it_is():
    x = np.array([[nan, 6, 9], [6, nan, 9], [9, 6, nan], [-inf, -inf, -inf]], "f")
    expected = [np.array([0, 1, 2, 0])] * 2
    check(
        lambda b, x: [b.argmax(x, 1), b.argmin(x, 1)],
        x,
        expect=expected,
        modes=["static", "symbolic", "constant"],
    )
