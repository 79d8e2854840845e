#!/usr/bin/env python3
"""kthvalue on one long row: the median of 100 million values beside PyTorch's, or with --huge,
k = 4,200,000,000 among 4,294,967,295 values, which takes 17.2 GB."""

import argparse
import resource
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from engines import THREADS, load_torch

import tenfuse

BLOCK = 1 << 24


def compiled(k: int) -> tenfuse.Executable:
    b = tenfuse.NetBuilder("kthvalue")
    return tenfuse.compile(
        b.build(b.kthvalue(b.create_input("float32", ["n"]), k)), threads=THREADS
    )


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def verify(x: np.ndarray, k: int, value: Any, index: Any) -> None:
    blocks = [x[i : i + BLOCK] for i in range(0, x.size, BLOCK)]
    below, equal = (
        sum(int(test(block, value).sum()) for block in blocks) for test in (np.less, np.equal)
    )
    assert below < k <= below + equal, "the value has another rank"
    assert x[index] == value
    assert not any((x[i : min(i + BLOCK, index)] == value).any() for i in range(0, index, BLOCK))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--huge", action="store_true")
    huge = parser.parse_args().huge
    size, k = (2**32 - 1, 4_200_000_000) if huge else (10**8, 10**8 // 2)
    executable, x = compiled(k), np.empty(size, np.float32)
    np.random.default_rng(0).random(dtype=np.float32, out=x)
    before = peak_bytes()
    seconds, (value, index) = min(
        (timed(lambda: executable(x)) for _ in range(3)), key=lambda run: run[0]
    )
    print(
        f"tenfuse {seconds * 1e3:.1f} ms, {(peak_bytes() - before) / 1e6:.0f} MB beyond the input"
    )
    verify(x, k, value, int(index))
    print(f"value {value} at index {index}, verified by counting")
    if not huge:
        import torch

        load_torch()
        theirs = min(timed(lambda: torch.from_numpy(x).kthvalue(k))[0] for _ in range(3))
        print(
            f"torch.kthvalue {theirs * 1e3:.1f} ms, which is {theirs / seconds:.0f} times as long"
        )


if __name__ == "__main__":
    main()
