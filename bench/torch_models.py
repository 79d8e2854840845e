#!/usr/bin/env python3
"""Times models under torch.compile, with tenfuse's backend and with Inductor, and in eager mode.

Each backend compiles in a fresh process with empty caches. Its share of the compile time is the
time to the first result, less that of a backend which only traces: Dynamo and AOTAutograd. Then
rounds go through the backends in turn, and a figure is the best round's median.
"""

import argparse
import multiprocessing
import os
import signal
import statistics
import tempfile
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

import timm
import torch
import transformers
from engines import THREADS
from run import PEER_MALLOC

TOKENS, ROUNDS, TOLERANCE = 128, 5, 1e-4
Compile = Callable[[Any], Any]


def inference(model: Any, wrap: Compile, example: Any) -> Callable[[], Any]:
    compiled = wrap(model.eval())

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def call() -> Any:
        result = compiled(example)
        return result if isinstance(result, torch.Tensor) else result[0]

    return call  # type: ignore[no-any-return]


def from_hub(kind: Any, name: str, example: Callable[[int], Any]) -> Callable[..., Any]:
    return lambda wrap, batch: inference(kind.from_pretrained(name), wrap, example(batch))


def text(batch: int) -> Any:
    return torch.randint(1000, 30000, (batch, TOKENS), generator=torch.manual_seed(0))


def images(batch: int) -> Any:
    return torch.randn(batch, 3, 224, 224, generator=torch.manual_seed(0))


def training(wrap: Compile, batch: int) -> Callable[[], Any]:
    """A step of a small GPT-2: forward, backward and AdamW, of which the last is not compiled."""
    torch.manual_seed(0)
    settings = {"resid_pdrop": 0.0, "embd_pdrop": 0.0, "attn_pdrop": 0.0, "use_cache": False}
    shape = {"vocab_size": 2000, "n_positions": TOKENS, "n_embd": 256, "n_layer": 4, "n_head": 4}
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**settings, **shape))
    model.loss_type = "ForCausalLM"
    compiled, optimizer = wrap(model), torch.optim.AdamW(model.parameters(), 1e-3, fused=True)
    tokens = text(8 * batch) % 2000

    def step() -> Any:
        optimizer.zero_grad()
        loss = compiled(tokens, labels=tokens).loss
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


MODELS: dict[str, Callable[[Compile, int], Callable[[], Any]]] = {
    "bert": from_hub(transformers.AutoModel, "google-bert/bert-base-uncased", text),
    "gpt2": from_hub(transformers.AutoModelForCausalLM, "openai-community/gpt2", text),
    "vit": from_hub(
        transformers.AutoModelForImageClassification, "google/vit-base-patch16-224", images
    ),
    "resnet18": lambda wrap, batch: inference(
        timm.create_model("resnet18.a1_in1k", pretrained=True), wrap, images(batch)
    ),
    "training": training,
}
BACKENDS = ("eager", "aot_eager", "inductor", "tenfuse")


def serve(pipe: Connection, model: str, backend: str, batch: int) -> None:
    torch.set_num_threads(THREADS)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    is_eager = backend == "eager"
    call = MODELS[model](lambda m: m if is_eager else torch.compile(m, backend=backend), batch)
    start = time.perf_counter()
    result = call()
    first = time.perf_counter() - start
    left = {}
    if backend == "tenfuse":
        from tenfuse.torch_backend import left_to_pytorch

        left = left_to_pytorch()
    pipe.send((first, result.numpy(), left))
    while seconds := pipe.recv():
        samples: list[float] = []
        while len(samples) < 3 or sum(samples) < seconds:
            start = time.perf_counter()
            call()
            samples.append(time.perf_counter() - start)
        pipe.send(statistics.median(samples))


class Worker:
    """It is stopped except while it works, so that its idle threads take no core."""

    def __init__(self, *arguments: Any) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, far_end = context.Pipe()
        self.process = context.Process(target=serve, args=(far_end, *arguments))
        self.process.start()
        far_end.close()
        self.first, self.result, self.left = self.pipe.recv()
        self.signal(signal.SIGSTOP)

    def signal(self, number: int) -> None:
        assert self.process.pid
        os.kill(self.process.pid, number)

    def time(self, seconds: float) -> float:
        self.signal(signal.SIGCONT)
        self.pipe.send(seconds)
        median: float = self.pipe.recv()
        self.signal(signal.SIGSTOP)
        return median


def compare(model: str, backends: list[str], batch: int, seconds: float) -> dict[str, float]:
    workers: dict[str, Worker] = {}
    try:
        with tempfile.TemporaryDirectory() as cache:
            os.environ["TORCHINDUCTOR_CACHE_DIR"] = cache
            for backend in backends:
                workers[backend] = Worker(model, backend, batch)
            tracing = workers["aot_eager"].first
            timed = {name: worker for name, worker in workers.items() if name != "aot_eager"}
            rounds = [[worker.time(seconds) for worker in timed.values()] for _ in range(ROUNDS)]
    finally:
        for worker in workers.values():
            worker.process.kill()
    times = dict(zip(timed, map(min, zip(*rounds, strict=True)), strict=True))
    expected = workers["eager"].result
    for name, worker in timed.items():
        error = abs(worker.result - expected).max() / abs(expected).max()
        share = "" if name == "eager" else f"{worker.first - tracing:.1f}"
        figures = f"{times[name] * 1e3:9.1f} {worker.first:8.1f} {share:>8} {error:8.1e}"
        print(f"{model:9} {name:9} {figures}", worker.left or "", flush=True)
        assert error <= TOLERANCE
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--batch", type=int, default=1, help="training takes eight times this")
    parser.add_argument("--seconds", type=float, default=0.5, help="of calls in each round")
    parser.add_argument("--no-inductor", action="store_true")
    options = parser.parse_args()
    os.environ.update(PEER_MALLOC, TENFUSE_CACHE="off")
    backends = [name for name in BACKENDS if name != "inductor" or not options.no_inductor]
    print("model     backend          ms  first s  share s    error")
    rows = [compare(model, backends, options.batch, options.seconds) for model in options.models]
    peer = "eager" if options.no_inductor else "inductor"
    ratios = [row[peer] / row["tenfuse"] for row in rows]
    print(
        f"over {peer}: geomean {statistics.geometric_mean(ratios):.2f}x, worst {min(ratios):.2f}x"
    )


if __name__ == "__main__":
    main()
