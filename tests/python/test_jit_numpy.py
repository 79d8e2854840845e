"""A function under jit gives what NumPy gives: values, dtypes, types and changes to arguments."""

import copy
import itertools
import math

import numpy as np
import pytest
import scipy.special
from helpers import assert_matches, inf, nan, random

import tenfuse

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def assert_same(actual, expected):
    assert type(actual) is type(expected)
    if isinstance(expected, dict):
        assert list(actual) == list(expected)
        actual, expected = list(actual.values()), list(expected.values())
    if isinstance(expected, list | tuple):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, np.ndarray | np.generic | float):
        assert_matches(actual, expected)
    else:
        assert actual == expected


def agrees(function, *calls, compiles=1, **options):
    """Each call is a tuple of arguments."""
    jitted = tenfuse.jit(function, **options)
    for arguments in calls:
        ours, theirs = copy.deepcopy(arguments), copy.deepcopy(arguments)
        assert_same(jitted(*ours), function(*theirs))
        assert_same(ours, theirs)
    assert jitted.compile_count == compiles
    return jitted


def formula(text, parameters="x"):
    return eval(f"lambda {parameters}: ({text})", {"np": np, "math": math})


def procedure(text, parameters="x"):
    names = {"np": np, "math": math}
    exec(f"def function({parameters}): {text}", names)
    return names["function"]


def matrices(dtype="float32", shapes=((4, 6), (7, 5))):
    return [(random(shape, dtype),) for shape in shapes]


SPECIAL = np.array([0.0, -0.0, 0.5, -0.75, 1, -1, 2.5, -7, 20, inf, -inf, nan])
UNARY = [
    "abs", "fabs", "negative", "positive", "sign", "signbit", "sqrt", "cbrt", "square",
    "reciprocal", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sin", "cos", "tan",
    "arcsin", "arccos", "arctan", "sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh", "floor",
    "ceil", "trunc", "rint", "isnan", "isinf", "isfinite", "logical_not", "deg2rad", "rad2deg",
    "conjugate", "nan_to_num",
]  # fmt: skip
BINARY = [
    "add", "subtract", "multiply", "divide", "floor_divide", "remainder", "fmod", "power",
    "float_power", "maximum", "minimum", "fmax", "fmin", "arctan2", "hypot", "logaddexp",
    "copysign", "heaviside", "equal", "not_equal", "less", "less_equal", "greater", "greater_equal",
    "logical_and", "logical_or", "logical_xor", "divmod", "isclose",
]  # fmt: skip


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_ufuncs_on_special_values(dtype):
    x = SPECIAL.astype(dtype)
    agrees(lambda x: {name: getattr(np, name)(x) for name in UNARY}, (x,))
    agrees(lambda x, y: {name: getattr(np, name)(x, y) for name in BINARY}, (x[:, None], x))


def test_integer_ufuncs():
    names = [
        "floor_divide",
        "remainder",
        "fmod",
        "bitwise_and",
        "bitwise_or",
        "bitwise_xor",
        "left_shift",
        "divide",
    ]
    x = np.array([0, 1, -1, 7, -11, 40, 127], np.int8)
    agrees(lambda x, y: [getattr(np, name)(x, y) for name in names], (x[:, None], x))
    agrees(lambda x: [~x, abs(x), x**2, x**3, np.floor(x), np.exp(x), x >> 2, x.round(-1)], (x,))
    agrees(formula("3 ** x, x ** (x > 1), x[0] ** x[1], x ** x.astype(np.uint8)"), (np.arange(5),))


def test_scipy_ufuncs_keep_their_accuracy_in_the_tails():
    x = np.concatenate([np.linspace(-26, 26, 999), [inf, -inf, nan]])
    for name in ("erf", "erfc", "ndtr", "expit"):
        function = getattr(scipy.special, name)
        np.testing.assert_allclose(tenfuse.jit(function)(x), function(x), rtol=1e-12)


def test_dtypes_promote_as_in_numpy():
    dtypes = ["bool", "uint8", "int8", "int32", "int64", "uint64", "float16", "float32", "float64"]
    arrays = [np.array([1, 0, 3]).astype(dtype) for dtype in dtypes]

    def mixed(*arrays):
        return [(x + y, np.where(x > y, x, y)) for x, y in itertools.combinations(arrays, 2)]

    agrees(mixed, tuple(arrays))
    with_scalars = formula(
        "x + 1, x * 2.5, x / 2, x + True, x * np.float32(2), x + np.int64(1), x * n, x * r, x * s,"
        "np.where(x > 0, x, 0.5), np.where(x > 0, x, n), x * np.sqrt(r), x * math.sqrt(r), x ** 2,"
        "x / x.shape[0], x * len(x), x.sum(), x.prod(), x.mean(), x.cumsum(), x.max(), x.var()",
        "x, n, r, s",
    )
    agrees(with_scalars, *[(x, 2, 0.25, np.float32(3)) for x in arrays], compiles=len(arrays))


def test_integers_compare_by_value():
    small, signed = np.array([0, 200, 255], np.uint8), np.array([-1, 2**62 + 1, 2**63 - 1])
    agrees(formula("x > -1, x == 300, 1000 <= x, x < n", "x, n"), (small, 7), (small, 201))
    agrees(formula("x < n", "x, n"), (small, 7), (small, -5), (small, 2**70), compiles=3)
    agrees(
        formula("x < y, x == y", "x, y"), (signed, np.array([2**64 - 1, 2**62, 2**63], "uint64"))
    )


@pytest.mark.parametrize(
    "text",
    [
        "x.sum(0), x.mean(axis=-1, keepdims=True), np.max(x, (0, 1)), x.min(1), x.sum(())",
        "x.std(), x.var(0, ddof=1), np.ptp(x, 1), np.average(x, 0, abs(x[:, 0])), x.prod(1)",
        "x.argmax(), x.argmin(1), np.argmax(x, keepdims=True), (x > 0).all(0), np.any(x > 1)",
        "np.sum(x, where=x > 0, initial=2), np.count_nonzero(x > 0, 1), x.sum(dtype=np.float64)",
        "np.nansum(np.log(x), 0), np.nanmean(np.log(x)), np.cumprod(x, 1), np.cumsum(x)",
        "[np.linalg.norm(x, p, 1) for p in (None, 0, 1, 2, 3, np.inf)], np.linalg.norm(x)",
        "np.add.reduce(x), np.maximum.accumulate(x, 1), np.subtract.outer(x[0], x[:, 1])",
        "np.clip(x, -0.5, 1), x.clip(None, x[0]), x.round(1), np.select([x > 1, x > 0], [x, 1], 7)",
        "x.astype(np.int8), (x * 99).astype(int), np.polyval([2, 0, 1], x), np.allclose(x, x)",
        "x.T, x.reshape(-1), x.reshape(x.shape[1], -1), x.flatten(), x[:0].reshape(3, 0)",
        "np.moveaxis(x[None], 0, -1), x.swapaxes(0, 1), np.flip(x), np.squeeze(x[None], 0)",
        "np.concatenate([x, x > 0], 1), np.stack([x, -x], -1), np.vstack([x, x[0]])",
        "np.hstack([x[0], 1.0]), np.column_stack([x[:, 0], x]), np.append(x, 2), np.split(x, [2])",
        "np.roll(x, 1, 0), np.roll(x, (-9, 2), (0, 1)), np.roll(x, 3), np.diff(x, 2, 0)",
        "[np.pad(x, ((1, 2), (0, 3)), mode) for mode in ('constant', 'edge', 'reflect', 'wrap')]",
        "np.repeat(x, 2, 1), np.tile(x, 2), np.tril(x, 1), np.triu(x), np.atleast_2d(x[0])",
        "np.diag(x), np.diag(x[0]), x.diagonal(-1), np.trace(x), np.broadcast_to(x[0], x.shape)",
        "np.sort(x), x.argsort(0), np.sort(x, None), np.take_along_axis(x, x.argsort(), 1)",
        "x @ x.T, x.dot(x[0]), np.dot(x[0], x[1]), np.outer(x[0], x[1]), np.inner(x, x)",
        "np.einsum('ij,kj->ik', x, x), np.einsum('ij,ij', x, x), np.einsum('...j,j', x, x[0])",
        "np.einsum('ij,kj,kl->li', x, x, x), np.tensordot(x, x, ([0], [0])), np.vdot(x, x)",
        "(x > 0) @ (x.T > 0), np.dot(x, np.stack([x.T, x.T])), np.cross(x[:, :3], x[0, 1:4])",
        "np.zeros(x.shape) + x, np.ones((len(x), 2), int), np.full_like(x, 2), np.eye(len(x))",
        "np.arange(len(x)), np.arange(1, x.size, 3), np.linspace(0, 1, x.shape[1]), np.arange(2.5)",
        "np.meshgrid(x[0], x[:, 0]), np.array([x[0, 0], 1]), np.asarray(x, float), np.shape(x)",
        "x[1], x[-1, 2], x[1:, ::2], x[::-1, None, -2], x[..., 0], x[0, 0, ...], x[: len(x) // 2]",
        "x[[0, -1]], x[:, [1, 1]], x[[0, 1], [2, 3]], x[np.arange(len(x)), x.argmax(1)]",
        "x[None][0, :, [1, 2]], x[None, :, :, None][:, [[0], [1]], [1, 2]], x.take([3, 9])",
        "x[x > 0], x[x[:, 0] > 0], x[:, x[0] > 0].mean(1), np.where(x > 0), len(x[x > 0])",
        "x[x[:, 0].argmax()], x[x > 0].sum() / x[x > 0].size, np.argwhere(x > 1), x[len(x) - 1]",
        "np.array([1.0, 2.0, 4.0])[(x > 0) + 1], x / math.sqrt(x.shape[1]), x.shape, x.ndim",
        "x / float(len(x)), x * int(x.size / 2), x.reshape(np.prod(x.shape)), type(x)",
        "float(x.max()), int(x[0, 0] * 9), x[0, :1].item(), round(x.min()), x * float(x[1, 1])",
        "np.sum([x, x], 0), np.mean([x.min(), x.max()]), np.median(x), np.median(np.log(x + 1), 1)",
        "np.gradient(x), np.gradient(x, 0.5, axis=1), np.nanmax(np.log(x), 0), np.nanmin(x)",
        "x[-1, x[0].argsort()[:2, None]], x[x[:, 0] > 0, 1], x[np.int8([0, 1]), np.uint8([2])]",
        "isinstance(x, np.ndarray), np.isscalar(x.sum()), isinstance(len(x), int), x.dtype",
    ],
)
def test_functions_compile_once_for_all_shapes(text):
    agrees(formula(text), *matrices())


def test_arguments_broadcast_in_one_kernel():
    def function(x, y, z):
        shared = np.exp(x * y)
        return np.where(shared > z, shared * z, np.sin(z).astype(np.float16)), z + shared

    shapes = [
        [(3, 9)] * 3,
        [(1, 9), (3, 1), (3, 9)],
        [(1, 1), (1, 1), (2, 5)],
        [(0, 4), (1, 4), (1, 1)],
    ]
    calls = [tuple(random(shape, seed=i) for i, shape in enumerate(each)) for each in shapes]
    assert agrees(function, *calls).kernel_count == 1
    agrees(function, *calls[1:], calls[0])


def test_empty_and_single_elements():
    function = formula(
        "x.sum(0), x[1:] + 1, np.roll(x, 1, 0), x * x[:1], x.shape[0] - 1, x[1:].shape"
    )
    agrees(function, *matrices(shapes=[(3, 2), (0, 2), (1, 1)]))
    agrees(formula("x + 1, x.sum(), x[...], x[()], np.where(x, 1, 2), x[None]"), (np.array(2.0),))


@pytest.mark.parametrize(
    "text",
    [
        "y = np.zeros_like(x); y[1:-1, 1:-1] = x[2:, 1:-1] + x[:-2, 1:-1]; return y",
        "y = np.empty((x.shape[0], 2)); y[:, 0] = x[:, 1]; y[:, -1] = 7; return y",
        "x += 1",
        "x[1:] += x[:-1]; return x.sum()",
        "x[0] = x[-1]; x[:, ::-2] *= 2; x[len(x) - 1, 1] = 5; return x",
        "v = x[1:, 2]; w = x.T; v -= 3; w[0] = 0; return v * 1, w + 1",
        "y = x * 2; v = y[0]; y += 1; s = y[0, 0]; y[0, 0] = 9; s += 1; return v, s, y",
        "y = x.copy(); y.reshape(-1)[::3] = 0; x.ravel()[1] = 4; return y",
        "x[x < 0] = 0; x[x[:, 0] > 0.1] = 2",
        "y = np.ones_like(x); m = x > 0; y[m] = np.log(x[m]); y[~m] += 2; return y",
        "x[[0, 2], [1, 1]] = [5, 6]; x[:, [0, 0]] += 1; x[x[:, 0].argmin()] = -1",
        "y = np.zeros(2); np.add.at(y, (x > 0).astype(int), x); return y",
        "np.multiply(x, 2, out=x, where=x > 0); y = np.empty_like(x[0]); x.sum(0, out=y); return y",
        "y = x.astype(int); y[0] = 2.7; y[1] = x[1] * 9; x.sort(); return y",
        "total = 0; total += x[0]; total += x[1]; s = x.max(); s *= np.float64(2); return total, s",
    ],
)
def test_assignments(text):
    agrees(procedure(text), *matrices())


def test_an_assignment_to_an_argument_reaches_a_strided_array():
    whole = np.zeros((4, 6))
    view = whole[::2, 1:].T
    assert tenfuse.jit(procedure("x += 1; return x"))(view) is view
    assert whole.sum() == whole[::2, 1:].sum() == 10


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("return np.fft.fft(x)", "does not support numpy.fft.fft"),
        ("return np.nextafter(x, 1)", "does not support the ufunc nextafter"),
        ("return x.max(initial=0)", "numpy.max: .* 'initial'"),
        ("return x.view(np.int32)", "ndarray.view"),
        ("return x * 1j", "complex"),
        ("return math.exp(x.sum())", "math, .* needs the contents"),
        ("return x[: x.argmax()]", "a size, a count or a bound needs the contents"),
        ("return x + np.random.rand()", "random numbers"),
        ("x.T.reshape(-1)[0] = 1", "may be a view or a copy"),
        ("np.broadcast_to(x, x.shape)[0] = 1", "read-only"),
        ("y = np.tile(1.0, (4, 6)); y += x", "not traced"),
        ("y = np.tile(1.0, 3); y[0] = x.sum()", "not traced"),
        ("return x + x.T", "cannot broadcast shape"),
        ("return x[x[0] > 0]", "shapes must be equal"),
        ("return x[[9]]", "out of range"),
        ("x[-5] = 1", "shapes must be equal"),
        ("return 2 ** -x.argsort()", "a negative power of an integer"),
        ("return object()", "cannot return"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(tenfuse.Error, match=message):
        tenfuse.jit(procedure(text))(random((4, 6)))


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("x += 0.5", TypeError),
        ("return x + 300", OverflowError),
        ("return x + n * 100", OverflowError),
        ("return x ** -n", ValueError),
        ("return x * (1 / (n - 2))", ZeroDivisionError),
    ],
)
def test_what_numpy_refuses_is_refused_alike(text, error):
    function = procedure(text, "x, n")
    for each in (function, tenfuse.jit(function)):
        with pytest.raises(error):
            each(np.ones(3, np.int8), 2)


def test_a_write_through_a_reshape_is_refused_where_numpy_would_copy():
    function = agrees(procedure("x.reshape(-1)[0] = 1"), *matrices())
    with pytest.raises(tenfuse.Error, match="view or a copy"):
        function(random((4, 6)).T)


def test_a_changed_argument_cannot_overlap_another():
    function = agrees(procedure("x += 1; return y * 2", "x, y"), (random(4), random(4)))
    shared = random(8)
    function(shared[::2], shared[1::2])
    with pytest.raises(tenfuse.Error, match="shares memory"):
        function(shared, shared)
