"""Each family of ATen operators through `torch.compile`, against eager mode."""

import math

import pytest
import torch
import torch.nn.functional as F
from torch_helpers import check, normal

X, Y, V = normal(5, 7), normal(5, 7, seed=1), normal(7, seed=2)
SPECIAL = torch.tensor([0.0, -0.0, 1.5, -2.5, math.inf, -math.inf, math.nan, 1e-3])
WHOLE = torch.tensor([[-7, 3, 0, 9], [2, -5, 8, 1]])
IMAGE = normal(2, 4, 9, 10)
UNARY = """sqrt rsqrt exp exp2 expm1 log log1p log2 log10 erf sin cos tan asin acos atan sinh cosh
    tanh asinh acosh atanh reciprocal sigmoid floor ceil trunc round abs neg relu sign isnan isinf
    isfinite logical_not square nan_to_num"""


def test_functions_of_one_tensor():
    def each(x):
        activations = [
            F.silu,
            F.gelu,
            F.elu,
            F.leaky_relu,
            F.hardswish,
            F.softplus,
            F.mish,
            F.relu6,
        ]
        finite = x.nan_to_num(0, 9, -9)
        return [getattr(torch, name)(x) for name in UNARY.split()], [f(finite) for f in activations]

    check(each, SPECIAL)
    check(lambda x: [x.fmod(1.25), x.fmod(x.flip(0)), x % -1.25], SPECIAL)
    check(
        lambda x: [x.fmod(-4), x.sqrt(), x.sigmoid(), x.abs(), x.sign(), ~x, x.floor(), x**2], WHOLE
    )
    check(lambda x: [x**0.5, x**-0.5, x**3, 2**x, x.clamp(-1, 1), x.clamp(min=x.flip(0))], SPECIAL)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (torch.int32, torch.float32),
        (torch.uint8, torch.int8),
        (torch.bool, torch.int64),
        (torch.bfloat16, torch.float16),
        (torch.int64, torch.bfloat16),
        (torch.float64, torch.float32),
    ],
)
def test_promotion(first, second):
    def mixed(x, y):
        one = y[0, 0]
        sums = [
            x + y,
            x * y,
            x / y,
            x + one,
            x * 0.1,
            x + 3,
            torch.add(x, y, alpha=2),
            x // y,
            x % y,
        ]
        return sums, x < y, x == one, x >= 2.5, torch.where(x > 1, x, y), torch.cat([x, y]), x.sum()

    check(mixed, WHOLE.abs().to(first), WHOLE.flip(1).add(11).to(second))


def test_a_number_meets_bfloat16_unrounded():
    x = normal(4000).bfloat16()
    check(lambda x: [x * 0.1003, x / 3.3], x, rtol=0, atol=0)


def test_integers_and_bools():
    def each(x, y):
        rounded = [torch.div(x, y, rounding_mode=mode) for mode in ("trunc", "floor")]
        truths = (x > 0) + (y > 0), (x > 0) * (y > 0), (x > 0) ^ (y > 0), torch.logical_or(x, y)
        return (
            rounded,
            truths,
            x & y,
            x | 5,
            x << 2,
            x >> 1,
            5 - x,
            x.float().mul(40).to(torch.uint8),
        )

    check(each, WHOLE, WHOLE.flip(0) * 2 - 1)


@pytest.mark.parametrize("dynamic", [False, True])
def test_reductions_and_ordering(dynamic):
    def each(x):
        return [
            (x.sum(), x.sum(0), x.mean(1, True), x.prod(1), x.amax((0, 1)), x.min(), x.max(1)),
            (x.argmax(), x.argmin(0), (x > 0).any(1), (x > 0).all(), (x > 0).sum(0), x.norm(dim=1)),
            (x.var(1), x.std(0, correction=0), torch.var_mean(x), x.logsumexp(1), x.cumsum(1)),
            (x.softmax(0), x.log_softmax(1), x.sort(1, descending=True), x.topk(3), x.cumprod(0)),
        ]

    check(each, X, dynamic=dynamic)


@pytest.mark.parametrize("dynamic", [False, True])
def test_layout(dynamic):
    def each(x, y):
        made = [
            *(x.T, x[1:, ::2], x[-2], x[:, -3:], x[None].expand(3, -1, -1), x.reshape(-1)),
            *(x.flip(0), x.repeat(2, 1), x.roll(2, 1), x.tril(1), torch.stack([x, y], 1)),
            *(F.pad(x, (1, -2, 0, 3), value=4), F.pad(x[None], (2, 1), mode="reflect")),
            *(*x.split(3, 1), torch.cat([x, torch.empty(0), y], 1), x.new_ones(x.shape[1], 2)),
            *(
                torch.arange(x.shape[0]),
                torch.arange(0.5, 3, 0.3),
                torch.full_like(x, 3),
                torch.eye(3),
            ),
        ]
        return [each + 1 for each in made]

    check(each, X, Y, dynamic=dynamic)


@pytest.mark.parametrize("dynamic", [False, True])
def test_indexing(dynamic):
    def each(x, i, j):
        y, z = x.clone(), x.clone()
        y[:, i[0]], z[1:, :, 2] = 7.0, -z[1:, :, 3]
        flat = x[0, 0]
        return [
            (
                x[:, i],
                x[:, i, j],
                x[:, :, j[:, :1], j],
                x[i % 2, :, j],
                x.index_select(2, i[0]),
                y,
                z,
            ),
            (flat.gather(1, i), F.embedding(i, flat), flat.scatter(1, i, 2.0)),
            (flat.scatter_add(0, i // 2, flat), x.index_add(2, i[1] // 2, x[:, :, :3])),
            x.index_put((i % 2, i), x[0, 0], accumulate=True),
        ]

    i = torch.tensor([[0, 3, 1], [2, 0, 3]])
    check(each, IMAGE, i, i - 2, dynamic=dynamic)


def test_a_negative_index_is_an_error_where_pytorch_has_it_so():
    embed = torch.compile(lambda i: F.embedding(i, X), backend="tenfuse")
    with pytest.raises(Exception, match="out of range"):
        embed(torch.tensor([0, -1]))


def test_products():
    def each(x, y, v):
        poisoned = torch.full((5, 5), math.nan)
        return [
            (x @ y.T, x @ v, v @ v, F.linear(x[None], y, v[:5]), torch.einsum("ij,kj->ki", x, y)),
            (torch.addmm(poisoned, x, y.T, beta=0, alpha=2), x[:, None] @ y[:, :, None]),
        ]

    check(each, X, Y, V, gradients=True)


CONVOLUTIONS = {
    "plain": lambda: torch.nn.Conv2d(4, 6, 3, 2, 1),
    "grouped": lambda: torch.nn.Conv2d(4, 8, (3, 2), padding="same", dilation=2, groups=2),
    "transposed": lambda: torch.nn.ConvTranspose2d(4, 6, 3, 2, 1, output_padding=1),
    "line": lambda: torch.nn.Sequential(torch.nn.Flatten(2), torch.nn.Conv1d(4, 3, 5, 3)),
    "batch norm": lambda: torch.nn.BatchNorm2d(4),
    "group norm": lambda: torch.nn.GroupNorm(2, 4),
    "layer norm": lambda: torch.nn.LayerNorm([9, 10]),
    "average": lambda: torch.nn.AvgPool2d(3, 2, 1, ceil_mode=True),
}


@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_layers_and_their_gradients(name):
    torch.manual_seed(0)
    check(CONVOLUTIONS[name](), IMAGE, gradients=True)


def test_pooling_and_resizing():
    def each(x):
        return [
            (F.max_pool2d(x, 3, 2, 1), F.max_pool2d(x, 2, ceil_mode=True)),
            (F.avg_pool2d(x, 3, 1, 1, count_include_pad=False), F.adaptive_avg_pool2d(x, (4, 3))),
            [F.interpolate(x, scale_factor=1.5, mode=mode) for mode in ("nearest", "bilinear")],
        ]

    check(each, IMAGE)


@pytest.mark.parametrize("kind", ["plain", "causal", "masked"])
def test_attention_and_its_gradient(kind):
    mask = normal(2, 1, 9, 9) > -0.5
    mask[0, 0, 3] = False
    options = {
        "plain": {"scale": 0.3},
        "causal": {"is_causal": True},
        "masked": {"attn_mask": mask},
    }

    def attend(q, k, v):
        return F.scaled_dot_product_attention(q, k, v, **options[kind]).transpose(1, 2).flatten(2)

    check(attend, IMAGE, IMAGE.flip(0), IMAGE.flip(1), gradients=True)


def test_losses():
    def each(x, y, labels):
        return [
            F.cross_entropy(x, labels, ignore_index=1, label_smoothing=0.1),
            F.mse_loss(x, y),
            F.binary_cross_entropy_with_logits(x, y.sigmoid()),
            F.embedding(labels, x.T, padding_idx=0).sum(),
        ]

    check(each, X, Y, torch.tensor([0, 1, 6, 2, 2]), gradients=True)
