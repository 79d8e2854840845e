"""Kinds of fault that users have met in released compilers.

Each case runs alone and tiled past a vector, as inputs and as constants, static and symbolic.
"""

import numpy as np
import pytest
from helpers import as_list, assert_matches, build, check, f32, inf, nan, targets

import tenfuse

ALL_MODES = ("static", "symbolic", "constant")


def i32(*values):
    return np.array(values, np.int32)


def check_rows(graph, *arrays, expect, exact=True):
    """For graphs that treat the entries of the first axis independently."""

    def behind_a_neighbour(b, *values):
        results = graph(b, *[b.reverse(value, 0) for value in values])
        return [b.reverse(result, 0) for result in as_list(results)]

    check(graph, *arrays, expect=expect, exact=exact, modes=ALL_MODES)
    arrays, expect = ([np.concatenate([a] * 23) for a in x] for x in (arrays, as_list(expect)))
    for form in (graph, behind_a_neighbour):
        check(form, *arrays, expect=expect, exact=exact, modes=ALL_MODES)


def test_elementwise_operators_keep_nan():
    check_rows(
        lambda b, x, y: [b.max(x, y), b.min(x, y), b.relu(x), b.clip(x, -1, 1)],
        f32(nan, 3, -2),
        f32(5, nan, -7),
        expect=[f32(nan, nan, -2), f32(nan, nan, -7), f32(nan, 3, 0), f32(nan, 1, -1)],
    )


@pytest.mark.parametrize("length", [3, 9, 70])
@pytest.mark.parametrize("axis", [0, 1])
def test_nan_wins_a_reduction_from_any_position(length, axis):
    x = np.where(np.eye(length), nan, np.arange(length)).astype("f")
    check(
        lambda b, x: [b.reduce_max(x, axis), b.reduce_min(x, axis), b.softmax(x, axis)[1]],
        x,
        expect=[np.full(length, nan, "f")] * 3,
        modes=ALL_MODES,
    )


def test_the_sign_of_zero_survives():
    expected = [f32(inf, inf), f32(inf, -inf)]
    check_rows(lambda b, x: [1 / (x + 0), 1 / -x], f32(-0.0, 0.0), expect=expected)


def test_algebra_of_real_numbers_is_not_applied():
    expected = [f32(nan, nan, -0.0), f32(nan, nan, 0)]
    check_rows(lambda b, x: [x * 0, x - x], f32(inf, nan, -4), expect=expected)
    check_rows(lambda b, y: b.log(b.exp(y)), f32(95, -120), expect=f32(inf, -inf))
    check_rows(lambda b, z: b.sqrt(z * z), f32(3e20, 1e-30), expect=f32(inf, 0))


def test_subnormals_are_kept():
    x = f32(2.0**-140)
    check_rows(lambda b, x: [x > 0, x * 2**40], x, expect=[np.array([True]), f32(2.0**-100)])
    check_rows(lambda b, x: b.log(x), x, expect=f32(-97.0406), exact=False)


@pytest.mark.parametrize("mode", ["static", "symbolic"])
def test_long_sums_do_not_drift(mode):
    x, ones = np.full((2097152, 2), 0.1, "f"), np.ones((5000, 2), np.float16)

    def graph(b, x, ones):
        return [b.reduce_sum(x), b.reduce_sum(x, [0]), b.reduce_sum(ones, [0])]

    for target in targets():
        whole, columns, counts = tenfuse.compile(build(graph, x, ones, mode=mode), target)(x, ones)
        assert whole == pytest.approx(419430.4, rel=1e-5)
        assert columns == pytest.approx([209715.2] * 2, rel=1e-5)
        assert counts.tolist() == [5000, 5000]


@pytest.mark.parametrize("repeats", [1, 75])
def test_variance_survives_a_large_mean(repeats):
    x = np.tile(f32(50000, 50002, 50004, 50006), (1, repeats))
    expected = np.tile(f32(-1.34164, -0.44721, 0.44721, 1.34164), (1, repeats))
    check_rows(lambda b, x: b.layer_norm(x), x, expect=expected, exact=False)


def test_softmax_over_masked_entries():
    x, expected = np.full((2, 70), -inf, "f"), np.zeros((2, 70), "f")
    x[0, -2:], expected[0, -2:], expected[1] = 3, 0.5, nan
    check_rows(lambda b, x: b.softmax(x), x, expect=expected)


def test_zero_padding_takes_part_in_a_maximum():
    def graph(b, x):
        zero = b.fill_constant([1], 0, "", "float32")
        return b.reduce_max(b.reshape(b.concat([zero, x, zero]), [-1, 2]), [1])

    check(graph, f32(-6, -4, -9, -5), expect=f32(0, -4, 0), exact=True, modes=ALL_MODES)


def test_idle_lanes_add_nothing():
    check(
        lambda b, x: [b.reduce_sum(x + 1, [1, 2]), b.reduce_sum(x + 1, [0, 1])],
        np.ones((19, 3, 21), "f"),
        expect=[np.full(19, 126, "f"), np.full(21, 114, "f")],
        exact=True,
        modes=ALL_MODES,
    )


def test_narrowing_casts_happen_and_round_once():
    check_rows(
        lambda b, x: [b.cast(b.cast(x, dtype), "float32") for dtype in ("float16", "bfloat16")],
        f32(2049, 70000, 257),
        expect=[f32(2048, inf, 257), f32(2048, 70144, 256)],
    )
    x = np.array([1 + 2**-11 + 2**-40])
    check_rows(lambda b, x: b.cast(x, "float16"), x, expect=np.float16([1.0009765625]))


def test_halves_round_to_even():
    x = f32(0.5, 1.5, 2.5, -0.5, 0.49999997)
    check_rows(lambda b, x: b.round(x), x, expect=f32(0, 2, 2, -0.0, 0))


def test_integer_divisions():
    check_rows(
        lambda b, x, y: [x // y, x % y, b.divide(x, y)],
        i32(-11, 11, -11, -(2**31)),
        i32(4, -4, -4, -1),
        expect=[i32(-3, -3, 2, -(2**31)), i32(1, -1, -3, 0), i32(-2, -2, 2, -(2**31))],
    )


@pytest.mark.parametrize("mode", ALL_MODES)
@pytest.mark.parametrize("name", ["divide", "floor_divide", "mod"])
def test_integer_division_by_zero_is_an_error(name, mode):
    arrays = i32(*[7] * 37), i32(*[1] * 36, 0)
    program = build(lambda b, x, y: getattr(b, name)(x, y), *arrays, mode=mode)
    for target in targets():
        with pytest.raises(tenfuse.Error, match=f"{name}: integer division by zero"):
            tenfuse.compile(program, target)(*(() if mode == "constant" else arrays))


def test_shifts_by_the_width_or_more():
    expected = [i32(0, 0, 0), i32(0, -1, 0)]
    check_rows(lambda b, x, n: [x << n, x >> n], i32(5, -5, 5), i32(32, 33, 40), expect=expected)


def test_narrow_intermediates_wrap():
    check_rows(
        lambda b, x: [b.cast(x + x, "int32"), b.cast(-x, "int32")],
        np.uint8([150, 3]),
        expect=[i32(44, 6), i32(106, 253)],
    )


@pytest.mark.parametrize("mode", ["static", "symbolic"])
def test_offsets_beyond_32_bits(mode, target):
    x, row = np.zeros((32769, 65536), np.uint8), i32(32768)
    x[32768, 5] = 9
    (result,) = tenfuse.compile(build(lambda b, x, i: b.gather(x, i), x, row, mode=mode), target)(
        x, row
    )
    assert_matches(result, x[32768:])


def test_formulas_neither_overflow_nor_cancel(target):
    x = f32(-200, -15, 15, 200)
    check_rows(lambda b, x: [b.tanh(x), b.erf(x)], x, expect=[f32(-1, -1, 1, 1)] * 2)
    check_rows(lambda b, x: b.gelu(x, True), x, expect=f32(0, 0, 15, 200), exact=False)
    (sigmoid,) = tenfuse.compile(build(lambda b, x: b.sigmoid(x), x), target)(x)
    np.testing.assert_allclose(sigmoid, [0, 3.059022e-7, 0.9999997, 1], rtol=1e-6)


def test_special_powers():
    x, y = f32(-2, -2, 0, nan, 1, -inf), f32(5, 0.5, 0, 0, nan, 0.5)
    check_rows(lambda b, x, y: x**y, x, y, expect=f32(-32, nan, 1, 1, 1, inf))
    check_rows(lambda b, x: b.log(x**x), f32(0), expect=f32(0))


def test_empty_and_0d_reductions(target):
    empty = np.zeros((0, 3), "f")
    check(
        lambda b, x: [f(x, [0]) for f in (b.reduce_sum, b.reduce_prod, b.reduce_mean)],
        empty,
        expect=[f32(0, 0, 0), f32(1, 1, 1), f32(nan, nan, nan)],
        exact=True,
        modes=ALL_MODES,
    )
    check(lambda b, x: b.reduce_max(x, [1]), empty, expect=f32(), modes=ALL_MODES)
    for mode in ("static", "symbolic"):
        with pytest.raises(tenfuse.Error, match=r"reduce_max: .* no elements, got shape \[0, 3\]"):
            tenfuse.compile(build(lambda b, x: b.reduce_max(x, [0]), empty, mode=mode), target)(
                empty
            )
    seven = np.array(7, "f")
    check(lambda b, s: [b.reduce_max(s, -1), b.reduce_sum(s)], seven, expect=[seven] * 2)


@pytest.mark.parametrize("rest", [(), (3,), (50,)])
def test_a_symbolic_size_may_turn_out_to_be_one(rest):
    b = tenfuse.NetBuilder()
    total = b.create_input("float32", ["n", *rest]) + b.create_input("float32", ["m", *rest])
    program = b.build([total, b.reduce_sum(total, [0])])
    for target in targets():
        executable = tenfuse.compile(program, target)
        for n, m in [(1, 3), (3, 1), (1, 0), (1, 1), (70, 70), (70, 1)]:
            x, y = (np.arange(k * np.prod(rest), dtype="f").reshape(k, *rest) for k in (n, m))
            outputs = executable(x * 10, y)
            assert_matches(outputs[0], x * 10 + y, exact=True)
            assert_matches(outputs[1], (x * 10 + y).sum(0))
        with pytest.raises(tenfuse.Error, match=r"add: shapes \[2.*\] and \[3.*\] do not broad"):
            executable(np.ones((2, *rest), "f"), np.ones((3, *rest), "f"))


@pytest.mark.parametrize("mode", ["static", "symbolic"])
@pytest.mark.parametrize("count", [2, 41])
def test_gather_checks_its_indices(mode, count, target):
    x, index = f32(10, 20, 30), np.resize([-1, -3], count)
    check(lambda b, x, i: b.gather(x, i), x, index, expect=x[index], modes=ALL_MODES)
    executable = tenfuse.compile(
        build(lambda b, x, i: b.gather(x, i) * 2, x, index, mode=mode), target
    )
    for bad in (3, -4):
        with pytest.raises(tenfuse.Error, match=f"gather: index {bad} is out of range .* size 3"):
            executable(x, np.append(index[1:], bad))
    assert_matches(executable(x, index)[0], x[index] * 2)


def test_gather_checks_indices_that_fusion_makes_irrelevant(target):
    def graph(b, x, index):
        return b.gather(b.broadcast_to(x, [3]), index)

    x, index = f32(1), np.array([2**64 - 1], np.uint64)
    with pytest.raises(tenfuse.Error, match="gather: index"):
        tenfuse.compile(build(graph, x, index), target)(x, index)


def test_outputs_share_no_memory_with_inputs(target):
    x = np.arange(100, dtype="f")
    for copy in tenfuse.compile(build(lambda b, x: [x * 1, x, x], x), target)(x):
        assert copy.sum() == 4950
        copy[:] = -1
    tenfuse.compile(build(lambda b, x: x + b.reverse(x, 0), x), target)(x, out=[x])
    assert x.tolist() == [99] * 100


def test_strided_inputs(target):
    x = np.arange(27, dtype="f").reshape(3, 9)
    executable = tenfuse.compile(
        build(lambda b, x: b.reduce_sum(x, [1]), x, mode="symbolic"), target
    )
    assert executable(x[:, 1:])[0].tolist() == [36, 108, 180]
    assert executable(x.T[::4])[0].tolist() == [27, 39, 51]


def test_constants_are_told_apart_by_their_bits():
    def graph(b, x):
        return [1 / (x * 0.0), 1 / (x * -0.0), x * 1, x * 1.0000001]

    expected = [f32(inf), f32(-inf), f32(2), f32(2.0000002)]
    check_rows(graph, f32(2), expect=expected)
    for i, each in enumerate(expected):
        check(lambda b, x, i=i: graph(b, x)[i], f32(2), expect=each, exact=True)


def test_padding_around_an_empty_slice_of_a_sum():
    def graph(b, x):
        nothing = b.slice(b.reduce_sum(x, [1, 0], True), [0], [-2], [-9], [], [-2])
        return b.pad(nothing, [2, 5, 1, 5], "constant", 3)

    check(graph, np.ones((24, 4), np.float16), expect=np.full((7, 7), 3, np.float16))
