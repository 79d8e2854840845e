"""The ONNX files of the model examples and of bench/models.py, with weights from Hugging Face.

MiniLM's is downloaded as published. The others are exported by PyTorch into build/models, once.
"""

import os
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from transformers import (
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForImageClassification,
    DynamicCache,
)

MINILM = "Xenova/all-MiniLM-L6-v2"
MINILM_WEIGHTS = "sentence-transformers/all-MiniLM-L6-v2"
RESNET = "microsoft/resnet-50"
GPT2 = "openai-community/gpt2"
GPT2_LAYERS, GPT2_HEADS, GPT2_DEPTH = 12, 12, 64
EXPORTS = Path(__file__).parents[1] / "build" / "models"


class Encoder(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = AutoModel.from_pretrained(MINILM_WEIGHTS, add_pooling_layer=False)

    def forward(self, tokens: Any, mask: Any, segments: Any) -> tuple[Any]:
        return (self.model(tokens, mask, segments).last_hidden_state,)


class Classifier(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = AutoModelForImageClassification.from_pretrained(RESNET)

    def forward(self, pixels: Any) -> tuple[Any]:
        return (self.model(pixels).logits,)


class DecodingStep(torch.nn.Module):
    """From new tokens and each layer's keys and values, the next token's logits and the same."""

    def __init__(self) -> None:
        super().__init__()
        self.model = AutoModelForCausalLM.from_pretrained(GPT2)

    def forward(self, tokens: Any, *past: Any) -> tuple[Any, ...]:
        cache = DynamicCache(zip(past[::2], past[1::2], strict=True))
        logits = self.model(tokens, past_key_values=cache, logits_to_keep=1).logits
        return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))


MODULES: dict[str, Any] = {"minilm": Encoder, "resnet50": Classifier, "gpt2": DecodingStep}


def minilm() -> Path:
    return Path(hf_hub_download(MINILM, "onnx/model.onnx"))


def resnet50() -> Path:
    path = EXPORTS / "resnet50.onnx"
    if not path.exists():
        example = (torch.zeros(2, 3, 224, 224),)
        export(Classifier(), example, path, ["pixels"], ({0: "batch"},))
    return path


def gpt2() -> Path:
    path = EXPORTS / "gpt2.onnx"
    if not path.exists():
        names = [f"past_{part}_{i}" for i in range(GPT2_LAYERS) for part in ("key", "value")]
        past = [torch.zeros(2, GPT2_HEADS, 5, GPT2_DEPTH) for _ in names]
        example = (torch.zeros(2, 3, dtype=torch.int64), *past)
        sizes = ({0: "batch", 1: "length"}, tuple({0: "batch", 2: "past"} for _ in names))
        export(DecodingStep(), example, path, ["tokens", *names], sizes)
    return path


def empty_cache(batch: int) -> list[Any]:
    return [np.zeros((batch, GPT2_HEADS, 0, GPT2_DEPTH), np.float32)] * (2 * GPT2_LAYERS)


def export(module: Any, example: Any, path: Path, names: list[str], sizes: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.onnx.export(
        module.eval(), example, path, input_names=names, dynamic_shapes=sizes, verbose=False
    )


def check_against_onnxruntime(path: Path, runs: list[tuple[list[Any], list[Any]]]) -> None:
    """Each run is a list of inputs, and the results that tenfuse gave for them."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    session = onnxruntime.InferenceSession(path)
    names = [given.name for given in session.get_inputs()]
    difference = np.max(
        [
            float(np.abs(ours - theirs).max() / np.abs(theirs).max())
            for inputs, results in runs
            for ours, theirs in zip(
                results, session.run(None, dict(zip(names, inputs, strict=True))), strict=True
            )
        ]
    )
    print(f"largest difference from ONNX Runtime, over the output's magnitude: {difference:.1e}")
    assert difference < 1e-4
