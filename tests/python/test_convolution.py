import numpy as np
import pytest
import torch
from helpers import build, check, random
from torch.nn import functional

import tenfuse


def convolved(x, w, strides=1, paddings=0, dilations=1, groups=1):
    function = getattr(functional, f"conv{x.ndim - 2}d")
    wide = (torch.from_numpy(each.astype("d")) for each in (x, w))
    return function(*wide, None, strides, paddings, dilations, groups).numpy().astype(x.dtype)


def channels_last(x):
    return np.ascontiguousarray(np.moveaxis(x, 1, -1))


CASES = [
    ((2, 5, 9, 11), (18, 5, 3, 3), {"paddings": [1, 1]}),
    ((1, 3, 17, 15), (8, 3, 7, 5), {"strides": [2, 3], "paddings": [3, 1]}),
    ((1, 50, 6, 5), (9, 50, 3, 3), {"paddings": [2, 2], "dilations": [2, 1]}),
    ((2, 12, 7, 6), (20, 12, 1, 1), {"strides": [2, 2]}),
    ((1, 6, 9, 8), (16, 3, 2, 3), {"groups": 2, "strides": [2, 1], "dilations": [3, 2]}),
    ((2, 9, 6, 19), (9, 1, 3, 3), {"groups": 9, "paddings": [1, 1]}),
]


@pytest.mark.parametrize(("image", "filters", "options"), CASES)
def test_conv2d_in_both_layouts(image, filters, options):
    x, w = random(image), random(filters, seed=1)
    y = convolved(x, w, **options)
    check(lambda b, x, w: [b.conv2d(x, w, **options)], x, w, expect=y, kernels=1)
    check(
        lambda b, x: [b.conv2d(x, b.constant(channels_last(w)), data_format="NHWC", **options)],
        channels_last(x),
        expect=channels_last(y),
        kernels=1,
        modes=["symbolic"],
    )


@pytest.mark.parametrize(("image", "filters", "options"), CASES)
def test_gradients_follow_autograd(image, filters, options):
    x, w = random(image), random(filters, seed=1)
    dy = random(convolved(x, w, **options).shape, seed=2)
    leaves = [torch.tensor(each, dtype=torch.float64, requires_grad=True) for each in (x, w)]
    settings = {name.rstrip("s"): value for name, value in options.items() if name != "groups"}
    functional.conv2d(*leaves, groups=options.get("groups", 1), **settings).backward(
        torch.tensor(dy)
    )

    def graph(b, x, w, dy):
        return [
            b.conv(w, dy, conv_type="backward_data", output_shape=x.shape, **options),
            b.conv(x, dy, conv_type="backward_filter", output_shape=w.shape, **options),
        ]

    check(graph, x, w, dy, expect=[leaf.grad.float().numpy() for leaf in leaves], modes=["static"])


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
def test_three_axes_and_one(dtype):
    x, w = random((1, 3, 4, 5, 6), dtype), random((10, 3, 2, 3, 3), dtype, 1)
    expected = [convolved(x, w, 1, 1), convolved(x[:, :, 0, 0], w[:, :, 0, 0], 1, 2)]

    def graph(b, x, w):
        return [b.conv3d(x, w, paddings=[1]), b.conv(x[:, :, 0, 0], w[:, :, 0, 0], [1], [2], [1])]

    check(graph, x, w, expect=expected, modes=["static"])


def test_depthwise_with_a_multiplier_and_same_padding():
    x, w = random((2, 3, 8, 7)), random((6, 1, 3, 4), seed=1)
    expected = convolved(np.pad(x, [(0, 0), (0, 0), (0, 1), (1, 2)]), w, 2, groups=3)
    check(
        lambda b, x, w: [b.depthwise_conv2d(x, w, [2, 2], padding_algorithm="SAME")],
        x,
        w,
        expect=expected,
    )


def test_a_chain_keeps_its_channels_last_at_any_size():
    first, second, third = random((16, 3, 3, 3)), random((24, 16, 1, 1)), random((24, 24, 3, 3))
    statistics = [np.abs(random(16, seed=seed)) + 0.5 for seed in range(4)]

    b = tenfuse.NetBuilder()
    x = b.conv2d(b.create_input("float32", ["n", 3, "h", "w"]), b.constant(first), paddings=[1])
    x = b.pool2d(b.relu(b.batchnorm(x, *map(b.constant, statistics))[0]), "max", [3], [2], [1])
    x = b.relu(b.conv2d(x, b.constant(second)))
    executable = tenfuse.compile(b.build([x + b.conv2d(x, b.constant(third), paddings=[1])]))
    assert executable.kernel_count == 4
    assert "float32[n, h, w, 16]" in executable.explain(verbose=True)

    scale, bias, mean, variance = (each[:, None, None] for each in statistics)
    for shape in [(1, 3, 1, 1), (3, 3, 9, 14), (2, 3, 70, 45), (1, 3, 2, 900), (0, 3, 5, 5)]:
        image = random(shape)
        y = np.maximum(
            scale * (convolved(image, first, 1, 1) - mean) / np.sqrt(variance + 1e-5) + bias, 0
        )
        y = np.maximum(
            convolved(functional.max_pool2d(torch.tensor(y), 3, 2, 1).numpy(), second), 0
        )
        y = y + convolved(y, third, 1, 1)
        np.testing.assert_allclose(executable(image)[0], y, atol=1e-5 * np.abs(y).max(initial=0))


def test_a_convolution_stores_no_copy_of_its_windows():
    x, w = random((4, 32, 96, 96)), random((32, 32, 3, 3))
    program = build(lambda b, x, w: [b.relu(b.conv2d(x, w, paddings=[1]))], x, w)
    assert tenfuse.compile(program, threads=1).temporary_bytes(x, w) < x.nbytes / 8


@pytest.mark.parametrize(
    ("taps", "stride", "dilation"), [(3, 1, 1), (3, 1, 2), (5, 2, 1), (4, 3, 1)]
)
@pytest.mark.parametrize("width", [7, 12])
def test_windows_over_small_planes(taps, stride, dilation, width):
    def graph(b, x, w):
        options = {"strides": [stride] * 2, "paddings": [2, 1], "dilations": [dilation] * 2}
        return [b.relu(b.conv2d(x, w, groups=5, **options))]

    x, w = random([2, 5, 9, width]), random([5, 1, taps, taps], seed=1)
    check(graph, x, w, kernels=1, modes=["static"])


def test_a_pointwise_convolution_takes_each_image_by_itself():
    x, w = random([3, 9, 7, 11]), random([10, 9, 1, 1], seed=1)
    expected = np.einsum("nchw,oc->nohw", x, w[:, :, 0, 0])
    check(lambda b, x, w: [b.conv2d(x, w)], x, w, expect=expected, kernels=1)
