"""How arrays go in and come out, and what happens to bad ones."""

import gc
import os

import numpy as np
import pytest
import torch
from helpers import DTYPES, assert_matches, build, f32, random

import tenfuse


@pytest.fixture(scope="module")
def subtract():
    b = tenfuse.NetBuilder("subtract")
    x, y = (b.create_input("float32", ["rows", 5], name) for name in "xy")
    return tenfuse.compile(b.build([x - y]))


X, Y = random((7, 5)), random((7, 5), seed=1)


def misaligned(array):
    copy = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


@pytest.mark.parametrize(
    "variant",
    [
        misaligned,
        np.asfortranarray,
        lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
        lambda x: x.astype(">f4"),
        lambda x: np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape),
        lambda x: np.rec.fromarrays([np.zeros(x.shape, np.uint8), x]).f1,
        lambda x: torch.tensor(x.T.copy()).T,
        lambda x: torch.tensor(x, requires_grad=True),
        lambda x: torch.complex(torch.zeros(x.shape), torch.tensor(-x)).conj().imag,
    ],
)
def test_arrays_as_users_have_them(subtract, variant):
    assert_matches(subtract(variant(X), Y)[0], X - Y, exact=True)


def test_broadcast_views_and_numpy_scalars(subtract):
    assert_matches(subtract(np.broadcast_to(X[0], X.shape), Y)[0], X[0] - Y, exact=True)
    assert tenfuse.compile(build(lambda b, x: -x, X[0, 0]))(X[0, 0]) == [-X[0, 0]]


def test_inputs_by_name(subtract):
    assert_matches(subtract(y=Y, x=X)[0], X - Y, exact=True)
    assert_matches(subtract(X, y=Y)[0], X - Y, exact=True)


@pytest.mark.parametrize("dtype", DTYPES)
def test_torch_tensors_come_back_as_torch_tensors(dtype):
    x = torch.arange(6).reshape(2, 3).to(getattr(torch, dtype))
    b = tenfuse.NetBuilder()
    (y,) = tenfuse.compile(b.build([b.transpose(b.create_input(x.dtype, [2, 3]), [1, 0])]))(x)
    assert y.dtype == x.dtype
    assert y.tolist() == x.T.tolist()


class Foreign:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def test_other_libraries_speak_dlpack(subtract):
    (result,) = subtract(Foreign(X), Y)
    assert_matches(np.from_dlpack(result), X - Y, exact=True)


def test_out_is_written_in_place(subtract):
    wide = np.zeros((7, 10), "f")
    for out in (np.empty_like(X), misaligned(X), wide[:, ::2], torch.empty(7, 5)):
        assert subtract(X, Y, out=[out])[0] is out
        assert_matches(out, X - Y, exact=True)
    assert not wide[:, 1::2].any()


def test_results_outlive_their_executable_and_later_calls():
    executable = tenfuse.compile(build(lambda b, x: x + 1, X))
    first, _ = executable(X)[0], executable(Y)
    del executable
    gc.collect()
    assert_matches(first, X + 1, exact=True)


def test_constants_are_copied():
    weights, b = f32(1, 2), tenfuse.NetBuilder()
    program = b.build([b.constant(weights)])
    weights[:] = 0
    assert tenfuse.compile(program)()[0].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        ((X.astype("d"), Y), {}, "input 'x' must have dtype float32, got float64"),
        ((X, Y.astype("F")), {}, "input 'y' has dtype complex64"),
        ((X, [[1], []]), {}, "input 'y' is not an array"),
        ((X, None), {}, "input 'y' has dtype object"),
        ((X[0], Y), {}, r"input 'x' must have rank 2 and shape \[rows, 5\], got rank 1"),
        ((X[:, :4], Y), {}, r"input 'x' must have shape \[rows, 5\], got \[7, 4\]"),
        ((X, Y[:1]), {}, r"input 'y' .* where rows is 7 from input 'x', got \[1, 5\]"),
        ((X,), {}, r"takes 2 inputs \(x, y\), got 1"),
        ((X,), {"z": Y}, "no input 'z'; the inputs are x, y"),
        ((X,), {"x": Y}, "input 'x' is given twice"),
        ((), {"x": Y}, "input 'y' is missing"),
        ((X, Y), {"out": X.copy()}, "out must be a list"),
        ((X, Y), {"out": []}, "out must hold 1 buffers, got 0"),
        ((X, Y), {"out": [X[:3].copy()]}, r"out\[0\] must have .* \[7, 5\], got .* \[3, 5\]"),
        ((X, Y), {"out": [np.broadcast_to(X, X.shape)]}, r"out\[0\] is read-only"),
    ],
)
def test_bad_calls_are_named_and_harmless(subtract, arguments, keywords, message):
    with pytest.raises(tenfuse.Error, match=message):
        subtract(*arguments, **keywords)
    assert_matches(subtract(X, Y)[0], X - Y, exact=True)


def test_flushing_subnormals_elsewhere_changes_nothing():
    tiny = f32(2.0**-140)
    executable = tenfuse.compile(build(lambda b, x: x * 2**40, tiny))
    torch.set_flush_denormal(True)
    try:
        (result,) = executable(tiny)
    finally:
        torch.set_flush_denormal(False)
    assert result.tolist() == [2.0**-100]


def test_the_default_thread_count_follows_affinity():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        assert tenfuse.compile(build(lambda b, x: -x, X)).threads == 1
    finally:
        os.sched_setaffinity(0, allowed)


def test_a_program_takes_numbers_and_names_for_its_symbols():
    b = tenfuse.NetBuilder()
    x, y = b.create_input("float32", ["a", "k"], "x"), b.create_input("float32", ["b", "m"], "y")
    program = b.build([b.reshape(x @ b.transpose(y, [1, 0]), [x.shape[0] * y.shape[0]])])
    fixed = program.with_sizes({"k": 3, "m": 3, "b": "a"})
    assert [shape for *_, shape in fixed.inputs] == [("a", 3), ("a", 3)]
    assert program.inputs[1][2] == ("b", "m")
    data = random((5, 3))
    assert_matches(tenfuse.compile(fixed)(data, data)[0], (data @ data.T).ravel())
    for sizes, message in [
        ({"n": 1}, "no input has the size 'n'"),
        ({"k": -2}, "needs a name or a number"),
        ({"k": 3, "m": 4}, "matmul"),
    ]:
        with pytest.raises(tenfuse.Error, match=message):
            program.with_sizes(sizes)
    with pytest.raises(tenfuse.Error, match="must list its axes"):
        b.build([b.squeeze(x)]).with_sizes({"a": 1})


def test_sizes_are_worked_out_again_for_another_shape_or_program():
    graphs = lambda b, x: b.concat([x, x], 0), lambda b, x: x[1:]
    twice, shorter = (tenfuse.compile(build(g, random(4), mode="symbolic")) for g in graphs)
    for n in (4, 4, 7, 4):
        x = random(n)
        for _ in range(2):
            assert_matches(twice(x)[0], np.tile(x, 2))
        assert_matches(shorter(x)[0], x[1:])
        with pytest.raises(tenfuse.Error, match="rank"):
            shorter(x[None])
        assert_matches(shorter(x)[0], x[1:])
