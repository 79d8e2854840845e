"""The engines on a GPU, in place of engines.py's. The arrays are PyTorch's, on the device."""

import functools
import os
import statistics
from collections.abc import Callable
from typing import Any

import engines
import numpy as np
import spellings
from engines import Call
from workloads import Input, Value, Workload

DEVICE = "cuda"
BATCHES, BATCH_SECONDS = 3, 0.01
SAMPLES = 1 << 16
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # the engines' processes share the device
os.environ["NVIDIA_TF32_OVERRIDE"] = "0"  # every engine computes in float32
os.environ["JAX_DEFAULT_MATMUL_PRECISION"] = "highest"


def make_arrays(workload: Workload, size: str, seed: int) -> list[Value]:
    import torch

    torch.cuda.empty_cache()
    torch.manual_seed(seed)
    sizes = workload.sizes["gpu" if size == "large" else size]

    def make(spec: Input) -> Value:
        values = torch.empty([sizes.get(str(dim), dim) for dim in spec.shape], device=DEVICE)
        values = values.uniform_(*spec.between) if spec.between else values.normal_()
        return (values < 0.5 if spec.dtype == "bool" else values).to(getattr(torch, spec.dtype))

    return [make(spec) for spec in workload.inputs]


def comparable(output: Value) -> np.ndarray:
    """Evenly spaced elements, since all of them would take longer to compare than to time."""
    import torch

    flat = torch.from_dlpack(output).flatten()
    return engines.comparable(flat[:: flat.numel() // SAMPLES | 1].cpu())


def median_seconds(call: Call) -> float:
    """Between CUDA events around a batch, so the slower of the host and the device counts."""
    import torch

    def batch(count: int) -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        for _ in range(count):
            outputs = call()
        for output in outputs:
            if hasattr(output, "block_until_ready"):  # XLA has a stream of its own
                output.block_until_ready()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1e3 / count

    count = max(int(BATCH_SECONDS / batch(2)), 2)
    return statistics.median(batch(count) for _ in range(BATCHES))


def xla(workload: Workload, arrays: list[Value]) -> Call:
    import jax

    jax.config.update("jax_enable_x64", any(each.dtype == "float64" for each in workload.inputs))
    graph, arguments = engines.bind(workload, arrays, jax.numpy.from_dlpack)
    builder = spellings.jax_builder()
    return functools.partial(jax.jit(lambda *values: graph(builder, *values)), *arguments)


def tenfuse(workload: Workload, arrays: list[Value], symbolic: bool = False) -> Call:
    import tenfuse

    pairs = zip(arrays, workload.inputs, strict=True)
    values = [array.cpu().numpy() if spec.weight else array for array, spec in pairs]
    program, arguments = engines.tenfuse_program(workload, values, symbolic)
    return functools.partial(tenfuse.compile(program, "cuda"), *arguments)


PEERS: dict[str, Callable[[Workload, Any], Call]] = {
    "eager": engines.eager,
    "inductor": engines.compiled_torch,
    "xla": xla,
}
ENGINES: dict[str, Callable[[Workload, Any], Call]] = {
    **PEERS,
    "copy": engines.copy,
    "tenfuse": tenfuse,
    "symbolic": functools.partial(tenfuse, symbolic=True),
    "reference": engines.reference,
}
