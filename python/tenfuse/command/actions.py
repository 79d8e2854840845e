"""What each command does."""

import shlex
import statistics
import time
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from tenfuse._core import Error, Executable, Program, compile
from tenfuse.command import files
from tenfuse.command.files import Array
from tenfuse.dtypes import numpy_dtype
from tenfuse.progress import ProgressBar

Report = tuple[dict[str, Any], str]  # For programs, and for people.


def _compile(program: Program, arguments: Namespace) -> Executable:
    bar = ProgressBar("compiling")
    return compile(program, arguments.target, arguments.threads, progress=bar)


def _facts(name: str, array: Array) -> dict[str, Any]:
    return {"name": name, "dtype": array.dtype.name, "shape": list(array.shape)}


def _title(name: str, dtype: object, shape: tuple[int | str, ...]) -> str:
    title = f"{name}: {dtype} [{', '.join(map(str, shape))}]"
    return title if title.isprintable() else ascii(title)


def run(arguments: Namespace) -> Report:
    """Runs a model on .npy files."""
    program = files.read_model(arguments.model)
    paths = files.input_paths(program, arguments.inputs)
    if missing := [_title(*each) for each in program.inputs if each[0] not in paths]:
        raise Error("these inputs need a .npy file:\n  " + "\n  ".join(missing))
    inputs = [files.read_array(paths[name], dtype) for name, dtype, _ in program.inputs]
    results = list(files.named_arrays(program, _compile(program, arguments)(*inputs)))
    facts = [_facts(*result) for result in results]
    lines = [_title(name, array.dtype, array.shape) for name, array in results]
    if arguments.output:
        destinations = files.output_paths([name for name, _ in results], arguments.output)
        files.refuse_to_overwrite([arguments.model, *paths.values()], destinations)
    for i, (_, array) in enumerate(results):
        if arguments.output:
            np.save(destinations[i], array)
            facts[i]["path"] = str(destinations[i])
            lines[i] += f" -> {destinations[i]}"
        elif arguments.json:
            # JSON has no NaN or infinity.
            finite = np.isfinite(array)
            facts[i]["values"] = np.where(
                finite, array.astype(object), array.astype(float).astype(str)
            ).tolist()
        else:
            lines[i] += f"\n{np.array2string(array, threshold=100)}"
    return {"outputs": facts}, "\n".join(lines)


def _bench_inputs(program: Program, arguments: Namespace) -> list[Array]:
    paths = files.input_paths(program, arguments.inputs)
    files.refuse_to_overwrite([arguments.model, *paths.values()], [arguments.trace])
    symbols = {size for *_, shape in program.inputs for size in shape if isinstance(size, str)}
    sizes: dict[int | str, int] = dict(arguments.size)
    if unknown := sorted(map(str, sizes.keys() - symbols)):
        known = ", ".join(sorted(symbols)) or "none"
        raise Error(f"there is no size '{unknown[0]}'; the symbolic sizes are {known}")
    arrays = {}
    for name, dtype, shape in program.inputs:
        if name in paths:
            arrays[name] = files.read_array(paths[name], dtype)
            sizes |= zip(shape, arrays[name].shape, strict=False)
    generator = np.random.default_rng(0)
    for name, dtype, shape in program.inputs:
        if name not in paths:
            made = [size if isinstance(size, int) else sizes.get(size, 1) for size in shape]
            # 1 is a divisor, an open mask, and an index into nearly anything.
            values = (
                generator.standard_normal(made, "f") if "float" in dtype else np.ones(made, bool)
            )
            arrays[name] = np.asarray(values, numpy_dtype(dtype))
    return [arrays[name] for name in program.input_names]


def _duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{seconds * scale:.4g} {unit}"


def bench(arguments: Namespace) -> Report:
    """Times a model, on .npy files or on made-up inputs."""
    program = files.read_model(arguments.model)
    inputs = _bench_inputs(program, arguments)
    start = time.perf_counter()
    executable = _compile(program, arguments)
    compile_seconds = time.perf_counter() - start
    executable(*inputs)
    times: list[float] = []
    end = time.perf_counter() + arguments.seconds
    while (start := time.perf_counter()) < end or not times:
        executable(*inputs)
        times.append(time.perf_counter() - start)
    named = list(zip(program.input_names, inputs, strict=True))
    median = statistics.median(times)
    facts = {
        "inputs": [_facts(*each) for each in named],
        "kernel_count": executable.kernel_count,
        "threads": executable.threads,
        "compile_seconds": compile_seconds,
        "calls": len(times),
        "median_seconds": median,
        "least_seconds": min(times),
    }
    lines = [
        *(f"input    {_title(name, array.dtype, array.shape)}" for name, array in named),
        f"compile  {_duration(compile_seconds)}",
        f"kernels  {executable.kernel_count}",
        f"threads  {executable.threads}",
        f"call     {_duration(median)} (median of {len(times)}; least {_duration(min(times))})",
    ]
    if arguments.profile or arguments.trace:
        profile = executable.profile(*inputs)
        if arguments.trace:
            profile.save_trace(arguments.trace)
        if arguments.profile:
            fields = ("number", "operators", "runs", "seconds", "bytes", "flops")
            facts["kernels"] = [{f: getattr(each, f) for f in fields} for each in profile.kernels]
            lines += ["", str(profile)]
    return facts, "\n".join(lines)


def explain(arguments: Namespace) -> Report:
    """Shows a model's kernels, and why they were not fused further."""
    files.refuse_to_overwrite([arguments.model], [arguments.draw])
    program = files.read_model(arguments.model)
    executable = _compile(program, arguments)
    explanation = executable.explain(arguments.verbose)
    if arguments.draw:
        explanation.draw(arguments.draw)
    facts = {
        "inputs": [
            dict(zip(("name", "dtype", "shape"), each, strict=True)) for each in program.inputs
        ],
        "kernel_count": executable.kernel_count,
        "explanation": explanation,
    }
    inputs = "".join(f"input {_title(*each)}\n" for each in program.inputs)
    return facts, inputs + explanation.rstrip()


def export(arguments: Namespace) -> Report:
    """Compiles a model ahead of time, for a C or C++ application."""
    files.refuse_to_overwrite([arguments.model], [arguments.output])
    _compile(files.read_model(arguments.model), arguments).export(arguments.output)
    size = arguments.output.stat().st_size
    runtime = str(Path(__file__).parents[1] / "runtime")
    return {"path": str(arguments.output), "bytes": size, "runtime": runtime}, (
        f"wrote {arguments.output} ({size:,} bytes)\n"
        "To build an application that includes <tenfuse/runtime.h>:\n"
        f"  R={shlex.quote(runtime)}\n"
        '  cc app.c -I"$R" -L"$R" -Wl,-rpath,"$R" -ltenfuse_runtime'
    )
