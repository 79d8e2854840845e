#!/usr/bin/env python3
"""Times MiniLM from its ONNX file to its first result, with an empty cache and then a warm one."""

import os
import statistics
import subprocess
import sys
import tempfile

from huggingface_hub import hf_hub_download

START = """
import sys, time
begun = time.perf_counter()
import numpy, tenfuse
imported = time.perf_counter()
program = tenfuse.from_onnx(sys.argv[1])
read = time.perf_counter()
executable = tenfuse.compile(program)
compiled = time.perf_counter()
executable(*numpy.ones((3, 1, 16), "int64"))
end = time.perf_counter()
print(compiled - read, end - imported, end - begun)
"""


def start(path: str, cache: str) -> list[float]:
    environment = os.environ | {"TENFUSE_CACHE": cache}
    printed = subprocess.check_output([sys.executable, "-c", START, path], env=environment)
    return [float(word) * 1e3 for word in printed.split()]


def main() -> None:
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    rounds = []
    for _ in range(5):
        with tempfile.TemporaryDirectory() as cache:
            rounds.append([start(path, cache), start(path, cache)])
    for i, title in enumerate(("compile", "file to first result", "with the imports")):
        cold, warm = (statistics.median(each[k][i] for each in rounds) for k in (0, 1))
        print(f"{title:22} cold {cold:6.0f} ms, warm {warm:4.0f} ms, {cold / warm:.1f}x")


if __name__ == "__main__":
    main()
