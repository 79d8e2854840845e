#!/usr/bin/env python3
"""Times NumPy functions under tenfuse.jit, jax.jit and Numba, and what jit adds to a call.

Each engine has a process of its own, stopped while another is timed. Rounds alternate between
engines; a figure is the best round's median. A result that differs from NumPy's gets no time.
"""

import argparse
import functools
import importlib
import itertools
import math
import os
import sys
import timeit
import types
from collections.abc import Callable, Sequence
from typing import Any

import engines
import numpy as np
import run
from workloads import WORKLOADS, Workload, data, rows

import tenfuse

Array = Any
prange = range  # Numba's, in the copies that it compiles.


def normal_cdf(d: Array) -> Array:
    k = 1.0 / (1.0 + 0.2316419 * np.abs(d))
    series = k * (
        0.31938153 + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429)))
    )
    tail = 0.3989422804014327 * np.exp(-0.5 * d * d) * series
    return np.where(d > 0, 1.0 - tail, tail)


def black_scholes(spot: Array, strike: Array, years: Array, rate: float, sigma: float) -> Array:
    spread = sigma * np.sqrt(years)
    d1 = (np.log(spot / strike) + (rate + 0.5 * sigma * sigma) * years) / spread
    discounted = strike * np.exp(-rate * years)
    call = spot * normal_cdf(d1) - discounted * normal_cdf(d1 - spread)
    return call, call - spot + discounted


def stencil(u: Array, alpha: float) -> Array:
    out = u.copy()
    out[1:-1, 1:-1] += alpha * (
        u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]
    )
    return out


def assign(points: Array, centres: Array) -> Array:
    distances = ((points[:, None, :] - centres[None, :, :]) ** 2).sum(axis=2)
    return distances.argmin(axis=1)


def stencil_for_jax(u: Array, alpha: float) -> Array:
    return u.at[1:-1, 1:-1].add(
        alpha * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1])
    )


# Numba is at its best on loops, so it is also timed on these rewrites.
def normal_cdf_of_one(d: float) -> float:
    k = 1.0 / (1.0 + 0.2316419 * abs(d))
    series = k * (
        0.31938153 + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429)))
    )
    tail = 0.3989422804014327 * math.exp(-0.5 * d * d) * series
    return 1.0 - tail if d > 0 else tail


def black_scholes_loop(
    spot: Array, strike: Array, years: Array, rate: float, sigma: float
) -> Array:
    call, put = np.empty_like(spot), np.empty_like(spot)
    for i in prange(len(spot)):
        spread = sigma * math.sqrt(years[i])
        d1 = (math.log(spot[i] / strike[i]) + (rate + 0.5 * sigma * sigma) * years[i]) / spread
        discounted = strike[i] * math.exp(-rate * years[i])
        call[i] = spot[i] * normal_cdf_of_one(d1) - discounted * normal_cdf_of_one(d1 - spread)
        put[i] = call[i] - spot[i] + discounted
    return call, put


def stencil_loop(u: Array, alpha: float) -> Array:
    out = np.empty_like(u)
    rate, four = u.dtype.type(alpha), u.dtype.type(4)
    out[0], out[-1] = u[0], u[-1]
    for i in prange(1, u.shape[0] - 1):
        out[i, 0], out[i, -1] = u[i, 0], u[i, -1]
        for j in range(u.shape[1] - 2):
            around = u[i - 1, j + 1] + u[i + 1, j + 1] + u[i, j] + u[i, j + 2]
            out[i, j + 1] = u[i, j + 1] + rate * (around - four * u[i, j + 1])
    return out


def assign_loop(points: Array, centres: Array) -> Array:
    nearest = np.empty(len(points), np.int64)
    for i in prange(len(points)):
        best, least = 0, np.inf
        for j in range(len(centres)):
            distance = points.dtype.type(0)
            for k in range(points.shape[1]):
                distance += (points[i, k] - centres[j, k]) ** 2
            if distance < least:
                best, least = j, distance
        nearest[i] = best
    return nearest


LOOPS = {black_scholes: black_scholes_loop, stencil: stencil_loop, assign: assign_loop}
SCALARS = {black_scholes: (0.02, 0.3), stencil: (0.1,), assign: ()}


def cases(dtype: str) -> dict[str, Workload]:
    def case(function: Any, sizes: Any, *inputs: Any) -> Workload:
        specs = tuple(data(*shape, dtype=dtype, between=between) for shape, between in inputs)
        return Workload("jit", function, specs, sizes)

    options = [(["n"], between) for between in ((5, 30), (1, 100), (0.25, 10))]
    wide = -99, 99
    return {
        f"black_scholes {dtype}": case(black_scholes, rows(1000, 1_000_000), *options),
        f"stencil {dtype}": case(stencil, rows(64, 2048), (["n", "n"], None)),
        f"kmeans_8x3 {dtype}": case(assign, rows(1000, 200_000), (["n", 3], wide), ([8, 3], wide)),
        f"kmeans_32x32 {dtype}": case(
            assign, rows(200, 20_000), (["n", 32], wide), ([32, 32], wide)
        ),
    }


CASES = cases("float32") | cases("float64")
WORKLOADS.update(CASES)


def make_arrays(workload: Workload, size: str, seed: int) -> list[Any]:
    arrays = engines.make_arrays(workload, size, seed)
    if workload.graph is assign:  # Whole numbers have exact distances, so near ties cannot differ.
        arrays = [np.rint(each, out=each) for each in arrays]
    return [*arrays, *SCALARS[workload.graph]]


def calling(function: Any, arguments: Sequence[Any]) -> engines.Call:
    if isinstance(function(*arguments), tuple):
        return lambda: function(*arguments)
    return lambda: [function(*arguments)]


def rebound(function: Any, decorate: Callable[..., Any], **names: Any) -> Any:
    """The function and its helpers, decorated, and with some globals replaced."""
    scope = globals() | names
    for each in (normal_cdf, normal_cdf_of_one, function):
        scope[each.__name__] = decorate(types.FunctionType(each.__code__, scope))
    return scope[function.__name__]


def with_jax(function: Any, arguments: list[Any]) -> engines.Call:
    import jax

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_cpu_enable_async_dispatch", False)  # its lowest latency
    function = stencil_for_jax if function is stencil else function
    compiled = jax.jit(rebound(function, lambda each: each, np=jax.numpy))
    call = calling(compiled, [jax.device_put(each) for each in arguments])
    return lambda: [each.block_until_ready() for each in call()]


@functools.cache
def under_numba(function: Any, *, parallel: bool) -> Any:
    numba = importlib.import_module("numba")
    numba.set_num_threads(engines.THREADS)
    decorate = numba.njit(parallel=parallel, fastmath=True, error_model="numpy")
    return rebound(function, decorate, prange=numba.prange)


def with_spec(function: Any, arguments: list[Any]) -> engines.Call:
    """Each size but an array's first is declared, and that of the centres."""
    spec = [[None, *each.shape[1:]] for each in arguments if isinstance(each, np.ndarray)]
    if function is assign:
        spec[1] = list(arguments[1].shape)
    return calling(tenfuse.jit(function, spec, threads=engines.THREADS), arguments)


def in_float64(arguments: list[Any]) -> list[Any]:
    return [each.astype(float) if isinstance(each, np.ndarray) else each for each in arguments]


ENGINES: dict[str, Callable[[Workload, list[Any]], engines.Call]] = {
    "reference": lambda w, given: calling(w.graph, in_float64(given)),
    "numpy": lambda w, given: calling(w.graph, given),
    "jax": lambda w, given: with_jax(w.graph, given),
    "numba": lambda w, given: calling(under_numba(w.graph, parallel=False), given),
    "numba_par": lambda w, given: calling(under_numba(w.graph, parallel=True), given),
    "loop": lambda w, given: calling(under_numba(LOOPS[w.graph], parallel=False), given),
    "loop_par": lambda w, given: calling(under_numba(LOOPS[w.graph], parallel=True), given),
    "symbolic": lambda w, given: calling(tenfuse.jit(w.graph, threads=engines.THREADS), given),
    "tenfuse": lambda w, given: with_spec(w.graph, given),
}
TITLES = {"symbolic": "jit", "tenfuse": "jit+spec"}
comparable, median_seconds = engines.comparable, engines.median_seconds


def print_overheads() -> None:
    x, gain = np.ones(8, np.float32), np.ones(8, np.float32)
    grid = np.ones((4, 4), np.float32)
    print(f"{'microseconds a call':28}{'executable':>12}{'jit':>12}{'added':>12}")
    # The function, its arguments, and the inputs that its executable takes.
    calls: dict[str, tuple[Any, Sequence[Any], Sequence[Any]]] = {
        "one array": (lambda x: x + 1, [x], [x]),
        "scalar result": (lambda x: np.sum(x), [x], [x]),
        "captured array": (lambda x: x * gain, [x], [x, gain]),
        "eight arrays": (lambda *xs: sum(xs), [x] * 8, [x] * 8),
        "stencil": (stencil, [grid, 0.1], [grid, 0.1]),
        "black_scholes": (black_scholes, [x, x, x, 0.02, 0.3], [x, x, x, 0.3, 0.065, -0.02]),
    }
    for name, (function, arguments, inputs) in calls.items():
        jitted = tenfuse.jit(function)
        jitted(*arguments)
        timers = [
            timeit.Timer("call(*given)", globals={"call": call, "given": tuple(given)})
            for call, given in ((jitted.executable, inputs), (jitted, arguments))
        ]
        rounds = [[timer.timeit(5000) / 5000 * 1e6 for timer in timers] for _ in range(20)]
        bare, whole = np.min(rounds, axis=0)
        print(f"{name:28}{bare:12.2f}{whole:12.2f}{whole - bare:12.2f}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("select", nargs="*", default=[""], help="parts of names, or 'overhead'")
    parser.add_argument("--engines", default=",".join(list(ENGINES)[1:]))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    os.environ["TENFUSE_CACHE"] = "off"
    columns, failed = arguments.engines.split(","), False
    if names := [name for name in CASES if any(part in name for part in arguments.select)]:
        workers = {engine: run.Worker(engine, ["jit"]) for engine in [*columns, "reference"]}
        print(f"{'microseconds':28}", *[f"{TITLES.get(each, each):>12}" for each in columns])
        try:
            for name, size in itertools.product(names, ("small", "large")):
                row = run.measure(workers, name, size, arguments.seed)
                run.print_row(row | {"best_peer": None}, columns)
                for engine in row["failed"].keys() - engines.OURS:
                    print(f"  {engine}: {row['failed'][engine]}")
                failed |= any(engine in engines.OURS for engine in row["failed"])
        finally:
            for worker in workers.values():
                worker.process.kill()
    if any(part in "overhead" for part in arguments.select):
        print_overheads()
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
