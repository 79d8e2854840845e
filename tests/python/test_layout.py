import itertools

import numpy as np
import pytest
from helpers import DTYPES, check, f32, nan, random

import tenfuse


def check_moves(graph, *arrays, expect, **options):
    check(graph, *arrays, expect=expect, exact=True, **options)


@pytest.mark.parametrize("dtype", DTYPES)
def test_transpose_dtypes(dtype):
    x = random((70, 45), dtype)
    check_moves(lambda b, x: b.transpose(x, [1, 0]), x, expect=x.T, kernels=1)


@pytest.mark.parametrize("shape", [(5, 19, 2), (3, 37, 3), (21, 4, 10), (2, 0, 3)])
@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_transpose_orders(shape, order):
    x = random(shape)
    check_moves(lambda b, x: b.transpose(x, order), x, expect=x.transpose(order))


@pytest.mark.parametrize("shape", [[-1], [0, -1], [3, 2, 20], [-1, 8], [1, 120, 1], [10, 3, -1]])
def test_reshape_of_a_transpose(shape):
    x = random((4, 5, 6))
    moved = x.transpose(2, 0, 1)
    expected = moved.reshape([6 if size == 0 else size for size in shape])
    check_moves(
        lambda b, x: b.reshape(b.transpose(x, [2, 0, 1]), shape), x, expect=expected, kernels=1
    )


@pytest.mark.parametrize(
    "key",
    [
        np.s_[1:],
        np.s_[:-1, 2:],
        np.s_[::-1, ::-1],
        np.s_[..., ::2],
        np.s_[..., 1::3],
        np.s_[-3:100, -100:30:7],
        np.s_[5:2],
        np.s_[:, 30:3:-4],
        np.s_[2],
        np.s_[-1, -2],
        np.s_[None, 1, ..., None, 4:],
        np.s_[:, -(10**30) : 10**30],
    ],
    ids=str,
)
def test_basic_slicing(key):
    x = random((6, 75))
    check_moves(lambda b, x: x[key], x, expect=x[key])


def test_slices_of_a_symbolic_axis_clamp_at_every_size(target):
    bounds = [None, -7, -2, -1, 0, 1, 3, 7]
    keys = [slice(*key) for key in itertools.product(bounds, bounds, [1, 2, -1, -3])]
    b = tenfuse.NetBuilder()
    x = b.create_input("int32", ["n"])
    (n,) = x.shape
    program = b.build([x[key] for key in keys] + [x[: n - 1], x[n - 3 :], x[n // 2 :]])
    executable = tenfuse.compile(program, target)
    for size in range(9):
        data = np.arange(size, dtype=np.int32)
        expected = [data[key] for key in keys]
        expected += [data[: size - 1], data[size - 3 :], data[size // 2 :]]
        assert [out.tolist() for out in executable(data)] == [out.tolist() for out in expected]


def test_slice_with_leading_axes_and_decrease_axis():
    x = random((4, 5, 6))
    check_moves(lambda b, x: b.slice(x, [], [1, 2], [2, 9], [], [], [0]), x, expect=x[1, 2:])


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("sizes", [[3, 40], [1, 1, 1], [17, 0, 300, 2, 9], [5] * 40])
def test_concat_and_split(sizes, axis):
    parts = [random((size, 11)[:: 1 - 2 * axis], seed=i) for i, size in enumerate(sizes)]
    whole = np.concatenate(parts, axis)
    check_moves(lambda b, *xs: -b.concat(xs, axis), *parts, expect=-whole, kernels=1)
    check_moves(lambda b, x: b.split(x, [*sizes[:-1], -1], axis), whole, expect=parts)


def test_shapes_are_readable_expressions():
    b = tenfuse.NetBuilder()
    x = b.create_input("float32", ["n", 4])
    (n, _) = x.shape
    assert str(b.concat([x, x, b.fill_constant([1, 4], 0, "", "float32")]).shape) == "(2*n + 1, 4)"
    assert b.reshape(x, [-1]).shape == (4 * n,)
    assert x[1:].shape == x[:-1].shape
    assert b.reduce_sum(x).shape == ()


def test_squeeze_expand_reverse_and_broadcast():
    x = random((3, 1, 20))

    def graph(b, x):
        return [
            b.squeeze(x),
            b.squeeze(x, [1]),
            b.expand_dims(x, [-1, 0]),
            b.reverse(x, [0, 2]),
            b.broadcast_to(x, [2, 3, 7, 20]),
            b.broadcast_to(x, [3, 2, 5, 20], [0, 2, 3]),
        ]

    expected = [x[:, 0], x[:, 0], x[None, ..., None], x[::-1, :, ::-1]]
    expected += [np.broadcast_to(x, (2, 3, 7, 20)), np.broadcast_to(x[:, None], (3, 2, 5, 20))]
    check_moves(graph, x, expect=expected)


@pytest.mark.parametrize("diagonal", [0, 3, -2, 2**62])
@pytest.mark.parametrize("shape", [(2, 9, 21), (300, 310)])
def test_triangles(shape, diagonal):
    x = random(shape)
    x[..., 0, -1] = nan
    expected = [np.tril(x, min(diagonal, 999)), np.triu(x, min(diagonal, 999))]
    check_moves(lambda b, x: [b.tril(x, diagonal), b.triu(x, diagonal)], x, expect=expected)


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "int64", "uint64"])
@pytest.mark.parametrize("axis", [0, 1])
def test_gather_and_take_along_axis(axis, dtype):
    x = random((13, 41))
    low = 0 if dtype.startswith("u") else -13
    index = np.random.default_rng(0).integers(low, 13, x.shape).astype(dtype)
    for picks in (index[:3, :19].copy(), index[0, 0, ...]):
        expected = np.take(x, picks.astype(int), axis)
        check_moves(lambda b, x, i: b.gather(x, i, axis), x, picks, expect=expected, kernels=1)
    expected = np.take_along_axis(x, index.astype(int), axis)
    check_moves(lambda b, x, i: b.take_along_axis(x, i, axis), x, index, expect=expected)


@pytest.mark.parametrize(
    ("bounds", "dtype"),
    [
        ((0, 37, 1), "int32"),
        ((10, -25, -3), "int8"),
        ((5, 2, 1), "int64"),
        ((2**60, 2**60 + 9, 2), "int64"),
        ((0.5, 9.1, 0.25), "float32"),
        ((0, 50, 1), "float16"),
    ],
)
def test_arange(bounds, dtype):
    check_moves(lambda b: b.arange(*bounds, dtype), expect=np.arange(*bounds).astype(dtype))


def test_arange_and_fill_take_symbolic_sizes():
    def graph(b, x):
        (n,) = x.shape
        return [x + b.arange(0, n, 1, "float32") / n, b.fill_constant([n // 2, 2], n)]

    x = f32(*range(20))
    check(graph, x, expect=[x + x / 20, np.full((10, 2), 20)])


def test_constants_follow_their_python_values():
    def graph(b):
        return [
            b.constant(True),
            b.constant([[1, 2]]),
            b.constant(0.5),
            b.constant([1, 2], dtype="bfloat16"),
            b.fill_constant([2], "1e3"),
            b.fill_constant([], -2.7, "", "int8"),
        ]

    expected = [True, [[1, 2]], 0.5, np.array([1, 2], "bfloat16"), [1e3, 1e3], np.int8(-2)]
    check_moves(graph, expect=[np.asarray(each) for each in expected])
