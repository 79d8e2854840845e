"""Users' schedules give the results of the plain loops, on every target."""

import re

import numpy as np
import pytest
from helpers import build, check, random

import tenfuse
from tenfuse import Schedule


def product(b, x, y, schedule):
    (m, k), n = x.shape, y.shape[1]
    return b.compute(
        [m, n], lambda i, j: b.sum_over(k, lambda r: x[i, r] * y[r, j]) * 2, schedule=schedule
    )


def tiled():
    s = Schedule("i", "j", "r").split("i", 4, "io", "ii").split("j", 16, "jo", "ji")
    return s.reorder("jo", "io", "r", "ii", "ji")


def in_registers(x, y):
    return tiled().vectorize("ji").unroll("ii").parallel("jo").cache(y, "jo")


def in_shared_memory(x, y):
    s = tiled().split("r", 8, "ro", "ri").reorder("ii", "ji", "ro", "ri")
    s.bind("jo", "block").bind("io", "block").bind("ii", "thread.y").bind("ji", "thread.x")
    return s.cache(x, "ro").cache(y, "ro").unroll("ri")


def along_terms(x, y):
    return Schedule("i", "j", "r").fuse("i", "j", "ij").parallel("ij").vectorize("r")


@pytest.mark.parametrize("terms", [11, 700])
@pytest.mark.parametrize("schedule", [in_registers, in_shared_memory, along_terms])
def test_a_product_with_what_follows_it(schedule, terms):
    x, y = random([9, terms]), random([terms, 37], seed=1)

    def graph(b, x, y):
        steps = schedule(x, y)
        return [b.relu(product(b, x, y, steps))]

    if schedule is in_registers:  # A GPU has no room for a part of unknown size.
        check(graph, x, y, expect=np.maximum(x @ y * 2, 0), kernels=1, modes=["static"])
        (result,) = tenfuse.compile(build(graph, x, y, mode="symbolic"))(x, y)
        np.testing.assert_allclose(result, np.maximum(x @ y * 2, 0), atol=1e-4)
    else:
        check(graph, x, y, expect=np.maximum(x @ y * 2, 0), kernels=1)


def test_the_loops_are_those_that_were_asked_for():
    x, y = random([8, 5]), random([5, 32])
    program = build(lambda b, x, y: [product(b, x, y, in_registers(x, y))], x, y)
    text = tenfuse.compile(program, "cpu:sse4.2").explain(verbose=True)
    assert "schedule: loops i j r; split i io ii 4;" in text
    assert re.search(r"parallel for \w+ < 2:\n +local \S+_part: float32\[5, 16\]", text)
    assert len(re.findall(r"sums\[.*\] \+= ", text)) == 4 * 16 // 4


def test_a_stencil_computes_its_producers_tile_by_tile():
    def graph(b, x):
        (h, w), three = x.shape, 3
        across = b.compute([h, w - 2], lambda i, j: b.sum_over(three, lambda r: x[i, j + r]))
        rooted = b.sqrt(b.abs(x))
        s = Schedule("i", "j").split("i", 4, "io", "ii").split("j", 8, "jo", "ji")
        s.reorder("io", "jo", "ii", "ji").parallel("io").vectorize("ji")
        s.compute_at(across, "jo").compute_at(rooted, "ii")

        def blur(i, j):
            above = b.select(i > 0, across[i - 1, j], 0)
            return above + across[i + 1, j] + rooted[i, w - 1 - j]

        return [b.compute([h - 1, w - 2], blur, schedule=s)]

    check(graph, random([11, 21]), kernels=1)


def test_nested_reductions_and_a_long_sum_keep_their_accuracy():
    def graph(b, x):
        s = Schedule("i", "r", "s").reorder("r", "s", "i").vectorize("i")
        (m, n, _), total = x.shape, b.sum_over
        return [b.compute([3], lambda i: total(m, lambda r: total(n, lambda s: x[r, s, i])), "", s)]

    x = np.full([300, 1000, 3], 0.1, np.float32)
    check(graph, x, expect=np.full(3, 30000, np.float32), kernels=1)


def test_reads_that_depend_on_data_are_still_checked(target):
    b = tenfuse.NetBuilder()
    x, picks = b.create_input("int32", [9]), b.create_input("int64", ["n"])
    s = Schedule("i").split("i", 4, "io", "ii").cache(x, "io").vectorize("ii")
    picked = b.compute(picks.shape, lambda i: x[picks[i]], schedule=s)
    executable = tenfuse.compile(b.build([picked]), target)
    x = np.arange(9, dtype=np.int32)
    assert executable(x, np.array([8, 0, 3, 3, 5]))[0].tolist() == [8, 0, 3, 3, 5]
    with pytest.raises(tenfuse.Error, match="index 9 is out of range"):
        executable(x, np.array([1, 9]))


def random_schedule(generator, x, y):
    loops, s = ["i", "j", "r"], Schedule("i", "j", "r")
    for _ in range(generator.integers(4)):
        at = generator.integers(len(loops))
        name = loops[at]
        s.split(name, int(generator.choice([1, 2, 3, 8, 64])), f"{name}0", f"{name}1")
        loops[at : at + 1] = f"{name}0", f"{name}1"
    queues = [[name for name in loops if name[0] == axis] for axis in "ijr"]
    loops = [queues["ijr".index(name[0])].pop(0) for name in generator.permutation(loops)]
    s.reorder(*loops)
    for step, place in [(s.parallel, 0), (s.vectorize, -1), (s.unroll, -2)]:
        if generator.random() < 0.5:
            step(loops[place if generator.random() < 0.8 else generator.integers(len(loops))])
    for step, tensor in [(s.cache, x), (s.compute_at, y)]:
        if generator.random() < 0.5:
            step(tensor, str(generator.choice(loops)))
    return s


def test_random_schedules_are_right_or_refused():
    generator, ran = np.random.default_rng(0), 0
    for _ in range(150):
        m, k, n = generator.choice([0, 1, 5, 8, 19, 70], 3, p=[0.04, 0.08, *[0.22] * 4])
        x, y = random([m, k], "int32"), random([k, n], "int32", seed=1)

        def graph(b, x, y):
            y = y * y + 1
            return [product(b, x, y, random_schedule(generator, x, y))]

        try:
            program = build(graph, x, y, mode=generator.choice(["static", "symbolic"]))
        except tenfuse.Error:
            continue
        np.testing.assert_array_equal(
            tenfuse.compile(program)(x, y)[0], x @ (y * y + 1) * 2, str(program)
        )
        ran += 1
    assert ran > 60


@pytest.mark.parametrize(
    ("steps", "why"),
    [
        (
            lambda s, y: s.reorder("r", "i").parallel("r"),
            r"parallel r: it would break a dependence: the write of \S+ \w+\] must come before",
        ),
        (lambda s, y: s.bind("r", "thread.x"), "would break a dependence|at most"),
        (lambda s, y: s.unroll("k"), "there is no loop 'k'; the loops are i, j, r"),
        (lambda s, y: s.unroll("i"), "unrolled loops can take 256 iterations at most"),
        (lambda s, y: s.split("i", 0, "a", "b"), "the factor must be in"),
        (lambda s, y: s.split("i", 4, "a", "j"), "two loops would be named 'j'"),
        (lambda s, y: s.split("i", 4, "a", "b").reorder("b", "a"), "'b' depends on 'a'"),
        (lambda s, y: s.split("i", 4, "a;", "b"), "a loop's name has letters"),
        (lambda s, y: s.fuse("j", "r", "f"), "over results and the other over terms"),
        (lambda s, y: s.fuse("j", "i", "f"), "directly inside"),
        (lambda s, y: s.parallel("j"), "'j' must be further out"),
        (lambda s, y: s.parallel("i").split("i", 2, "a", "b"), "already said how loop 'i' runs"),
        (lambda s, y: s.vectorize("i").vectorize("j"), "another loop already runs that way"),
        (lambda s, y: s.vectorize("j").cache(y, "r"), "within the vectors of 'j'"),
        (lambda s, y: s.cache(-y, "i"), "the loops do not read that tensor"),
        (lambda s, y: s.bind("i", "warp"), "binds to block, thread.y or thread.x"),
        (lambda s, y: Schedule("i"), "must name 3 loops: 2 for the result's axes, and 1 for"),
    ],
)
def test_a_step_that_cannot_be_taken_is_refused_when_building(steps, why):
    b = tenfuse.NetBuilder()
    x, y = b.create_input("float32", ["m", "k"]), b.create_input("float32", ["k", "n"])
    with pytest.raises(tenfuse.Error, match=why):
        product(b, x, y, steps(Schedule("i", "j", "r"), y))
    assert tenfuse.compile(b.build([product(b, x, y, Schedule("i", "j", "r"))])).kernel_count == 1
