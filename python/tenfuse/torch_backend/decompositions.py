"""What PyTorch breaks into simpler operators before we see a graph."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import _core_aten_decompositions_post_autograd, get_decompositions

aten = torch.ops.aten

_BEYOND_THE_CORE = """
    _native_batch_norm_legit _native_batch_norm_legit_functional
    _native_batch_norm_legit_no_training _batch_norm_no_update _batch_norm_with_update_functional
    native_batch_norm native_group_norm native_layer_norm addmv elu hardtanh leaky_relu
    _adaptive_avg_pool2d_backward upsample_nearest1d upsample_nearest2d upsample_bilinear2d
    upsample_bicubic2d
"""
# Their decompositions draw other random numbers than eager mode does.
_RANDOM = {aten.bernoulli.p, aten.bernoulli.default}


def _attention_backward(
    grad: Any,
    q: Any,
    k: Any,
    v: Any,
    out: Any,
    logsumexp: Any,
    dropout_p: float,
    is_causal: bool,
    *,
    attn_mask: Any = None,
    scale: float | None = None,
) -> Any:
    if q.shape[1] != k.shape[1]:
        return NotImplemented
    dtype = q.dtype
    grad, q, k, v, out = (x.to(logsumexp.dtype) for x in (grad, q, k, v, out))
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    scores = q @ k.mT * scale
    if attn_mask is not None:
        scores = scores + attn_mask
    weights = (scores - logsumexp[..., None]).exp()
    if is_causal:
        weights = weights.tril()
    slopes = weights * (grad @ v.mT - (grad * out).sum(-1, keepdim=True)) * scale
    # The operator that this stands for keeps its heads inside its positions.
    return tuple(
        x.to(dtype).transpose(1, 2).contiguous().transpose(1, 2)
        for x in (slopes @ k, slopes.mT @ q, weights.mT @ grad)
    )


@functools.cache
def decompositions(translated: frozenset[str]) -> dict[Any, Callable[..., Any]]:
    table = _core_aten_decompositions_post_autograd()
    table |= get_decompositions([getattr(aten, name) for name in _BEYOND_THE_CORE.split()])
    table[aten._scaled_dot_product_flash_attention_for_cpu_backward.default] = _attention_backward
    return {
        operator: function
        for operator, function in table.items()
        if operator not in _RANDOM and not translated & set(names_of(operator))
    }


def names_of(operator: Any) -> tuple[str, str]:
    """As in the tables of translators: with its overload, and then without."""
    name = str(operator).removeprefix("aten.")
    return name, name.rpartition(".")[0]
