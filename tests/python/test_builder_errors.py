import numpy as np
import pytest
from helpers import build, random

import tenfuse

OTHER = tenfuse.NetBuilder().create_input("float32", ["k"])

# x is float32 [2, 3], and n is int8 [3].
REFUSALS = [
    (lambda b, x, n: x + n, "add: operands must have one dtype, got float32 and int8"),
    (lambda b, x, n: n * 0.5, "multiply: the real number 0.5 cannot stand for int8"),
    (lambda b, x, n: n + 128, "add: the number 128 is outside the range of int8"),
    (lambda b, x, n: n / n, "`/` needs floats, got int8; use `//`.*divide.*cast"),
    (lambda b, x, n: x & x, "bitwise_and: needs an integer or bool dtype, got float32"),
    (lambda b, x, n: b.exp(n), "exp: needs a float dtype, got int8"),
    (lambda b, x, n: x + x[:, :2], r"add: shapes \[2, 3\] and \[2, 2\] do not broadcast"),
    (lambda b, x, n: b.add(x, x[0], 2), r"add: axis must be -1 or in \[0, 1\]"),
    (lambda b, x, n: x + OTHER, "add: the variable belongs to another builder"),
    (lambda b, x, n: b.reshape(x, OTHER.shape), "the size k belongs to another builder"),
    (lambda b, x, n: b.select(x, x, x), "select: the condition must be bool, got float32"),
    (lambda b, x, n: b.clip(x, 2, 1), "clip: min 2 is above max 1"),
    (lambda b, x, n: b.cast(x, "float8"), "unknown dtype 'float8'"),
    (lambda b, x, n: b.reduce_sum(x, [2]), r"reduce_sum: axis 2 is outside \[-2, 2\)"),
    (lambda b, x, n: b.reduce_sum(x, [1, -1]), "reduce_sum: axis 1 is listed twice"),
    (lambda b, x, n: b.reduce_all(x), "reduce_all: needs the bool dtype"),
    (lambda b, x, n: b.layer_norm(x, x), r"layer_norm: scale must have shape \[3\], got \[2, 3\]"),
    (lambda b, x, n: b.clip_by_norm(x, 0), "clip_by_norm: max_norm must be above 0, got 0"),
    (lambda b, x, n: b.reshape(x, [4, -1]), r"reshape: cannot turn shape \[2, 3\] into \[4, -1\]"),
    (lambda b, x, n: b.reshape(x, [-1, -1]), "reshape: only one size can be -1"),
    (lambda b, x, n: b.reshape(x, ["m"]), "reshape: no input has a size named 'm'"),
    (lambda b, x, n: b.transpose(x, [0]), "transpose: needs a permutation of all 2 axes"),
    (lambda b, x, n: b.concat([]), "concat: needs at least one tensor"),
    (lambda b, x, n: b.concat([x, x[:1]], 1), "concat: shapes must match apart from axis 1"),
    (lambda b, x, n: b.split(x, [2], 1), "split: size 3 does not divide into 2 equal parts"),
    (lambda b, x, n: b.split(x, [1, 1], 1), r"split: sections \[1, 1\] do not add up to size 3"),
    (lambda b, x, n: b.tril(n), r"tril: needs rank 2 or more, got shape \[3\]"),
    (lambda b, x, n: x[::0], "slice: strides cannot be 0"),
    (lambda b, x, n: x[2], "index 2 is out of range for axis 0 of size 2"),
    (lambda b, x, n: x[0, 0, 0], "3 indices are too many for rank 2"),
    (lambda b, x, n: x[n], "use gather"),
    (lambda b, x, n: b.gather(x, x), "gather: the index needs an integer dtype, got float32"),
    (lambda b, x, n: b.take_along_axis(x, n, 0), "take_along_axis: needs equal ranks"),
    (lambda b, x, n: b.arange(0, 5, 0, "int32"), "arange: step cannot be 0"),
    (lambda b, x, n: b.constant([300], dtype="int8"), "constant: .*300"),
    (lambda b, x, n: b.fill_constant([1], "many"), "fill_constant: the value must be a number"),
    (lambda b, x, n: b.create_input("int8", [-2]), "create_input: sizes cannot be negative"),
    (lambda b, x, n: b.create_input("int8", [1] * 33), "rank 33 is above the limit of 32"),
    (lambda b, x, n: b.create_input("int8", [2**40] * 2), "above the limit of 2\\^48"),
    (lambda b, x, n: b.create_input("int8", [1], "x"), "already an input named 'x'"),
    (lambda b, x, n: b.build([]), "build: the program has no outputs"),
    (lambda b, x, n: tenfuse.compile(b.build([x]), "tpu"), "unknown target 'tpu'"),
    (lambda b, x, n: tenfuse.compile(b.build([x]), threads=-1), "threads must be in"),
]


@pytest.mark.parametrize(("misuse", "message"), REFUSALS, ids=[m for _, m in REFUSALS])
def test_a_refusal_names_its_cause_and_leaves_the_builder_usable(misuse, message):
    b = tenfuse.NetBuilder()
    x, n = b.create_input("float32", [2, 3], "x"), b.create_input("int8", [3], "n")
    with pytest.raises(tenfuse.Error, match=message):
        misuse(b, x, n)
    data = random((2, 3))
    assert np.array_equal(tenfuse.compile(b.build([-x]))(data, random(3, "int8"))[0], -data)


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (lambda b, x: b.reshape(x, [2, -1]), r"reshape: cannot turn shape \[3, 5\] into \[2, -1\]"),
        (lambda b, x: b.split(x, [2], 1), "split: size 5 does not divide into 2 equal parts"),
        (lambda b, x: b.concat([x, b.transpose(x, [1, 0])]), r"got \[3, 5\] and \[5, 3\]"),
        (lambda b, x: x[-4], "index -4 is out of range for axis 0 of size 3"),
    ],
)
def test_rules_on_symbolic_sizes_are_checked_at_each_call(graph, message, target):
    x = random((3, 5))
    executable = tenfuse.compile(build(graph, x, mode="symbolic"), target)
    with pytest.raises(tenfuse.Error, match=message):
        executable(x)
    assert executable(random((4, 4)))[0].size > 0


def test_build_defaults_to_the_results_that_nothing_consumes():
    b = tenfuse.NetBuilder("two")
    x = b.create_input("int32", ["n"], "x")
    b.negative(x + 1)
    b.reduce_sum(x)
    program = b.build()
    assert [out.tolist() for out in tenfuse.interpret(program, np.int32([1, 2]))] == [[-2, -3], 3]
    assert str(program).splitlines()[2] == "  %1 = add(%0, 1, axis=-1)"
