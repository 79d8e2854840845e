"""Sentence embeddings from all-MiniLM-L6-v2's own ONNX file, compiled once for every size."""

import numpy as np
import onnx_models
from transformers import AutoTokenizer

import tenfuse

SENTENCES = [
    "The ferry leaves at dawn, weather permitting.",
    "If it is calm enough, the boat sails early in the morning.",
    "A compiler should be quick, and right by default.",
    "Yes.",
]


def main() -> None:
    path = onnx_models.minilm()
    program = tenfuse.from_onnx(path)
    encode = tenfuse.compile(program)
    tokenizer = AutoTokenizer.from_pretrained(onnx_models.MINILM)

    runs = []
    for texts in (SENTENCES[3:], [" ".join(SENTENCES * 3)] * 2, SENTENCES):
        tokens = tokenizer(texts, padding=True, return_token_type_ids=True, return_tensors="np")
        (states,) = encode(**tokens)
        runs.append(([tokens[name] for name in program.input_names], [states]))

    embeddings = (states * tokens["attention_mask"][..., None]).sum(axis=1)
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    print(f"similarity to '{SENTENCES[0]}'")
    for sentence, embedding in zip(SENTENCES[1:], embeddings[1:], strict=True):
        print(f"{embedding @ embeddings[0]:6.2f}  {sentence}")
    onnx_models.check_against_onnxruntime(path, runs)


if __name__ == "__main__":
    main()
