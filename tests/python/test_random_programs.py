"""Random graphs, biased toward what fuses, against NumPy.

The values are small integers, so every grouping of the arithmetic gives the same bits.
TENFUSE_RANDOM_PROGRAMS sets how many run.
"""

import os
from random import Random

import numpy as np
import pytest
from helpers import assert_kernel_count, assert_matches, instruction_sets

import tenfuse

SIZES = [1, 2, 3, 4, 5, 6, 8, 12, 16, 17, 33, 64, 130, 700]
MAX_ELEMENTS = 200_000
COUNT = int(os.environ.get("TENFUSE_RANDOM_PROGRAMS", "300"))
# 4861 has a loop that a rewrite leaves with no iterations. 348 has a chunk inside another loop.
SEEDS = sorted({*range(COUNT), 348, 4861})


class Generator:
    """Keeps each variable beside the array that it should equal."""

    def __init__(self, seed):
        self.random, self.b = Random(seed), tenfuse.NetBuilder()
        self.data = np.random.default_rng(seed)
        self.dtype = self.random.choice(["float32"] * 3 + ["float64", "int32", "int64", "int8"])
        self.symbolic = self.random.choice([0, 0, 0.5, 1])
        self.inputs, self.values = [], []
        shape = [MAX_ELEMENTS + 1]
        while np.prod(shape) > MAX_ELEMENTS:
            shape = self.random.choices(SIZES + [0] * (seed % 16 == 0), k=self.random.randint(1, 4))
        self.values.append(self.input(shape))

    def input(self, shape, dtype=None, bound=4):
        array = np.asarray(self.data.integers(-bound, bound, shape)).astype(dtype or self.dtype)
        names = [
            self.random.choice([f"n{size}"] * 5 + [None])
            if self.random.random() < self.symbolic
            else size
            for size in shape
        ]
        self.inputs.append(array)
        return self.b.create_input(array.dtype, names), array

    def partner(self, a):
        fitting = [(y, c) for y, c in self.values if self.broadcasts(a.shape, c.shape)]
        if self.random.random() < 0.7:
            return self.random.choice(fitting)
        shape = [self.random.choice([size, size, 1]) for size in a.shape]
        return self.input(shape[self.random.randint(0, len(shape)) :])

    @staticmethod
    def broadcasts(a, b):
        return all(x == y or 1 in (x, y) for x, y in zip(a[::-1], b[::-1], strict=False))

    def axes(self, a):
        return self.random.sample(range(a.ndim), self.random.randint(1, a.ndim))

    def binary(self, x, a):
        y, c = self.partner(a)
        name, function = self.random.choice(
            [("add", np.add), ("subtract", np.subtract), ("max", np.maximum)]
        )
        return getattr(self.b, name)(x, y), function(a, c)

    def costly(self, x, a):
        """Too long to recompute, so its readers must share it."""
        for bound in (9, 7, 5):
            x, a = (
                self.b.clip(abs(x - 1), -bound, bound) * 3,
                np.clip(abs(a - 1), -bound, bound) * 3,
            )
        return x, a

    def reduce(self, x, a):
        axes, keep = self.axes(a), self.random.random() < 0.6
        if a.size and self.random.random() < 0.4:
            return self.b.reduce_min(x, axes, keep), a.min(tuple(axes), keepdims=keep)
        total = np.clip(a, -3, 3).sum(tuple(axes), a.dtype, keepdims=keep)
        return self.b.reduce_sum(self.b.clip(x, -3, 3), axes, keep), total

    def centre(self, x, a):
        axes = self.axes(a)
        total = np.sign(a).sum(tuple(axes), a.dtype, keepdims=True)
        return x - self.b.reduce_sum(self.b.sign(x), axes, True), a - total

    def transpose(self, x, a):
        order = self.random.sample(range(a.ndim), a.ndim)
        return self.b.transpose(x, order), a.transpose(order)

    def reshape(self, x, a):
        axis, shape = self.random.randrange(a.ndim), list(x.shape)
        factor = self.random.choice([f for f in (1, 2, 3, 4, 8) if a.shape[axis] % f == 0])
        sizes = list(a.shape)
        merge = axis > 0 and self.random.random() < 0.5
        for each in (shape, sizes):
            if merge:
                each[axis - 1 : axis + 1] = [each[axis - 1] * each[axis]]
            else:
                each[axis : axis + 1] = [each[axis] // factor, factor]
        return (x, a) if 0 in shape else (self.b.reshape(x, shape), a.reshape(sizes))

    def slice(self, x, a):
        options = [np.s_[:]] * 4 + [np.s_[1:], np.s_[:-1], np.s_[::-1], np.s_[::2], np.s_[1::3]]
        key = tuple(self.random.choices(options, k=a.ndim))
        return x[key], a[key]

    def concat(self, x, a):
        axis, shape = self.random.randrange(a.ndim), list(a.shape)
        shape[axis] = self.random.choice([0, 1, 3, 20])
        alike = [(y, c) for y, c in self.values if c.shape == a.shape]
        parts = [(x, a), self.random.choice([*alike, self.input(shape)])]
        variables, arrays = zip(*self.random.sample(parts, 2), strict=True)
        return self.b.concat(variables, axis), np.concatenate(arrays, axis)

    def gather(self, x, a):
        axis = self.random.randrange(a.ndim)
        if a.shape[axis] == 0:
            return x, a
        index, picks = self.input([self.random.choice([1, 5, 19])], "int32", a.shape[axis])
        return self.b.gather(x, index, axis), np.take(a, picks, axis)

    def triangle(self, x, a):
        return (self.b.tril(x, 1), np.tril(a, 1)) if a.ndim > 1 else (-x, -a)

    def weights(self, shape):
        if self.random.random() < 0.5:
            return self.input(shape)
        array = self.data.integers(-4, 4, shape).astype(self.dtype)
        return self.b.constant(array), array

    def multiply(self, x, a):
        width, turned = self.random.choice(SIZES[:-1]), self.random.random() < 0.4
        batch = list(a.shape[:-2]) if self.random.random() < 0.3 else []
        if max(a.size, 1) * width > 10 * MAX_ELEMENTS:
            return x, a
        y, c = self.weights(batch + ([width, a.shape[-1]] if turned else [a.shape[-1], width]))
        product = self.b.matmul(self.b.clip(x, -3, 3), y, transpose_y=turned)
        return product, np.clip(a, -3, 3) @ (c.mT if turned else c)

    def convolve(self, x, a):
        """Along the first axis of a matrix, as a user would write it."""
        taps, stride = self.random.choice([2, 3, 5]), self.random.choice([1, 1, 2])
        width = self.random.choice(SIZES[:-2])
        if a.ndim != 2 or len(a) < taps or a.size * width > 2 * MAX_ELEMENTS:
            return x, a
        (y, c), b = self.weights([taps, a.shape[1], width]), self.b
        x, a = b.clip(x, -3, 3), np.clip(a, -3, 3)

        def element(i, j):
            return b.sum_over(
                taps, lambda t: b.sum_over(x.shape[1], lambda r: x[i * stride + t, r] * y[t, r, j])
            )

        total = sum(a[t : len(a) - taps + 1 + t : stride] @ c[t] for t in range(taps))
        return b.compute([(x.shape[0] - taps) // stride + 1, width], element), total

    def step(self, with_products=False):
        x, a = self.random.choice(self.values[-3:])
        steps = [self.binary] * 3 + [self.costly]
        if a.ndim and with_products:
            steps += [self.multiply] * 5 + [self.convolve] * 3
        if a.ndim:
            steps += [self.reduce, self.reduce, self.centre, self.transpose, self.reshape]
            steps += [self.slice, self.concat, self.gather, self.triangle]
        x, a = self.random.choice(steps)(x, a)
        if a.size <= MAX_ELEMENTS and a.ndim <= 6:
            self.values.append((x, np.asarray(a)))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("seed", "with_products"),
    [(seed, False) for seed in SEEDS] + [(seed, True) for seed in range(COUNT // 6)],
)
def test_random_program(seed, with_products, target):
    generator = Generator(seed)
    for _ in range(generator.random.randint(1, 9)):
        generator.step(with_products)
    outputs = [generator.values[-1], *generator.random.choices(generator.values, k=seed % 3)]
    program = generator.b.build([variable for variable, _ in outputs])
    if target == "cpu":
        executable = tenfuse.compile(program, generator.random.choice(["cpu", *instruction_sets()]))
    else:
        executable = tenfuse.compile(program, target)
        assert_kernel_count(executable, program)
    for actual, (_, expected) in zip(executable(*generator.inputs), outputs, strict=True):
        assert_matches(actual, expected)
        np.testing.assert_array_equal(actual, expected)
