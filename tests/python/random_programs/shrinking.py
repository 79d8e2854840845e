"""Makes a failing case smaller, for as long as it still fails."""

import contextlib
import dataclasses
import re

from .case import Case, Line
from .generator import needed_lines
from .rounding import Unfit


def as_input(name, array):
    return Line((name,), f"b.create_input('{array.dtype}', {list(array.shape)})", array)


def smaller(case):
    """Lines and outputs to try, the boldest first."""
    lines, outputs = case.lines, case.outputs
    for line in lines:
        for name in line.names:
            if [name] != outputs:
                yield lines, [name]
    for i in range(len(outputs) if len(outputs) > 1 else 0):
        yield lines, outputs[:i] + outputs[i + 1 :]
    for i, line in reversed(list(enumerate(lines))):
        arrays = [case.expected[name].array for name in line.names]
        plain = list(map(as_input, line.names, arrays))
        if plain[0].text != line.text:
            yield [*lines[:i], *plain, *lines[i + 1 :]], outputs
        for operand in line.operands if len(line.names) == 1 else ():
            other = case.expected[operand].array
            if (other.dtype, other.shape) == (arrays[0].dtype, arrays[0].shape):
                texts = (re.sub(rf"\b{line.names[0]}\b", operand, each.text) for each in lines)
                bypassed = [
                    dataclasses.replace(a, text=b) for a, b in zip(lines, texts, strict=True)
                ]
                if line.names[0] not in outputs:
                    yield bypassed, outputs


def shrink(case, fails):
    while True:
        for lines, outputs in smaller(case):
            # Other values may give a later line other sizes, or put its indices out of range.
            with contextlib.suppress(Unfit, ValueError, IndexError):
                candidate = Case(needed_lines(lines, outputs), outputs)
                if weight(candidate) < weight(case) and fails(candidate):
                    case = candidate
                    break
        else:
            return case


def weight(case):
    operations = sum(line.array is None for line in case.lines)
    unusual = sum(
        line.text != as_input("", line.array).text for line in case.lines if line.array is not None
    )
    return operations, len(case.lines), len(case.outputs), unusual
