"""GPT-2 continues a text with a key-value cache. One compilation serves every step."""

import numpy as np
import onnx_models
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import tenfuse

PROMPT = "The ferry leaves at dawn, and by noon the passengers"
NEW_TOKENS = 24


def main() -> None:
    path = onnx_models.gpt2()
    step = tenfuse.compile(tenfuse.from_onnx(path))
    tokenizer = AutoTokenizer.from_pretrained(onnx_models.GPT2)
    prompt = tokenizer(PROMPT, return_tensors="np")["input_ids"]

    tokens, cache = prompt, onnx_models.empty_cache(batch=1)
    text, runs = prompt[0].tolist(), []
    for _ in range(NEW_TOKENS):
        results = step(tokens, *cache)
        runs.append(([tokens, *cache], results))
        logits, *cache = results
        tokens = np.argmax(logits, axis=-1)
        text.append(tokens.item())
    print(tokenizer.decode(text))

    reference = AutoModelForCausalLM.from_pretrained(onnx_models.GPT2)
    (expected,) = reference.generate(torch.tensor(prompt), max_new_tokens=NEW_TOKENS).tolist()
    assert text == expected
    print(f"all {NEW_TOKENS} tokens are those that transformers generates")
    onnx_models.check_against_onnxruntime(path, runs)


if __name__ == "__main__":
    main()
