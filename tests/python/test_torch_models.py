"""Models from transformers and timm, shrunk. bench/torch_models.py checks them at full size."""

import copy

import pytest
import timm
import torch
import transformers
from torch_helpers import compiled, normal

from tenfuse.torch_backend import left_to_pytorch

SMALL = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 4}
ENCODER = SMALL | {"intermediate_size": 48}


def text(batch, length):
    ids = (normal(batch, length).abs() * 20).long()
    return {"input_ids": ids, "attention_mask": (torch.arange(length) < ids[:, :1] + 2).long()}


def small_gpt2(**settings):
    return transformers.GPT2LMHeadModel(
        transformers.GPT2Config(vocab_size=300, **SMALL, **settings)
    )


MODELS = {
    "bert": (
        lambda: transformers.BertModel(transformers.BertConfig(vocab_size=300, **ENCODER)),
        text,
    ),
    "gpt2": (small_gpt2, text),
    "vit": (
        lambda: transformers.ViTModel(transformers.ViTConfig(**ENCODER, image_size=48)),
        lambda batch, _: {"pixel_values": normal(batch, 3, 48, 48)},
    ),
    "resnet18": (
        lambda: timm.create_model("resnet18", layers=(1, 1, 1, 1), zero_init_last=False),
        lambda batch, _: {"x": normal(batch, 3, 64, 64)},
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_inference_leaves_nothing_to_pytorch(name):
    torch.manual_seed(0)
    make, inputs = MODELS[name]
    model = make().eval()
    fast = compiled(model, dynamic=name in ("bert", "gpt2"))
    with torch.no_grad():
        for batch, length in [(2, 9), (2, 21)]:
            given = inputs(batch, length)
            torch.testing.assert_close(fast(**given)[0], model(**given)[0], rtol=1e-4, atol=1e-5)
    assert not left_to_pytorch()


def test_twenty_training_steps_follow_eager_mode():
    torch.manual_seed(0)
    model = small_gpt2(resid_pdrop=0, embd_pdrop=0, attn_pdrop=0, use_cache=False)
    model.loss_type = "ForCausalLM"
    tokens = (normal(20, 4, 16).abs() * 20).long()

    def losses(runner):
        optimizer = torch.optim.AdamW(runner.parameters(), 1e-2)
        for batch in tokens:
            optimizer.zero_grad()
            loss = runner(batch, labels=batch).loss
            loss.backward()
            optimizer.step()
            yield loss.item()

    ours, eager = list(losses(compiled(copy.deepcopy(model)))), list(losses(model))
    assert eager[-1] < eager[0] - 1
    assert ours == pytest.approx(eager, abs=1e-4)
    assert not left_to_pytorch()
