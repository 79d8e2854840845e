"""Reductions, scans and ordering."""

import math
from collections.abc import Callable
from typing import Any

from tenfuse import Variable
from tenfuse.torch_backend.call import Call, Table, require


def _axes(dim: Any) -> list[int]:
    return [] if dim is None else [dim] if isinstance(dim, int) else list(dim)


def _reduction(method: str) -> Callable[..., Any]:
    def reduce(g: Call, x: Any, dim: Any = None, keepdim: bool = False, dtype: Any = None) -> Any:
        return getattr(g.b, method)(g.to(x), _axes(dim), keepdim)

    return reduce


def _truth(method: str) -> Callable[..., Any]:
    def reduce(g: Call, x: Variable, dim: Any = None, keepdim: bool = False) -> Any:
        x = g.to(x, "bool")
        return x if dim == [] else getattr(g.b, method)(x, _axes(dim), keepdim)

    return reduce


def _place(method: str) -> Callable[..., Any]:
    def find(g: Call, x: Variable, dim: int | None = None, keepdim: bool = False) -> Any:
        if dim is not None:
            return getattr(g.b, method)(x, dim, keepdim)
        return g.b.reshape(getattr(g.b, method)(g.b.flatten(x), 0), g.shape)

    return find


def _extreme(name: str) -> Callable[..., Any]:
    return lambda g, x, dim, keepdim=False: (
        getattr(g.b, f"reduce_{name}")(x, [dim], keepdim),
        getattr(g.b, f"arg{name}")(x, dim, keepdim),
    )


def _variance_and_mean(
    g: Call, x: Variable, dim: Any = None, correction: Any = None, keepdim: bool = False
) -> tuple[Variable, Variable]:
    x, axes = g.wide(x), _axes(dim)
    deviation = x - g.b.reduce_mean(x, axes, True)
    variance = g.b.reduce_mean(deviation * deviation, axes, keepdim)
    if correction != 0:
        sizes = [x.shape[axis] for axis in axes] if axes and x.shape else x.shape
        count = g.tensor(math.prod(sizes), x.dtype)
        variance *= count / g.b.max(count - (1 if correction is None else correction), 0)
    return variance, g.b.reduce_mean(x, axes, keepdim)


def _scan(method: str) -> Callable[..., Any]:
    return lambda g, x, dim, dtype=None: getattr(g.b, method)(g.to(x), dim)


def _safe_softmax(g: Call, x: Variable, dim: int, dtype: Any = None) -> Variable:
    x = g.to(x)
    is_masked = g.b.reduce_all(g.b.equal(x, -math.inf), [dim], True)
    return g.b.select(is_masked, 0, g.b.softmax(x, [dim]))


def _sort(
    g: Call, x: Variable, dim: int = -1, descending: bool = False, stable: Any = None
) -> tuple[Variable, Variable]:
    require(x.shape, "it is 0-D")
    places = g.b.argsort(x, dim, not descending)[0]
    return g.b.take_along_axis(x, places, dim), places


def _top_k(
    g: Call, x: Variable, k: Any, dim: int = -1, largest: bool = True, sorted: bool = True
) -> Any:
    return g.b.top_k(x, k, dim, largest)


TABLE: Table = {
    "sum": _reduction("reduce_sum"),
    "mean": _reduction("reduce_mean"),
    "prod": _reduction("reduce_prod"),
    **dict.fromkeys(("amax", "max.default"), _reduction("reduce_max")),
    **dict.fromkeys(("amin", "min.default"), _reduction("reduce_min")),
    "any": _truth("reduce_any"),
    "all": _truth("reduce_all"),
    "argmax": _place("argmax"),
    "argmin": _place("argmin"),
    "max.dim": _extreme("max"),
    "min.dim": _extreme("min"),
    "var_mean.correction": _variance_and_mean,
    "var.correction": lambda *args, **kwargs: _variance_and_mean(*args, **kwargs)[0],
    "cumsum": _scan("cumsum"),
    "cumprod": _scan("cumprod"),
    "logcumsumexp": _scan("logcumsumexp"),
    "_softmax": lambda g, x, dim, half_to_float: g.b.softmax(g.to(x), [dim]),
    "_log_softmax": lambda g, x, dim, half_to_float: g.b.log_softmax(g.to(x), dim),
    "_safe_softmax": _safe_softmax,
    "sort": _sort,
    "topk": _top_k,
}
