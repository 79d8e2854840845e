"""The operators that move, reduce, order or make elements, in NumPy."""

import functools

import numpy as np

import tenfuse

from .pointwise import Pointwise
from .rounding import is_float, largest, moderate, narrow, require, wide


def along(axis, key):
    return (slice(None),) * axis + (key,)


def order(x, axis, ascending):
    """Stable in both directions, with NaN on top."""
    ranks = np.unique(wide(x) if is_float(x) else x, return_inverse=True)[1].reshape(x.shape)
    return np.argsort(ranks if ascending else -ranks, axis, kind="stable")


def scanning(function):
    def scan(self, x, axis, exclusive, reverse):
        x, axis = (x.ravel(), 0) if axis is None else (x, axis)
        turn = (lambda v: np.flip(v, axis)) if reverse else (lambda v: v)
        totals, start = function(self, turn(x), axis)
        if exclusive:
            totals = np.roll(totals, 1, axis)
            totals[along(axis, slice(1))] = start
        return turn(totals)

    return scan


class Tensors(Pointwise):
    def fill_constant(self, shape, value, dtype):
        return np.full(shape, value).astype(dtype)

    def arange(self, start, stop, step, dtype):
        return np.arange(start, stop, step).astype(dtype)

    def shape(self, x):
        return np.array(x.shape, np.int64)

    def drawn(self, name, *arguments, **keywords):
        """The numbers are tenfuse's own, but may not depend on the target or on fusion."""
        b = tenfuse.NetBuilder()
        (y,) = tenfuse.interpret(b.build([getattr(b, name)(*arguments, **keywords)]))
        return self.inexact(wide(y), y.dtype, 4) if is_float(y) else y

    gaussian_random = functools.partialmethod(drawn, "gaussian_random")
    uniform_random = functools.partialmethod(drawn, "uniform_random")
    randint = functools.partialmethod(drawn, "randint")

    def reduce_sum(self, x, axes, keep=False):
        return self.linear(lambda v: v.sum(tuple(axes) or None, keepdims=keep), x)

    def reduce_mean(self, x, axes, keep=False):
        return self.linear(lambda v: v.mean(tuple(axes) or None, keepdims=keep), x, exact=False)

    def product(self, function, x, axis):
        if not is_float(x):
            return np.asarray(function(x)).astype(x.dtype)
        v = wide(x)
        logs = np.abs(np.log2(np.abs(np.where(np.isfinite(v) & (v != 0), v, 1))))
        require(logs.sum(axis) < 100)
        ulps = 2 + np.sqrt(np.max((logs != 0).sum(axis), initial=0))
        return self.inexact(function(v), x.dtype, ulps=ulps)

    def reduce_prod(self, x, axes, keep=False):
        axes = tuple(axes) or None
        return self.product(lambda v: v.prod(axes, keepdims=keep), x, axes)

    def reduce_max(self, x, axes, keep=False):
        axes = tuple(axes) or None
        if not is_float(x):
            return x.max(axes, keepdims=keep)
        v = wide(x)
        most = v.max(axes, keepdims=keep)
        zero = np.where(np.signbit(v).all(axes, keepdims=keep), -0.0, 0.0)
        return narrow(np.where(most == 0, zero, most), x.dtype)

    def reduce_min(self, x, axes, keep=False):
        if is_float(x):
            return -self.reduce_max(-x, axes, keep)
        return x.min(tuple(axes) or None, keepdims=keep)

    def reduce_all(self, x, axes, keep):
        return x.all(tuple(axes) or None, keepdims=keep)

    def reduce_any(self, x, axes, keep):
        return x.any(tuple(axes) or None, keepdims=keep)

    def argmax(self, x, axis, keep):
        return self.discontinuous((wide(x) if is_float(x) else x).argmax(axis, keepdims=keep))

    def argmin(self, x, axis, keep):
        return self.argmax(-x if is_float(x) else ~x, axis, keep)

    def identity_loss(self, x, reduction):
        return x if reduction == "none" else getattr(self, f"reduce_{reduction}")(x, [])

    def elementwise_add_grad(self, gradient, *operands):
        def summed(x):
            sizes = (1,) * (gradient.ndim - x.ndim) + x.shape
            axes = tuple(i for i, size in enumerate(sizes) if size == 1)
            return self.linear(lambda v: v.sum(axes), gradient).reshape(x.shape)

        return list(map(summed, operands))

    @scanning
    def cumsum(self, x, axis):
        return self.linear(lambda v: v.cumsum(axis), x), 0

    @scanning
    def cumprod(self, x, axis):
        return self.product(lambda v: v.cumprod(axis), x, axis), 1

    @scanning
    def logcumsumexp(self, x, axis):
        totals = np.logaddexp.accumulate(moderate(x), axis)
        return self.inexact(totals, x.dtype, 1 + np.sqrt(x.shape[axis]) / 4), -np.inf

    def running(self, x, axis, dtype, *, largest):
        x, axis = (x.ravel(), 0) if axis is None else (x, axis)
        keys = wide(x) if is_float(x) else x
        best = (np.maximum if largest else np.minimum).accumulate(keys, axis)
        places = np.where((keys == best) | (keys != keys), np.indices(x.shape)[axis], 0)
        values = narrow(self.zeros(best), x.dtype) if is_float(x) else best
        return self.discontinuous([values, np.maximum.accumulate(places, axis).astype(dtype)])

    cummax = functools.partialmethod(running, largest=True)
    cummin = functools.partialmethod(running, largest=False)

    def sort(self, x, axis, ascending):
        return self.discontinuous(np.take_along_axis(x, order(x, axis, ascending), axis))

    def argsort(self, x, axis, ascending):
        places = order(x, axis, ascending)
        return self.discontinuous([places, np.argsort(places, axis)])

    def top_k(self, x, k, axis, largest):
        places = order(x, axis, not largest)[along(axis, slice(k))]
        return self.discontinuous([np.take_along_axis(x, places, axis), places])

    def kthvalue(self, x, k, axis, keep):
        value = self.sort(x, axis, True)[along(axis, slice(k - 1, k))]
        place = ((x == value) | ((x != x) & (value != value))).argmax(axis, keepdims=True)
        results = [np.take_along_axis(x, place, axis), place]
        return results if keep else [each.squeeze(axis) for each in results]

    def reshape(self, x, shape):
        require(0 not in shape)
        return x.reshape(shape)

    def flatten(self, x, start, stop):
        merged = np.prod(x.shape[start : stop + 1])
        return x.reshape(*x.shape[:start], merged, *x.shape[stop + 1 :])

    def squeeze(self, x, axes):
        return x.squeeze(tuple(axes))

    def expand_dims(self, x, axes):
        return np.expand_dims(x, axes)

    def transpose(self, x, axes):
        return x.transpose(axes)

    def flip(self, x, axes):
        return np.flip(x, axes)

    reverse = flip

    def broadcast_to(self, x, shape):
        return np.broadcast_to(x, shape)

    def concat(self, parts, axis):
        return np.concatenate(parts, axis)

    def stack(self, parts, axis):
        return np.stack(parts, axis)

    def split(self, x, sections, axis):
        return np.split(x, sections[0] if len(sections) == 1 else sections[:1], axis)

    def repeat(self, x, count, axis):
        return x.repeat(count, axis)

    def tile(self, x, counts):
        return np.tile(x, counts)

    def pad(self, x, widths, mode, value):
        pairs = np.reshape(widths, (-1, 2))
        if mode == "constant":
            return np.pad(x, pairs, constant_values=np.asarray(value).astype(x.dtype))
        require(pairs.max(1) < x.shape)
        return np.pad(x, pairs, {"replicate": "edge", "circular": "wrap"}.get(mode, mode))

    def tril(self, x, diagonal):
        return np.tril(x, diagonal)

    def triu(self, x, diagonal):
        return np.triu(x, diagonal)

    def fill_diagonal(self, x, value, offset, wrap):
        rows, columns = np.indices(x.shape)
        rows = rows % (x.shape[1] + 1) if wrap else rows
        return self.select((rows < x.shape[1]) & (columns == rows + offset), value, x)

    def slice(self, x, axes, starts, ends, _, strides):
        return x[along(*axes, slice(*starts, *ends, *strides))]

    def slice_assign(self, x, part, axes, starts, ends, strides):
        x = x.copy()
        self.slice(x, axes, starts, ends, [], strides)[...] = part
        return x

    def gather(self, x, index, axis):
        return np.take(x, index.astype(np.int64), axis)

    def take_along_axis(self, x, index, axis):
        return np.take_along_axis(x, index.astype(np.int64), axis)

    def gather_nd(self, x, index):
        return x[tuple(np.moveaxis(index.astype(np.int64), -1, 0))]

    def scatter_assign(self, x, updates, index, axis):
        x = x.copy()
        for j, place in enumerate(index):
            x[along(axis, int(place))] = updates[along(axis, j)]
        return x

    def scatter_add(self, x, updates, index, axis):
        def add(both):
            y, parts = np.split(both.copy(), [x.shape[axis]], axis)
            np.add.at(y, along(axis, index.astype(np.int64)), parts)
            return y

        return self.linear(add, np.concatenate([x, updates], axis))

    def lookup_table(self, table, ids, padding):
        rows = self.gather(table, ids[..., 0], 0)
        return rows if padding == -1 else self.select(ids == padding, 0, rows)

    def one_hot(self, index, on, off, depth, axis, dtype):
        hot = np.moveaxis(wide(index)[..., None] == np.arange(depth), -1, axis)
        return np.where(hot, on, off).astype(dtype)

    def nonzero(self, x):
        return np.argwhere(self.not_equal(x, False))

    def masked_select(self, x, mask):
        x, mask = np.broadcast_arrays(x, mask)
        return x[mask]

    def ctc_align(self, tokens, _, blank, merge, padding):
        keep = tokens != blank
        if merge:
            keep[:, 1:] &= tokens[:, 1:] != tokens[:, :-1]
        lengths = keep.sum(1, keepdims=True).astype(tokens.dtype)
        packed = np.take_along_axis(tokens, np.argsort(~keep, 1, kind="stable"), 1)
        return [self.select(np.arange(tokens.shape[1]) < lengths, packed, padding), lengths]

    def selected_rows(self, rows, value, height):
        return rows, value, height

    def to_dense(self, sparse):
        rows, value, height = sparse
        return self.scatter_add(np.zeros((height, *value.shape[1:]), value.dtype), value, rows, 0)

    def create_array(self, _, elements):
        return elements

    def array_write(self, x, place, array):
        return [*array[:place], x, *array[place + 1 :]]

    def array_read(self, array, place):
        return array[place]

    def array_length(self, array):
        return np.array([len(array)])

    def array_to_tensor(self, array, axis, stacks):
        sizes = np.array([each.shape[axis] for each in array])
        return [(np.stack if stacks else np.concatenate)(array, axis), sizes]

    def slice_array(self, array, starts, ends):
        return array[starts[0] : ends[0]]

    def slice_array_dense(self, array, starts):
        return array[starts[0]]

    def compute(self, shape, body):
        require(0 not in shape)
        return np.broadcast_to(body(*np.indices(shape)), shape)

    def over(self, name, extent, body):
        require(0 < extent <= 70)
        return getattr(self, name)(np.stack([body(r) for r in range(extent)]), [0])

    sum_over = functools.partialmethod(over, "reduce_sum")
    prod_over = functools.partialmethod(over, "reduce_prod")
    max_over = functools.partialmethod(over, "reduce_max")
    min_over = functools.partialmethod(over, "reduce_min")

    def cond(self, predicate, if_true, if_false):
        return (if_true if predicate else if_false)()

    def while_loop(self, condition, body, values):
        while condition(*values):
            values = [np.asarray(each) for each in body(*values)]
        return values

    def clip_by_norm(self, x, limit):
        v = moderate(x)
        require(np.isfinite(v) & (largest(v) > 0))
        return self.inexact(v * min(1, limit / np.sqrt((v * v).sum())), x.dtype, ulps=8)
