"""Sizes, functions, control flow, sequences and the backend."""

import numpy as np
import onnx
import pytest
from helpers import f32, random
from onnx_helpers import assert_close, check, model

import tenfuse
from tenfuse import onnx_backend

NUMBERS = {"zero": np.int64(0), "one": np.int64(1), "first": [0], "second": [1], "rest": [-1]}
SIZES = [{"n": 3, "m": 5}, {"n": 1, "m": 8}, {"n": 4, "m": 1}]


def test_a_chain_on_shapes_leaves_one_kernel(target):
    text = """(float[n, m, 6] x) => (y) {
        s = Shape (x) n = Gather (s, zero) m = Gather (s, one) rows = Mul (n, m)
        listed = Unsqueeze (rows, first) shape = Concat <axis=0> (listed, two, rest)
        r = Reshape (x, shape) y = Softmax (r) }"""
    executable = check(model(text, two=[2], **NUMBERS), *SIZES, target=target)
    assert executable.kernel_count == 1


def test_expand_with_minus_ones_keeps_its_sizes():
    text = """(float[n, 1] x, float[m] v) => (y) {
        s = Shape (v) wanted = Concat <axis=0> (rest, s) length = Shape (wanted)
        ones = ConstantOfShape <value=int64[1] {1}> (length) minus = Neg (ones)
        open = Equal (wanted, minus) shape = Where (open, ones, wanted)
        e = Expand (x, shape) y = Add (e, v) }"""
    proto = model(text, **NUMBERS)
    check(proto, *SIZES)
    assert "shape=[n, m]" in str(tenfuse.from_onnx(proto))


@pytest.mark.parametrize(
    "nodes",
    [
        "d = Sub (m, three) k = Div (d, two)",
        "d = Sub (one, m) k = Mod (d, three)",
        "c = Less (m, three) k = Where (c, two, m)",
        "c = Equal (m, one) d = Not (c) k = Cast <to=7> (d)",
        "d = Min (m, three) k = Max (d, two)",
        "s = Shape (x) k = ReduceProd <keepdims=0> (s)",
        "f = Cast <to=1> (m) g = Mul (f, ratio) h = Floor (g) k = Cast <to=7> (h)",
        "f = Cast <to=1> (m) g = Div (f, ratio) h = Ceil (g) k = Cast <to=7> (h)",
        "f = Cast <to=1> (m) g = Sub (ratio, f) k = Cast <to=7> (g)",
    ],
)
def test_arithmetic_on_sizes_can_give_a_shape(nodes):
    text = f"""(float[n, m] x) => (y) {{
        sizes = Shape (x) m = Gather (sizes, one) {nodes} y = Range (low, k, one) }}"""
    constants = {"low": -9, "two": 2, "three": 3, "ratio": np.float32(1.5)}
    check(model(text, **constants, **NUMBERS), *({"n": 2, "m": m} for m in range(8)))


def test_a_slice_of_a_table_takes_the_size_that_it_meets():
    text = """(float[n] x) => (y) { s = Shape (x) t = Slice (table, first, s) y = Add (t, x) }"""
    executable = check(model(text, table=random(4), **NUMBERS), *SIZES)
    with pytest.raises(tenfuse.Error, match=r"cannot broadcast shape \[4\] to \[5\]"):
        executable(random(5))


def test_a_formula_may_name_the_sizes_of_later_inputs():
    text = """(float["2*(past + n) - 1"] mask, float[past] old, float[n] new) => (y) {
        all = Concat <axis=0> (old, new, old, new) t = Slice (all, first, rest)
        y = Add (t, mask) }"""
    calls = [[random(2 * (past + n) - 1), random(past), random(n)] for past, n in [(0, 3), (4, 1)]]
    executable = check(model(text, **NUMBERS), *calls)
    with pytest.raises(tenfuse.Error, match=r"\b9\b.*\b1\b"):
        executable(random(1), random(4), random(1))


def test_inputs_go_by_name_or_in_order_and_outputs_have_names():
    text = '(float[2] "a.0", float[2] w, float[2] b) => (y) { d = Sub ("a.0", b) y = Mul (d, w) }'
    program = tenfuse.from_onnx(model(text, w=f32(2, 3)).SerializeToString())
    assert (program.input_names, program.output_names) == (["a.0", "b"], ["y"])
    subtract = tenfuse.compile(program)
    assert subtract(f32(5, 5), f32(1, 2))[0].tolist() == [8, 9]
    assert subtract(**{"b": f32(5, 5), "a.0": f32(1, 2)})[0].tolist() == [-8, -9]


def test_shapes_and_constants_replace_what_the_model_declares():
    proto = model("(float[1, 6] x, int64[2] shape) => (y) { y = Reshape (x, shape) }")
    program = tenfuse.from_onnx(
        proto, shapes={"x": ["n", 6]}, constants={"shape": np.array([-1, 3])}
    )
    assert tenfuse.compile(program)(random((4, 6)))[0].shape == (8, 3)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "uint32", "float16", "float64"])
def test_tensors_may_be_lists_of_numbers(dtype):
    values = random((2, 3), dtype)
    kind = onnx.helper.np_dtype_to_tensor_dtype(values.dtype)
    proto = model("() => (y) { y = Identity (c) }")
    proto.graph.initializer.append(onnx.helper.make_tensor("c", kind, values.shape, values.flat))
    np.testing.assert_array_equal(
        tenfuse.interpret(tenfuse.from_onnx(proto))[0], values, strict=True
    )


def test_functions_nest_and_pass_on_attributes_and_omitted_inputs():
    text = """(float[n, m] x) => (y) { t = local.Twice <slope=0.5> (x) y = local.Twice (t, low) }
        <domain: "local", opset_import: ["": 21, "local": 1]>
        Twice <slope: float = 0.25> (x, low) => (y) {
            t = local.Leak <rate: float = @slope> (x) u = local.Leak (t) y = Clip (u, low) }
        <domain: "local", opset_import: ["": 21]>
        Leak <rate> (x) => (y) { y = LeakyRelu <alpha: float = @rate> (x) }"""
    proto = model(text, low=np.float32(-1e-6))
    (y,) = tenfuse.compile(tenfuse.from_onnx(proto))(f32([2, -0.01, -9]))
    np.testing.assert_allclose(y, [[2, -0.01 * 0.5 * 0.25 * 0.01**2, -1e-6]], rtol=1e-6)


def test_if_runs_one_branch_and_sees_outer_names(target):
    text = """(float[n, m] x) => (y) { s = Shape (x) n = Gather (s, zero) c = Greater (n, one)
        y = If (c) <then_branch = a () => (float[] t) { t = Gather (x, second) },
                    else_branch = b () => (float[] e) { e = Concat <axis=0> (x, x) }> }"""
    check(model(text, **NUMBERS), *SIZES, target=target)


def test_an_if_on_a_constant_size_may_change_the_rank():
    text = """(float[n, 1] x) => (y) { s = Shape (x) m = Gather (s, one) c = Equal (m, one)
        y = If (c) <then_branch = a () => (float[] t) { t = Squeeze (x, second) },
                    else_branch = b () => (float[] e) { e = Identity (x) }> }"""
    assert check(model(text, **NUMBERS), *SIZES).kernel_count == 1


def test_a_loop_grows_its_state_slices_by_its_counter_and_stops_early(target):
    text = """(float[n] x, int64 most) => (all, sums) { all, sums = Loop (most, yes, start) <body =
        b (int64 i, bool go, float[] seen) => (bool on, float[] next, float[] sum) {
            from = Unsqueeze (i, first) to = Add (from, second) item = Slice (x, from, to)
            next = Concat <axis=0> (item, seen) sum = ReduceSum <keepdims=0> (next)
            on = Less (sum, limit) }> }"""
    proto = model(text, yes=True, start=f32(0), limit=np.float32(5), **NUMBERS)
    check(proto, *([f32(1, 2, 3, 4), np.array(most)] for most in (0, 1, 2, 9)), target=target)


def test_scan_follows_its_axes_and_directions():
    text = """(float[n] start, float[n, m] x) => (last, y) { last, y = Scan (start, x) <
        num_scan_inputs=1, scan_input_axes=[1], scan_input_directions=[1], scan_output_axes=[-1],
        body = b (float[] sum, float[] item) => (float[] next, float[] out) {
            next = Add (sum, item) out = Tanh (next) }> }"""
    check(model(text), *SIZES)


def test_a_sequence_of_known_length_costs_no_kernel():
    text = """(float[3, m] x) => (y) { parts = SplitToSequence <keepdims=0> (x)
        a = SequenceAt (parts, last) fewer = SequenceErase (parts, zero)
        more = SequenceInsert (fewer, a, zero)
        y = ConcatFromSequence <axis=1, new_axis=1> (more) }"""
    assert check(model(text, last=-1, **NUMBERS), *SIZES).kernel_count == 1


def test_sequences_of_unknown_length_are_arrays():
    text = """(float[n, m] x) => (seq(float[]) all, y) {
        rows = SplitToSequence (x) count = SequenceLength (rows) none = SequenceEmpty ()
        all = Loop (count, "", none) <body =
            b (int64 i, bool go, seq(float[]) so_far) => (bool on, seq(float[]) next) {
                back = Sub (last, i) row = SequenceAt (rows, back)
                next = SequenceInsert (so_far, row) on = Identity (go) }>
        y = ConcatFromSequence <axis=1> (all) }"""
    check(model(text, last=-1), *SIZES)


def test_the_backend_compiles_once_for_each_shape_that_is_an_input(monkeypatch):
    programs = []
    compile = tenfuse.compile
    monkeypatch.setattr(tenfuse, "compile", lambda p, **k: programs.append(p) or compile(p, **k))
    prepared = onnx_backend.prepare(
        model("(float[n] x, int64[2] s) => (y) { t = Neg (s) y = Reshape (x, t) }")
    )
    for size, shape in [(6, [-1, 2]), (8, [-1, 2]), (6, [3, -1]), (4, [-1, 2])]:
        (y,) = prepared.run({"s": -np.array(shape), "x": random(size)})
        assert_close(y, random(size).reshape(shape))
    assert prepared.fixed_inputs == {"s"}
    assert [program.input_names for program in programs] == [["x"], ["x"]]


def test_the_backend_runs_a_node_and_inputs_of_any_rank():
    assert onnx_backend.supports_device("CPU")
    node = onnx.helper.make_node("Clip", ["x", "", "high"], ["y"])
    assert onnx_backend.run_node(node, [f32(1, 5), np.float32(2)])["y"].tolist() == [1, 2]
    prepared = onnx_backend.prepare(model("(float[] x) => (y) { y = Neg (x) }"))
    for shape in [(3,), (2, 2)]:
        assert_close(prepared.run([random(shape)])[0], -random(shape))
