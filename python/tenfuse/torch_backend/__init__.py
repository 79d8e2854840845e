"""`torch.compile(model, backend="tenfuse")`. PyTorch finds it through the package's entry point."""

import collections
from collections.abc import Callable, Sequence
from typing import Any

import torch
from functorch.compile import make_boxed_func, min_cut_rematerialization_partition
from torch._dynamo.backends.common import aot_autograd

import tenfuse
from tenfuse.torch_backend import layout, networks, pointwise, reductions
from tenfuse.torch_backend.decompositions import decompositions
from tenfuse.torch_backend.partition import Partition

_TRANSLATORS = pointwise.TABLE | reductions.TABLE | layout.TABLE | networks.TABLE
_left: collections.Counter[str] = collections.Counter()


def left_to_pytorch(clear: bool = False) -> dict[str, int]:
    """The operators that run in PyTorch, counted over the graphs compiled so far.

    The logger `tenfuse.torch_backend` gives the reasons at level INFO.
    """
    counts = dict(_left)
    if clear:
        _left.clear()
    return counts


def _compile(module: torch.fx.GraphModule, examples: Sequence[Any]) -> Any:
    partition = Partition(module, _TRANSLATORS)
    _left.update(partition.left)
    return make_boxed_func(partition.finish())


def backend(
    module: torch.fx.GraphModule, examples: Sequence[Any], **settings: Any
) -> Callable[..., Any]:
    if settings:
        raise tenfuse.Error(f"the PyTorch backend takes no mode or options, got {settings}")
    compiler = aot_autograd(
        fw_compiler=_compile,
        decompositions=decompositions(frozenset(_TRANSLATORS)),
        partition_fn=min_cut_rematerialization_partition,
    )
    return compiler(module, examples)  # type: ignore[no-any-return]
