import numpy as np
import pytest
import torch
from helpers import FLOATS, NUMBERS, assert_matches, build, check, f32, inf, nan, random

import tenfuse

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
# Rows with a tail, short rows, columns, narrow columns, a middle axis, and chunks of both kinds.
LAYOUTS = [
    ((), 0),
    ((0, 3), 0),
    ((5, 151), 1),
    ((70, 3), -1),
    ((9, 530), 0),
    ((3, 40, 2), 1),
    ((270_001,), 0),
    ((9001, 31), 0),
]


def running(ufunc, x, axis, exclusive=False, reverse=False):
    flip = (lambda a: np.flip(a, axis)) if reverse else (lambda a: a)
    wide = np.atleast_1d(x.astype("d") if x.dtype.name in FLOATS else x)
    result = ufunc.accumulate(flip(wide), axis, wide.dtype)
    if exclusive and result.size:
        result = np.roll(result, 1, axis)
        np.moveaxis(result, axis, 0)[0] = ufunc.identity
    return flip(result).astype(x.dtype).reshape(x.shape)


@pytest.mark.parametrize(("exclusive", "reverse"), [(False, False), (True, True)])
@pytest.mark.parametrize(("shape", "axis"), LAYOUTS)
def test_cumsum_layouts(shape, axis, exclusive, reverse):
    x = np.asarray(random(shape, "int32") >> 29).astype("f")
    expected = running(np.add, x, axis, exclusive, reverse)
    check(
        lambda b, x: b.cumsum(x, axis, exclusive, reverse),
        x,
        expect=expected,
        exact=True,
        kernels=int(x.size > 0) or None,
    )


@pytest.mark.parametrize("dtype", NUMBERS)
def test_dtypes(dtype):
    x = random((3, 45), dtype)
    expected = [
        running(np.add, x, 1, reverse=True),
        running(np.multiply, x, 1, exclusive=True),
        running(np.add, x, 0),
    ]
    check(
        lambda b, x: [
            b.cumsum(x, 1, reverse=True),
            b.cumprod(x, 1, exclusive=True),
            b.cumsum(x, 0),
        ],
        x,
        expect=expected,
        modes=["symbolic"],
    )


def test_no_axis_flattens():
    x = random((4, 5))
    check(lambda b, x: [b.cumsum(x), b.cumprod(x)], x, expect=[np.cumsum(x), np.cumprod(x)])
    check(lambda b, x: b.cumsum(x), np.array(3, "f"), expect=f32(3))


def test_a_scan_takes_the_maps_before_and_after_it():
    x = random((6, 70))
    sums = np.cumsum(np.exp(x.astype("d")), 1)
    expected = [np.log(sums).astype("f"), (sums - x).astype("f")]

    def graph(b, x):
        sums = b.cumsum(b.exp(x), 1)
        return [b.log(sums), sums - x]

    check(graph, x, expect=expected, kernels=1)
    assert tenfuse.compile(build(graph, x)).temporary_bytes(x) == 0


def test_a_long_sum_does_not_drift_and_ignores_the_threads(target):
    x = np.full(1_000_000, 0.1, "f")
    program = build(lambda b, x: b.cumsum(x), x, mode="symbolic")
    (one,), (three,) = (tenfuse.compile(program, target, threads)(x) for threads in (1, 3))
    np.testing.assert_allclose(one, np.cumsum(x.astype("d")), rtol=1e-6)
    assert one.tobytes() == three.tobytes()


def test_special_values():
    check(
        lambda b, x: b.cumsum(x),
        f32(-0.0, 1, inf, -inf, 1),
        expect=f32(-0.0, 1, inf, nan, nan),
        exact=True,
    )
    x = np.concatenate([f32(0), np.full(40, 1000, "f")])
    check(lambda b, x: b.cumprod(x), x, expect=np.zeros(41, "f"), exact=True)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize(
    ("axis", "exclusive", "reverse"), [(1, False, False), (1, True, True), (0, True, False)]
)
def test_logcumsumexp_does_not_overflow(dtype, axis, exclusive, reverse):
    x = random((5, 37), dtype) * np.array(300, dtype)
    x[1, :3], x[2, 5:7], x[3, 20] = -inf, inf, nan
    expected = running(np.logaddexp, x, axis, exclusive, reverse)
    check(
        lambda b, x: b.logcumsumexp(x, axis, exclusive, reverse),
        x,
        expect=expected,
        modes=["symbolic"],
    )


@pytest.mark.parametrize("dtype", ["int8", "int64", "bfloat16", "float32"])
@pytest.mark.parametrize(("shape", "axis"), [((), 0), ((4, 75), 1), ((30, 19), 0)])
def test_running_extremes_take_the_latest_tie_and_keep_a_nan(dtype, shape, axis):
    x = np.asarray(np.round(random(shape) * 2) + 0.0).astype(dtype)
    if dtype in FLOATS and shape:
        x[2, 9] = x[3, 9] = x[2, 14] = nan
    low, high = (f(torch.tensor(x.astype("d")), axis) for f in (torch.cummin, torch.cummax))
    expected = [
        high[0].numpy().astype(dtype),
        high[1].numpy(),
        low[0].numpy().astype(dtype),
        low[1].int().numpy(),
    ]
    check(
        lambda b, x: [*b.cummax(x, axis), *b.cummin(x, axis, "int32")],
        x,
        expect=expected,
        modes=["symbolic"],
    )


def test_a_failed_check_inside_a_scan(target):
    x, index = f32(1, 2), np.array([0] * 40 + [2])
    executable = tenfuse.compile(build(lambda b, x, i: b.cumsum(b.gather(x, i)), x, index), target)
    with pytest.raises(tenfuse.Error, match="gather: index 2"):
        executable(x, index)
    assert_matches(executable(x, index % 2)[0], np.arange(1, 42, dtype="f"))
