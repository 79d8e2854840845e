"""Saves models with Paddle, beside their inputs and eager results. It runs as a program of its own,
since Paddle chooses its format when it is imported: `paddle_models.py FOLDER [NAME...]`."""

import inspect
import pickle
import sys
from pathlib import Path

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import _C_ops, nn
from paddle.base.layer_helper import LayerHelper
from paddle.static import InputSpec

IS_JSON = paddle.get_flags("FLAGS_enable_pir_api")["FLAGS_enable_pir_api"]
generator = np.random.default_rng(0)


def normal(*shape, dtype="float32"):
    return np.asarray(generator.normal(size=shape), dtype)


def unit(*shape):
    return generator.uniform(0.1, 0.9, shape).astype("float32")


def integers(low, high, *shape, dtype="int64"):
    return generator.integers(low, high, shape, dtype)


def special(*shape):
    return generator.choice(np.float32([np.inf, -np.inf, np.nan, 0, -1.5, 2]), shape)


def batches(*makers):
    """Two calls, where each maker is a function and its arguments, with None for the batch."""
    return [
        [make(*(size if each is None else each for each in given)) for make, *given in makers]
        for size in (3, 5)
    ]


def isinf(x):
    return paddle.isinf(x)


def isnan(x):
    return paddle.isnan(x)


def isfinite(x):
    return paddle.isfinite(x)


def tril(x):
    return paddle.tril(x)


def kthvalue(x):
    return paddle.kthvalue(x, 4)


def zero_dimensional(x):
    return [paddle.sort(x), paddle.argsort(x), *paddle.topk(x, 1)]


def clip_by_norm(x):
    return nn.clip.clip_by_norm(x, 1.5)


def array_loop(x, count):
    array = paddle.tensor.create_array("float32")
    i = paddle.zeros([1], "int64")
    paddle.tensor.array_write(x, i, array)
    while i < count:
        last = paddle.tensor.array_read(array, i)
        i = i + 1
        paddle.tensor.array_write(paddle.tanh(last) + x, i, array)
    return paddle.tensor.array_read(array, count), paddle.tensor.array_read(array, count - 1)


def list_loop(x):
    rows = []
    total = paddle.zeros([4])
    for i in range(x.shape[0]):
        total = total + x[i]
        rows.append(total)
    return paddle.stack(rows), paddle.concat(rows), rows[0], total


def nested_loops(x):
    winners = []
    for i in range(x.shape[0]):
        row = x[i]
        if row.sum() > 0:
            flipped = -row
            row = flipped * 2
        for j in range(i):
            row = row + x[j : j + 2].sum(0)
        winners.append(row.argmax().reshape([1]))
    return paddle.concat(winners), winners[-1], row


def counted_loop(x):
    def step(i, y):
        return paddle.increment(i), paddle.concat([y, y[-1:] * 2])

    return paddle.static.nn.while_loop(lambda i, y: i < 3, step, [paddle.zeros([1], "int64"), x])


def branches(x):
    if x.mean() > 0:
        y, z = x * 2, x[:1]
    else:
        y, z = paddle.exp(x), x[1:]
    while y.sum() < 100:
        y = y * 3 if y.max() < 5 else y + 1
    return y, z


def unary(x, u):
    anywhere = (
        "abs asinh atan ceil cos cosh erf exp expm1 floor neg round sign sin sinh square tanh"
    )
    inside = "acos asin atanh log log10 log1p log2 reciprocal rsqrt sqrt tan"
    return [
        *[getattr(paddle, name)(x) for name in anywhere.split()],
        *[getattr(paddle, name)(u) for name in inside.split()],
        paddle.acosh(u + 1),
        paddle.trunc(x * 3),
        paddle.clip(x, -0.5, 0.25),
        paddle.clip(x, min=u.min()),
        paddle.scale(x, 2.5, 1.0, bias_after_scale=False),
        paddle.scale(x, u.max()),
        x**3,
        paddle.cast(x * 9, "int32") * 3 + 1,
        paddle.cast(x, "float64"),
        paddle.assign(x),
    ]


def activations(x):
    names = "elu gelu hardsigmoid hardswish leaky_relu log_softmax mish relu relu6 selu sigmoid"
    more = "silu softmax softplus swish"
    return [
        *[getattr(F, name)(x * 4) for name in f"{names} {more}".split()],
        F.gelu(x, approximate=True),
        F.softmax(x, 0),
        F.softplus(x, 2.0, 1.0),
        F.prelu(x, paddle.arange(6, dtype="float32")),
        F.dropout(x, 0.25, training=False),
        F.dropout(x, 0.25, training=False, mode="downscale_in_infer"),
    ]


def binary(x, y, i, j):
    numbers = "add subtract multiply maximum minimum remainder"
    comparisons = "equal not_equal less_than less_equal greater_than greater_equal"
    bits = "bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift floor_divide"
    logic = "logical_and logical_or logical_xor"
    other = paddle.flip(x, [1])
    return [
        *[getattr(paddle, name)(x, y) for name in numbers.split()],
        *[getattr(paddle, name)(i, j) for name in f"{numbers} {comparisons} {bits}".split()],
        *[getattr(paddle, name)(x > 0, i > 0) for name in logic.split()],
        x / y,
        2 / x,
        x.masked_fill(i > 0, 1.5),
        y**x,
        paddle.atan2(x, other),
        paddle.logical_not(x > 0),
        paddle.bitwise_not(i),
        paddle.where(x > 0, x, other),
        paddle.add_n([x, other, x]),
        paddle.isclose(x, other, atol=0.5),
        paddle.allclose(x, other, atol=9.0),
        F.binary_cross_entropy(F.sigmoid(x), F.sigmoid(other), reduction="none"),
    ]


def reductions(x, i):
    results = []
    for reduce in (paddle.sum, paddle.prod, paddle.mean, paddle.max, paddle.min, paddle.amax):
        results += [reduce(x), reduce(x, [0, -1], keepdim=True)]
    return [
        *results,
        paddle.sum(x > 0, 1),
        paddle.sum(i.astype("int32")),
        paddle.sum(i.astype("int16")),
        paddle.cumsum(i.astype("int32")),
        paddle.sum(i, 0, dtype="float32"),
        paddle.all(x > -1, 1),
        paddle.any(x > 1, [0, 2]),
        paddle.argmax(x),
        paddle.argmax(x, keepdim=True),
        paddle.argmin(x, 1, keepdim=True, dtype="int32"),
        paddle.cumsum(x),
        paddle.cumsum(i, 1),
        paddle.cumprod(x, 1),
        paddle.logcumsumexp(x, -1),
        *paddle.cummax(i, 1),
        *paddle.cummin(x, dtype="int32"),
        paddle.incubate.identity_loss(x, "mean"),
        paddle.sort(x, 1, descending=True),
        paddle.argsort(x, 0),
        *paddle.topk(x, 2, 1, largest=False),
        *paddle.topk(x, paddle.shape(x)[0]),
        *paddle.kthvalue(x, 2, 1, keepdim=IS_JSON),
    ]


def layout(x):
    n = paddle.shape(x)[0]
    image = x.unsqueeze(1)
    return [
        x.reshape([0, -1]),
        x.reshape([n * 2, 12]),
        x.reshape([n * 4 // 2, -1]),
        x.flatten(1),
        x.unsqueeze([0, 0, -1]),
        image.squeeze([1, 2]),
        x.transpose([2, 0, 1]),
        x.flip([0, 2]),
        image.expand([-1, 2, -1, -1]),
        x[0].expand([n, 4, 6]),
        x[0].expand_as(x),
        x.tile([2, 1, 1, 2]),
        x.repeat_interleave(2, 1),
        paddle.concat([x, x * 2], 1),
        paddle.stack([x, -x], -1),
        *paddle.split(x, 2, 2),
        *paddle.split(x, [1, -1], 1),
        *paddle.unbind(x, 1),
        *paddle.unstack(x, -2),
        paddle.triu(x, 1),
        F.pad(x, [0, 1, 2, 0, 1, 1], value=1.5),
        *[F.pad(image, [1, 2, 3, 0], mode) for mode in ("reflect", "replicate", "circular")],
        F.pad(image, [1, 2, 3, 0], value=2.0, data_format="NHWC"),
        paddle.shape(x).astype("int64"),
        paddle.numel(x),
    ]


def sources(x):
    n = paddle.shape(x)[0]
    return [
        paddle.full([n, 2], 2.5),
        paddle.full([2], -np.inf),
        paddle.full([2], 2**40 + 1, "int64"),
        paddle.full([2], x.max()),
        paddle.ones([n], "bool"),
        paddle.zeros_like(x, "int32"),
        paddle.full_like(x, 3),
        paddle.scale(x, n.astype("float32")),
        paddle.ones(paddle.full([1], n, "int64")),
        paddle.empty([n, 0]),
        paddle.arange(1, n * 2, 2, dtype="int64"),
        paddle.arange(0.5, 2, 0.25, dtype="float32"),
        paddle.assign(np.float32([[1.5, 2], [3, np.inf]])),
        paddle.assign(np.int64([4, -5])),
        x + paddle.to_tensor([0.1, 2, 3, 4]),
    ]


def data_sizes(x, count):
    return [
        paddle.arange(count, -3, -2),
        paddle.arange(0.5, count.astype("float32"), 0.75, "float32"),
        paddle.full([count, 2], 1.5),
        x[1:count],
        x[-count:],
        x.tile([count, 1]),
    ]


def indexing(x, i):
    first = i[:, 0]
    written = x * 1
    written[:, 1:3] = 7.0
    written[:, 0, ::2] = x[:, 3, 1::2]
    return [
        x[1:, -1, 2:5],
        x[:, ::-1, 1::2],
        x[: paddle.shape(x)[0] - 1],
        x[first[0]],
        written,
        paddle.gather(x, first, 1),
        paddle.gather(x, i[:, :1]),
        paddle.index_select(x, first, 2),
        paddle.gather_nd(x, i),
        paddle.take_along_axis(x[:, 0], i, 1),
        paddle.scatter(x, first, x * 2),
        paddle.scatter(x, first, x * 2, overwrite=False),
        paddle.index_add(x, first, 0, x * 2),
        F.embedding(i, x[0], padding_idx=1),
        F.one_hot(i, 3),
        paddle.nonzero(x > 1),
        paddle.masked_select(x, x > 0),
    ]


def algebra(x, w):
    square = paddle.matmul(w, w, transpose_y=True) + paddle.assign(np.eye(4, dtype="float32"))
    return [
        x @ w,
        paddle.matmul(x, x, transpose_x=True),
        paddle.bmm(x, x.transpose([0, 2, 1])),
        paddle.cross(x, x * x, 1),
        paddle.cross(x[0], x[1]),
        paddle.linalg.cholesky(square, upper=True),
        paddle.linalg.triangular_solve(square, w, upper=False, transpose=True),
    ]


def appended(op, inputs, attributes, outputs=("Out",)):
    """How a .pdmodel gets an operator that has no Python function."""
    helper = LayerHelper(op)
    dtype = next(iter(inputs.values())).dtype
    results = {name: helper.create_variable_for_type_inference(dtype) for name in outputs}
    helper.append_op(type=op, inputs=inputs, outputs=results, attrs=attributes)
    return list(results.values())


def internal(x, w, tokens, lengths):
    if IS_JSON or paddle.in_dynamic_mode():
        is_eager = paddle.in_dynamic_mode()
        return [
            x.flatten(1) @ w if is_eager else _C_ops.matmul_with_flatten(x, w, 1, 1),
            _C_ops.fill_diagonal(w, 2.0, 1, False),
            *_C_ops.ctc_align(tokens, lengths, 0, True, -1),
        ]
    return [
        *appended("mul", {"X": x, "Y": w}, {}),
        *appended("fill_diagonal", {"X": w}, {"value": 2.0, "offset": 1}),
        *appended(
            "ctc_align",
            {"Input": tokens, "InputLength": lengths},
            {"padding_value": -1},
            ["Output", "OutputLength"],
        ),
    ]


def windows(x, w):
    last = x.transpose([0, 2, 3, 1])
    return [
        F.conv2d(x, w, w[:, 0, 0, 0], 2, [1, 0, 2, 1]),
        F.conv2d(x, w[:, :2], padding="SAME", stride=2, groups=2),
        F.conv2d(x, w, padding="SAME", dilation=2),
        F.conv2d(x, w[:4, :1], padding=1, dilation=2, groups=4),
        F.conv2d(last, w, padding=1, data_format="NHWC"),
        F.conv3d(x.unsqueeze(1), w.unsqueeze(1), padding=1),
        F.conv2d_transpose(x, w[:4], stride=2, padding=1, output_padding=1),
        F.max_pool2d(x, 3, 2, 1),
        F.max_pool2d(last, 2, ceil_mode=True, data_format="NHWC"),
        F.avg_pool2d(x, 3, 2, [1, 0, 2, 1], exclusive=False),
        F.avg_pool2d(x, 3, 2, "SAME"),
        F.adaptive_avg_pool2d(x, [3, 2]),
        F.adaptive_max_pool2d(x, 2),
        F.lp_pool2d(x, 2, 2),
        F.interpolate(x, scale_factor=2),
        F.interpolate(x, [5, 13], mode="bilinear"),
        F.interpolate(last, paddle.shape(x)[2:] * 2, mode="bicubic", data_format="NHWC"),
    ]


def trained(layer):
    """With statistics and biases that would show if they were swapped or dropped."""
    for each in layer.sublayers():
        if isinstance(each, nn.BatchNorm1D | nn.BatchNorm2D | nn.LayerNorm):
            for parameter in each.parameters():
                parameter.set_value(unit(*parameter.shape) + 0.5)
    layer.eval()
    return layer


def layers():
    return trained(
        nn.Sequential(
            nn.Embedding(9, 6), nn.BatchNorm1D(4), nn.LayerNorm([4, 6]), nn.Linear(6, 2), nn.PReLU()
        )
    )


def resnet18():
    return trained(paddle.vision.models.resnet18())


def mobilenet_v2():
    return trained(paddle.vision.models.mobilenet_v2())


def transformer():
    return trained(nn.TransformerEncoder(nn.TransformerEncoderLayer(32, 4, 64), 2))


def random(x):
    shape = paddle.shape(x)
    return [
        paddle.tensor.random.gaussian(shape, 10.0, 2.0, seed=1),
        paddle.uniform(shape, min=3, max=5, seed=1),
        paddle.randint(-1, 2, shape),
    ]


def unsupported(x):
    return paddle.lgamma(paddle.digamma(paddle.lgamma(x)))


# The inputs of each call. A size in which the calls differ is saved as None.
CALLS = {
    isinf: batches((special, None, 32)),
    isnan: batches((special, None, 32)),
    isfinite: batches((special, None, 32)),
    tril: [[special(3, 32)], [special(40, 32)]],
    kthvalue: [[normal(3, 7)], [normal(5, 100)]],
    zero_dimensional: [[normal()]],
    clip_by_norm: [[normal(3, 8)], [normal(5, 8) / 100]],
    array_loop: [[normal(3, 4), np.array([4])], [normal(5, 4), np.array([1])]],
    list_loop: [[normal(3, 4)], [normal(5, 4)]],
    nested_loops: batches((normal, None, 4)),
    counted_loop: batches((normal, None, 4)),
    branches: [[unit(3, 4)], [-unit(5, 4)]],
    unary: batches((normal, None, 6), (unit, None, 6)),
    activations: batches((normal, None, 6)),
    binary: batches(
        (normal, None, 6), (unit, 6), (integers, -20, 20, None, 6), (integers, 1, 5, 6)
    ),
    reductions: batches((normal, None, 4, 6), (integers, 0, 3, None, 6)),
    layout: batches((normal, None, 4, 6)),
    sources: batches((normal, None, 4)),
    data_sizes: [[normal(3, 2), np.array(2)], [normal(5, 2), np.array(130)]],
    indexing: batches((normal, None, 4, 6), (integers, 0, 3, None, 2)),
    algebra: batches((normal, None, 3, 4), (normal, 4, 4)),
    internal: batches(
        (normal, None, 2, 2), (normal, 4, 5), (integers, 0, 3, None, 6), (integers, 1, 7, None, 1)
    ),
    windows: [[normal(1, 4, 9, 8), normal(6, 4, 3, 3)], [normal(2, 4, 12, 11), normal(6, 4, 3, 3)]],
    layers: batches((integers, 0, 9, None, 4)),
    resnet18: [[normal(1, 3, 64, 64)], [normal(2, 3, 64, 64)]],
    mobilenet_v2: [[normal(1, 3, 64, 64)], [normal(2, 3, 64, 64)]],
    transformer: [[normal(2, 5, 32), normal(2, 1, 5, 5)], [normal(3, 9, 32), normal(3, 1, 9, 9)]],
    random: batches((unit, None)),
    unsupported: [[unit(3)]],
}
MODELS = {function.__name__: function for function in CALLS}


def save(name, folder):
    function, calls = MODELS[name], CALLS[MODELS[name]]
    paddle.seed(0)
    if not inspect.signature(function).parameters:
        function = function()
    cases = []
    for inputs in calls:
        results = function(*map(paddle.to_tensor, inputs))
        results = results if isinstance(results, list | tuple) else [results]
        cases.append((inputs, [result.numpy() for result in results]))
    specs = []
    for i, (first, last) in enumerate(zip(calls[0], calls[-1], strict=True)):
        shape = [a if a == b else None for a, b in zip(first.shape, last.shape, strict=True)]
        specs.append(InputSpec(shape, first.dtype.name, f"x{i}"))
    static = paddle.jit.to_static(function, input_spec=specs, full_graph=True)
    paddle.jit.save(static, str(folder / name))
    (folder / f"{name}.cases").write_bytes(pickle.dumps(cases))


if __name__ == "__main__":
    for name in sys.argv[2:] or MODELS:
        save(name, Path(sys.argv[1]))
