"""Views, and the operators that move or index elements."""

import functools
import math
from typing import Any

from torch.fx.experimental.symbolic_shapes import statically_known_true

from tenfuse import Size, Variable
from tenfuse.torch_backend.call import Call, Table, require


def _reshape(g: Call, x: Variable, *_: Any) -> Variable:
    require(0 not in g.shape, "it is empty")
    return x if list(x.shape) == g.shape else g.b.reshape(x, g.shape)


def _walk(tensor: Any) -> str:
    """The way that its elements go through memory, whatever axes they are cut into."""
    runs: list[tuple[Any, Any]] = []
    for size, stride in zip(tensor.shape, tensor.stride(), strict=True):
        if runs and statically_known_true(runs[-1][1] == size * stride):
            runs[-1] = (runs[-1][0] * size, stride)
        elif not statically_known_true(size == 1):
            runs.append((size, stride))
    return str((tensor.storage_offset(), runs))


def _restride(g: Call, x: Variable, *_: Any) -> Variable:
    """Decompositions use it as a reshape."""
    source = g.node.all_input_nodes[0].meta["val"]
    require(_walk(source) == _walk(g.result), "it is not a reshape")
    return _reshape(g, x)


def _swap(g: Call, x: Variable, first: int = 0, second: int = -1) -> Variable:
    order = list(range(len(x.shape)))
    if order:
        order[first], order[second] = order[second], order[first]
    return g.b.transpose(x, order)


def _slice(
    g: Call, x: Variable, dim: int = 0, start: Any = None, end: Any = None, step: int = 1
) -> Variable:
    length, start = g.shape[dim], start or 0
    if step == 1 and isinstance(start, int) and length != 0:
        if start == 0 or (start > 0 and isinstance(length, int)):
            return g.section(x, dim, start, length)
        if isinstance(size := x.shape[dim], int):
            return g.section(x, dim, slice(start, None).indices(size)[0], length)
    return x[_at(x, dim, slice(start, end, step))]


def _at(x: Variable, dim: int, item: Any) -> tuple[Any, ...]:
    return (slice(None),) * (dim % len(x.shape)) + (item,)


def _split(g: Call, x: Variable, _: Any, dim: int = 0) -> list[Variable]:
    sizes = [g.size_of(part.shape[dim]) for part in g.node.meta["val"]]
    return g.b.split(x, sizes, dim) if len(sizes) > 1 else [x]


def _concat(g: Call, parts: list[Variable], dim: int = 0) -> Variable:
    """PyTorch passes over an empty vector, whatever the rank of the others."""
    return g.b.concat([g.to(x) for x in parts if x.shape != (0,)] or parts, dim)


def _pad(g: Call, x: Variable, pads: list[Any], value: Any = 0) -> Variable:
    pairs = [pads[i : i + 2] for i in range(0, len(pads), 2)]
    pairs += [[0, 0]] * (len(x.shape) - len(pairs))
    require(not any(isinstance(pad, Size) for pad in pads), "its padding is symbolic")
    for axis, pair in enumerate(reversed(pairs)):
        front, back = (max(-pad, 0) for pad in pair)
        x = g.section(x, axis, front, x.shape[axis] - front - back)
    return g.b.pad(x, [max(pad, 0) for pair in reversed(pairs) for pad in pair], "constant", value)


def _slice_scatter(
    g: Call, x: Any, source: Any, dim: int = 0, start: Any = None, end: Any = None, step: int = 1
) -> Variable:
    end = x.shape[dim] if end is None else end
    return g.b.slice_assign(x, g.to(source), [dim], [start or 0], [end], [step])


def _unwrapped(g: Call, index: Variable, size: int | Size) -> Variable:
    """For operators in which a negative index is an error, and does not count from the end."""
    return g.b.select(index < 0, g.to(index, "int64") - size, g.to(index, "int64"))


def _index_select(g: Call, x: Variable, dim: int, index: Variable) -> Variable:
    require(x.shape, "it is 0-D")
    return g.b.gather(x, _unwrapped(g, g.b.flatten(index), x.shape[dim]), dim)


def _cropped(g: Call, x: Variable, dim: int | None, index: Variable) -> Variable:
    for axis, size in enumerate(index.shape):
        if dim is None or axis != dim % len(x.shape):
            x = g.section(x, axis, 0, size)
    return x


def _gather(g: Call, x: Variable, dim: int, index: Variable, sparse_grad: bool = False) -> Variable:
    require(x.shape and index.shape, "it is 0-D")
    return g.b.take_along_axis(_cropped(g, x, dim, index), _unwrapped(g, index, x.shape[dim]), dim)


def _coordinates(g: Call, indices: list[Any]) -> tuple[list[int], list[Variable]]:
    """The indexed axes, and their indices broadcast to one shape."""
    axes = [axis for axis, index in enumerate(indices) if index is not None]
    require(all(indices[a].dtype in ("int32", "int64") for a in axes), "it indexes by a mask")
    given = [g.to(indices[axis], "int64") for axis in axes]
    shape = functools.reduce(g.b.add, given).shape
    return axes, [g.b.broadcast_to(index, shape) for index in given]


def _order(x: Variable, axes: list[int]) -> list[int]:
    return axes + [axis for axis in range(len(x.shape)) if axis not in axes]


def _first_of_result(axes: list[int]) -> int:
    """Neighbouring indexed axes keep their place. Others go to the front."""
    return axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0


def _index(g: Call, x: Variable, indices: list[Any]) -> Variable:
    axes, places = _coordinates(g, indices)
    if len(axes) == 1:
        return g.b.gather(x, places[0], axes[0])
    picked = g.b.gather_nd(g.b.transpose(x, _order(x, axes)), g.b.stack(places, -1))
    count, first, order = len(places[0].shape), _first_of_result(axes), range(len(picked.shape))
    return g.b.transpose(
        picked, [*order[count : count + first], *order[:count], *order[count + first :]]
    )


def _index_put(
    g: Call, x: Variable, indices: list[Any], values: Variable, accumulate: bool = False
) -> Variable:
    axes, places = _coordinates(g, indices)
    order, first, spread = _order(x, axes), _first_of_result(axes), list(places[0].shape)
    rest = [x.shape[axis] for axis in order[len(axes) :]]
    require(0 not in [*spread, *x.shape], "it is empty")
    values = g.b.broadcast_to(g.to(values), rest[:first] + spread + rest[first:])
    ranks = range(len(values.shape))
    end = first + len(spread)
    values = g.b.transpose(values, [*ranks[first:end], *ranks[:first], *ranks[end:]])
    # A gather from the rows' numbers checks each coordinate on its own axis.
    sizes = [x.shape[axis] for axis in axes]
    rows: Any = math.prod(sizes)
    numbers = g.b.reshape(g.b.arange(0, rows, 1, "int64"), sizes)
    flat = g.b.flatten(g.b.gather_nd(numbers, g.b.stack(places, -1)))
    scatter = g.b.scatter_add if accumulate else g.b.scatter_assign
    result = scatter(
        g.b.reshape(g.b.transpose(x, order), [rows, *rest]),
        g.b.reshape(values, [*flat.shape, *rest]),
        flat,
    )
    return g.b.transpose(g.b.reshape(result, sizes + rest), [order.index(a) for a in sorted(order)])


def _scatter(
    g: Call, x: Variable, dim: int, index: Variable, source: Any, accumulate: bool = False
) -> Variable:
    require(x.shape and index.shape, "it is 0-D")
    places = [
        g.b.broadcast_to(g.b.arange(0, size, 1, "int64"), index.shape, [axis])
        for axis, size in enumerate(index.shape)
    ]
    places[dim] = _unwrapped(g, index, x.shape[dim])
    source = _cropped(g, source, None, index) if isinstance(source, Variable) else g.tensor(source)
    return _index_put(g, x, places, source, accumulate)


# A view costs PyTorch nothing, so it makes those that are needed outside our subgraphs.
VIEWS: Table = {
    **dict.fromkeys(("alias", "detach"), lambda g, x: x),
    **dict.fromkeys(("view.default", "_unsafe_view", "squeeze", "unsqueeze"), _reshape),
    **dict.fromkeys(("t", "transpose"), _swap),
    "permute": lambda g, x, order: g.b.transpose(x, order),
    "expand": lambda g, x, *_, **__: g.b.broadcast_to(x, g.shape),
    "slice": _slice,
    "select": lambda g, x, dim, index: x[_at(x, dim, index)],
    **dict.fromkeys(("split", "split_with_sizes"), _split),
}

TABLE: Table = {
    **VIEWS,
    "as_strided": _restride,
    "cat": _concat,
    "flip": lambda g, x, dims: g.b.reverse(x, dims),
    "repeat": lambda g, x, times: g.b.tile(x, times),
    "constant_pad_nd": _pad,
    "slice_scatter": _slice_scatter,
    "embedding": lambda g, table, ids, *_: g.b.gather(table, _unwrapped(g, ids, table.shape[0])),
    "index_select": _index_select,
    "gather": _gather,
    "index.Tensor": _index,
    "index_put": _index_put,
    **dict.fromkeys(("scatter.src", "scatter.value"), _scatter),
    "scatter_add": functools.partial(_scatter, accumulate=True),
}
