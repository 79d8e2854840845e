import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import check, f32, inf, nan, random

import tenfuse

X = random((2, 3, 11, 21))


def wide(*arrays):
    return [torch.tensor(array.astype("d"), requires_grad=True) for array in arrays]


def narrow(tensors, dtype="float32"):
    return [tensor.detach().numpy().astype(dtype) for tensor in tensors]


POOLS = {
    "max": (("max", [2, 2], [2, 2]), {}, lambda x: F.max_pool2d(x, 2)),
    "max overlapping": (("max", [3], [2], [1, 1]), {}, lambda x: F.max_pool2d(x, 3, 2, 1)),
    "max ceil": (
        ("max", [2, 4], [2, 3]),
        {"ceil_mode": True},
        lambda x: F.max_pool2d(x, (2, 4), (2, 3), ceil_mode=True),
    ),
    "max same": (
        ("max", [2], [2], [9, 9]),
        {"padding_algorithm": "SAME"},
        lambda x: F.max_pool2d(F.pad(x, (0, 1, 0, 1), value=-inf), 2),
    ),
    "max adaptive": (
        ("max", [4, 7]),
        {"adaptive": True},
        lambda x: F.adaptive_max_pool2d(x, (4, 7)),
    ),
    "avg": (
        ("avg", [3], [1], [1, 1]),
        {},
        lambda x: F.avg_pool2d(x, 3, 1, 1, count_include_pad=False),
    ),
    "avg inclusive": (
        ("avg", [4], [3], [1, 1]),
        {"exclusive": False, "ceil_mode": True},
        lambda x: F.avg_pool2d(x, 4, 3, 1, True),
    ),
    "avg uneven": (
        ("avg", [2], [2], [1, 0, 0, 3]),
        {"exclusive": False},
        lambda x: F.avg_pool2d(F.pad(x, (0, 3, 1, 0)), 2),
    ),
    "avg adaptive": (
        ("avg", [14, 4]),
        {"adaptive": True},
        lambda x: F.adaptive_avg_pool2d(x, (14, 4)),
    ),
    "avg global": (("avg", [1]), {"global_pooling": True}, lambda x: x.mean((2, 3), True)),
}


@pytest.mark.parametrize(
    ("name", "layout"),
    [(name, "NCHW") for name in POOLS] + [("max overlapping", "NHWC"), ("avg adaptive", "NHWC")],
)
def test_pooling_and_its_gradient(name, layout):
    arguments, options, reference = POOLS[name]
    data = np.round(X * 2)  # With ties.
    (x,) = wide(data)
    y = reference(x)
    dy = random(tuple(y.shape), seed=1)
    y.backward(torch.tensor(dy).double())
    data, dy, *expected = (
        a.transpose((0, 2, 3, 1) if layout == "NHWC" else range(4))
        for a in [data, dy, *narrow([y, x.grad])]
    )

    def graph(b, x, dy):
        y = b.pool2d(x, *arguments, data_format=layout, **options)
        return [y, b.pool2d_grad(x, y, dy, *arguments, data_format=layout, **options)]

    check(graph, data, dy, expect=expected)


def test_padding_is_not_merged_into_a_maximum():
    def graph(b, x):
        padded = b.pool2d(b.pad(x, [0, 0, 0, 0, 0, 0, 1, 1]), "max", [1, 2], [1, 2])
        return [
            padded,
            *(
                b.pool2d(x, kind, [1, 2], [1, 2], [0, pad])
                for kind, pad in [("max", 1), ("max", 2), ("avg", 2)]
            ),
        ]

    rows = [f32(0, -4, 0), f32(-6, -4, -5), f32(-inf, -4, -5, -inf), f32(0, -5, -7, 0)]
    check(
        graph,
        f32([[[-6, -4, -9, -5]]]),
        expect=[row[None, None, None] for row in rows],
        modes=["static", "symbolic", "constant"],
    )


@pytest.mark.parametrize("dtype", ["float16", "float64"])
def test_lp_pool(dtype):
    x = np.abs(X).astype(dtype)
    x[0, 0, 0, 0] = nan
    (t,) = wide(x)
    expected = [F.lp_pool2d(t, 2, 2), F.lp_pool2d(t, 1.5, 3, 2), F.max_pool2d(t, 2)]
    check(
        lambda b, x: [
            b.lp_pool2d(x, 2, [2]),
            b.lp_pool2d(x, 1.5, [3], [2]),
            b.lp_pool2d(x, inf, [2]),
        ],
        x,
        expect=narrow(expected, dtype),
    )


@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
@pytest.mark.parametrize("plane", [(22, 42), (7, 50)])
def test_resize(mode, plane):
    expected = narrow([F.interpolate(*wide(X), plane, mode=mode)])
    flat = np.full(X.shape, 255, np.uint8)
    check(
        lambda b, x, y: [b.resize(each, plane, mode) for each in (x, y)],
        X,
        flat,
        expect=[*expected, np.full((2, 3, *plane), 255, np.uint8)],
    )


@pytest.mark.parametrize(
    ("dtype", "layout"), [("float32", "NCHW"), ("float32", "NHWC"), ("float16", "NCHW")]
)
def test_batch_norm_and_its_gradient(dtype, layout):
    data, dy = X.astype(dtype) + np.array(3, dtype), random(X.shape, dtype, 1)
    parameters = [random(3, seed=2), random(3, seed=3), random(3, seed=4), f32(1, 2, 3)]
    x, scale, bias, mean, variance = wide(data, *parameters)
    y = F.batch_norm(x, None, None, scale, bias, True)
    y.backward(*wide(dy))
    statistics = [x.mean((0, 2, 3)), x.var((0, 2, 3), False)]
    inferred = F.batch_norm(x, mean.detach(), variance.detach(), scale, bias)
    order = (0, 2, 3, 1) if layout == "NHWC" else range(4)
    expected = [a.transpose(order) for a in narrow([inferred, y, x.grad], dtype)]
    expected += narrow(
        [
            *statistics,
            mean * 0.9 + statistics[0] * 0.1,
            variance * 0.9 + statistics[1] * 0.1,
            scale.grad,
            bias.grad,
        ]
    )

    def graph(b, x, dy, *parameters):
        y, *statistics = b.batchnorm(x, *parameters, data_layout=layout, is_test=False)
        dx, *gradients = b.batch_norm_grad(
            dy, x, parameters[0], *statistics[:2], data_layout=layout
        )
        return [*b.batchnorm(x, *parameters, data_layout=layout), y, dx, *statistics, *gradients]

    check(graph, data.transpose(order), dy.transpose(order), *parameters, expect=expected)


def test_losses_and_gradients():
    p, label = f32(0, 1, 0.3, 1e-9, 1, 0), f32(1, 0, 0.5, 0, 1, 0)
    loss = narrow(
        [F.binary_cross_entropy(*(t.detach() for t in wide(p, label)), reduction="none")]
    )[0]
    expected = [loss, loss.sum(), loss.mean(), p, np.where(p - 0.5 > 0, label, 0)]

    def graph(b, p, label):
        loss = b.bce_loss(p, label)
        return [
            loss,
            b.identity_loss(loss, 0),
            b.identity_loss(loss, "mean"),
            b.identity_loss(p, 2),
            b.relu_grad(label, p - 0.5),
        ]

    check(graph, p, label, expect=expected)


@pytest.mark.parametrize("sizes", [(None, None), (1, None), (None, 1)])
def test_add_gradient_where_a_symbol_may_be_one(sizes, target):
    b = tenfuse.NetBuilder()
    dout, x, y = (
        b.create_input("float32", shape) for shape in (["n", 5, 7], [None, 5, 7], [None, 1])
    )
    executable = tenfuse.compile(b.build(b.elementwise_add_grad(dout, x, y)), target)
    data = np.round(random((4, 5, 7)) * 4)
    dx, dy = executable(data, random((sizes[0] or 4, 5, 7)), random((sizes[1] or 5, 1)))
    np.testing.assert_array_equal(dx, data.sum(0, keepdims=True) if sizes[0] else data)
    np.testing.assert_array_equal(dy, data.sum(None if sizes[1] else (0, 2)).reshape(-1, 1))


def test_add_gradient_with_an_axis():
    check(
        lambda b, d, y: b.elementwise_add_grad(d, d, y, 1),
        X,
        X[0, :, 0, 0],
        expect=[X, X.astype("d").sum((0, 2, 3)).astype("f")],
    )
