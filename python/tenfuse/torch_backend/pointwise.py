"""Pointwise operators, and those that make tensors."""

from collections.abc import Callable
from typing import Any

import torch

from tenfuse import Variable
from tenfuse.torch_backend.call import Call, Table, name_of, require

_SAME_NAME = """
    sqrt rsqrt exp expm1 log log1p log2 log10 erf sin cos tan asin acos atan sinh cosh tanh asinh
    acosh atanh reciprocal sigmoid silu floor ceil trunc abs relu atan2 bitwise_not bitwise_and
    bitwise_or bitwise_xor floor_divide remainder
"""
_OTHER_NAME = {
    "neg": "negative",
    "round.default": "round",
    "maximum": "max",
    "minimum": "min",
    "bitwise_left_shift": "left_shift",
    "bitwise_right_shift": "right_shift",
    "__lshift__": "left_shift",
    "__rshift__": "right_shift",
}
_COMPARISONS = {
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less_than",
    "le": "less_equal",
    "gt": "greater_than",
    "ge": "greater_equal",
}


def _promoted(method: str) -> Callable[..., Any]:
    return lambda g, *operands: getattr(g.b, method)(*map(g.wide, operands))


def _comparison(method: str) -> Callable[..., Any]:
    def compare(g: Call, x: Any, y: Any) -> Any:
        examples = [a.meta["val"] if isinstance(a, torch.fx.Node) else a for a in g.node.args]
        examples = [1 if isinstance(a, torch.SymInt) else a for a in examples]
        dtype = name_of(torch.result_type(*examples))
        return getattr(g.b, method)(g.to(x, dtype), g.to(y, dtype))

    return compare


def _logical(method: str) -> Callable[..., Any]:
    return lambda g, *operands: getattr(g.b, method)(*(g.to(x, "bool") for x in operands))


def _scaled(g: Call, y: Any, alpha: Any) -> Any:
    return g.wide(y) if alpha == 1 else g.wide(y) * alpha


def _add(g: Call, x: Any, y: Any, alpha: Any = 1) -> Variable:
    add = g.b.logical_or if g.dtype == "bool" else g.b.add
    return add(g.wide(x), _scaled(g, y, alpha))


def _multiply(g: Call, x: Any, y: Any) -> Variable:
    return (g.b.logical_and if g.dtype == "bool" else g.b.multiply)(g.wide(x), g.wide(y))


def _divide(g: Call, x: Any, y: Any, rounding_mode: str | None = None) -> Variable:
    if rounding_mode == "floor":
        return g.b.floor_divide(g.wide(x), g.wide(y))
    quotient = g.to(g.b.divide(g.wide(x), g.wide(y)))
    return g.b.trunc(quotient) if rounding_mode == "trunc" else quotient


def _truncated_remainder(g: Call, x: Any, y: Any) -> Variable:
    x, y = g.wide(g.tensor(x)), g.wide(y)
    if "int" in g.dtype:
        return x - g.b.divide(x, y) * y  # type: ignore[no-any-return]
    rest = abs(x) % abs(g.tensor(y, x.dtype))
    return g.b.select(g.b.equal(x, 0), x + rest * x, g.b.select(x < 0, -rest, rest))


def _power(g: Call, x: Any, exponent: Any) -> Variable:
    """PyTorch takes roots for these, which differ from powers at -0 and -inf."""
    if isinstance(exponent, float) and abs(exponent) == 0.5:
        return (g.b.sqrt if exponent > 0 else g.b.rsqrt)(g.wide(x))
    return g.b.pow(g.wide(x), g.wide(exponent))


def _clamp(g: Call, x: Any, min: Any = None, max: Any = None) -> Any:
    x = g.to(x) if min is None else g.b.max(g.to(x), g.to(min))
    return x if max is None else g.b.min(x, g.to(max))


def _sign(g: Call, x: Variable) -> Variable:
    """PyTorch's is 0 for NaN."""
    return g.b.select(x > 0, g.tensor(1), g.b.select(x < 0, g.b.sign(x), g.tensor(0)))


def _arange(g: Call, *bounds: Any, step: Any = 1, **_: Any) -> Variable:
    start = bounds[0] if len(bounds) > 1 else 0
    step = bounds[2] if len(bounds) > 2 else step
    steps = g.b.arange(0, g.shape[0], 1, "int64")
    exact = "float64" if "float" in g.dtype else "int64"
    return g.to(steps, exact) * step + start  # type: ignore[no-any-return]


def _convert(g: Call, x: Variable, *_: Any, **__: Any) -> Variable:
    source = g.node.all_input_nodes[0].meta["val"]
    require(source.device == g.result.device, "it copies between devices")
    # Ours saturates, where PyTorch goes through a wider integer.
    narrows = "float" in x.dtype and g.dtype in ("int8", "uint8", "int16")
    return g.to(g.to(x, "int64") if narrows else x)  # type: ignore[no-any-return]


def _full(value: Any) -> Callable[..., Any]:
    return lambda g, *_, **__: g.full(value)


TABLE: Table = {
    **{name: _promoted(name) for name in _SAME_NAME.split()},
    **{name: _promoted(method) for name, method in _OTHER_NAME.items()},
    **{name: _comparison(method) for name, method in _COMPARISONS.items()},
    **{f"logical_{name}": _logical(f"logical_{name}") for name in ("and", "or", "xor", "not")},
    "isnan": lambda g, x: g.b.is_nan(x),
    "isinf": lambda g, x: g.b.is_inf(x),
    "add": _add,
    "sub": lambda g, x, y, alpha=1: g.b.subtract(g.wide(x), _scaled(g, y, alpha)),
    "mul": _multiply,
    **dict.fromkeys(("div", "true_divide"), _divide),
    "fmod": _truncated_remainder,
    "pow": _power,
    "exp2": lambda g, x: g.b.pow(2, g.wide(x)),
    "clamp": _clamp,
    "sign": _sign,
    "gelu": lambda g, x, approximate="none": g.b.gelu(x, approximate == "tanh"),
    "where.self": lambda g, condition, x, y: g.b.select(condition, g.tensor(x), g.tensor(y)),
    "tril": lambda g, x, diagonal=0: g.b.tril(x, diagonal),
    "triu": lambda g, x, diagonal=0: g.b.triu(x, diagonal),
    "_to_copy": _convert,
    "prims.convert_element_type": _convert,
    "clone": lambda g, x, **_: x,
    "lift_fresh_copy": lambda g, x: x,
    "copy": lambda g, x, source, non_blocking=False: g.full(source),
    "arange": _arange,
    "prims.iota": lambda g, length, start, step, **_: _arange(g, start, None, step),
    "scalar_tensor": lambda g, value, **_: g.tensor(value),
    **dict.fromkeys(("full", "full_like", "fill"), lambda g, _, value, **__: g.full(value)),
    **dict.fromkeys(("zeros", "zeros_like", "new_zeros", "empty", "empty_like"), _full(0)),
    **dict.fromkeys(("ones", "ones_like", "new_ones"), _full(1)),
}
