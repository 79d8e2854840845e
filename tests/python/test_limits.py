"""Programs that are long, deep or huge either work or are refused, and the process lives on."""

import functools
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import assert_matches, build, check, f32, random

import tenfuse


def repeated(count, step, start):
    return functools.reduce(step, range(count), start)


@pytest.mark.parametrize("shared", [False, True])
def test_a_chain_of_thousands_of_operators(shared, target):
    def graph(b, x):
        for i in range(1500):
            x = (x ^ (x >> 3) if shared else x * 3) + i
        return x

    x = random(50, "int32")
    program = build(graph, x)
    assert_matches(tenfuse.compile(program, target)(x)[0], graph(None, x))


def deep_body(depth):
    def graph(b, x):
        return b.compute(x.shape, lambda i: repeated(depth // 2, lambda y, k: y * y + k, x[i]))

    return build(graph, np.zeros(50, np.int32), mode="symbolic")


def test_the_deepest_body_fits_a_threads_stack():
    x = random(50, "int32")

    def use():
        executable = tenfuse.compile(program := deep_body(9980))
        assert executable.explain(verbose=True)
        return executable(x) + tenfuse.interpret(program, x)

    with ThreadPoolExecutor(1) as pool:
        assert_matches(pool.submit(use).result(), [repeated(4990, lambda y, k: y * y + k, x)] * 2)


def test_a_deeper_body_or_size_is_refused():
    with pytest.raises(tenfuse.Error, match="more than 10000 operations deep"):
        deep_body(100_000)
    (size,) = tenfuse.NetBuilder().create_input("float32", ["n"]).shape
    with pytest.raises(tenfuse.Error, match="more than 10000 operations deep"):
        repeated(100_000, lambda n, _: 3 * n // 2 % 1000, size)


# Each of the next three would take for ever if its work doubled at each step.
def test_selects_that_share_their_other_branch():
    x = random((9, 11))

    def graph(b, x):
        def element(i, j):
            def add(y, k):
                row, column = i - k // 7, j - k % 7
                return b.select(row >= 0, b.select(column >= 0, y + x[row, column], y), y)

            return repeated(49, add, x[i, j] * 0)

        return b.compute(x.shape, element)

    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, (6, 0)), (7, 7))
    check(graph, x, expect=windows.sum((2, 3)), modes=["static"])


def test_a_size_that_mentions_its_predecessor_thrice():
    def step(n, _):
        return (n + n % 3 + n // 2) // 2 + 1

    b = tenfuse.NetBuilder()
    (size,) = b.create_input("float32", ["n"]).shape
    executable = tenfuse.compile(b.build([b.fill_constant([repeated(60, step, size)], 1)]))
    assert len(str(executable.program) + executable.explain(verbose=True)) < 100_000
    assert executable(np.zeros(1000, "f"))[0].shape == (repeated(60, step, 1000),)


def test_a_chain_of_views():
    def graph(b, x):
        return repeated(100, lambda y, _: b.reshape(b.transpose(y, [1, 0]), [6, 10]), x)

    x = random((6, 10))
    executable = tenfuse.compile(build(graph, x))
    assert len(executable.explain(verbose=True)) < 1_000_000
    assert_matches(executable(x)[0], repeated(100, lambda y, _: y.T.reshape(6, 10), x), exact=True)


@pytest.mark.parametrize("run", [tenfuse.interpret, lambda p, x: tenfuse.compile(p)(x)])
@pytest.mark.parametrize(
    ("rank", "why"), [(2, "cannot allocate"), (3, r"2\^48|overflow"), (4, "overflow")]
)
def test_a_size_that_turns_out_too_large_is_an_error(run, rank, why):
    b = tenfuse.NetBuilder()
    x = b.create_input("float32", ["n"])
    program = b.build([b.reshape(b.broadcast_to(x, x.shape * rank), [-1])])
    with pytest.raises(tenfuse.Error, match=why):
        run(program, np.zeros(2**20 * 3 // 2 if rank > 2 else 2**23, np.float32))
    assert_matches(run(program, f32(7)), [f32(7)])


def test_a_rank_above_32_is_refused():
    b = tenfuse.NetBuilder()
    x = b.create_input("float32", [1] * 31 + [2])
    assert tenfuse.compile(b.build([-x]))(np.ones(x.shape, "f"))[0].sum() == -2
    with pytest.raises(tenfuse.Error, match="rank 33 is above the limit of 32"):
        b.expand_dims(x, [0])


def test_memory_that_is_kept_for_reuse_gives_way_before_an_allocation_fails():
    script = """
import resource, numpy as np, tenfuse
b = tenfuse.NetBuilder()
n, _ = b.create_input("bool", ["n", 0]).shape
ones = tenfuse.compile(b.build([b.fill_constant([n], True)]), threads=1)
def call(mebibytes):
    return ones(np.zeros((mebibytes << 20, 0), bool))[0][-1]
mapped = int(open("/proc/self/statm").read().split()[0]) * 4096
resource.setrlimit(resource.RLIMIT_AS, [mapped + (200 << 20)] * 2)
assert call(64) and call(160)
try:
    call(300)
except tenfuse.Error as error:
    print(error, call(1))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == f"cannot allocate {300 << 20} bytes True\n", done.stderr
