import numpy as np
import pytest
import torch
from helpers import FLOATS, assert_matches, build, check, f32, inf, instruction_sets, nan, random

import tenfuse


def product(x, y):
    if x.dtype.name not in FLOATS:
        return np.asarray(x @ y)
    return np.asarray(x.astype("d") @ y.astype("d")).astype(x.dtype)


def with_constants(graph, *constants):
    return lambda b, *inputs: graph(b, *inputs, *map(b.constant, constants))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ((37, 19), (19, 45)),
        ((9, 600), (600, 18)),
        ((5,), (5,)),
        ((21,), (2, 21, 9)),
        ((2, 9, 21), (21,)),
        ((3, 1, 7, 10), (2, 10, 11)),
        ((50, 3, 3), (50, 3, 3)),
        ((9, 0), (0, 20)),
        ((0, 9), (9, 20)),
    ],
)
def test_matmul_follows_numpy(first, second):
    x, y = random(first), random(second, seed=1)
    check(lambda b, x, y: [x @ y], x, y, expect=product(x, y), kernels=1 if len(x) else None)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64", "int8", "int32", "uint64"])
def test_matmul_in_each_dtype(dtype):
    x, y = random((14, 40), dtype), random((40, 35), dtype, 1)
    check(lambda b, x, y: [x @ y], x, y, expect=product(x, y), modes=["symbolic"])
    check(with_constants(lambda b, x, y: [x @ y], y), x, expect=product(x, y), modes=["static"])


@pytest.mark.parametrize(("turn_x", "turn_y"), [(False, True), (True, False), (True, True)])
def test_matmul_transposes_and_scales(turn_x, turn_y):
    x, y = random((2, 23, 37)), random((2, 37, 41), seed=1)
    given = x.mT.copy() if turn_x else x, y.mT.copy() if turn_y else y
    check(
        lambda b, x, y: [b.matmul(x, y, turn_x, turn_y, -0.3)],
        *given,
        expect=product(x, y) * np.float32(-0.3),
        kernels=1,
    )


@pytest.mark.parametrize("constant", [False, True])
def test_one_compilation_serves_each_tail_and_block(constant):
    depth, width = 700, 300
    w = random((width, depth), seed=1)
    b = tenfuse.NetBuilder()
    x = b.create_input("float32", ["batch", "rows", depth if constant else "depth"])
    y = b.constant(w) if constant else b.create_input("float32", ["width", "depth"])
    program = b.build([b.matmul(x, y, transpose_y=True)])
    for target in instruction_sets():
        alone, shared = (tenfuse.compile(program, target, threads) for threads in (1, 3))
        for rows in [*range(14), 333]:
            data = random((1 + rows // 10 % 2, rows, depth))
            inputs = [data] if constant else [data, w]
            np.testing.assert_allclose(alone(*inputs)[0], product(data, w.T), atol=2e-4)
            assert np.array_equal(alone(*inputs)[0], shared(*inputs)[0])


def test_a_long_product_does_not_drift():
    x, y = np.full((8, 600_000), 0.1, "f"), np.ones((600_000, 8), "f")
    for mode in ("static", "symbolic"):
        executable = tenfuse.compile(build(lambda b, x, y: [x @ y], x, y, mode=mode))
        np.testing.assert_allclose(executable(x, y)[0], 60_000, rtol=1e-5)


def test_special_values_stay_in_their_row_and_column():
    x, y = np.ones((7, 9), "f"), np.ones((9, 17), "f")
    x[6, 8], y[0, 16], y[1, 0] = inf, nan, -inf
    with np.errstate(invalid="ignore"):
        check(lambda b, x, y: [x @ y], x, y, expect=product(x, y), exact=True)


def test_maps_fuse_before_and_after():
    x, w, bias, skip = (
        random((2, 19, 33)),
        random((33, 48), seed=1),
        random(48),
        random((2, 19, 48)),
    )

    def graph(b, x, skip, w, bias):
        hidden = b.tanh(x * 0.5) @ w + bias
        heads = b.reshape(b.gelu(hidden) + skip, [0, 0, 3, 16])
        return [hidden, b.transpose(heads, [0, 2, 1, 3])]

    hidden = product(np.tanh(x * 0.5), w) + bias
    heads = (torch.nn.functional.gelu(torch.from_numpy(hidden)).numpy() + skip).reshape(
        2, 19, 3, 16
    )
    expected = [hidden, heads.transpose(0, 2, 1, 3)]
    check(graph, x, skip, w, bias, expect=expected, kernels=1, modes=["static"])
    check(with_constants(graph, w, bias), x, skip, expect=expected, kernels=1, modes=["static"])


def test_a_gather_is_checked_inside_a_product(target):
    table, w = random((5, 12)), random((12, 20), seed=1)
    ids = np.arange(9) % 5
    executable = tenfuse.compile(
        build(lambda b, t, i, w: [b.gather(t, i) @ w], table, ids, w), target
    )
    np.testing.assert_allclose(executable(table, ids, w)[0], product(table[ids], w), atol=1e-5)
    with pytest.raises(tenfuse.Error, match="gather: index 5 is out of range"):
        executable(table, ids + 1, w)


def test_a_users_own_product_gets_the_same_schedule():
    def own(b, x, y):
        shape = [x.shape[0], y.shape[1]]
        return [b.compute(shape, lambda i, j: b.sum_over(x.shape[1], lambda r: x[i, r] * y[r, j]))]

    x, y = random((20, 30)), random((30, 40), seed=1)
    check(own, x, y, expect=product(x, y), kernels=1)
    schedules = [
        tenfuse.compile(build(graph, x, y)).explain().partition("schedule")[2]
        for graph in (own, lambda b, x, y: [x @ y])
    ]
    assert schedules[0] == schedules[1]
    assert "product" in schedules[0]


def test_mul_flattens_its_operands():
    x, y = random((2, 9, 3, 4)), random((6, 2, 5, 2), seed=1)
    expected = product(x.reshape(18, 12), y.reshape(12, 10)).reshape(2, 9, 5, 2)
    check(lambda b, x, y: [b.mul(x, y, 2, 2)], x, y, expect=expected, modes=["static"])
    turned = y.reshape(12, 10).T.reshape(5, 2, 12).copy()
    check(lambda b, x, y: [b.mul(x, y, 2, 2, True)], x, turned, expect=expected, modes=["static"])
    check(lambda b, x, y: [b.mul(x, y)], f32([1, 2]), f32([3], [4]), expect=f32([11]))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_program_keeps_its_weights_after_they_are_packed(dtype):
    image, kernel = random((1, 45, 6, 7), dtype), random((21, 45, 3, 3), dtype, 1)
    x, w, turned = (random(shape, dtype) for shape in [(9, 700), (700, 37), (37, 700)])

    def graph(b, image, x, kernel, w, turned):
        return [b.conv2d(image, kernel), x @ w, b.matmul(x, turned, transpose_y=True)]

    program = build(with_constants(graph, kernel, w, turned), image, x)
    before = tenfuse.interpret(program, image, x)
    for target in instruction_sets():
        executable = tenfuse.compile(program, target)
        assert executable.explain().count("packed once") == 3
        assert_matches(executable(image, x), before)
        del executable
        assert_matches(tenfuse.interpret(program, image, x), before, exact=True)


@pytest.mark.parametrize("rows", [1, 3, 21, 400])
def test_wide_weights_that_come_as_an_input_are_not_copied(rows):
    x, w, bias = random((2, rows, 600)), random((1301, 600), seed=1), random(1301)
    b = tenfuse.NetBuilder()
    inputs = [b.create_input("float32", s) for s in ([2, "rows", 600], w.shape, bias.shape)]
    program = b.build([b.relu(b.matmul(*inputs[:2], transpose_y=True) + inputs[2])])
    for target in instruction_sets():
        executable = tenfuse.compile(program, target, threads=2)
        assert_matches(executable(x, w, bias), [np.maximum(product(x, w.T) + bias, 0)])
        assert rows > 21 or executable.temporary_bytes(x, w, bias) < w.nbytes / 4


def test_tied_embeddings_are_held_once():
    table, ids = random((300, 20)), np.arange(0, 300, 30)

    def graph(b, ids, table):
        return [b.matmul(b.layer_norm(b.gather(table, ids)), table, transpose_y=True)]

    check(with_constants(graph, table), ids)
    assert "packed" not in tenfuse.compile(build(with_constants(graph, table), ids)).explain()


@pytest.mark.parametrize("terms", [4607, 4608, 5000])
def test_threads_share_the_terms_of_a_small_result(terms):
    b = tenfuse.NetBuilder()
    x, y = b.create_input("float32", ["k", 13]), b.create_input("float32", ["k", 20])
    program = b.build([b.relu(b.transpose(x, [1, 0]) @ y)])
    x, y = random([terms, 13]), random([terms, 20], seed=1)
    y[-1, 3] = np.inf
    executables = [tenfuse.compile(program, threads=threads) for threads in (1, 3)]
    assert "chunks of terms" in executables[0].explain()
    assert_matches(executables[0](x, y), tenfuse.interpret(program, x, y))
    assert_matches(executables[0](x, y), executables[1](x, y), exact=True)


def test_weights_that_stream_past_a_few_columns():
    b = tenfuse.NetBuilder()
    x, w = b.create_input("float32", ["n", 40]), b.create_input("float32", [301, 40])
    program, weights = b.build([b.matmul(x, w, False, True)]), random((301, 40), seed=1)
    for target in instruction_sets():
        executable = tenfuse.compile(program, target)
        for n in (3, 8, 9, 16, 17, 32, 33, 64, 65, 81, 100):
            data = random((n, 40))
            assert_matches(executable(data, weights)[0], product(data, weights.T))
