"""Matrix products, convolutions, pooling and attention."""

import functools
import math
from collections.abc import Callable
from typing import Any

from tenfuse import Variable
from tenfuse.torch_backend.call import Call, Table, require


def _product_and_sum(
    g: Call, addend: Variable, x: Variable, y: Variable, beta: Any = 1, alpha: Any = 1
) -> Any:
    product = g.b.matmul(g.wide(x), g.wide(y), alpha=alpha)
    return product if beta == 0 else product + g.wide(addend) * beta


def _per_side(values: list[int], x: Variable) -> list[int]:
    return values * (len(x.shape) - 2) if len(values) == 1 else values


def _convolver(
    g: Call, x: Variable, window: list[list[int]], groups: int
) -> Callable[..., Variable]:
    strides, paddings, dilations = (_per_side(each, x) for each in window)
    return functools.partial(
        g.b.conv, strides=strides, paddings=paddings, dilations=dilations, groups=groups
    )


def _convolution(
    g: Call,
    x: Variable,
    w: Variable,
    bias: Variable | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    output_padding: list[int],
    groups: int,
) -> Variable:
    x, w = g.wide(x), g.wide(w)
    conv = _convolver(g, x, [stride, padding, dilation], groups)
    y = conv(w, x, conv_type="backward_data", output_shape=g.shape) if transposed else conv(x, w)
    return y if bias is None else g.b.add(y, g.wide(bias), 1)


def _convolution_backward(
    g: Call,
    dy: Variable,
    x: Variable,
    w: Variable,
    bias_sizes: Any,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    output_padding: list[int],
    groups: int,
    wanted: list[bool],
) -> list[Variable]:
    conv = _convolver(g, x, [stride, padding, dilation], groups)
    dx = conv(dy, w) if transposed else conv(w, dy, conv_type="backward_data", output_shape=x.shape)
    pair = (dy, x) if transposed else (x, dy)
    dw = conv(*pair, conv_type="backward_filter", output_shape=w.shape)
    return [dx, dw, g.b.reduce_sum(dy, [0, *range(2, len(dy.shape))])]


def _window(x: Variable, kernel: Any, stride: Any, padding: Any, ceil_mode: bool) -> list[Any]:
    require(len(x.shape) == 4, "it has no batch axis")
    return [*(_per_side(list(each), x) for each in (kernel, stride or kernel, padding)), ceil_mode]


def _max_window(
    x: Variable,
    kernel: Any,
    stride: Any = (),
    padding: Any = (0,),
    dilation: Any = (1,),
    ceil_mode: bool = False,
) -> list[Any]:
    require(set(dilation) == {1}, "it is dilated")
    return _window(x, kernel, stride, padding, ceil_mode)


def _max_pool(g: Call, x: Variable, *window: Any) -> tuple[Variable, None]:
    return g.b.pool2d(x, "max", *_max_window(x, *window)), None


def _average_window(
    x: Variable,
    kernel: Any,
    stride: Any = (),
    padding: Any = (0,),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> list[Any]:
    require(divisor_override is None, "it has a divisor of its own")
    return [*_window(x, kernel, stride, padding, ceil_mode), not count_include_pad]


def _attention(
    g: Call,
    q: Variable,
    k: Variable,
    v: Variable,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    attn_mask: Variable | None = None,
    scale: float | None = None,
) -> tuple[Variable, Variable | None]:
    """The second result is each row's logarithm of its sum of exponentials, for the gradient."""
    require(dropout_p == 0, "it has dropout")
    out = g.b.scaled_dot_product_attention(q, k, v, attn_mask, is_causal, scale)
    if len(g.node.users) == 1 and next(iter(g.node.users)).args[1] == 0:
        return out, None
    require(q.shape[1] == k.shape[1], "it shares keys between heads")
    q, k = g.wide(q), g.wide(k)
    factor = g.b.rsqrt(g.tensor(q.shape[-1], q.dtype)) if scale is None else scale
    scores = g.b.matmul(q, k, transpose_y=True) * factor
    if attn_mask is not None:
        scores += g.to(attn_mask, q.dtype)
    if is_causal:
        visible = g.b.tril(g.b.fill_constant(scores.shape[-2:], True))
        scores = g.b.select(visible, scores, -math.inf)
    peak = g.b.reduce_max(scores, [-1], True)
    total = g.b.log(g.b.reduce_sum(g.b.exp(scores - peak), [-1], True)) + peak
    return out, g.b.select(g.b.equal(peak, -math.inf), 0, total)[..., 0]


TABLE: Table = {
    **dict.fromkeys(("mm.default", "bmm.default", "mv", "dot"), lambda g, x, y: x @ y),
    **dict.fromkeys(("addmm.default", "baddbmm.default"), _product_and_sum),
    "convolution": _convolution,
    "convolution_backward": _convolution_backward,
    "max_pool2d_with_indices": _max_pool,
    "avg_pool2d": lambda g, x, *window: g.b.pool2d(x, "avg", *_average_window(x, *window)),
    "avg_pool2d_backward": lambda g, dy, x, *window: g.b.pool2d_grad(
        x, dy, dy, "avg", *_average_window(x, *window)
    ),
    "_adaptive_avg_pool2d": lambda g, x, size: g.b.pool2d(x, "avg", size, adaptive=True),
    "_scaled_dot_product_flash_attention_for_cpu": _attention,
}
