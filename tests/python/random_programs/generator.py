"""Grows a program by random steps, of which most continue from a recent value, and so fuse."""

import contextlib
import math
from random import Random

import ml_dtypes
import numpy as np
from helpers import DTYPES, FLOATS

from .case import MAX_ELEMENTS, Case, Line
from .rounding import Unfit, narrow, require
from .steps import STEPS

SIZES = [1, 1, 2, 3, 3, 4, 5, 6, 7, 8, 9, 12, 15, 16, 17, 24, 31, 33, 64, 65, 130, 700]
LONG_SIZES = [257, 1024, 4099, 40_000, 150_001]


class Generator:
    def __init__(self, seed):
        self.random, self.data = Random(seed), np.random.default_rng(seed)
        self.case, self.count = Case(), 0
        self.symbolic = self.pick(0, 0, 0.5, 1)
        self.specials = self.pick(0, 0, 0, 0.02, 0.3)
        self.is_whole = self.chance(0.5)
        self.has_empties = self.chance(0.06)
        self.most_elements = self.pick(*[300] * 6, *[3000] * 12, 20_000, MAX_ELEMENTS)
        self.results = [
            self.input(self.shape(self.pick(0, *[1, 2, 2, 3, 3, 4] * 3, 5)), self.dtype())
        ]

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, probability=0.5):
        return self.random.random() < probability

    def dtype(self):
        return self.pick(*DTYPES, *FLOATS, *["float32"] * 10)

    def size(self):
        return 0 if self.has_empties and self.chance(0.3) else self.pick(*SIZES)

    def shape(self, rank):
        while True:
            shape = [self.size() for _ in range(rank)]
            if rank and self.most_elements > 3000 and self.chance():
                shape[self.random.randrange(rank)] = self.pick(*LONG_SIZES)
            if math.prod(max(size, 1) for size in shape) <= self.most_elements:
                return shape

    def elements(self, shape, dtype):
        if dtype == "bool":
            return self.data.random(shape) < self.pick(0.5, 0.5, 0.03, 0.97)
        if dtype in FLOATS:
            info = ml_dtypes.finfo(dtype)
            plain = (
                self.data.integers(-4, 5, shape) if self.is_whole else self.data.normal(size=shape)
            )
            plain, special = narrow(plain, dtype), [0.0, -0.0, np.inf, -np.inf, np.nan, 0.5, 1, -1]
            if self.chance(0.3):
                special += map(float, [info.max, info.min, info.tiny, info.smallest_subnormal])
                special += [2.0**31, -(2.0**63), 88.5, -100, 1e-20]
        else:
            info = np.iinfo(dtype)
            low, high = (max(info.min, -4), 9) if self.is_whole else (info.min, info.max)
            plain = self.data.integers(low, high, shape, dtype)
            special = [0, 1, info.min, info.max, info.max // 2 + 1, max(info.min, -1)]
        special = self.data.choice(np.array(self.random.sample(special, 3), object), shape)
        return np.where(self.data.random(shape) < self.specials, np.array(special, dtype), plain)

    def input(self, shape, dtype, array=None):
        require(math.prod(shape) <= MAX_ELEMENTS)
        array = np.asarray(self.elements(shape, str(dtype)) if array is None else array).astype(
            dtype
        )
        sizes = [
            self.pick(*[f"n{size}"] * 5, None) if self.chance(self.symbolic) else int(size)
            for size in shape
        ]
        is_constant = self.count > 0 and self.chance(0.25)
        text = "b.constant(array)" if is_constant else f"b.create_input('{dtype}', {sizes})"
        return self.add(text, array=array)[0]

    def indices(self, shape, bound, dtype=None):
        require(bound > 0)
        dtype = dtype or self.pick("int64", "int32", "int32", "int8", "uint8", "uint64")
        info = np.iinfo(dtype)
        picks = self.data.integers(max(-bound, info.min), min(bound, info.max), shape)
        return self.input(shape, dtype, picks)

    def like(self, shape, dtype, broadcasts=False):
        """An earlier value if one fits, or else a new input."""

        def fits(a):
            pairs = zip(a.shape[::-1], shape[::-1], strict=False)
            if broadcasts and a.ndim <= len(shape):
                return all(m in (1, n) for m, n in pairs)
            return a.shape == tuple(shape)

        fitting = [v for v in self.results if self[v].dtype == dtype and fits(self[v])]
        if fitting and self.chance(0.65):
            return self.pick(*fitting)
        if broadcasts:
            shape = [self.pick(size, size, 1) for size in shape]
            shape = shape[self.pick(0, self.random.randint(0, len(shape))) :]
        return self.input(shape, dtype)

    def add(self, text, count=1, array=None):
        names = tuple(f"v{self.count + i}" for i in range(count))
        self.case.add(Line(names, text, array))
        self.count += count
        return names

    def __call__(self, name, *arguments, count=1, **keywords):
        """Applies an operator, and gives one of its results. Arguments go as they print."""
        words = [*map(str, arguments), *(f"{key}={value}" for key, value in keywords.items())]
        names = self.add(f"b.{name}({', '.join(words)})", count)
        self.results += self.random.sample(names, count)
        return self.results[-1]

    def __getitem__(self, name):
        return self.case.expected[name].array

    def step(self):
        x = self.pick(*self.results[-3:], self.results[-1])
        (step,) = self.random.choices(list(STEPS), STEPS.values())
        with contextlib.suppress(Unfit):
            step(self, x, self[x])


def needed_lines(lines, outputs):
    needed, kept = set(outputs), []
    for line in reversed(lines):
        if needed & set(line.names):
            needed |= set(line.operands)
            kept.append(line)
    return kept[::-1]


def generate(seed):
    g = Generator(seed)
    length = g.random.randint(2, g.pick(6, 12, 12, 24))
    while len(g.results) < length:
        g.step()
    case, read = g.case, {name for line in g.case.lines for name in line.operands}
    ends = [name for name in g.results if name not in read]
    case.outputs = ends[-g.pick(1, 2, 4) :] + g.random.choices(g.results, k=g.pick(0, 0, 1, 2))
    case.lines = needed_lines(case.lines, case.outputs)
    return case
