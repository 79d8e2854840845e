"""The GPU's tiled products, and those that it hands to cuBLASLt."""

import os
import re
import subprocess
import sys

import emulator
import numpy as np
import pytest
from helpers import FLOATS, assert_matches, build, random
from test_products import product

import tenfuse

X, Y = random((300, 250)), random((250, 260), seed=1)


def matmul(b, x, y):
    return [x @ y]


@pytest.mark.parametrize("mode", ["static", "symbolic"])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_tiles_do_not_spill(dtype, mode):
    x, w = random((20, 40, 30, 30), dtype), random((70, 40, 5, 5), dtype)
    program = build(lambda b, x, w: [b.relu(b.conv2d(x, w, paddings=[2, 2]))], x, w, mode=mode)
    for target in ("cuda:sm_80", "cuda:sm_90"):
        text = tenfuse.compile(program, target).explain()
        reports = re.findall(r"x \d+ tiles.*\n.* registers, (.*) of stack", text)
        assert set(reports) == {"0 bytes spilled, 0 bytes"}


@pytest.mark.emulated
@pytest.mark.parametrize("turned", [False, True])
def test_tiles_read_whole_sectors_with_no_bank_conflicts(turned):
    x = random((64, 64))
    program = build(lambda b, x, y: [b.matmul(x, y, turned, turned)], x, x)
    executable = tenfuse.compile(program, "cuda")
    with emulator.setting(measure=1), emulator.counting() as counts:
        assert_matches(executable(x, x)[0], product(x.T, x.T) if turned else product(x, x))
    assert counts["shared_requests"] > counts["bank_conflicts"] == 0
    assert counts["bytes_used"] == counts["bytes_moved"] > 0


@pytest.mark.parametrize(("rows", "schedule"), [(16, "then combined"), (200, "schedule: product")])
def test_a_long_product_in_tiles_does_not_drift(rows, schedule):
    x, y = np.full((rows, 17000), 0.1, "f"), np.ones((17000, 16), "f")
    executable = tenfuse.compile(build(matmul, x, y), "cuda")
    assert schedule in executable.explain()
    np.testing.assert_allclose(executable(x, y)[0], 1700, rtol=1e-5)


@pytest.mark.parametrize(
    ("dtype", "columns", "tile"),
    [("float32", 70, "128 x 64"), ("float32", 10, "128 x 16"), ("float64", 40, "64 x 48")],
)
def test_many_results_get_larger_tiles(dtype, columns, tile):
    x, y = random((64, 130, 20), dtype), random((64, 20, columns), dtype, 1)
    executable = tenfuse.compile(build(matmul, x, y), "cuda")
    assert tile in executable.explain()
    assert_matches(executable(x, y)[0], product(x, y))


def assert_by_library(graph, *arrays, expect, mode="static"):
    executable = tenfuse.compile(build(graph, *arrays, mode=mode), "cuda")
    assert executable.kernel_count == 1
    assert "cuBLASLt" in executable.explain()
    before = None if emulator.ON_DEVICE else emulator.controls.library_products
    assert_matches(executable(*arrays), expect)
    assert emulator.ON_DEVICE or emulator.controls.library_products == before + 1
    return executable


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_library_takes_each_float(dtype):
    x, y = X.astype(dtype), Y.astype(dtype)
    assert_by_library(matmul, x, y, expect=[product(x, y)])


@pytest.mark.parametrize("turn_x", [False, True])
@pytest.mark.parametrize("turn_y", [False, True])
def test_the_library_takes_batches_of_transposed_factors(turn_x, turn_y):
    x, y = random((3, 150, 170)), random((3, 170, 230), seed=1)
    given = x.mT.copy() if turn_x else x, y.mT.copy() if turn_y else y
    assert_by_library(
        lambda b, x, y: [b.matmul(x, y, turn_x, turn_y)], *given, expect=[product(x, y)]
    )


def test_the_library_takes_slices_from_the_start_of_rows():
    expected = [product(X[:, :240], Y[:240])]
    assert_by_library(lambda b, x, y: [x[:, :240] @ y[:240]], X, Y, expect=expected)


def test_maps_follow_the_library_and_small_sizes_pass_it_by():
    def graph(b, x, y, bias):
        return [b.relu(x @ y + bias), x @ y]

    def expected(x):
        return [np.maximum(product(x, Y) + Y[0], 0), product(x, Y)]

    x = X.reshape(2, 150, 250)
    executable = assert_by_library(graph, x, Y, Y[0], expect=expected(x), mode="symbolic")
    for rows in (0, 1, 20):
        assert_matches(executable(x[:, :rows], Y, Y[0]), expected(x[:, :rows]))


def test_the_library_runs_in_order_between_kernels():
    def graph(b, x, y):
        return [b.softmax(b.layer_norm(x) @ y)]

    program = build(graph, X, Y)
    executable = tenfuse.compile(program, "cuda")
    assert "cuBLASLt" in executable.explain()
    np.testing.assert_allclose(executable(X, Y)[0], tenfuse.compile(program)(X, Y)[0], atol=1e-4)


def test_without_the_library_tiles_take_large_products():
    script = """
import numpy as np, tenfuse
b = tenfuse.NetBuilder()
x = b.create_input("float32", [256, 256])
executable = tenfuse.compile(b.build([x @ x]), "cuda")
assert "cuBLASLt" in executable.explain()
assert (executable(np.ones((256, 256), "f"))[0] == 256).all()
"""
    environment = os.environ | {"TENFUSE_CUBLASLT": "no-such-library.so"}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
