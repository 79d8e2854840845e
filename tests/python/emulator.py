"""The stand-in for NVIDIA's libraries, which tests use unless TENFUSE_TEST_DEVICE is set."""

import contextlib
import ctypes
import os
from pathlib import Path

ON_DEVICE = bool(os.environ.get("TENFUSE_TEST_DEVICE"))
LIBRARY = Path(__file__).parents[2] / "build/tests/emulator/libcuda_emulator.so"
COUNTERS = [
    "has_no_device",
    "kernel_launches",
    "library_products",
    "graph_launches",
    "graphs_made",
    "copies",
    "waits",
    "allocations",
    "measure",
    "global_requests",
    "bytes_used",
    "bytes_moved",
    "shared_requests",
    "bank_conflicts",
]


class Controls(ctypes.Structure):
    """As in tests/emulator/controls.h."""

    _fields_ = [("edit_from", ctypes.c_char_p), ("edit_to", ctypes.c_char_p)]
    _fields_ += [(name, ctypes.c_int64) for name in COUNTERS]


if not ON_DEVICE:
    for variable in ("TENFUSE_CUDA_DRIVER", "TENFUSE_NVRTC", "TENFUSE_CUBLASLT"):
        os.environ[variable] = str(LIBRARY)
    driver = ctypes.CDLL(str(LIBRARY))
    controls = Controls.in_dll(driver, "controls")


@contextlib.contextmanager
def setting(**values):
    for name, value in values.items():
        setattr(controls, name, value)
    try:
        yield
    finally:
        for name, value in values.items():
            setattr(controls, name, None if isinstance(value, bytes) else 0)


@contextlib.contextmanager
def counting():
    """Gives a dict, which afterwards holds how much each counter grew."""
    before, growth = {name: getattr(controls, name) for name in COUNTERS}, {}
    yield growth
    growth.update({name: getattr(controls, name) - before[name] for name in COUNTERS})


def call(function, *arguments, device=0):
    """A driver function, as another library would call it. Integers go as handles."""
    context = ctypes.c_void_p()
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device)
    driver.cuCtxPushCurrent_v2(context)
    arguments = [ctypes.c_void_p(a) if isinstance(a, int) else a for a in arguments]
    result = getattr(driver, function)(*arguments)
    driver.cuCtxPopCurrent_v2(ctypes.byref(context))
    assert result == 0, function


def new_stream():
    stream = ctypes.c_void_p()
    call("cuStreamCreate", ctypes.byref(stream), 0)
    return stream.value
