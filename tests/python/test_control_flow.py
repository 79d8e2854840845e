"""Tensor arrays, cond and while_loop, and sizes that depend on data."""

import numpy as np
import pytest
from helpers import assert_matches, build, check, f32, random

import tenfuse

A, B, C = random((2, 3)), random((2, 5), seed=1), random((2, 1), seed=2)


def i64(*values):
    return np.array(values, np.int64)


def test_an_array_holds_tensors_of_different_sizes():
    def graph(b, x, y, z, i):
        array = b.array_write(z, b.array_length(first := b.create_array("float32", [x, y])), first)
        replaced = b.array_write(x * 2, i, array)
        return [
            array,
            replaced,
            b.array_read(array, i) + 1,
            b.array_length(array),
            *b.array_to_tensor(array),
            b.array_write(x, 1),
        ]

    expected = [
        [A, B, C],
        [A, A * 2, C],
        B + 1,
        i64(3),
        np.concatenate([A, B, C], 1),
        i64(3, 5, 1),
        [None, A],
    ]
    check(graph, A, B, C, np.int32([1]), expect=expected, exact=True)


@pytest.mark.parametrize(("axis", "sizes"), [(0, 2), (1, 3), (-1, 1)])
def test_stacking(axis, sizes):
    check(
        lambda b, x: b.array_to_tensor(b.create_array("float32", [x, -x]), axis, True),
        A,
        expect=[np.stack([A, -A], axis), i64(sizes, sizes)],
        exact=True,
    )


def test_an_element_has_the_sizes_that_all_writes_share():
    b = tenfuse.NetBuilder()
    x, y = b.create_input("float32", ["n", 3]), b.create_input("float32", ["n", 5])
    rows, columns = b.array_read(b.create_array("float32", [x, y]), 0).shape
    assert rows == x.shape[0]
    assert isinstance(columns, tenfuse.Size)


@pytest.mark.parametrize("form", ["ints", "tensor", "scalars"])
def test_slicing_an_array(form, target):
    b = tenfuse.NetBuilder()
    inputs = [b.create_input("float32", each.shape) for each in (A, B, C)]
    bounds = b.create_input("int32", [2, 2])
    array = b.create_array("float32", inputs)
    cases = [
        (0, 2, [A, B], A),
        (-1, 0, [C], C),
        (-9, 9, [A, B, C], A),
        (1, -1, [B], B),
        (-2, 3, [B, C], B),
    ]
    for start, end, sliced, element in cases:
        given = {
            "ints": ([start, 99], [end]),
            "tensor": (bounds[0], bounds[1]),
            "scalars": ([bounds[0, 0], bounds[0, 1]], [bounds[1, :1]]),
        }
        starts, ends = given[form]
        program = b.build([b.slice_array(array, starts, ends), b.slice_array_dense(array, starts)])
        inputs = A, B, C, np.int32([[start, 99], [end, 99]])
        assert_matches(tenfuse.interpret(program, *inputs), [sliced, element], exact=True)
        assert_matches(tenfuse.compile(program, target)(*inputs), [sliced, element], exact=True)


@pytest.mark.parametrize(
    ("use", "position", "message"),
    [
        (
            lambda b, a, i: b.array_read(a, i),
            3,
            "array_read: position 3 is outside an array of length 3",
        ),
        (lambda b, a, i: b.array_read(a, i), -1, "array_read: position -1 is outside"),
        (
            lambda b, a, i: b.array_read(a, i),
            1,
            "array_read: nothing has been written at position 1",
        ),
        (
            lambda b, a, i: b.array_write(b.array_read(a, 0), i, a),
            -1,
            "array_write: position -1 is outside",
        ),
        (
            lambda b, a, i: b.array_write(b.array_read(a, 0), i, a),
            2**40,
            "array_write: position 1099511627776 is outside",
        ),
        (
            lambda b, a, i: b.slice_array_dense(a, [i]),
            3,
            "slice_array_dense: position 3 is outside",
        ),
        (
            lambda b, a, i: b.slice_array(a, [i], [2]),
            2,
            r"slice_array: the range \[2, 2\) of an array of length 3 is empty",
        ),
        (
            lambda b, a, i: b.array_to_tensor(a),
            0,
            "array_to_tensor: nothing has been written at position 1",
        ),
        (
            lambda b, a, i: b.array_to_tensor(b.array_write(b.array_read(a, 0), 1, a), 0),
            0,
            r"cannot join shapes \[2, 3\] and \[2, 5\] on axis 0",
        ),
    ],
)
def test_array_errors(use, position, message, target):
    program = build(
        lambda b, x, y, i: use(b, b.array_write(y, 2, b.array_write(x, 0)), i), A, B, i64(0)
    )
    with pytest.raises(tenfuse.Error, match=message):
        tenfuse.compile(program, target)(A, B, i64(position))


@pytest.mark.parametrize("truth", [False, True])
def test_only_the_chosen_branch_runs(truth):
    def graph(b, x, p, index):
        results = b.cond(p, lambda: [b.gather(x, index, 1), x], lambda: [b.concat([x, x]), -x])
        return [results[0] + 1, results[1]]

    index = i64(2 if truth else 99)
    expected = [A[:, 2:] + 1, A] if truth else [np.concatenate([A, A]) + 1, -A]
    check(graph, A, np.array([truth]), index, expect=expected, exact=True)


def test_a_rule_about_sizes_binds_only_in_its_branch(target):
    def graph(b, x):
        return b.cond(b.shape(x) > 0, lambda: [b.reduce_max(x)], lambda: [b.reduce_sum(x) - 1])

    executable = tenfuse.compile(build(graph, f32(1, 2), mode="symbolic"), target)
    assert [executable(x)[0] for x in (f32(), f32(3, 4))] == [-1, 4]


def test_a_decoding_loop_compiles_once(target):
    """Each trip attends to a cache that grows, and appends its best token, until token 0."""
    table = random((11, 8), seed=5)

    def graph(b, prompt, limit):
        embeddings = b.constant(table)

        def step(i, token, cache, tokens):
            cache = b.concat([cache, b.gather(embeddings, token)])
            scores = b.reduce_sum(embeddings * b.sin(b.reduce_sum(cache, [0])), [1])
            token = b.argmin(scores, 0, True)
            return [i + 1, token, cache, b.array_write(token, i, tokens)]

        start = [
            b.constant([0]),
            prompt[-1:],
            b.gather(embeddings, prompt[:-1]),
            b.create_array("int64"),
        ]
        *_, cache, tokens = b.while_loop(
            lambda i, token, *_: (i < limit) & (token != 0), step, start
        )
        return [b.array_to_tensor(tokens, 0)[0], cache]

    executable = tenfuse.compile(build(graph, i64(1, 2), i64(1), mode="symbolic"), target)
    for prompt, limit in [([3], 1), ([4, 1, 7], 12), ([9, 2], 30)]:
        history = list(prompt)
        while len(history) - len(prompt) < limit and history[-1] != 0:
            history.append(np.argmin(table @ np.sin(table[history].sum(0))))
        assert_matches(
            executable(i64(*prompt), i64(limit)),
            [i64(*history[len(prompt) :]), table[history[:-1]]],
            exact=True,
        )


@pytest.mark.parametrize("trips", [0, 1, 7])
def test_nested_loops_and_branches_swap_their_values(trips):
    def graph(b, x, y, count):
        doubled = x * 2

        def outer(i, x, y):
            _, total = b.while_loop(
                lambda j, _: j < i, lambda j, t: [j + 1, t + doubled], [i * 0, x]
            )
            return [i + 1, *b.cond(i % 2 == 0, lambda: [y, total], lambda: [total[::-1], y])]

        return b.while_loop(lambda i, *_: i < count, outer, [b.constant(0), x, y])[1:]

    x, y = first, second = np.arange(5), np.arange(5) * 10
    for i in range(trips):
        total = x + i * 2 * first
        x, y = (y, total) if i % 2 == 0 else (total[::-1], y)
    check(graph, first, second, np.array(trips), expect=[x, y])


def test_sizes_that_a_loop_keeps_stay_known():
    b = tenfuse.NetBuilder()
    x = b.create_input("float32", ["n", 4])
    same, grown = b.while_loop(
        lambda x, y: b.reduce_sum(y) < 9, lambda x, y: [x + 1, b.concat([y, x])], [x, x]
    )
    assert same.shape == x.shape
    assert grown.shape[0] != x.shape[0]
    assert grown.shape[1] == 4


def test_a_long_loop_takes_linear_memory():
    def graph(b, x):
        step = lambda i, x, array: [i + 1, x + 1, b.array_write(b.reduce_max(x), i, array)]  # noqa: E731
        return b.array_to_tensor(
            b.while_loop(
                lambda i, *_: i < 3000, step, [b.constant(0), x, b.create_array("float32")]
            )[2],
            0,
            True,
        )[0]

    x = np.zeros(1000, "f")
    executable = tenfuse.compile(build(graph, x))
    assert_matches(executable(x)[0], np.arange(3000, dtype="f"))
    assert executable.temporary_bytes(x) < 20 * x.nbytes


def test_results_share_no_memory(target):
    def graph(b, x):
        (same,) = b.cond(b.constant(True), lambda: [x], lambda: [x])
        return [same, same, b.array_read(b.create_array("float32", [x]), 0)]

    x = np.ones(4, "f")
    executable = tenfuse.compile(build(graph, x), target)
    for result in executable(x):
        assert result.sum() == 4
        result[:] = 0
    buffers = [np.zeros(8, "f")[::2], x, np.zeros(4, "f")]
    assert_matches(executable(x, out=buffers), [np.ones(4, "f")] * 3)
    with pytest.raises(tenfuse.Error, match=r"out\[0\] must have dtype float32 and shape \[4\]"):
        executable(x, out=[np.zeros(3, "f")] * 3)


def test_what_a_body_makes_stays_inside_and_a_refusal_leaves_no_trace():
    b = tenfuse.NetBuilder()
    x = b.create_input("float32", ["n"])
    p, leaked = b.reduce_sum(x) > 0, []

    def branch():
        leaked.append(b.masked_select(x, x > 0))
        return leaked[-1]

    with pytest.raises(
        tenfuse.Error,
        match="cond: a value must keep its kind, dtype and rank, got float32 of rank 1 and bool",
    ):
        b.cond(p, branch, lambda: p)
    assert "cond" not in str(b.build([x]))
    b.cond(p, branch, lambda: x)
    with pytest.raises(tenfuse.Error, match="exp: a value from inside a body"):
        b.exp(leaked[-1])
    with pytest.raises(tenfuse.Error, match="fill_constant: a size from inside a body"):
        b.fill_constant(leaked[-1].shape, 1)
    assert_matches(tenfuse.compile(b.build())(f32(-1, 5)), [f32(5)])


@pytest.mark.parametrize("shape", [(), (0, 3), (70,), (3, 1, 45), (9000,)])
def test_nonzero(shape):
    x = np.asarray(np.where(random(shape) > 0.3, np.float32(np.nan), np.float32(-0.0)))
    check(lambda b, x: b.nonzero(x), x, expect=np.argwhere(x))


def test_later_operators_fuse_over_a_size_that_depends_on_data():
    def graph(b, x, mask):
        picked = b.masked_select(x, mask)
        return [b.exp(picked) * 2 + b.arange(0, picked.shape[0], 1, "float32"), b.shape(picked)]

    x, mask = random((5, 1, 7)), random((4, 7), "bool")
    picked = np.broadcast_to(x, (5, 4, 7))[np.broadcast_to(mask, (5, 4, 7))]
    expected = [np.exp(picked) * 2 + np.arange(picked.size, dtype="f"), i64(picked.size)]
    check(graph, x, mask, expect=expected, kernels=4)
    check(
        lambda b, x: b.fill_constant(b.nonzero(x).shape, 1),
        f32(1, 0, 2),
        expect=np.ones((2, 1), int),
    )
