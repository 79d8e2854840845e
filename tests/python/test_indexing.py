"""Scatters, sparse rows, padding, and the other operators that move elements by a rule."""

import numpy as np
import pytest
import torch
from helpers import DTYPES, NUMBERS, assert_matches, build, check, f32, inf, nan, random

import tenfuse

X = random((4, 5, 19))


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        (
            lambda b, x: [
                b.flatten(x),
                b.flatten(x, 1),
                b.flatten(x, 0, -2),
                b.flatten(x[0, 0, 0]),
            ],
            [X.ravel(), X.reshape(4, -1), X.reshape(-1, 19), X[0, 0, :1]],
        ),
        (
            lambda b, x: [b.stack([x, -x, x], axis) for axis in (0, 2, -1)],
            [np.stack([X, -X, X], axis) for axis in (0, 2, -1)],
        ),
        (
            lambda b, x: [b.repeat(x, 3, 1), b.repeat(x, 2, -1), b.repeat(x, x.shape[0], 2)],
            [X.repeat(3, 1), X.repeat(2, 2), X.repeat(4, 2)],
        ),
        (
            lambda b, x: [b.tile(x, times) for times in ([3], [2, 1, 2, 1], [0, 1])],
            [np.tile(X, times) for times in ([3], [2, 1, 2, 1], [0, 1])],
        ),
        (lambda b, x: [b.shape(x), b.shape(x[0, 0, 0])], [np.array(X.shape), np.array([], int)]),
        (lambda b, x: b.sum([x, x, -x, x * 2, x]), X * 4),
    ],
)
def test_layouts(graph, expected):
    check(graph, X, expect=expected)


def test_symbolic_shapes_read_as_expressions():
    b = tenfuse.NetBuilder()
    x, tokens = b.create_input("float32", ["n", 3, "h", 8]), b.create_input("int32", ["B", "T"])
    shapes = {
        "(2*n + 1, 3, h, 8)": b.pad(b.concat([x, x]), [1, 0]),
        "(n, 24*h)": b.flatten(x, 1),
        "(n, 3, h // 2, 4)": b.pool2d(x, "max", [2], [2]),
        "(n, 3, h, 8)": b.identity_loss(x),
        "()": b.identity_loss(x, 1),
        "(B, T)": b.ctc_align(tokens)[0],
        "(B, 1)": b.ctc_align(tokens)[1],
    }
    assert [str(each.shape) for each in shapes.values()] == list(shapes)


@pytest.mark.parametrize(
    ("mode", "numpy_mode"),
    [("constant", "constant"), ("reflect", "reflect"), ("replicate", "edge"), ("circular", "wrap")],
)
def test_pad(mode, numpy_mode):
    pads = [[0, 0, 2, 4, 3, 18], [3, 1]] + [[0, 0, 11, 7]] * (mode != "reflect")
    options = {"constant_values": 2.5} if mode == "constant" else {}
    expected = [
        np.pad(X, np.reshape((each + [0] * 6)[:6], (3, 2)), numpy_mode, **options) for each in pads
    ]
    check(lambda b, x: [b.pad(x, each, mode, 2.5) for each in pads], X, expect=expected, exact=True)


def test_fill_diagonal():
    tall, cube = random((11, 3), "int32"), random((3, 3, 3))
    expected = [tall.copy() for _ in range(4)] + [cube.copy()]
    np.fill_diagonal(expected[0], 7)
    np.fill_diagonal(expected[1], 7, wrap=True)
    expected[2][[0, 1], [1, 2]] = expected[3][[1, 2, 5, 6, 9, 10], [0, 1] * 3] = 7
    np.fill_diagonal(expected[4], 0.5)

    def graph(b, x, y):
        return [
            b.fill_diagonal(x, 7.9, *options) for options in [(), (0, True), (1,), (-1, True)]
        ] + [b.fill_diagonal(y, 0.5)]

    check(graph, tall, cube, expect=expected, exact=True)


@pytest.mark.parametrize(
    ("source", "result"),
    [
        ("float32", "int32"),
        ("float64", "uint8"),
        ("int8", "bfloat16"),
        ("uint16", "int64"),
        ("bool", "int8"),
    ],
)
def test_bitcast_convert(source, result):
    x = random((5, 9, max(np.dtype(result).itemsize // np.dtype(source).itemsize, 1)), source)
    narrower = np.dtype(result).itemsize < x.itemsize
    x = x[..., 0] if x.shape[-1] == 1 else x
    expected = np.ascontiguousarray(x).view(result).reshape(5, 9, -1)
    check(
        lambda b, x: b.bitcast_convert(x, result),
        x,
        expect=expected if narrower else expected[..., 0],
        exact=True,
    )


@pytest.mark.parametrize(
    ("starts", "ends", "strides"),
    [([1, 2], [3, 17], [1, 1]), ([-1, 0], [-9, 99], [-2, 3]), ([2, 18], [2, 3], [1, -4])],
)
def test_slice_assign(starts, ends, strides):
    first, last = map(slice, starts, ends, strides)
    expected = X.copy()
    expected[first, :, last] = assign = random(X[first, :, last].shape, seed=1)
    check(
        lambda b, x, y: b.slice_assign(x, y, [0, 2], starts, ends, strides),
        X,
        assign,
        expect=expected,
        exact=True,
        kernels=1,
    )


@pytest.mark.parametrize("depth", [0, 1, 3])
def test_gather_nd(depth):
    index = np.random.default_rng(0).integers(-4, 4, (2, 21, depth)).astype("int16")
    expected = np.broadcast_to(X[tuple(np.moveaxis(index, -1, 0))], (2, 21, *X.shape[depth:]))
    check(
        lambda b, x, i: b.gather_nd(x, b.reshape(i, [0, 0, depth]) if depth == 3 else i),
        X,
        index,
        expect=expected,
        exact=True,
        modes=["static", "symbolic"] if depth else ["static"],
    )


def test_lookup_table_and_one_hot():
    table, ids = X[0], np.array([[[4], [-1], [2]], [[0], [2], [3]]])
    rows = table[ids[..., 0]]
    expected = [
        rows,
        np.where(ids == 2, np.float32(0), rows),
        np.where(ids == np.arange(4), 7, -1).astype("int8"),
        np.moveaxis(ids == np.arange(4), -1, 0).astype("f"),
    ]

    def graph(b, table, ids):
        on, off = b.constant([7.5]), b.constant(-1)
        return [
            b.lookup_table(table, ids, -1),
            b.lookup_table(table, ids, 2),
            b.one_hot(ids[..., 0], on, off, 4, dtype="int8"),
            b.one_hot(ids[..., 0], 1, 0, 4, 0),
        ]

    check(graph, table, ids, expect=expected, exact=True)


def scattered(x, updates, index, axis, adds):
    result = np.moveaxis(x.astype("f") if x.dtype.name.endswith("float16") else x.copy(), axis, 0)
    for position, update in zip(index, np.moveaxis(updates, axis, 0), strict=True):
        result[position] = result[position] + update.astype(result.dtype) if adds else update
    return np.moveaxis(result, 0, axis).astype(x.dtype)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("dtype", "shape", "axis", "count"),
    [(dtype, (3, 6, 17), 1, 9) for dtype in DTYPES]
    + [
        ("float32", (50,), 0, 2500),
        ("float32", (900, 40), 0, 70),
        ("float64", (30, 700), 0, 70),
        ("int32", (4, 5), -1, 0),
    ],
)
def test_scatters_apply_repeats_in_order(dtype, shape, axis, count):
    x, sizes = random(shape, dtype), list(shape)
    sizes[axis] = count
    updates, index = (
        random(sizes, dtype, 1),
        np.random.default_rng(0).integers(-shape[axis], shape[axis], count, "int32"),
    )
    names = ["assign", "add"] if dtype in NUMBERS else ["assign"]
    expected = [scattered(x, updates, index, axis, name == "add") for name in names]
    check(
        lambda b, *operands: [getattr(b, f"scatter_{name}")(*operands, axis) for name in names],
        x,
        updates,
        index,
        expect=expected,
        exact=True,
        modes=["symbolic"],
    )


def test_a_scatter_is_complete_before_it_is_read():
    def graph(b, updates, index):
        sums = b.scatter_add(b.fill_constant([3], 0, dtype="float32"), updates, index)
        return [sums, b.gather(sums, index)]

    check(
        graph,
        f32(1, 2, 4, 8),
        np.array([1, 1, 2, 1]),
        expect=[f32(0, 11, 4), f32(11, 11, 4, 11)],
        modes=["static", "symbolic", "constant"],
    )


@pytest.mark.parametrize("merge", [False, True])
@pytest.mark.parametrize("shape", [(5, 43), (2, 0), (1, 1)])
def test_ctc_align(shape, merge):
    generator = np.random.default_rng(0)
    tokens, lengths = (
        generator.integers(0, 3, shape, "int32"),
        generator.integers(0, shape[1] + 1, shape[0]),
    )

    def aligned(lengths):
        rows = [
            [t for k, t in enumerate(row[:n]) if t != 1 and not (merge and k and row[k - 1] == t)]
            for row, n in zip(tokens, lengths, strict=True)
        ]
        return [
            np.int32([row + [-7] * (shape[1] - len(row)) for row in rows]),
            np.int32([[len(row)] for row in rows]),
        ]

    expected = aligned(lengths) + aligned([shape[1]] * shape[0])
    check(
        lambda b, x, n: b.ctc_align(x, n, 1, merge, -7) + b.ctc_align(x, None, 1, merge, -7),
        tokens,
        lengths,
        expect=expected,
    )


def test_sparse_rows():
    def graph(b, rows, value):
        x = b.selected_rows(rows, value, 4)
        assert (x.height, x.rows.shape, x.value.shape) == (4, rows.shape, value.shape)
        return [b.clip_by_norm(x, 1), b.clip_by_norm(x, 9), b.to_dense(x), x]

    rows, value, distinct = np.array([2, 0, 2]), f32([1], [3], [3]), np.array([0, 2])
    expected = [
        (distinct, f32([0.6], [0.8]), 4),
        (distinct, f32([3], [4]), 4),
        f32([3], [0], [4], [0]),
        (rows, value, 4),
    ]
    check(graph, rows, value, expect=expected)


@pytest.mark.parametrize("count", [0, 1500])
def test_clipping_many_sparse_rows(count):
    rows, value = np.random.default_rng(0).integers(0, 900, count), random((count, 5), "float16")
    merged = (
        torch.zeros(900, 5)
        .double()
        .index_add(0, torch.tensor(rows), torch.tensor(value).double())
        .numpy()[np.unique(rows)]
    )
    expected = (
        np.unique(rows),
        (merged * 2 / max(np.linalg.norm(merged), 2)).astype("float16"),
        900,
    )
    check(
        lambda b, r, v: b.clip_by_norm(b.selected_rows(r, v, 900), 2),
        rows,
        value,
        expect=[expected],
        modes=["symbolic"],
    )


def test_sparse_rows_are_classified_without_merging():
    rows, value = np.array([1, 1, 0]), f32([inf, 1], [-inf, nan], [0, 2])
    names = ["isnan", "isinf", "isfinite"]
    expected = [(rows, getattr(np, name)(value), 2) for name in names]
    check(
        lambda b, r, v: [getattr(b, name)(b.selected_rows(r, v, 2)) for name in names],
        rows,
        value,
        expect=expected,
    )


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (
            lambda b, x, i: b.scatter_add(x, x, i),
            "scatter_add: index 7 is out of range for axis 0 of size 2",
        ),
        (
            lambda b, x, i: b.gather_nd(x, b.reshape(i, [1, 2])),
            "gather_nd: index 7 is out of range for axis 1 of size 3",
        ),
        (lambda b, x, i: b.lookup_table(x, i[:, None], 0), "lookup_table: index 7 is out of range"),
        (
            lambda b, x, i: b.to_dense(b.selected_rows(i, x, 7)),
            "to_dense: index 7 is out of range for axis 0 of size 7",
        ),
        (
            lambda b, x, i: b.clip_by_norm(b.selected_rows(i, x, 7), 1),
            "clip_by_norm: index 7 is out of range",
        ),
        (
            lambda b, x, i: b.ctc_align(b.cast(x, "int32"), i),
            r"ctc_align: length 7 is outside \[0, 3\]",
        ),
        (lambda b, x, i: b.bce_loss(x + 2, x), r"bce_loss: the input must be in \[0, 1\]"),
        (
            lambda b, x, i: b.cholesky(b.stack([x[:1, :1] + 1, x[:1, :1]])),
            "cholesky: matrix 1 is not positive definite",
        ),
    ],
)
def test_bad_data_fails_the_call(graph, message, target):
    arrays = np.zeros((2, 3), "f"), np.array([0, 7])
    with pytest.raises(tenfuse.Error, match=message):
        tenfuse.compile(build(graph, *arrays, mode="symbolic"), target)(*arrays)


def test_a_padding_id_is_not_checked(target):
    arrays = X[0], np.array([[99], [1]])
    (result,) = tenfuse.compile(build(lambda b, t, i: b.lookup_table(t, i, 99), *arrays), target)(
        *arrays
    )
    assert_matches(result, np.stack([X[0, 0] * 0, X[0, 1]]))


def test_a_constant_index_is_checked_against_a_symbolic_size(target):
    b = tenfuse.NetBuilder()
    x = b.create_input("float32", ["n", "m"])
    rows = [b.gather(x, b.constant([1])), x[-2], b.gather(b.flatten(x), b.constant(9))]
    executable = tenfuse.compile(b.build(rows), target)
    data = random((3, 8))
    assert_matches(executable(data), [data[[1]], data[-2], data.flat[9]], exact=True)
    with pytest.raises(tenfuse.Error, match="out of range"):
        executable(data[:1])
