import numpy as np
import pytest
from helpers import build, random

import tenfuse

OTHER = tenfuse.NetBuilder().create_input("float32", ["k"])


def sparse(b, x):
    return b.selected_rows(b.constant([0, 1]), x, 2)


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
    (lambda b, x, n: b.sort(x[0, 0], 1), r"sort: axis 1 is outside \[-1, 1\)"),
    (lambda b, x, n: b.argsort(x[0, 0], -2), r"argsort: axis -2 is outside \[-1, 1\)"),
    (lambda b, x, n: b.top_k(x[0, 0], 1, 1), r"top_k: axis 1 is outside \[-1, 1\)"),
    (lambda b, x, n: b.cumsum(x[0, 0], 1), r"cumsum: axis 1 is outside \[-1, 1\)"),
    (lambda b, x, n: b.top_k(x, 0), "top_k: k must be at least 1, got 0"),
    (lambda b, x, n: b.kthvalue(x, 0), r"kthvalue: k must be in \[1, 3\], got 0"),
    (lambda b, x, n: b.kthvalue(x[0, 0], 2), r"kthvalue: k must be in \[1, 1\], got 2"),
    (lambda b, x, n: b.argmax(x[:0], 0), "argmax: cannot reduce over no elements"),
    (lambda b, x, n: b.cummax(x, dtype="int8"), "cummax: dtype must be int32 or int64, got int8"),
    (lambda b, x, n: b.logcumsumexp(n), "logcumsumexp: needs a float dtype"),
    (lambda b, x, n: b.identity_loss(x, "most"), "identity_loss: .*most"),
    (lambda b, x, n: b.clip_by_norm(sparse(b, x), -1), "clip_by_norm: max_norm must be above 0"),
    (lambda b, x, n: b.exp(sparse(b, x)), "exp: .*sparse rows"),
    (lambda b, x, n: b.increment(x), "increment: needs exactly one element"),
    (lambda b, x, n: b.sum([x, x[0]]), r"sum: .*\[2, 3\] and \[3\]"),
    (lambda b, x, n: b.dropout_infer(x, 2), r"dropout_infer: dropout_prob must be in \[0, 1\]"),
    (lambda b, x, n: b.bitcast_convert(x, "int64"), r"bitcast_convert: .*\[2, 3\]"),
    (lambda b, x, n: b.randint([2]), "randint: needs max > min, got min 0 and max 0"),
    (lambda b, x, n: b.gaussian_random([2], std=-1), "gaussian_random: std cannot be negative"),
    (lambda b, x, n: b.uniform_random([2], diag_num=3), "position 2 is outside 2 elements"),
    (lambda b, x, n: b.squeeze(x, [0]), "squeeze: axis 0 must have size 1"),
    (lambda b, x, n: b.flatten(x, 1, 0), "flatten: start_axis 1 comes after stop_axis 0"),
    (lambda b, x, n: b.stack([x, x[0]]), r"stack: .*\[2, 3\] and \[3\]"),
    (lambda b, x, n: b.repeat(x, 0, 0), "repeat: repeats must be at least 1, got 0"),
    (lambda b, x, n: b.pad(x, [0, -1]), "pad: pads cannot be negative"),
    (lambda b, x, n: b.pad(x, [2, 0], "reflect"), "pad: reflecting needs each pad below its size"),
    (lambda b, x, n: b.fill_diagonal(x[None], 1), "above rank 2 all sizes must be equal"),
    (lambda b, x, n: b.slice_assign(x, x, [0], [0], [1]), r"slice_assign: .*\[1, 3\]"),
    (lambda b, x, n: b.gather_nd(x, n), "gather_nd: the index's last size must be .* at most 2"),
    (lambda b, x, n: b.scatter_add(x, x, n[None]), "scatter_add: the index must have rank 1"),
    (lambda b, x, n: b.one_hot(n, 1, 0, 0), "one_hot: depth must be at least 1, got 0"),
    (lambda b, x, n: b.masked_select(x, x), "masked_select: the mask must be bool, got float32"),
    (lambda b, x, n: b.ctc_align(n), "ctc_align: needs int32 or int64, got int8"),
    (lambda b, x, n: b.cross(x, x, 0), "cross: needs an axis of size 3"),
    (lambda b, x, n: x @ x, r"matmul: cannot multiply shapes \[2, 3\] and \[2, 3\]"),
    (lambda b, x, n: x[0, 0] @ x, r"matmul: cannot multiply shapes \[\]"),
    (lambda b, x, n: b.matmul(n, n, alpha=0.5), "alpha must be a whole number for int8"),
    (lambda b, x, n: b.mul(x, x, 3), r"mul: x_num_col_dims must be in \[1, 2\]"),
    (lambda b, x, n: b.conv2d(x, x), "conv2d: needs two tensors of rank 4"),
    (lambda b, x, n: b.conv(x[None], x[None], [1], [0], [1], 2), "do not fit in 2 groups"),
    (lambda b, x, n: b.conv(x[None], x[None], [0], [0], [1]), "strides must be at least 1"),
    (lambda b, x, n: b.conv(x[None], x[None], [1], [0], [2]), "a window of 5 does not fit size 3"),
    (lambda b, x, n: b.scaled_dot_product_attention(x, x, x[:1]), "do not fit together"),
    (lambda b, x, n: b.scaled_dot_product_attention(x, x, x, x), "mask of shape .* does not broad"),
    (lambda b, x, n: b.cholesky(x), "cholesky: needs square matrices"),
    (lambda b, x, n: b.triangular_solve(x[:, :2], x[:1]), "cannot solve shapes"),
    (lambda b, x, n: b.pool2d(x[None, None], "max", [3]), "a window of 3 does not fit size 2"),
    (lambda b, x, n: b.pool2d(x[None, None], "min", [1]), "pool2d: pooling_type .*min"),
    (lambda b, x, n: b.lp_pool2d(x[None, None], 0, [1]), "lp_pool2d: norm_type must be nonzero"),
    (lambda b, x, n: b.resize(x, [4, 4]), r"resize: needs shape \[N, C, H, W\]"),
    (lambda b, x, n: b.array_write(n, 0, b.array_write(x, 0)), "array holds float32, got int8"),
    (lambda b, x, n: b.array_write(x[0], 0, b.array_write(x, 0)), "holds tensors of rank 2"),
    (lambda b, x, n: b.array_write(x, x[0, 0]), "a position must be an integer, got float32"),
    (lambda b, x, n: b.array_read(b.create_array("int8"), 0), "nothing has been written"),
    (lambda b, x, n: b.cond(x[0, 0], lambda: [x], lambda: [x]), "the predicate must be bool"),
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
