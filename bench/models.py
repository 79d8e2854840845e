#!/usr/bin/env python3
"""Times whole models in tenfuse and its peers, at batch 1 and at a large batch.

Each engine starts in a fresh process with cold caches, and only one runs at a time. Short rounds go
through the engines in turn, and an engine's fastest round stands. The time is the median call; for
GPT-2 a call is a prompt and then one token at a time with the cache. Compiling lasts from the file,
or PyTorch's module, until the engine is ready. Memory is the process's peak, less what it held
after importing its engine. An engine that is off ONNX Runtime gets no figures.
"""

import argparse
import contextlib
import functools
import importlib
import json
import multiprocessing
import os
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "examples"))

THREADS = 2
LARGE_BATCH = {"minilm": 32, "resnet50": 32, "gpt2": 16}
SENTENCE_TOKENS, PROMPT_TOKENS, NEW_TOKENS = 128, 32, 32
TOLERANCE = 1e-4
SETTLING_SECONDS = 0.1  # Idle threads spin for a while, which would slow the next engine.

Run = Callable[..., Sequence[Any]]  # From a model's inputs in order to its outputs.
Row = dict[str, Any]


def tenfuse_engine(model: str, path: Path) -> Run:
    import tenfuse

    return tenfuse.compile(tenfuse.from_onnx(path), threads=THREADS)


def onnxruntime_engine(model: str, path: Path) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(path, options)
    names = [given.name for given in session.get_inputs()]
    return lambda *inputs: session.run(None, dict(zip(names, inputs, strict=True)))


def openvino_engine(model: str, path: Path) -> Run:
    import openvino

    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": THREADS}
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    # Its next call would write over shared outputs, which GPT-2 feeds back.
    shares = model != "gpt2"
    return lambda *inputs: request.infer(inputs, share_inputs=True, share_outputs=shares).to_tuple()


def torch_engine(model: str, path: Path) -> Run:
    import onnx_models
    import torch

    torch.set_num_threads(THREADS)
    torch.set_grad_enabled(False)
    module = torch.compile(onnx_models.MODULES[model]().eval(), options={"freezing": True})

    def run(*inputs: Any) -> list[Any]:
        return [output.numpy() for output in module(*map(torch.from_numpy, inputs))]

    return run


# With the module that each imports before its memory is counted.
ENGINES = {
    "tenfuse": (tenfuse_engine, "tenfuse"),
    "onnxruntime": (onnxruntime_engine, "onnxruntime"),
    "openvino": (openvino_engine, "openvino"),
    "torch.compile": (torch_engine, "onnx_models"),
}


def make_inputs(model: str, batch: int) -> list[Any]:
    import onnx_models

    random = np.random.default_rng(0)
    if model == "resnet50":
        return [random.standard_normal((batch, 3, 224, 224), np.float32)]
    if model == "gpt2":
        tokens = random.integers(1000, 30000, (batch, PROMPT_TOKENS + NEW_TOKENS))
        return [tokens, *onnx_models.empty_cache(batch)]
    tokens = random.integers(1000, 30000, (batch, SENTENCE_TOKENS))
    return [tokens, np.ones_like(tokens), np.zeros_like(tokens)]


def call(model: str, run: Run, inputs: list[Any]) -> Any:
    """The first output. GPT-2 is fed given tokens, so that every engine does the same work."""
    if model != "gpt2":
        return run(*inputs)[0]
    tokens, *cache = inputs
    for step in np.split(tokens, range(PROMPT_TOKENS, tokens.shape[1]), axis=1):
        logits, *cache = run(step.copy(), *cache)
    return logits


def megabytes(field: str) -> float:
    (kibibytes,) = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) / 1024


def timed(function: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


class Subject:
    """An engine with a model, in a process of its own."""

    current: "Subject"

    def __init__(self, engine: str, model: str, path: Path, inputs: list[Any]) -> None:
        prepare, module = ENGINES[engine]
        importlib.import_module(module)
        self.before = megabytes("VmRSS")
        self.preparing, run = timed(lambda: prepare(model, path))
        self.once = functools.partial(call, model, run, inputs)
        self.first, self.output = timed(lambda: np.array(self.once()))
        self.medians: list[float] = []


def start(cache: str, *arguments: Any) -> Any:
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = cache
    Subject.current = Subject(*arguments)
    return Subject.current.output


def take_turn(seconds: float) -> Row:
    subject = Subject.current
    samples = [timed(subject.once)[0]]
    while sum(samples) < seconds:
        samples.append(timed(subject.once)[0])
    subject.medians.append(statistics.median(samples))
    time.sleep(SETTLING_SECONDS)
    best = min(subject.medians)
    # torch.compile, and in part the others, leave work to the first call.
    compiling = subject.preparing + max(subject.first - best, 0)
    memory = megabytes("VmHWM") - subject.before
    return {"ms": best * 1e3, "compile_s": compiling, "peak_mib": memory}


def compare(model: str, path: Path, batch: int, options: argparse.Namespace) -> list[Row]:
    inputs = make_inputs(model, batch)
    rows: dict[str, Row] = {}
    processes = {}
    with contextlib.ExitStack() as stack:
        cache = stack.enter_context(tempfile.TemporaryDirectory())
        spawning = multiprocessing.get_context("spawn")
        with ProcessPoolExecutor(1, spawning) as process:
            expected = process.submit(start, cache, "onnxruntime", model, path, inputs).result()
        for engine in options.engines:
            process = stack.enter_context(ProcessPoolExecutor(1, spawning))
            try:
                output = process.submit(start, cache, engine, model, path, inputs).result()
            except Exception as error:  # A peer may not be installed.
                rows[engine] = {"problem": f"{type(error).__name__}: {error}".splitlines()[0][:120]}
                continue
            off = float(np.abs(output - expected).max() / abs(expected).max())
            if off <= TOLERANCE:
                rows[engine], processes[engine] = {"error": off}, process
            else:
                rows[engine] = {"problem": f"off ONNX Runtime by {off:.1e}"}
        for _ in range(options.rounds):
            for engine, process in processes.items():
                rows[engine] |= process.submit(take_turn, options.seconds).result()
    for engine, row in rows.items():
        figures = "{ms:10.2f} {peak_mib:9.0f} {compile_s:10.2f} {error:9.1e}"
        text = row.get("problem") or figures.format(**row)
        print(f"{model:9} {batch:5} {engine:14}", text, flush=True)
    return [{"model": model, "batch": batch, "engine": name, **row} for name, row in rows.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=LARGE_BATCH, default=list(LARGE_BATCH))
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=list(ENGINES))
    parser.add_argument("--batches", nargs="+", type=int, help="in place of 1 and a large one")
    parser.add_argument("--seconds", type=float, default=0.4, help="of calls in each round")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--json", type=Path, help="also write the figures here")
    options = parser.parse_args()
    # No engine may phone home, or find a compilation on disk.
    os.environ.update(ORT_DISABLE_TELEMETRY="1", OPENVINO_TELEMETRY_OPTOUT="1", TENFUSE_CACHE="off")
    import onnx_models

    print(f"model     batch {'engine':14} {'ms':>10}  peak MiB  compile s     error")
    rows = []
    for model in options.models:
        path = getattr(onnx_models, model)()
        for batch in options.batches or (1, LARGE_BATCH[model]):
            rows += compare(model, path, batch, options)
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1))


if __name__ == "__main__":
    main()
