"""Builds a graph over arrays, and checks it on every target, static and symbolic."""

import functools
import pickle

import emulator
import ml_dtypes
import numpy as np

import tenfuse

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
NUMBERS = INTEGERS + FLOATS
DTYPES = ["bool", *NUMBERS]
TOLERANCE = {"float16": 8e-3, "bfloat16": 8e-3, "float32": 2e-5, "float64": 1e-12}
inf, nan = np.inf, np.nan


def f32(*values):
    return np.array(values, np.float32)


def random(shape, dtype="float32", seed=0):
    generator = np.random.default_rng(seed)
    if dtype == "bool":
        return np.asarray(generator.random(shape) < 0.5)
    if dtype in INTEGERS:
        info = np.iinfo(dtype)
        return np.asarray(generator.integers(info.min, info.max, shape, dtype, endpoint=True))
    return np.asarray(generator.normal(size=shape)).astype(dtype)


@functools.cache
def instruction_sets():
    """The named instruction sets that this processor runs."""
    b = tenfuse.NetBuilder()
    program = b.build([-b.create_input("float32", [1])])
    usable = []
    for target in ("cpu:avx512", "cpu:avx2", "cpu:sse4.2"):
        try:
            tenfuse.compile(program, target)
        except tenfuse.Error:
            continue
        usable.append(target)
    assert usable
    return usable


def targets():
    return ["cuda"] if emulator.ON_DEVICE else [*instruction_sets(), "cuda"]


def build(graph, *arrays, mode="static"):
    """In mode "symbolic", each size other than 1 is a symbol, which equal sizes share."""
    b = tenfuse.NetBuilder()
    values = []
    for array in arrays:
        shape = [f"n{size}" if mode == "symbolic" and size != 1 else size for size in array.shape]
        is_constant = mode == "constant"
        values.append(b.constant(array) if is_constant else b.create_input(array.dtype, shape))
    return b.build(graph(b, *values))


def as_list(value):
    return list(value) if isinstance(value, list | tuple) else [value]


def assert_matches(actual, expected, exact=False):
    """Exact compares the sign of zeros too. Any NaN matches any NaN."""
    if isinstance(expected, list | tuple) or expected is None:
        assert type(actual) is type(expected)
        for part, wanted in zip(actual or [], expected or [], strict=True):
            assert_matches(part, wanted, exact)
        return
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if actual.dtype.name not in FLOATS:
        np.testing.assert_array_equal(actual, expected)
        return
    tolerance = 0 if exact else TOLERANCE[actual.dtype.name]
    with np.errstate(invalid="ignore"):
        actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    finite = expected[np.isfinite(expected)]
    rms = np.hypot.reduce(finite / np.sqrt(finite.size)) if tolerance and finite.size else 0
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance * rms)
    if exact:
        zeros = expected == 0
        np.testing.assert_array_equal(np.signbit(actual[zeros]), np.signbit(expected[zeros]))


def assert_kernel_count(executable, program, kernels=None):
    """It is the CPU's. A GPU may take two more where reductions have to span its blocks."""
    on_cpu = tenfuse.compile(program).kernel_count if kernels is None else kernels
    if executable.kernel_count != on_cpu:
        text = executable.explain()
        assert "its few long rows" in text, text
        assert on_cpu < executable.kernel_count <= on_cpu + 2, text


def check(graph, *arrays, expect=None, exact=False, kernels=None, modes=("static", "symbolic")):
    """Compares compiled results with the interpreter's, and both with `expect` if it is given."""
    for mode in modes:
        program = build(graph, *arrays, mode=mode)
        inputs = () if mode == "constant" else arrays
        reference = tenfuse.interpret(program, *inputs)
        wanted = reference if expect is None else as_list(expect)
        for actual, expected in zip(reference, wanted, strict=True):
            assert_matches(actual, expected, exact)
        count = kernels
        for target in targets():
            executable = tenfuse.compile(program, target)
            if (
                mode != "static"
            ):  # So each operator is also saved, loaded, and taken from the cache.
                executable = pickle.loads(pickle.dumps(executable))
                assert str(executable.program) == str(program)
            assert_kernel_count(executable, program, count)
            count = executable.kernel_count
            for actual, expected in zip(executable(*inputs), wanted, strict=True):
                assert_matches(actual, expected, exact)
