"""Programs and tools that the tests of files, commands and packages share."""

import ctypes
import subprocess
import sys
from pathlib import Path

import numpy as np
from helpers import random

import tenfuse

ROOT = Path(__file__).parents[3]
FIXTURES = ROOT / "tests/fixtures"
RUNTIME = Path(tenfuse.__file__).parent / "runtime"


def softmax(factor=0.125):
    b = tenfuse.NetBuilder("normalise")
    return b.build([b.softmax(b.create_input("float32", ["batch", 8], "x") * factor, [-1])])


def of_every_kind():
    """It has packed weights, a call into libm, a check, each routine, control flow and arrays."""
    b = tenfuse.NetBuilder("of every kind")
    x = b.create_input("float64", ["rows", 24], "x")
    picks = b.create_input("int64", ["count"], "picks")
    weights = np.sin(np.arange(24 * 40).reshape(24, 40))
    y = b.gather(b.pow(b.abs(x @ b.constant(weights)), 1.3), picks)
    square = b.transpose(x, [1, 0]) @ x + b.constant(np.eye(24))
    factor = b.cholesky(square)
    _, halves = b.while_loop(
        lambda v, _: b.reduce_max(v) > 1,
        lambda v, kept: [v / 2, b.array_write(v, b.array_length(kept), kept)],
        [y, b.create_array("float64")],
    )
    return b.build(
        [
            b.sort(y, 1),
            *b.kthvalue(y, 3, 1),
            b.nonzero(x > 0),
            b.triangular_solve(factor, square, upper=False),
            b.scatter_add(x, b.gather(x, picks), picks),
            b.array_to_tensor(halves, axis=0)[0],
            halves,
        ]
    )


def inputs_of_every_kind():
    return [random([5, 24], "float64"), np.array([4, 0, 4])]


def python(code, *arguments, before=(), **options):
    """Runs code in a new process, which can import the tests' modules."""
    folders = [str(Path(__file__).parents[i]) for i in (0, 1)]
    start = f"import sys; sys.path += {folders}; import numpy as np, tenfuse\n"
    command = [*before, sys.executable, "-c", start + code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


class CTensor(ctypes.Structure):
    def value(self):
        if self.parts:
            return [part.value() for part in self.parts[: self.part_count]]
        shape = self.shape[: self.rank]
        dtype = np.dtype(self.dtype.decode())
        data = ctypes.string_at(self.data, dtype.itemsize * int(np.prod(shape)))
        return np.frombuffer(data, dtype).reshape(shape)


CTensor._fields_ = [
    ("dtype", ctypes.c_char_p),
    ("rank", ctypes.c_size_t),
    ("shape", ctypes.POINTER(ctypes.c_int64)),
    ("data", ctypes.c_void_p),
    ("part_count", ctypes.c_size_t),
    ("parts", ctypes.POINTER(CTensor)),
]


class Exported:
    """An export, through the C interface. A failure raises RuntimeError."""

    def __init__(self, path, threads=0):
        self.c = c = ctypes.CDLL(RUNTIME / "libtenfuse_runtime.so")
        c.tenfuse_error.restype = c.tenfuse_input_name.restype = ctypes.c_char_p
        c.tenfuse_output_name.restype = ctypes.c_char_p
        c.tenfuse_run.restype = c.tenfuse_input.restype = ctypes.POINTER(CTensor)
        c.tenfuse_load.restype = ctypes.c_void_p
        self.model = ctypes.c_void_p(self._checked(c.tenfuse_load(bytes(path), threads)))

    def __call__(self, *arrays):
        inputs = (CTensor * len(arrays))()
        for each, array in zip(inputs, arrays, strict=True):
            each.dtype, each.rank = array.dtype.name.encode(), array.ndim
            each.shape, each.data = (ctypes.c_int64 * array.ndim)(*array.shape), array.ctypes.data
        results = self._checked(
            self.c.tenfuse_run(self.model, inputs, ctypes.c_size_t(len(arrays)))
        )
        values = [each.value() for each in results[: self.c.tenfuse_output_count(self.model)]]
        self.c.tenfuse_release(results)
        return values

    def _checked(self, result):
        if not result:
            raise RuntimeError(self.c.tenfuse_error().decode())
        return result
