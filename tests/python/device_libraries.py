"""Stand-ins for the GPU arrays of PyTorch, CuPy and any other library, on the emulator's memory."""

import ctypes
from types import SimpleNamespace

import emulator
import numpy as np

import tenfuse

CUDA = 2  # DLPack's device type.
capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class DLTensor(ctypes.Structure):
    _fields_ = [("data", ctypes.c_void_p), ("type", ctypes.c_int32), ("device", ctypes.c_int32)]


def header_of(capsule):
    return DLTensor.from_address(capsule_pointer(capsule, b"dltensor"))


def memory_of(array, stream=None):
    """What a DeviceArray holds right now. The emulator's device memory is the host's."""
    capsule = array.__dlpack__(stream=stream)
    size = int(np.prod(array.shape)) * np.dtype(array.dtype).itemsize
    raw = (ctypes.c_char * size).from_address(header_of(capsule).data)
    raw.owner = capsule
    return np.frombuffer(raw, array.dtype).reshape(array.shape)


class Array:
    """Its values are copied in by work that is still waiting on its stream."""

    def __init__(self, values, stream, view=lambda memory: memory):
        self.values, self.stream = np.ascontiguousarray(values), stream
        whole = memory_of(tenfuse.to_device(np.zeros_like(self.values)))
        self.memory = view(whole)
        pointers = whole.ctypes.data, self.values.ctypes.data
        emulator.call("cuMemcpyHtoDAsync_v2", *pointers, whole.nbytes, stream)

    def read(self):
        emulator.call("cuStreamSynchronize", self.stream)
        return self.memory.copy()

    def capsule(self):
        capsule = self.memory.__dlpack__()
        header_of(capsule).type = CUDA
        return capsule

    def __dlpack_device__(self):
        return CUDA, 0

    def __dlpack__(self, *, stream):
        assert stream != 0, "DLPack spells the default stream 1"
        event = ctypes.c_void_p()
        emulator.call("cuEventCreate", ctypes.byref(event), 0)
        emulator.call("cuEventRecord", event, self.stream)
        emulator.call("cuStreamWaitEvent", stream, event, 0)
        return self.capsule()


class CupyArray(Array):
    pass


class TorchTensor(Array):
    is_cuda, requires_grad = True, False

    def is_neg(self):
        return False

    def get_device(self):
        return 0

    def new_empty(self, shape, dtype):
        return TorchTensor(np.zeros(shape, dtype), self.stream)


def cupy(stream):
    current = SimpleNamespace(ptr=stream)
    return SimpleNamespace(
        ndarray=CupyArray, cuda=SimpleNamespace(get_current_stream=lambda device: current)
    )


def torch(stream):
    native = SimpleNamespace(
        _to_dlpack=Array.capsule, _cuda_getCurrentRawStream=lambda device: stream
    )
    return SimpleNamespace(Tensor=TorchTensor, _C=native, float32=np.float32)
