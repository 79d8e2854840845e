#!/usr/bin/env python3
"""Each math function on every float32, against float64: its largest error in ulp. Above 4 fails."""

import argparse
import sys
from collections.abc import Callable

import numpy as np
import torch

import tenfuse

BLOCK = 1 << 20
Reference = Callable[[torch.Tensor], torch.Tensor]
SAME_NAME = (
    "exp expm1 log log1p log2 log10 erf sin cos tan asin acos atan sinh cosh tanh asinh acosh "
    "atanh sigmoid rsqrt"
)
REFERENCES: dict[str, Reference] = {name: getattr(torch, name) for name in SAME_NAME.split()}
REFERENCES["cbrt"] = lambda x: x.abs().pow(1 / 3).copysign(x)


def errors(actual: torch.Tensor, exact: torch.Tensor) -> torch.Tensor:
    """In ulp of the exact result. One past the largest float32 stands for infinity."""
    actual, exact = (each.double().clamp(-(2.0**128), 2.0**128) for each in (actual, exact))
    binade = (exact.view(torch.int64) & 0x7FF0000000000000).view(torch.float64)
    ulp = binade.clamp(2.0**-126, 2.0**127) * 2.0**-23
    return (
        ((actual - exact).abs() / ulp)
        .nan_to_num(torch.inf)
        .masked_fill(actual.isnan() & exact.isnan(), 0)
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("functions", nargs="*", default=list(REFERENCES))
    parser.add_argument("--target", default="cpu")
    parser.add_argument("--step", type=int, default=1, help="take only every so many bit patterns")
    arguments = parser.parse_args()
    failed = False
    for name in arguments.functions:
        b = tenfuse.NetBuilder(name)
        executable = tenfuse.compile(
            b.build([getattr(b, name)(b.create_input("float32", [None]))]),
            arguments.target,
            threads=1,
        )
        worst = (0.0, 0.0)
        for first in range(0, 2**32, BLOCK * arguments.step):
            end = min(first + BLOCK * arguments.step, 2**32)
            bits = np.arange(first, end, int(arguments.step)).astype(np.uint32)
            x = torch.from_numpy(bits.view(np.float32))
            error, place = errors(executable(x)[0], REFERENCES[name](x.double())).max(0)
            worst = max(worst, (float(error), float(x[place])))
        print(f"{name:8} {worst[0]:.2f} ulp at {worst[1]!r}", flush=True)
        failed |= worst[0] > 4
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
