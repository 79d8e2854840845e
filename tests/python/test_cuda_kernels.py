"""The GPU's schedules, its source, and the emulator's power to find faults in them."""

import re

import emulator
import engines
import numpy as np
import pytest
from helpers import assert_matches, build, check, random
from workloads import WORKLOADS

import tenfuse

FUSION = [name for name, workload in WORKLOADS.items() if workload.suite == "fusion"]


def compiled(graph, *arrays, mode="static"):
    return tenfuse.compile(build(graph, *arrays, mode=mode), "cuda")


def transpose(b, x):
    return b.transpose(x, [1, 0])


def softmax(b, x):
    return b.softmax(x)


def column_sums(b, x):
    return b.reduce_sum(x, [0])


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize("name", FUSION)
def test_no_benchmark_kernel_spills(name, symbolic):
    workload = WORKLOADS[name]
    arrays = engines.make_arrays(workload, "large", seed=1)
    program, _ = engines.tenfuse_program(workload, arrays, symbolic)
    for target in ("cuda:sm_80", "cuda:sm_90"):
        text = tenfuse.compile(program, target).explain()
        reports = re.findall(r"(\d+) registers, (\d+) bytes spilled, (\d+) bytes of stack", text)
        assert len(reports) >= text.count("  schedule") > 0
        assert all(int(used) > 0 and spills == stack == "0" for used, spills, stack in reports), (
            text
        )


@pytest.mark.parametrize(
    ("graph", "shape", "schedule"),
    [
        (lambda b, x: x + 1, (70, 33), "map (2 x 4 elements a thread), 32-bit"),
        (softmax, (70, 10), "4 threads to a row, in packs of 2, held in registers"),
        (softmax, (70, 512), "32 threads to a row, in packs of 4, held in registers"),
        (softmax, (3, 16384), "512 threads to a row, in packs of 4, held in registers"),
        (softmax, (3, 30001), "512 threads to a row, in packs of 1, 32-bit"),
        (lambda b, x: b.reduce_sum(x, [1]), (3, 30000), "7 chunks, then combined"),
        (column_sums, (100, 300), "threads to a column"),
        (column_sums, (3000, 70), "chunks, then combined; 32 threads to a column"),
        (transpose, (70, 45), "tiles of shared memory"),
        (lambda b, x: [x * 2, transpose(b, b.exp(x))], (70, 45), "tiles of shared memory"),
        (lambda b, x: b.reverse(b.erf(x), 1) + b.softmax(b.erf(x)), (70, 300), "with scratch"),
    ],
)
def test_each_family_gets_its_schedule(graph, shape, schedule):
    x = random(shape)
    assert schedule in compiled(graph, x).explain()
    check(graph, x)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_one_compilation_takes_each_variant_in_turn(dtype):
    b = tenfuse.NetBuilder()
    x = b.create_input(dtype, ["m", "n"])
    program = b.build([b.layer_norm(x), b.reduce_max(x * 2, [0])])
    rows = b.build([b.softmax(x)])
    for each in (program, rows):
        executable = tenfuse.compile(each, "cuda")
        for n in (1, 3, 8, 31, 64, 129, 520, 4096, 4097, 8192, 8200):
            for m in (1, 5, 131) if n < 600 else (2,):
                data = random((m, n), dtype)
                for actual, wanted in zip(
                    executable(data), tenfuse.interpret(each, data), strict=True
                ):
                    assert_matches(actual, wanted)


def test_blocks_with_scratch_take_several_rows():
    def graph(b, x):
        e = b.erf(x)
        return b.reverse(e, 1) - b.reduce_mean(e, [1], True)

    check(graph, random((1100, 600)), kernels=1)


def test_indices_are_64_bits_where_32_might_not_do():
    def widths(shape):
        b = tenfuse.NetBuilder()
        program = b.build([transpose(b, b.create_input("uint8", shape))])
        return re.findall(r"(\d+)-bit indices", tenfuse.compile(program, "cuda").explain())

    assert widths([2**15, 2**15]) == ["32"]
    assert widths([2**15, 2**16 + 1]) == ["64"]
    assert widths(["m", "n"]) == ["32", "64"]


@pytest.mark.parametrize("family", ["map", "transpose", "rows", "columns"])
def test_a_size_past_32_bits_takes_the_wide_variant(family):
    """A few elements of a tensor that is never stored, at offsets that int32 would wrap."""
    b = tenfuse.NetBuilder()
    x = b.create_input("int64", ["n", 40])
    far = x.shape[0] * 2**22
    y = b.compute(x.shape, lambda i, j: x[(i * far + j) // far, j] + (i * far + j) % (far + 1))
    y = {
        "map": y,
        "transpose": transpose(b, y),
        "rows": b.reduce_sum(y, [1]),
        "columns": b.reduce_sum(y, [0]),
    }[family]
    program = b.build([y])
    executable = tenfuse.compile(program, "cuda")
    for n in (3, 600):
        data = random((n, 40), "int64")
        assert_matches(executable(data)[0], tenfuse.interpret(program, data)[0])


@pytest.mark.parametrize("axes", [[0], [1], []])
def test_sums_give_the_same_bits_each_time(axes):
    x = random((700, 300))
    executable = compiled(lambda b, x: b.reduce_sum(x, axes), x)
    assert "atomicAdd" not in executable.source()
    assert len({executable(x)[0].tobytes() for _ in range(3)}) == 1


def test_names_stay_text():
    names = ['a"); asm("trap;', "*/ x //\n#error", "x??/\n", "float", "é\\", "threadIdx", "@", "t0"]
    b = tenfuse.NetBuilder(names[0])
    inputs = [b.create_input("float32", [name, 3], name) for name in names]
    executable = tenfuse.compile(b.build([b.reduce_sum(x, [0]) for x in inputs]), "cuda")
    assert not re.search(r"\?\?/|\\", executable.source())
    assert not re.search(
        "trap|#error", re.sub("//.*", "", executable.source()).replace("_trap", "")
    )
    x = random((5, 3))
    for result in executable(*[x] * len(names)):
        assert_matches(result, x.sum(0))


def test_kernels_that_are_alike_compile_once():
    def graph(b, x):
        return b.tanh(b.tanh(b.tanh(x)))

    source = tenfuse.compile(build(graph, random(999)), "cuda", fuse=False).source()
    assert source.count("__global__") <= 2


def measured(graph, x):
    executable = compiled(graph, x)
    with emulator.counting() as counts, emulator.setting(measure=1):
        executable(x)
    return counts


@pytest.mark.emulated
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("graph", [lambda b, x: x * x, softmax])
def test_each_element_moves_once_in_128_bit_accesses(graph, dtype):
    x = random((8, 1024), dtype)
    counts = measured(graph, x)
    assert counts["bytes_moved"] == counts["bytes_used"] == 2 * x.nbytes
    assert counts["bytes_moved"] / counts["global_requests"] == 32 * 16


@pytest.mark.emulated
@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "float64"])
def test_transposes_coalesce_and_have_no_bank_conflicts(dtype):
    x = random((64, 96), dtype)
    counts = measured(transpose, x)
    assert counts["bytes_moved"] == counts["bytes_used"] == 2 * x.nbytes
    assert counts["shared_requests"] > 0
    assert counts["bank_conflicts"] == 0


@pytest.mark.emulated
def test_column_reductions_coalesce():
    x = random((64, 256))
    assert measured(column_sums, x)["bytes_moved"] == x.nbytes + x[0].nbytes


@pytest.mark.emulated
def test_the_emulator_counts_bank_conflicts():
    # Only the tile's stores lose their padding, so its loads then end the kernel.
    unpadded = emulator.setting(edit_from=b"33 * x_", edit_to=b"32 * x_")
    with unpadded, emulator.counting() as counts, pytest.raises(tenfuse.Error, match="race"):
        measured(transpose, random((32, 32)))
    assert counts["bank_conflicts"] > 0


@pytest.mark.emulated
@pytest.mark.parametrize(
    ("graph", "shape", "old", "new", "fault"),
    [
        (transpose, (70, 45), "__syncthreads();", "", "a race in shared memory"),
        (softmax, (2, 4096), "1)];\n  __syncthreads();", "1)];", "a race in shared memory"),
        (column_sums, (99, 64), "threadIdx.x]);\n    __syncthreads();", "threadIdx.x]);", "a race"),
        (lambda b, x: -x, (1001,), " < 1) {", " < 2) {", "a load of 4 bytes is out of range"),
        (softmax, (3, 64), ", &pack_", " + 4, &pack_", "a store of 16 bytes is out of range"),
        (softmax, (3, 64), ", &pack_", " + 1, &pack_", "an access is misaligned"),
        (
            transpose,
            (70, 45),
            "__syncthreads();",
            "if (!threadIdx.y) return; __syncthreads();",
            "never reach",
        ),
    ],
)
def test_the_emulator_catches_a_planted_fault(graph, shape, old, new, fault):
    x = random(shape)
    executable = compiled(graph, x)
    assert old in executable.source()
    planted = emulator.setting(edit_from=old.encode(), edit_to=new.encode())
    with planted, pytest.raises(tenfuse.Error, match=fault):
        executable(x)
    assert np.isfinite(compiled(graph, x)(x)[0]).all()


def mixture(b, x, centres):
    return b.reduce_sum(b.exp(-b.reduce_sum(b.abs(x - centres), [2])), [1])


@pytest.mark.parametrize(
    ("graph", "shapes"),
    [
        (mixture, [(4200, 1, 5), (7, 5)]),
        (lambda b, x: b.softmax(x, [1]), [(2, 9, 2100)]),
        (lambda b, x, w: b.conv2d(x, w, paddings=[1, 1], groups=3), [(2, 3, 30, 31), (3, 1, 3, 3)]),
    ],
)
def test_one_thread_takes_short_inner_loops(graph, shapes):
    arrays = [random(shape, seed=seed) for seed, shape in enumerate(shapes)]
    assert "schedule: map (" in compiled(graph, *arrays).explain()
    check(graph, *arrays, modes=["static"])
