import engines
import numpy as np
import pytest
from helpers import assert_kernel_count, assert_matches, build, check, random, targets
from workloads import WORKLOADS

import tenfuse

FUSION = [name for name, workload in WORKLOADS.items() if workload.suite == "fusion"]


@pytest.mark.parametrize("size", ["small", "large"])
@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize("name", FUSION)
def test_benchmark_graphs(name, symbolic, size):
    workload = WORKLOADS[name]
    arrays = engines.make_arrays(workload, size, seed=1)
    program, inputs = engines.tenfuse_program(workload, arrays, symbolic)
    expected = [engines.comparable(out) for out in engines.reference(workload, arrays)()]
    on_cpu = tenfuse.compile(program).kernel_count
    assert on_cpu in ((1, 2) if name in ("cross_entropy", "unscale_and_clip") else (1,))
    for target in targets():
        executable = tenfuse.compile(program, target, threads=2)
        assert_kernel_count(executable, program, on_cpu)
        if size == "large":
            # A GPU needs more chunks than a CPU, each with its partial results.
            share = 1 / 8 if target == "cuda" else 1 / 32
            assert executable.temporary_bytes(*inputs) < sum(a.nbytes for a in inputs) * share
        for actual, wanted in zip(executable(*inputs), expected, strict=True):
            assert_matches(actual, wanted.astype(actual.dtype))


@pytest.mark.parametrize("name", ["isinf", "isnan", "isfinite", "tril"])
def test_one_kernel_for_every_batch_size(name, target):
    b = tenfuse.NetBuilder()
    executable = tenfuse.compile(
        b.build([getattr(b, name)(b.create_input("float32", [None, 32]))]), target
    )
    assert executable.kernel_count == 1
    for batch in (0, 1, 7, 33, 5000):
        x = np.resize(np.float32([1, np.inf, np.nan, -np.inf, 0]), (batch, 32))
        assert_matches(executable(x)[0], getattr(np, name)(x), exact=True)
        assert executable.temporary_bytes(x) == 0


def test_softmax_takes_each_exponential_once():
    executable = tenfuse.compile(build(lambda b, x: b.softmax(x), random((64, 1024))))
    loops = executable.explain(verbose=True).partition("kernel 0")[2]
    assert loops.count("exp(") == 1


def test_explain_gives_operators_traffic_and_refusals():
    x = random((300, 500))
    program = build(lambda b, x: b.exp(x) / b.reduce_max(x), x, mode="symbolic")
    text = tenfuse.compile(program).explain()
    assert "kernel 0: reduce_max\n" in text
    assert "kernel 1: exp, divide\n" in text
    assert "(4*n300*n500 bytes)" in text
    assert "threads could not share the work" in text.partition("not fused with")[2]


def test_every_level_prints_the_same_each_time(target):
    def texts():
        x = random((5, 70))
        program = build(lambda b, x: [b.softmax(x * x), b.reduce_sum(x, [0])], x, mode="symbolic")
        executable = tenfuse.compile(program, target)
        return str(program), executable.explain(verbose=True), executable.source()

    first = texts()
    assert ("define" if target == "cpu" else "__global__") in first[2]
    assert texts() == first


def test_graph_passes_remove_repeated_constant_and_dead_work():
    def graph(b, x):
        b.tanh(x)
        weights = b.log(b.constant(np.arange(1, 41, dtype="f")))
        return b.sin(x) * weights + b.sin(x)

    x = random((3, 40))
    check(graph, x, expect=np.sin(x) * (np.log(np.arange(1, 41, dtype="f")) + 1), kernels=1)
    graph_text = tenfuse.compile(build(graph, x)).explain(verbose=True).partition("kernel 0")[0]
    assert [graph_text.count(f"{name}(") for name in ("sin", "log", "tanh")] == [1, 0, 0]


def test_without_fusion_each_operator_is_a_kernel(target):
    x = random((50, 60))
    program = build(lambda b, x: b.relu(b.exp(x) - 1), x)
    executable = tenfuse.compile(program, target, fuse=False)
    assert executable.kernel_count == 3
    assert_matches(executable(x)[0], tenfuse.interpret(program, x)[0])


def test_temporaries_share_the_arena(target):
    def graph(b, x):
        for _ in range(12):
            x = b.tanh(x)
        return x

    x = random((100, 100))
    assert tenfuse.compile(build(graph, x), target, fuse=False).temporary_bytes(x) == 2 * x.nbytes


@pytest.mark.parametrize("members", [3, 10])
def test_short_groups_in_many_rows_go_down_whole_columns(members):
    def graph(b, x):
        centred = x - b.reduce_mean(x, [1, 3], True)
        return [
            centred * b.rsqrt(b.reduce_mean(centred * centred, [1, 3], True)),
            b.reduce_max(x, [1, 3]),
        ]

    x = random([2, 70, 5, members])
    check(
        graph,
        x,
        expect=[(x - x.mean((1, 3), keepdims=True)) / x.std((1, 3), keepdims=True), x.max((1, 3))],
    )
    assert f"float32[2, {5 * members}]" in tenfuse.compile(build(graph, x)).explain(verbose=True)


def test_columns_that_outgrow_the_cache_are_not_walked_strip_by_strip():
    def graph(b, x):
        return [x - b.reduce_mean(x, [0], True)]

    check(graph, random([500, 40]), kernels=1)
    check(graph, random([3000, 40]), kernels=2, modes=["static"])


def test_a_stencil_converts_its_source_itself():
    def graph(b, x):
        wide = b.cast(x, "float32") * 0.5
        return sum((wide[i : i - 8] for i in range(8)), wide[8:])

    check(graph, random(100, "int16"), kernels=1)


def test_a_few_huge_planes_are_shared_among_threads():
    b = tenfuse.NetBuilder()
    x = b.create_input("float32", ["n", 1024, 32, 10])
    program = b.build([x - b.reduce_mean(x, [1, 3], True)])
    executable, data = tenfuse.compile(program), random((1, 1024, 32, 10))
    assert "could not keep the threads busy" in executable.explain()
    assert_matches(executable(data)[0], data - data.mean((1, 3), "d", keepdims=True).astype("f"))


def test_a_sum_of_everything_between_two_stages_of_a_concatenation():
    def graph(b, x):
        x = y = b.transpose(x, [1, 0])
        for bound in (9, 7, 5):
            y = b.clip(abs(y - 1), -bound, bound) * 3
        for _ in range(2):
            y = y - b.reduce_sum(b.sign(y), [0, 1], True)
        return b.concat([y, x + x])

    x = random((3, 8), "int8")
    b = tenfuse.NetBuilder()
    program = b.build(graph(b, b.create_input("int8", ["n", 8])))
    for target in targets():
        assert_matches(tenfuse.compile(program, target)(x), tenfuse.interpret(program, x))


def test_a_loop_that_a_rewrite_leaves_with_no_iterations():
    def graph(b, x):
        total = b.reduce_sum(b.clip(b.tril(b.tril(x, 1), 1), -3, 3), [3, 1, 0], True)
        return [total, total]

    check(graph, random((3, 8, 6, 17), "float64"))
