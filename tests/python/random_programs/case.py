"""A program as lines of Python, which run on a NetBuilder and on its likeness in NumPy."""

import dataclasses
import re

import numpy as np
from helpers import TOLERANCE

import tenfuse

from .networks import Networks
from .rounding import is_float, require, wide

MAX_ELEMENTS = 200_000


@dataclasses.dataclass(frozen=True, eq=False)
class Line:
    names: tuple[str, ...]
    text: str
    array: np.ndarray | None = None  # Of an input or a constant, where the text calls it `array`.

    @property
    def operands(self):
        return re.findall(r"\bv\d+\b", self.text)

    def evaluate(self, b, at, values):
        results = eval(self.text, {"b": b, "at": at, "array": self.array, **values})
        return results if isinstance(results, list) else [results]

    def __str__(self):
        text = f"{', '.join(self.names)} = {self.text}"
        if self.array is None:
            return text
        elements = np.array2string(self.array, separator=", ", threshold=24).replace("\n", "")
        return f"{text}  # {self.array.dtype}{list(self.array.shape)}: {elements}"


@dataclasses.dataclass
class Expected:
    rounded: list[np.ndarray]  # As NumPy gives it, and then pushed in each way.
    exact: bool

    @property
    def array(self):
        return self.rounded[0]


def is_close(actual, expected, share=1):
    """By element, within that share of the tolerance."""
    a, e = wide(actual), wide(expected)
    finite = e[np.isfinite(e)]
    rms = np.hypot.reduce(finite / np.sqrt(finite.size)) if finite.size else 0
    tolerance = share * TOLERANCE[expected.dtype.name]
    near = np.isfinite(e) & (np.abs(a - e) <= tolerance * np.abs(e) + tolerance * rms)
    return (a == e) | near | (np.isnan(a) & np.isnan(e))


def wrapped_element(x, *indices):
    """NumPy reads both branches of a select."""
    return x[tuple(i % size for i, size in zip(indices, x.shape, strict=True))]


class Case:
    """Adding a line raises Unfit unless its results are settled by its inputs."""

    def __init__(self, lines=(), outputs=()):
        self.lines, self.outputs, self.expected = [], list(outputs), {}
        self.references = [Networks(push) for push in (0, 1, -1, None)]
        for line in lines:
            self.add(line)

    def add(self, line):
        if line.array is not None:
            results = [Expected([line.array] * len(self.references), True)]
        else:
            results = self.evaluate(line)
        self.lines.append(line)
        self.expected.update(zip(line.names, results, strict=True))

    def evaluate(self, line):
        operands = {name: self.expected[name] for name in line.operands}
        first = self.references[0]
        first.was_inexact = first.was_discontinuous = False
        exact, runs = all(each.exact for each in operands.values()), []
        for i, reference in enumerate(self.references):
            values = {name: each.rounded[i] for name, each in operands.items()}
            runs.append(list(map(np.asarray, line.evaluate(reference, wrapped_element, values))))
            require(exact or not first.was_discontinuous)
            require(all(x.size <= MAX_ELEMENTS and x.ndim <= 6 for x in runs[-1]))
        results = []
        for x, *pushed in zip(*runs, strict=True):
            settled = not is_float(x) or (exact and not first.was_inexact)
            # One step of a 16-bit float is most of its tolerance.
            share = 0 if settled else 0.75 if x.itemsize == 2 else 0.25
            for other in pushed:
                require(is_close(other, x, share) if is_float(x) else np.array_equal(other, x))
            results.append(Expected([x, *pushed], settled))
        return results

    @property
    def inputs(self):
        return [line.array for line in self.lines if line.text.startswith("b.create_input")]

    def build(self, outputs):
        b, values = tenfuse.NetBuilder(), {}
        for line in self.lines:
            results = line.evaluate(b, lambda x, *indices: x[indices], values)
            values.update(zip(line.names, results, strict=True))
        return b.build([values[name] for name in outputs])

    def __str__(self):
        return "\n".join([*map(str, self.lines), f"b.build([{', '.join(self.outputs)}])"])
