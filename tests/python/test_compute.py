import numpy as np
import pytest
from helpers import build, check, f32, random

import tenfuse


def has_check(graph, *arrays):
    """Whether the generated code can report a failure."""
    program = build(graph, *arrays, mode="symbolic")
    explained = tenfuse.compile(program).explain(verbose=True)
    return "check(" in explained


def test_matrix_product_fuses_with_its_epilogue():
    def graph(b, x, y):
        (m, k), (_, n) = x.shape, y.shape
        return b.relu(b.compute([m, n], lambda i, j: b.sum_over(k, lambda r: x[i, r] * y[r, j])))

    x, y = random((13, 50)), random((50, 37), seed=1)
    check(graph, x, y, expect=np.maximum(x @ y, 0), kernels=1)


def test_select_guards_a_stencil_and_no_check_is_left():
    def graph(b, x):
        rows, columns = x.shape

        def body(i, j):
            left = b.select(j > 0, x[i, j - 1], 0)
            below = b.select(i + 1 < rows, x[i + 1, j], 0)
            corner = b.select((i == 0) | (j >= columns - 1), 0, x[i - 1, j + 1])
            return left + below + corner

        return b.compute(x.shape, body)

    x = random((9, 45))
    padded = np.pad(x, 1)
    check(graph, x, expect=padded[1:-1, :-2] + padded[2:, 1:-1] + padded[:-2, 2:], kernels=1)
    assert not has_check(graph, x)


def test_triangular_reads_need_no_check():
    def convolve(b, x, w):
        return b.compute(x.shape, lambda i: b.sum_over(i + 1, lambda r: x[i - r] * w[r]))

    def skew(b, x):
        return b.compute(x.shape * 2, lambda i, j: b.select(j <= i, x[i - j], 0))

    x, w = random(300), random(300, seed=1)
    check(convolve, x, w, expect=np.convolve(x, w)[:300], kernels=1)
    check(skew, x, expect=np.tril(x[np.subtract.outer(np.arange(300), np.arange(300))]))
    assert not has_check(convolve, x, w)
    assert not has_check(skew, x)


def test_reductions_nest():
    def graph(b, x):
        n, m, k = x.shape

        def body(i):
            best = b.max_over(m, lambda j: b.sum_over(k, lambda r: b.abs(x[i, j, r])))
            return best + b.min_over(k, lambda r: x[i, 0, r]) * b.prod_over(2, lambda r: x[i, r, 1])

        return b.compute([n], body)

    x = random((11, 7, 23))
    check(graph, x, expect=np.abs(x).sum(2).max(1) + x[:, 0].min(1) * x[:, :2, 1].prod(1))


def test_indices_divide_wrap_and_become_values():
    def graph(b, x):
        (n,) = x.shape
        return [
            b.compute([2 * n], lambda i: x[i // 2] * b.cast(i % 3, "float32")),
            b.compute([n], lambda i: x[(i - 5) % n] + x[b.min(i + 1, n - 1)]),
            b.compute([n], lambda i: i * 6364136223846793005 < 0),
        ]

    x, i = random(21), np.arange(21)
    expected = [
        np.repeat(x, 2) * f32(0, 1, 2)[np.arange(42) % 3],
        np.roll(x, 5) + x[np.minimum(i + 1, 20)],
        i * 6364136223846793005 < 0,
    ]
    check(graph, x, expect=expected)


def test_a_read_that_cannot_be_proved_is_checked_when_it_runs(target):
    def graph(b, x, index):
        return b.compute(index.shape, lambda i: x[index[i]], name="pick {}")

    x, index = f32(10, 20, 30), np.array([2, 0] * 20)
    check(graph, x, index, expect=x[index])
    assert has_check(graph, x, index)
    program = build(graph, x, index)
    for run in (
        tenfuse.compile(program, target),
        lambda *arrays: tenfuse.interpret(program, *arrays),
    ):
        for bad in (3, -1):  # Indices here never wrap.
            index[37] = bad
            message = rf"compute: in 'pick {{}}', index {bad} is out of range for axis 0 of size 3"
            with pytest.raises(tenfuse.Error, match=message):
                run(x, index)


def test_select_guards_reads_and_divisions_that_depend_on_data():
    def graph(b, x, index):
        def body(i):
            return b.select(index[i] > 0, x[index[i]] // index[i], -1)

        return b.compute(index.shape, body)

    x, index = np.array([10, 20, 30]), np.array([2, -(10**15), 0, 1] * 9)
    check(graph, x, index, expect=np.array([15, -1, -1, 20] * 9))


@pytest.mark.parametrize("size", [8, "n"])
@pytest.mark.parametrize("offset", [1, -1])
def test_a_read_that_is_provably_outside_is_refused_when_building(size, offset):
    b = tenfuse.NetBuilder()
    x = b.create_input("float32", [size])
    with pytest.raises(tenfuse.Error, match=r"compute: index .* leaves axis 0 of shape"):
        b.compute(x.shape, lambda i: x[i + offset])
    b.compute(x.shape, lambda i: x[i] * 2)
    assert tenfuse.compile(b.build())(f32(*range(8)))[0].tolist() == list(range(0, 16, 2))


def test_misuse_of_bodies():
    b = tenfuse.NetBuilder()
    x = b.create_input("float32", [4, 4])
    leaked = []
    b.compute([4], lambda i: leaked.append(i) or 1.0)
    cases = {
        "outside its compute body": lambda: leaked[0] + 1,
        "belongs to another body": lambda: b.compute([4], lambda i: leaked[0] + i),
        "only inside a compute body": lambda: b.sum_over(4, lambda r: 1),
        "takes single elements": lambda: b.compute([4], lambda i: x[i, i] + x),
        "one index for each axis": lambda: b.compute([4], lambda i: x[i]),
        "must be an integer": lambda: b.compute([4], lambda i: x[i, x[i, i]]),
        "must return an element": lambda: b.compute([4], lambda i: None),
        "no truth value": lambda: b.compute([4], lambda i: 1 if i > 0 else 2),
        "no elements": lambda: b.compute([4], lambda i: b.max_over(0, lambda r: r)),
    }
    for message, misuse in cases.items():
        with pytest.raises(tenfuse.Error, match=message):
            misuse()
