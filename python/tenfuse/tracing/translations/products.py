"""Products. The compiler gives any sum of products the schedule of a matrix product."""

import collections
import functools
import operator
import string
from typing import Any

import numpy as np

from tenfuse._core import Error
from tenfuse.tracing.array import Array
from tenfuse.tracing.dispatch import translates
from tenfuse.tracing.operands import as_array, axes_of, result_type, variable, with_shape
from tenfuse.tracing.trace import builder


@translates(np.matmul)
def _matmul(x: Any, y: Any) -> Array:
    left, right = as_array(x), as_array(y)
    dtype = np.matmul.resolve_dtypes((left.dtype, right.dtype, None))[-1]
    terms = np.dtype(np.int64) if dtype == np.bool_ else dtype
    product = builder().matmul(variable(left, terms), variable(right, terms))
    return Array(variable(Array(product), dtype), scalar=True)


@translates(np.tensordot)
def _tensordot(a: Any, b: Any, axes: Any = 2) -> Array:
    x, y = as_array(a), as_array(b)
    if not isinstance(axes, list | tuple):
        axes = range(-operator.index(axes), 0), range(operator.index(axes))
    left = list(string.ascii_lowercase[: x.ndim])
    right = list(string.ascii_uppercase[: y.ndim])
    shape = list(y.variable.shape)
    for i, j in zip(axes_of(axes[0], x.ndim), axes_of(axes[1], y.ndim), strict=True):
        right[j], shape[j] = left[i], x.variable.shape[i]
    kept = [letter for letter in left + right if (letter in left) != (letter in right)]
    y = Array(with_shape(y.variable, shape))  # Unlike in einsum, a size of 1 does not broadcast.
    return Array(_contract([x, y], ["".join(left), "".join(right)], "".join(kept)).variable)


@translates(np.dot)
def _dot(a: Any, b: Any) -> Any:
    x, y = as_array(a), as_array(b)
    if x.ndim == 0 or y.ndim == 0:
        return x * y
    return _matmul(x, y) if y.ndim <= 2 else _tensordot(x, y, (-1, -2))


@translates(np.inner)
def _inner(a: Any, b: Any) -> Any:
    x, y = as_array(a), as_array(b)
    return _dot(x, y.T) if y.ndim <= 2 or x.ndim == 0 else _tensordot(x, y, (-1, -1))


@translates(np.vdot)
def _vdot(a: Any, b: Any) -> Array:
    return _matmul(np.ravel(as_array(a)), np.ravel(as_array(b)))


@translates(np.outer)
def _outer(a: Any, b: Any) -> Any:
    return np.ravel(as_array(a))[:, None] * np.ravel(as_array(b))


@translates(np.cross)
def _cross(a: Any, b: Any) -> Array:
    dtype = result_type(a, b)
    x, y = np.broadcast_arrays(Array(variable(a, dtype)), Array(variable(b, dtype)))
    return Array(builder().cross(variable(x), variable(y), -1))


@translates(np.linalg.cholesky)
def _cholesky(a: Any, *, upper: Any = False) -> Array:
    return Array(builder().cholesky(variable(a, result_type(a, 1.0)), bool(upper)))


@translates(np.einsum)
def _einsum(subscripts: Any, *operands: Any, optimize: Any = False) -> Array:
    if not isinstance(subscripts, str):
        raise Error("jit supports einsum only with its subscripts in a string")
    arrays = list(map(as_array, operands))
    given, arrow, output = subscripts.replace(" ", "").partition("->")
    counts = collections.Counter(filter(str.isalpha, given))
    unused = "".join(sorted(set(string.ascii_letters) - counts.keys()))
    terms, batch = [], ""
    for term, array in zip(given.split(","), arrays, strict=True):
        letters = unused[: array.ndim - len(term) + 3][::-1] if "..." in term else ""
        terms.append(term.replace("...", letters))
        batch = max(batch, letters, key=len)
    if not arrow:
        output = "..." + "".join(sorted(letter for letter in counts if counts[letter] == 1))
    return _contract(arrays, terms, output.replace("...", batch))


def _contract(arrays: list[Array], terms: list[str], output: str) -> Array:
    """Takes the factors in turn, and sums over each letter as soon as no later one has it."""
    dtype = result_type(*arrays)
    product: Any = None
    letters = ""
    for i, (array, term) in enumerate(zip(arrays, terms, strict=True)):
        if len(set(term)) != array.ndim or len(term) != array.ndim:
            raise Error(f"jit needs one distinct subscript for each axis, got '{term}'")
        factors = [(Array(variable(array, dtype)), term)] + ([(product, letters)] if i else [])
        present = sorted(set(letters + term))
        needed = "".join(terms[i + 1 :]) + output
        kept = [each for each in dict.fromkeys(output + "".join(present)) if each in present]
        letters = "".join(each for each in kept if each in needed)
        order = letters + "".join(each for each in present if each not in needed)
        aligned = [_aligned(factor, own, order) for factor, own in factors]
        summed = tuple(range(len(letters), len(order)))
        product = np.sum(functools.reduce(operator.mul, aligned), summed, dtype)
    if letters != output:
        raise Error(f"einsum: the output '{output}' does not fit the subscripts {terms}")
    return as_array(product)


def _aligned(factor: Array, letters: str, order: str) -> Any:
    axes = [letters.index(each) for each in order if each in letters]
    places = tuple(slice(None) if each in letters else None for each in order)
    return np.transpose(factor, axes)[(*places, ...)]
