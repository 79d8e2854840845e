"""The CUDA runtime: devices, streams, DLPack, graphs, memory and errors."""

import gc
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import device_libraries as libraries
import emulator
import numpy as np
import pytest
from helpers import DTYPES, assert_matches, build, f32, random

import tenfuse

X, Y = random((7, 8)), random((7, 8), seed=1)


@pytest.fixture(scope="module")
def subtract():
    b = tenfuse.NetBuilder("subtract")
    x, y = (b.create_input("float32", ["rows", 8], name) for name in "xy")
    executable = tenfuse.compile(b.build([x - y]), "cuda")
    executable(X, Y)
    return executable


@pytest.fixture(scope="module")
def chain():
    def graph(b, x):
        for _ in range(6):
            x = x * 2
        return x

    executable = tenfuse.compile(build(graph, X, mode="symbolic"), "cuda", fuse=False)
    executable(X)
    return executable


def error_in_a_new_process(target, setup="", **environment):
    script = f"""
import numpy as np, tenfuse
{setup}
b = tenfuse.NetBuilder()
program, x = b.build([-b.create_input("float32", [None])]), np.ones(3, "f")
try:
    executable = tenfuse.compile(program, {target!r})
    print("compiled")
    executable(x)
except tenfuse.Error as error:
    print(error)
assert tenfuse.compile(program)(x)[0].sum() == -3
"""
    return subprocess.check_output(
        [sys.executable, "-c", script], env=os.environ | environment, text=True
    )


def test_a_missing_driver_is_named_and_compiling_needs_none():
    missing = {"TENFUSE_CUDA_DRIVER": "no-such-driver.so"}
    message = "CUDA needs the NVIDIA driver"
    assert error_in_a_new_process("cuda", **missing).startswith(message)
    assert error_in_a_new_process("cuda:sm_90", **missing).startswith(f"compiled\n{message}")
    assert "lacks cuInit" in error_in_a_new_process("cuda", TENFUSE_CUDA_DRIVER="libm.so.6")


def test_a_missing_nvrtc_is_named():
    text = error_in_a_new_process("cuda:sm_90", TENFUSE_NVRTC="no-such-nvrtc.so")
    assert text.startswith("CUDA needs NVRTC")
    assert "no-such-nvrtc.so" in text


@pytest.mark.emulated
def test_a_driver_with_no_gpu_is_named():
    setup = "import emulator; emulator.controls.has_no_device = 1"
    text = error_in_a_new_process("cuda", setup, PYTHONPATH=os.path.dirname(__file__))
    assert "needs a usable GPU, but the driver says: no CUDA-capable device" in text


@pytest.mark.parametrize(
    ("target", "message"),
    [("cuda:sm_9000", "cannot compile for sm_9000; it has .*sm_90")]
    + [(name, "unknown target") for name in ("cuda:0", "cuda:sm_", "cuda:sm_90x", "cudas")],
)
def test_bad_targets(target, message):
    with pytest.raises(tenfuse.Error, match=message):
        tenfuse.compile(build(lambda b, x: -x, X), target)


@pytest.mark.parametrize("dtype", DTYPES)
def test_results_stay_on_the_device(dtype):
    x = random((3, 5), dtype)
    executable = tenfuse.compile(build(lambda b, x: b.reverse(x, 1), x), "cuda")
    (result,) = executable(*executable(tenfuse.to_device(x)))
    assert (result.shape, result.dtype, result.device) == ((3, 5), dtype, 0)
    assert_matches(result.numpy(), x, exact=True)


def test_host_and_device_arrays_mix(subtract):
    x, y, wide = tenfuse.to_device(X), tenfuse.to_device(Y), np.zeros((7, 16), "f")
    assert_matches(subtract(np.asfortranarray(X), y)[0], X - Y, exact=True)
    assert_matches(subtract(x, Y)[0].numpy(), X - Y, exact=True)
    subtract(x, y, out=[wide[:, ::2]])
    assert_matches(wide[:, ::2], X - Y, exact=True)
    subtract(x, y, out=[y])
    assert_matches(y.numpy(), X - Y, exact=True)
    assert subtract(tenfuse.to_device(X[:0]), Y[:0])[0].numpy().shape == (0, 8)


def test_the_cpu_refuses_device_arrays():
    program, x = build(lambda b, x: -x, X), tenfuse.to_device(X)
    for run in (tenfuse.compile(program), lambda x: tenfuse.interpret(program, x)):
        with pytest.raises(tenfuse.Error, match=r"input '.*' must be in the CPU's memory"):
            run(x)
    with pytest.raises(tenfuse.Error, match=r"out\[0\] must be in the CPU's memory"):
        tenfuse.compile(program)(X, out=[x])
    with pytest.raises(tenfuse.Error, match="must be in the CPU's memory"):
        tenfuse.NetBuilder().constant(x)


def test_an_impossible_allocation_is_an_error(subtract):
    program = build(lambda b, x: b.broadcast_to(x, [2**40, 2]), f32(1, 2))
    with pytest.raises(tenfuse.Error, match=r"cannot allocate .* on CUDA device 0"):
        tenfuse.compile(program, "cuda")(tenfuse.to_device(f32(1, 2)))
    assert_matches(subtract(X, Y)[0], X - Y, exact=True)


@pytest.mark.parametrize("fuse", [False, True])
def test_the_first_of_many_failed_checks_is_the_cpus(fuse):
    def graph(b, x, index):
        picked = b.gather(x, index)
        return 100 // (picked - b.reduce_min(picked) + 1 - 1)

    x, index = np.int32([1, 2, 3]), np.arange(5000)
    program, messages = build(graph, x, index), []
    for target in ("cpu", "cuda", "cuda"):
        with pytest.raises(tenfuse.Error, match="gather: index 3 is out of range") as raised:
            tenfuse.compile(program, target, fuse=fuse)(x, index)
        messages.append(str(raised.value))
    assert len(set(messages)) == 1


def test_a_gather_from_nothing_reads_nothing():
    x, index = np.zeros((0, 8), "f"), np.array([0, 1])
    executable = tenfuse.compile(
        build(lambda b, x, i: b.gather(x, i), x, index, mode="symbolic"), "cuda"
    )
    with pytest.raises(tenfuse.Error, match="index 0 is out of range for axis 0 of size 0"):
        executable(x, index)


def test_threads_share_an_executable(chain):
    def work(rows):
        x = random((rows, 8), seed=rows)
        return np.array_equal(chain(tenfuse.to_device(x))[0].numpy(), x * 64)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(1, 50)))


def test_results_outlive_their_executable():
    executable = tenfuse.compile(build(lambda b, x: x + b.constant(Y), X), "cuda")
    (result,) = executable(tenfuse.to_device(X))
    del executable
    assert_matches(result.numpy(), X + Y, exact=True)


@pytest.mark.emulated
def test_a_call_on_device_arrays_neither_copies_nor_waits(subtract):
    x, y = tenfuse.to_device(X), tenfuse.to_device(Y)
    with emulator.counting() as counts:
        subtract(x, y)
    assert (counts["kernel_launches"], counts["copies"], counts["waits"]) == (1, 0, 0)


@pytest.mark.emulated
def test_many_kernels_are_one_graph_at_any_size(chain):
    arrays = [random((rows, 8)) for rows in (7, 300, 2)]
    inputs = [tenfuse.to_device(x) for x in arrays]
    with emulator.counting() as counts:
        results = [chain(x)[0] for x in inputs]
    assert (counts["graph_launches"], counts["graphs_made"], counts["kernel_launches"]) == (3, 0, 0)
    for result, x in zip(results, arrays, strict=True):
        assert_matches(result.numpy(), x * 64, exact=True)


@pytest.mark.emulated
def test_memory_is_given_back():
    def alive():
        gc.collect()
        emulator.call("cuCtxSynchronize")
        return emulator.controls.allocations

    def graph(b, x, index):
        return b.gather(x * b.constant(Y), index) / b.reduce_max(x)

    before = alive()
    executable = tenfuse.compile(build(graph, X, np.array([0])), "cuda", fuse=False)
    executable(tenfuse.to_device(X), np.array([1]))
    with pytest.raises(tenfuse.Error, match="index 9"):
        executable(X, np.array([9]))
    assert alive() == before + 1
    del executable
    assert alive() == before


@pytest.mark.emulated
def test_a_call_runs_on_its_arrays_device(subtract):
    (result,) = subtract(tenfuse.to_device(X, 1), Y)
    assert result.device == 1
    assert_matches(result.numpy(), X - Y, exact=True)
    with pytest.raises(tenfuse.Error, match=r"input 'y' is on CUDA device 0, but .* device 1"):
        subtract(result, tenfuse.to_device(Y))
    with pytest.raises(tenfuse.Error, match="compiled for sm_90, but CUDA device 2 is sm_80"):
        subtract(tenfuse.to_device(X, 2), Y)
    with pytest.raises(tenfuse.Error, match="there is no CUDA device 3"):
        tenfuse.to_device(X, 3)


@pytest.fixture
def stream(monkeypatch):
    """The current stream of the stand-ins for PyTorch and CuPy."""
    stream = emulator.new_stream()
    monkeypatch.setitem(sys.modules, "torch", libraries.torch(stream))
    monkeypatch.setitem(sys.modules, "cupy", libraries.cupy(stream))
    yield stream
    emulator.call("cuCtxSynchronize")


@pytest.mark.emulated
@pytest.mark.parametrize("kind", [libraries.TorchTensor, libraries.CupyArray])
def test_a_call_joins_the_callers_stream(subtract, stream, kind):
    x, y = kind(X, stream), kind(Y, stream)
    (result,) = subtract(x, y)
    if kind is libraries.TorchTensor:
        assert not result.memory.any()
        assert_matches(result.read(), X - Y, exact=True)
    else:
        assert np.isnan(libraries.memory_of(result, stream)).all()
        assert_matches(result.numpy(), X - Y, exact=True)


@pytest.mark.emulated
@pytest.mark.parametrize("first", [libraries.Array, libraries.CupyArray])
def test_another_librarys_array_is_waited_for_and_then_left_alone(subtract, stream, first):
    x, y = first(X, stream), libraries.Array(Y, emulator.new_stream())
    (result,) = subtract(x, y)
    y.memory[...] = 0
    assert_matches(result.numpy(), X - Y, exact=True)


@pytest.mark.emulated
def test_a_consumers_stream_waits_for_a_result_and_the_result_for_it(subtract):
    (result,) = subtract(tenfuse.to_device(X), tenfuse.to_device(Y))
    stream, copy = emulator.new_stream(), np.zeros_like(X)
    address = libraries.memory_of(result, stream).ctypes.data
    emulator.call("cuMemcpyDtoHAsync_v2", copy.ctypes.data, address, copy.nbytes, stream)
    del result
    emulator.call("cuStreamSynchronize", 1)
    emulator.call("cuStreamSynchronize", stream)
    assert_matches(copy, X - Y, exact=True)


@pytest.mark.emulated
@pytest.mark.parametrize(
    "view",
    [
        lambda x: x[1:57].reshape(7, 8),
        lambda x: x[:56].reshape(8, 7).T,
        lambda x: x[::-2].reshape(7, 8),
    ],
)
def test_strided_and_offset_device_arrays(subtract, stream, view):
    values = random(112)
    x, out = (libraries.CupyArray(values, stream, view) for _ in range(2))
    subtract(x, Y, out=[out])
    assert_matches(out.read(), view(values) - Y, exact=True)


@pytest.mark.emulated
def test_a_call_can_be_captured_unless_it_must_wait(chain, stream):
    x = libraries.CupyArray(X, stream)
    out = libraries.CupyArray(Y, stream)
    emulator.call("cuStreamBeginCapture_v2", stream, 0)
    try:
        chain(x, out=[out])
        with pytest.raises(tenfuse.Error, match="cannot be captured"):
            chain(x, out=[Y.copy()])
    finally:
        emulator.call("cuStreamEndCapture", stream, 0)
    assert_matches(out.read(), X * 64, exact=True)
