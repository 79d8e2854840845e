import itertools

import numpy as np
import pytest
from helpers import check, random


def definite(shape, dtype):
    a = random(shape, "float64")
    return (a @ a.swapaxes(-1, -2) / max(shape[-1], 1) + np.eye(shape[-1])).astype(dtype)


@pytest.mark.parametrize("dtype", ["int16", "float32"])
def test_cross(dtype):
    x, y = random((19, 3, 3), dtype), random((19, 3, 3), dtype, 1)
    check(lambda b, x, y: b.cross(x, y), x, y, expect=np.cross(x, y, axis=1), modes=["static"])
    check(lambda b, x, y: b.cross(x, y, -1), x, y, expect=np.cross(x, y))


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((3, 5, 5), "float16"),
        ((2, 83, 83), "float32"),
        ((37, 37), "float64"),
        ((2, 0, 0), "float32"),
    ],
)
def test_cholesky_reads_the_lower_triangle(shape, dtype):
    x = definite(shape, dtype)
    lower = np.linalg.cholesky(x.astype("d")).astype(dtype)
    check(
        lambda b, x: [b.cholesky(x), b.cholesky(x, True)],
        np.tril(x),
        expect=[lower, lower.swapaxes(-1, -2)],
        modes=["symbolic"],
    )


@pytest.mark.parametrize(
    ("order", "columns", "dtype"), [(6, 5, "float64"), (41, 1, "float32"), (22, 85, "float32")]
)
@pytest.mark.parametrize("left", [True, False])
def test_triangular_solve(order, columns, dtype, left):
    a = (random((2, 1, order, order)) / order + np.eye(order) * 2).astype(dtype)
    sides = random((3, order, columns) if left else (3, columns, order), dtype)
    options = list(itertools.product([False, True], repeat=3))[:: 1 if order == 6 else 5]

    def solved(upper, transpose, unit):
        matrix = (np.triu if upper else np.tril)(a.astype("d"))
        matrix = np.where(np.eye(order) * unit, 1, matrix)
        inverse = np.linalg.inv(matrix.swapaxes(-1, -2) if transpose else matrix)
        return (inverse @ sides if left else sides @ inverse).astype(dtype)

    check(
        lambda b, a, sides: [b.triangular_solve(a, sides, left, *each) for each in options],
        a,
        sides,
        expect=[solved(*each) for each in options],
        modes=["symbolic"],
    )
