import numpy as np
import pytest
from helpers import DTYPES, FLOATS, assert_matches, build, check, random

import tenfuse

# One for each schedule: rows, columns, narrow rows, narrow columns, chunks, and mixtures.
LAYOUTS = [
    ((), []),
    ((37,), [0]),
    ((9, 70), [1]),
    ((70, 41), [0]),
    ((300, 5), [-1]),
    ((3001, 3), [0]),
    ((2, 20011), [1]),
    ((700, 45), [0]),
    ((90, 301), []),
    ((5, 200, 19), [1]),
    ((7, 6, 33), [0, 2]),
    ((4, 1, 17, 2), [1, 2]),
]


@pytest.mark.parametrize("keepdim", [False, True])
@pytest.mark.parametrize(("shape", "axes"), LAYOUTS)
def test_layouts(shape, axes, keepdim):
    x = random(shape) + np.float32(1)
    names = ["sum", "mean", "max", "min"]
    axis = tuple(axes) or None
    expected = [getattr(np, n)(np.float64(x), axis, keepdims=keepdim).astype("f") for n in names]

    def graph(b, x):
        return [getattr(b, f"reduce_{name}")(x, axes, keepdim) for name in names]

    check(graph, np.asarray(x), expect=expected, kernels=1 if shape else None)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("dtype", DTYPES)
def test_dtypes(dtype, axis):
    x = random((150, 67), dtype)
    if dtype in FLOATS:
        x = (x.astype("d") / 64 + 1).astype(dtype)
    source = x.astype("d") if dtype in FLOATS else x
    names = ["sum", "prod", "max", "min"]
    expected = [getattr(np, name)(source, axis).astype(dtype) for name in names]
    check(lambda b, x: [getattr(b, f"reduce_{n}")(x, dim=axis) for n in names], x, expect=expected)


@pytest.mark.parametrize(("shape", "axes"), [*LAYOUTS, ((0, 3), [0])])
def test_all_and_any(shape, axes):
    rare = np.asarray(random(shape) > 2.5)
    axis = tuple(axes) or None
    expected = [np.any(rare, axis), np.all(~rare, axis)]
    check(lambda b, x: [b.reduce_any(x, axes), b.reduce_all(~x, axes)], rare, expect=expected)


def softmax(x, axes):
    e = np.exp(x.astype("d") - x.astype("d").max(axes, keepdims=True))
    return e / e.sum(axes, keepdims=True)


@pytest.mark.parametrize(("shape", "axes"), LAYOUTS)
def test_softmax_layouts(shape, axes):
    x = random(shape) * np.float32(3)
    expected = softmax(x, tuple(axes) or None).astype("f")
    check(lambda b, x: b.softmax(x, axes), np.asarray(x), expect=expected)


@pytest.mark.parametrize("dtype", FLOATS)
def test_normalisations(dtype):
    x, scale, bias = random((6, 5, 27), dtype), random((5, 27), dtype, 1), random((5, 27), dtype, 2)
    wide, w, c = (array.astype("d") for array in (x, scale, bias))
    centred = wide - wide.mean((1, 2), keepdims=True)
    cases = [
        (
            lambda b, x, w, c: b.layer_norm(x, w, c, 1e-3, 1),
            centred / np.sqrt(wide.var((1, 2), keepdims=True) + 1e-3) * w + c,
        ),
        (
            lambda b, x, w, c: b.rms_norm(x, w, begin_norm_axis=-2),
            wide / np.sqrt((wide**2).mean((1, 2), keepdims=True) + 1e-5) * w,
        ),
        (lambda b, x, w, c: b.softmax(x), softmax(x, -1)),
        (lambda b, x, w, c: b.log_softmax(x), np.log(softmax(x, -1))),
    ]
    for graph, expected in cases:
        check(graph, x, scale, bias, expect=expected.astype(dtype), kernels=1)


@pytest.mark.parametrize("scale", [1e-3, 1, 1e25])
def test_clip_by_norm(scale):
    x = random((40, 700)) * np.float32(scale)
    expected = x * min(1, 2 / np.linalg.norm(x.astype("d")))
    check(lambda b, x: b.clip_by_norm(x, 2), x, expect=expected.astype("f"))


def test_group_norm_fuses_through_its_reshapes(target):
    def graph(b, x):
        grouped = b.reshape(x, [0, 4, -1])
        return b.reshape(b.layer_norm(grouped), x.shape) + x

    x = random((40, 16, 15, 15))
    b = tenfuse.NetBuilder()
    program = b.build([graph(b, b.create_input("float32", ["n", 16, "h", "w"]))])
    executable = tenfuse.compile(program, target)
    assert executable.kernel_count == 1
    assert_matches(executable(x)[0], tenfuse.interpret(program, x)[0])
    check(graph, x, kernels=1, modes=["static"])


@pytest.mark.parametrize("axes", [[0], [1], []])
def test_results_do_not_depend_on_the_thread_count(axes):
    x = random((1003, 517))
    program = build(lambda b, x: [b.reduce_sum(x, axes), b.softmax(x, axes)], x, mode="symbolic")
    one, *others = (tenfuse.compile(program, threads=threads)(x) for threads in (1, 2, 5))
    for other in others:
        assert [a.tobytes() for a in other] == [a.tobytes() for a in one]


def test_a_row_longer_than_any_stack(target):
    x = random((2, 6_000_000))
    executable = tenfuse.compile(build(lambda b, x: b.softmax(x), x, mode="symbolic"), target)
    assert executable.kernel_count == 1
    assert_matches(executable(x)[0], softmax(x, -1).astype("f"))


@pytest.mark.parametrize("rows", [5, 19])
def test_a_costly_end_runs_across_rows(rows):
    def graph(b, x, y):
        score = b.sigmoid(b.reduce_sum(x * y, [1]))
        return [score, b.reduce_sum(b.log(score), [0])]

    check(graph, random((rows, 72)), random((rows, 72), seed=1))
