"""Writes tests/fixtures/programs-N.zip, for a new format version N or for new operators.

It watches the operators' tests, and adds the first small program that shows an operator with a new
set of attributes. Those that are there stay as they are.
"""

import io
import re
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import tenfuse
from tenfuse.dtypes import numpy_dtype

TESTS = Path(__file__).parents[1]
WATCHED = """attention compute control_flow convolution edge_cases indexing layout
    linear_algebra neural_networks ordering pointwise products random_numbers reductions scans"""
MOST_BYTES = 24_000


def leaves(value):
    if isinstance(value, list | tuple):
        return [leaf for part in value for leaf in leaves(part)]
    array = np.asarray(np.nan if value is None else value)
    return [array.astype(np.float32) if array.dtype.name == "bfloat16" else array]


def uses(program):
    calls = re.findall(r"= (\w+)\((.*)\)$", str(program), re.MULTILINE)
    return {(name, *re.findall(r"(\w+)=", arguments)) for name, arguments in calls}


def cases(path):
    """Each program's name, the program, its inputs, and the leaves of its results."""
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            arrays = np.load(io.BytesIO(archive.read(name)))
            program = tenfuse.Program.__new__(tenfuse.Program)
            program.__setstate__(arrays["saved"].tobytes())
            values = [arrays[f"arr_{i}"] for i in range(len(arrays) - 1)]
            inputs = [
                v.astype(numpy_dtype(each[1]))
                for v, each in zip(values, program.inputs, strict=False)
            ]
            yield name, program, inputs, values[len(inputs) :]


def main(version):
    path = TESTS.parent / f"fixtures/programs-{version}.zip"
    known = {use for case in cases(path) for use in uses(case[1])} if path.exists() else set()
    interpret = tenfuse.interpret

    def record(program, *inputs, **named):
        results = interpret(program, *inputs, **named)
        if new := uses(program) - known:
            tenfuse.seed(1)
            arrays = leaves([inputs, interpret(program, *inputs, **named)])
            case = io.BytesIO()
            np.savez(case, *arrays, saved=np.frombuffer(program.__getstate__(), np.uint8))
            if not named and len(case.getvalue()) <= MOST_BYTES:
                known.update(new)
                name = f"{len(archive.namelist()):03}-{min(new)[0]}.npz"
                archive.writestr(name, case.getvalue())
        return results

    sys.path.append(str(TESTS))
    import helpers

    tenfuse.interpret, helpers.targets = record, list
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        pytest.main(["-q", "-k", "not cuda", *(f"{TESTS}/test_{n}.py" for n in WATCHED.split())])


if __name__ == "__main__":
    main(int(sys.argv[1]))
