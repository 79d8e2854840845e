import copy

import torch
from torch.utils._pytree import tree_leaves

from tenfuse.torch_backend import left_to_pytorch


def normal(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def compiled(function, **options):
    torch._dynamo.reset()
    left_to_pytorch(clear=True)
    return torch.compile(function, backend="tenfuse", fullgraph=True, **options)


def outcome(function, owner, arguments, gradients):
    """The results, the arguments and state afterwards, and the gradients."""
    arguments = [x.clone().requires_grad_(gradients and x.is_floating_point()) for x in arguments]
    state = list(owner.state_dict(keep_vars=True).values()) if hasattr(owner, "state_dict") else []
    with torch.set_grad_enabled(gradients):
        results = tree_leaves(function(*arguments))
    if gradients:
        sum((y * normal(*y.shape)).sum() for y in results).backward()
    return results, arguments, state, [x.grad for x in arguments + state]


def check(function, *arguments, gradients=False, dynamic=False, left=(), **tolerances):
    """Compares values, dtypes and strides with eager mode, and what is left to PyTorch."""
    twin = copy.deepcopy(function)
    expected = outcome(function, function, arguments, gradients)
    actual = outcome(compiled(twin, dynamic=dynamic), twin, arguments, gradients)
    torch.testing.assert_close(actual, expected, equal_nan=True, **tolerances)
    for ours, theirs in zip(actual[0], expected[0], strict=True):
        pairs = zip(ours.shape, ours.stride(), theirs.stride(), strict=True)
        assert all(a == b for size, a, b in pairs if size > 1)
    assert sorted(left_to_pytorch()) == sorted(left), left_to_pytorch()
