"""Single nodes with symbolic sizes, which the onnx package's own tests never have."""

import re

import numpy as np
import pytest
from helpers import f32, random
from onnx_helpers import check, model

import tenfuse

SIZES = [{"n": 2, "h": 7, "w": 9}, {"n": 1, "h": 12, "w": 6}]
INPUTS = {
    "x": "float[n, 4, h, w]",
    "other": "float[n, 4, h, w]",
    "row": "float[w]",
    "line": "float[n, 4, w]",
    "cube": "float[n, 4, h, w, 5]",
    "steps": "float[h, n, 4]",
    "square": "float[n, h, h]",
    "grid": "float[n, 3, 5, 2]",
    "q": "float[n, 4, h, 8]",
    "kv": "float[n, 2, w, 8]",
    "cached": "float[n, 2, h, 8]",
    "packed": "float[n, h, 16]",
    "bias": "float[h, w]",
    "keep": "bool[w]",
    "bytes": "uint8[n, 4, h, w]",
    "small": "int8[h, 4]",
}
CONSTANTS = {
    "k2": random((6, 2, 3, 3)),
    "k1": random((6, 4, 3)),
    "k3": random((2, 4, 2, 3, 2)),
    "kt": random((4, 3, 3, 2)),
    "b6": random(6),
    "c4": random(4),
    "p4": f32(0.5, 1, 2, 3),
    "m": random((3, 4)),
    "mi": random((4, 3), "int8"),
    "z4": random(4, "uint8"),
    "zi": np.int8(-3),
    "half": np.float32(0.5),
    "two": np.int64(2),
    "last": np.int64(-1),
    "three": [3],
    "ends": [0, -1],
    "before": [-100],
    "lowest": [-(2**63)],
    "backward": [-2],
    "pads": [0, 1, 2, -1, 0, 0, -2, 3],
    "up": f32(1, 1, 2, 1.5),
    "down": f32(1, 1, 0.5, 0.75),
    "sizes": [5, 11],
    "places": [[[[0, -1, 2]], [[1, 1, 4]]]],
    "points": [[0, 3], [0, 1], [0, 3]],
    "values": f32(3, -8, 1),
    "at": [[[[0, -1, 0]]]],
    "moved": f32(2, 0, 3).reshape(1, 1, 1, 3),
    **{f"w{gates}": random((2, 3 * gates, 4)) for gates in (1, 3, 4)},
    **{f"r{gates}": random((2, 3 * gates, 3), seed=1) for gates in (1, 3, 4)},
    **{f"bb{gates}": random((2, 6 * gates)) for gates in (1, 3, 4)},
    "peep": random((2, 9)),
}
BOTH_WAYS = 'hidden_size=3, direction="bidirectional"'
NODES = [
    "y = Conv <group=2, strides=[2, 1], dilations=[1, 2], pads=[1, 0, 2, 1]> (x, k2, b6)",
    'y = Conv <group=2, strides=[2, 3], auto_pad="SAME_LOWER"> (x, k2)',
    'y = Conv <strides=[2], auto_pad="SAME_UPPER"> (line, k1, b6)',
    "y = Conv (cube, k3)",
    "y = ConvTranspose <group=2, strides=[2, 3], pads=[1, 0, 0, 1], output_padding=[1, 2]> (x, kt)",
    "t = Flatten <axis=3> (x) y = MatMul (t, row)",
    "t = Flatten <axis=2> (steps) y = Gemm <transB=1, alpha=0.5, beta=2.0> (t, m, values)",
    'y = Einsum <equation="b...w,b...w,w->w ... b"> (x, other, row)',
    'y = Einsum <equation="bii,bij"> (square, square)',
    'y = Einsum <equation="...ij,...kj->...ik"> (x, other)',
    "y = MaxPool <kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 1, 1]> (x)",
    "y, y2 = MaxPool <kernel_shape=[3, 2], strides=[2, 2], dilations=[1, 2], ceil_mode=1> (x)",
    "y, y2 = MaxPool <kernel_shape=[2, 2, 2], storage_order=1> (cube)",
    "y = MaxPool <kernel_shape=[2, 2]> (bytes)",
    "y = AveragePool <kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1], ceil_mode=1> (x)",
    "y = AveragePool <kernel_shape=[3], strides=[2], pads=[1, 1], count_include_pad=1> (line)",
    "y = LpPool <kernel_shape=[2, 3], p=3> (x) y2 = GlobalAveragePool (x) y3 = GlobalMaxPool (x)",
    "y = BatchNormalization (line, c4, c4, c4, p4) y2 = BatchNormalization (x, c4, c4, c4, p4)",
    "y = InstanceNormalization (x, c4, p4) y2 = GroupNormalization <num_groups=2> (x, c4, p4)",
    "y, y2, y3 = LayerNormalization (x, row, row)",
    "y = RMSNormalization (x, row) y2 = LpNormalization <axis=2, p=1> (x) y3 = LRN <size=3> (x)",
    "y = Softmax <axis=2> (x) y2 = LogSoftmax (x) y3 = Hardmax <axis=1> (x)",
    "y = ReduceLogSumExp (x, ends) y2 = ReduceL2 <keepdims=0> (x, three) y3 = ReduceMean (x)",
    "y = ArgMax <axis=3, select_last_index=1> (small_floats) y2 = CumSum <reverse=1> (x, last)",
    "y, y2 = TopK <axis=2, largest=0> (x, three)",
    "y, y2, y3, y4 = Unique <sorted=0> (small_floats)",
    "y = NonZero (keep) y2 = Compress <axis=3> (x, keep)",
    "y = Slice (x, before, lowest, three, backward) y2 = Slice (x, three, before, three, backward)",
    "y, y2, y3 = Split <axis=2, num_outputs=3> (x)",
    'y = Pad (x, pads, half) y2 = Pad <mode="reflect"> (x, pads) y3 = Pad <mode="edge"> (x, pads)',
    "y = CenterCropPad <axes=[2, 3]> (x, sizes) y2 = Trilu <upper=0> (x, last)",
    't = DepthToSpace <blocksize=2, mode="CRD"> (x) y = SpaceToDepth <blocksize=2> (t)',
    "y = GatherElements <axis=3> (x, places) y2 = GatherND (x, points)",
    *(
        f'y = ScatterElements <axis=3, reduction="{reduction}"> (x, at, moved)'
        for reduction in ("add", "max", "min")
    ),
    't = GatherND (other, points) y = ScatterND <reduction="add"> (x, points, t)',
    'y = Resize <coordinate_transformation_mode="asymmetric", nearest_mode="floor"> (x, "", up)',
    'y = Resize <mode="linear"> (x, "", up) y2 = Resize <mode="cubic"> (x, "", down)',
    'y = Resize <mode="linear", antialias=1, axes=[2, 3]> (x, "", "", sizes)',
    'y = Resize <mode="linear", coordinate_transformation_mode="align_corners"> (x, "", down)',
    'y = GridSample (x, grid) y2 = GridSample <padding_mode="reflection"> (x, grid)',
    'y = GridSample <mode="cubic", align_corners=1> (x, grid)',
    f"y, y2 = RNN <{BOTH_WAYS}> (steps, w1, r1, bb1)",
    f"y, y2 = GRU <{BOTH_WAYS}, linear_before_reset=1> (steps, w3, r3, bb3, lengths)",
    f'y, y2, y3 = LSTM <{BOTH_WAYS}> (steps, w4, r4, bb4, lengths, "", "", peep)',
    "y = Attention (q, kv, kv, bias)",
    'y, y2, y3 = Attention <is_causal=1> (q, cached, cached, "", kv, kv)',
    "y = Attention <q_num_heads=2, kv_num_heads=2, softcap=2.0> (packed, packed, packed)",
    "t = QuantizeLinear (x, p4, z4) y = DequantizeLinear (t, p4, z4)",
    "y, y2, y3 = DynamicQuantizeLinear (x) y4 = MatMulInteger (small, mi, zi, zi)",
    "y = Mod <fmod=1> (x, other) y2 = Pow (x, two) y3 = Clip (x, half) y4 = Softplus (x)",
]
# Inputs that random numbers would not do for.
DERIVED = {
    "small_floats": "small_floats = Round (x)",
    "lengths": """s = Shape <start=1, end=2> (steps)
        filled = ConstantOfShape <value=int32[1] {1}> (s) axis = Constant <value_int=0> ()
        counted = CumSum (filled, axis) lengths = Add (counted, counted)""",
}


@pytest.mark.parametrize("nodes", NODES, ids=lambda nodes: "-".join(re.findall(r"= (\w+)", nodes)))
def test_nodes_agree_with_onnxruntime(nodes):
    nodes = " ".join([*(text for name, text in DERIVED.items() if name in nodes), nodes])
    words = set(re.findall(r"\w+", " ".join(re.findall(r"\(.*?\)", nodes))))
    inputs = ", ".join(f"{kind} {name}" for name, kind in INPUTS.items() if name in words)
    outputs = ", ".join(sorted(set(re.findall(r"\by\d?\b", nodes))))
    constants = {name: value for name, value in CONSTANTS.items() if name in words}
    check(model(f"({inputs}) => ({outputs}) {{ {nodes} }}", 23, **constants), *SIZES)


def test_softmax_before_opset_13_takes_all_later_axes():
    check(model("(float[n, 3, w] x) => (y) { y = Softmax (x) }", 11), *SIZES)


def test_a_probability_near_one_keeps_its_logarithm():
    text = """(float[3] x) => (y, spelled) {
        y = LogSoftmax (x) e = Exp (x) sum = ReduceSum (e) spelled = Log (sum) }"""
    y, spelled = tenfuse.compile(tenfuse.from_onnx(model(text)))(f32(0, -20, -20))
    np.testing.assert_allclose([-y[0], spelled[0]], 2 * np.exp(-20), rtol=1e-6)


def test_a_scatter_checks_each_coordinate():
    text = "(float[2, 3] x, int64[1, 2] at, float[1] v) => (y) { y = ScatterND (x, at, v) }"
    scatter = tenfuse.compile(tenfuse.from_onnx(model(text)))
    with pytest.raises(tenfuse.Error, match="index 4 is out of range for axis 1 of size 3"):
        scatter(random((2, 3)), np.array([[0, 4]]), f32(1))
