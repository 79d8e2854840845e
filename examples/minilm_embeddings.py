"""The embedding layer of all-MiniLM-L6-v2 as one kernel, checked against transformers.

Needs transformers and torch, and downloads the model from huggingface.co on its first run.
"""

from typing import Any

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

import tenfuse

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCES = [
    "A compiler should be quick, and right by default.",
    "The ferry leaves at dawn, weather permitting, and returns before the evening tide.",
    "Où est la bibliothèque ?",
    "Yes.",
]


def build_embeddings(layer: Any) -> tenfuse.Program:
    b = tenfuse.NetBuilder("minilm_embeddings")
    weights = {name: b.constant(tensor) for name, tensor in layer.state_dict().items()}
    tokens = b.create_input("int64", ["batch", "length"], "input_ids")
    segments = b.create_input("int64", ["batch", "length"], "token_type_ids")
    positions = b.arange(0, tokens.shape[1], 1, "int64")
    total = (
        b.gather(weights["word_embeddings.weight"], tokens)
        + b.gather(weights["token_type_embeddings.weight"], segments)
        + b.gather(weights["position_embeddings.weight"], positions)
    )
    scale, bias = weights["LayerNorm.weight"], weights["LayerNorm.bias"]
    return b.build([b.layer_norm(total, scale, bias, epsilon=layer.LayerNorm.eps)])


def main() -> None:
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    layer = AutoModel.from_pretrained(MODEL).eval().embeddings
    executable = tenfuse.compile(build_embeddings(layer))
    print(executable.explain())
    assert executable.kernel_count == 1

    pairs = (SENTENCES[:2], SENTENCES[2:])
    for texts in ([SENTENCES[3:]], [SENTENCES], pairs, [[" ".join(SENTENCES * 10)] * 32]):
        encoded = tokenizer(*texts, padding=True, return_token_type_ids=True, return_tensors="pt")
        inputs = {name: encoded[name] for name in ("input_ids", "token_type_ids")}
        (ours,) = executable(**inputs)
        with torch.no_grad():
            difference = np.abs((ours - layer(**inputs)).numpy()).max()
        print(f"shape {tuple(ours.shape)}: largest difference from transformers {difference:.1e}")
        assert difference < 1e-5


if __name__ == "__main__":
    main()
