"""Models as each of PyTorch's exporters writes them, against PyTorch itself."""

import pytest
import torch
from onnx_helpers import assert_close
from torch import nn
from torch.nn import functional

import tenfuse


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(20, 16), nn.Parameter(torch.randn(1, 32, 16))
        self.norm, self.project = nn.LayerNorm(16), nn.Linear(16, 48)
        self.mix = nn.Linear(16, 16)

    def forward(self, tokens):
        batch, length = tokens.shape
        x = self.words(tokens) + self.places[:, :length]
        q, k, v = self.project(self.norm(x)).view(batch, length, 3, 2, 8).permute(2, 0, 3, 1, 4)
        steps = torch.arange(length)
        mask = (steps[:, None] >= steps).expand(batch, 1, -1, -1)
        attended = functional.scaled_dot_product_attention(q, k, v, mask)
        x = x + functional.gelu(self.mix(attended.transpose(1, 2).flatten(2)))
        return x[:, -1] @ self.words.weight.T


class Segmenter(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.Sequential(
            nn.Conv2d(3, 8, 3, padding=1, padding_mode="reflect"),
            nn.BatchNorm2d(8),
            nn.SiLU(),
            nn.MaxPool2d(2, ceil_mode=True),
            nn.GroupNorm(2, 8),
            nn.ConvTranspose2d(8, 4, 2, stride=2),
            nn.Upsample(scale_factor=2),
        )

    def forward(self, image):
        x = functional.interpolate(self.down(image), image.shape[2:], mode="bilinear")
        return torch.cat([x, image], 1) * functional.adaptive_avg_pool2d(x, 1)[:, :1]


def tokens(batch, length):
    return torch.randint(20, (batch, length))


def images(batch, height):
    return torch.randn(batch, 3, height, 10)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("dynamo", "opset"), [(False, 14), (False, 20), (True, 18), (True, 23)])
@pytest.mark.parametrize(("kind", "make", "axis"), [(Decoder, tokens, 1), (Segmenter, images, 2)])
def test_an_export_runs_at_other_sizes(kind, make, axis, dynamo, opset, tmp_path):
    torch.manual_seed(0)
    module, path, sizes = kind().eval(), tmp_path / "m.onnx", {0: "batch", axis: "length"}
    options = {"dynamic_shapes": [sizes]} if dynamo else {"dynamic_axes": {"x": sizes}}
    torch.onnx.export(
        module,
        (make(2, 12),),
        path,
        input_names=["x"],
        dynamo=dynamo,
        opset_version=opset,
        **options,
    )
    executable = tenfuse.compile(tenfuse.from_onnx(path))
    for x in (make(1, 5), make(3, 18)):
        assert_close(executable(x=x)[0].numpy(), module(x).detach().numpy())
