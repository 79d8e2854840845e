"""Reading and assigning through an index. A basic one makes a view, an advanced one a copy."""

import math
import operator
from typing import Any

import numpy as np

from tenfuse._core import Error, Variable
from tenfuse.tracing.array import Array, View
from tenfuse.tracing.dispatch import translates
from tenfuse.tracing.number import Number
from tenfuse.tracing.operands import (
    END,
    as_array,
    broadcast,
    flattened,
    result_type,
    size,
    variable,
    weak_type,
    with_shape,
)
from tenfuse.tracing.trace import builder, current
from tenfuse.tracing.translations.layout import broadcast_arrays, expand_dims
from tenfuse.tracing.translations.ordering import along

_ALL = slice(None)


def _item(item: Any) -> Any:
    """None, ..., a slice, an integer of any kind, or an Array of integers or bools."""
    if item is None or item is ... or isinstance(item, slice):
        return item
    if isinstance(item, list | tuple) and not item:
        item = np.zeros(0, np.int64)
    if not isinstance(item, Array | Number) and isinstance(item, np.integer):
        return int(item)
    if weak_type(item) is int:
        return item
    index = as_array(item)
    if index.dtype.kind not in "biu":
        raise IndexError(f"an index must hold integers or bools, got {index.dtype}")
    if index.dtype.kind == "b" and index.ndim == 0:
        raise Error("jit does not support a single bool as an index")
    return index


def _is_array(item: Any) -> bool:
    return isinstance(item, Array) and not item.is_scalar


def _is_mask(item: Any) -> bool:
    return _is_array(item) and item.dtype.kind == "b"


def _items(key: Any, rank: int) -> list[Any]:
    """With slices for the axes that are left out. An ellipsis stays, since it parts its sides."""
    items = [_item(each) for each in (key if isinstance(key, tuple) else [key])]
    spare = rank - sum(
        each.ndim if _is_mask(each) else each is not None and each is not ... for each in items
    )
    ellipses = [i for i, each in enumerate(items) if each is ...]
    if spare < 0 or len(ellipses) > 1:
        raise IndexError(f"too many indices, or ellipses, for an array of dimension {rank}")
    place = ellipses[0] if ellipses else len(items)
    return items[:place] + [_ALL] * spare + items[place:]


def _sliced(x: Array, slices: dict[int, slice]) -> Array:
    b = builder()
    axes, starts, ends, steps = [], [], [], []
    for axis, each in slices.items():
        step = 1 if each.step is None else operator.index(each.step)
        if each.start is None and each.stop is None and step == 1:
            continue
        axes.append(axis)
        steps.append(step)
        starts.append((0 if step > 0 else END) if each.start is None else size(each.start))
        ends.append((END if step > 0 else -END) if each.stop is None else size(each.stop))
    if not axes:
        return x
    return Array(
        View(
            x,
            lambda base: b.slice(base, axes, starts, ends, [], steps),
            lambda base, new: b.slice_assign(base, new, axes, starts, ends, steps),
        )
    )


def _picked(x: Array, axis: int, index: Any) -> Array:
    b = builder()
    is_size = type(index) is int or index.as_size is not None
    place: Any = size(index) if is_size else variable(index)

    def write(base: Variable, new: Variable) -> Variable:
        layer = b.expand_dims(new, [axis])
        if type(place) is int:
            return b.slice_assign(base, layer, [axis], [place], [place + 1 or END])
        return b.scatter_assign(base, layer, flattened(b.cast(place, "int64")), axis)

    return Array(View(x, lambda base: b.gather(base, place, axis), write))


def _basic(x: Array, items: list[Any]) -> Array:
    items = [each for each in items if each is not ...]
    old = list(enumerate(each for each in items if each is not None))
    x = _sliced(x, {axis: each for axis, each in old if isinstance(each, slice)})
    for axis, each in reversed(old):
        if not isinstance(each, slice):
            x = _picked(x, axis, each)
    new = [each for each in items if each is None or isinstance(each, slice)]
    return expand_dims(x, [axis for axis, each in enumerate(new) if each is None])


def _advanced(x: Array, items: list[Any]) -> Variable:
    b = builder()
    basic: list[Any] = []
    indices: dict[int, Any] = {}  # By axis, once the basic items have been applied.
    places = []
    for place, item in enumerate(items):
        if item is None or isinstance(item, slice):
            basic.append(item)
        elif item is not ...:
            places.append(place)
            parts = [item]
            if _is_mask(item):
                first = sum(each is not None for each in basic)
                shape = x.variable.shape[first : first + item.ndim]
                parts = list(_nonzero(Array(with_shape(item.variable, shape))))
            for part in parts:
                indices[len(basic)] = part
                basic.append(_ALL)
    source, axes = _basic(x, basic).variable, list(indices)
    current().has_reordered_axes |= axes[0] > 0
    if len(axes) == 1:
        return b.gather(source, variable(indices[axes[0]]), axes[0])
    others = [axis for axis in range(len(basic)) if axis not in indices]
    columns = [variable(each, np.dtype(np.int64)) for each in broadcast_arrays(*indices.values())]
    result = b.gather_nd(b.transpose(source, axes + others), b.stack(columns, -1))
    # Indices that stand together keep their place, and any others go to the front.
    before = axes[0] if places[-1] - places[0] == len(places) - 1 else 0
    rank, order = len(columns[0].shape), list(range(len(result.shape)))
    return b.transpose(result, order[rank : rank + before] + order[:rank] + order[rank + before :])


@translates(operator.getitem)
def _get(x: Array, key: Any) -> Array:
    items = _items(key, x.ndim)
    if any(map(_is_array, items)):
        return Array(_advanced(x, items), scalar=True)
    view = _basic(x, items)
    if view.ndim == 0 and not any(each is ... for each in items):
        return Array(view.variable, scalar=True)
    if view is not x:
        view.indexed_from = x, key
    return view


def _assigned(value: Any, dtype: np.dtype[Any]) -> Variable:
    return variable(value, dtype) if weak_type(value) else variable(as_array(value).astype(dtype))


def _scatter(x: Array, items: list[Any], value: Variable, *, adds: bool) -> None:
    """Indexing the elements' offsets says where each update goes."""
    b, shape = builder(), x.variable.shape
    count: Any = math.prod(shape)
    offsets = _advanced(Array(b.reshape(b.arange(0, count, 1, "int64"), shape)), items)
    updates = flattened(broadcast(value, offsets.shape))
    scatter = b.scatter_add if adds else b.scatter_assign
    x.store(b.reshape(scatter(flattened(x.variable), updates, flattened(offsets)), shape))


@translates(operator.setitem)
def _set(x: Array, key: Any, value: Any) -> None:
    origin = value.indexed_from if isinstance(value, Array) else None
    if origin and origin[0] is x and origin[1] is key:
        return  # The end of `x[key] += y`, which has already written through the view.
    items, new = _items(key, x.ndim), _assigned(value, x.dtype)
    if not any(map(_is_array, items)):
        view = _basic(x, items)
        view.store(broadcast(new, view.variable.shape))
    elif _is_mask(items[0]) and not new.shape and all(each is _ALL for each in items[1:]):
        mask = Array(with_shape(items[0].variable, x.variable.shape[: items[0].ndim]))
        mask = expand_dims(mask, range(mask.ndim, x.ndim))
        x.store(builder().select(mask.variable, new, x.variable))
    else:
        _scatter(x, items, new, adds=False)


@translates(np.ufunc.at)
def _add_at(x: Any, key: Any, value: Any) -> None:
    if not isinstance(x, Array):
        raise Error("cannot write a traced value into an array that is not traced")
    if not np.can_cast(result_type(x, value), x.dtype, "same_kind"):
        raise Error(f"add.at cannot add {result_type(value)} into {x.dtype}")
    items = _items(key, x.ndim)
    if any(map(_is_array, items)):
        _scatter(x, items, _assigned(value, x.dtype), adds=True)
    else:
        x[key] += value


@translates(np.nonzero)
def _nonzero(a: Any) -> tuple[Array, ...]:
    x = as_array(a)
    points = builder().nonzero(x.variable)
    return tuple(Array(points[:, axis]) for axis in range(x.ndim))


@translates(np.flatnonzero)
def _flat_nonzero(a: Any) -> Array:
    return _nonzero(Array(flattened(variable(a))))[0]


@translates(np.argwhere)
def _argwhere(a: Any) -> Array:
    return Array(builder().nonzero(variable(a)))


@translates(np.take)
def _take(a: Any, indices: Any, axis: Any = None) -> Array:
    x, axis = along(a, axis)
    return Array(builder().gather(x, variable(indices), axis), scalar=True)


@translates(np.take_along_axis)
def _take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Array:
    x, axis = along(arr, axis)
    return Array(builder().take_along_axis(x, variable(indices), axis))
