import re
import runpy
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def as_if_from_the_command_line(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.setattr(sys, "argv", sys.argv[:1])


def output_of(name, capsys):
    runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
    return capsys.readouterr().out


def test_minilm_embeddings_match_transformers_in_one_kernel(capsys):
    output = output_of("minilm_embeddings.py", capsys)
    differences = [float(text) for text in re.findall(r"from transformers (\S+)", output)]
    assert len(differences) == 4
    assert max(differences) < 1e-5
    assert re.findall(r"^kernel \d+", output, re.MULTILINE) == ["kernel 0"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("onnx_minilm.py", r"0\.50  If it is calm enough"),
        ("onnx_resnet.py", r"^ 8\d\.\d%  Egyptian cat"),
        ("onnx_gpt2.py", r"all 24 tokens are those that transformers generates"),
    ],
)
def test_whole_models_agree_with_onnxruntime(name, expected, capsys):
    output = output_of(name, capsys)
    assert re.search(expected, output, re.MULTILINE)
    (difference,) = re.findall(r"magnitude: (\S+)", output)
    assert float(difference) < 1e-4


def test_custom_operator_conserves_heat(capsys):
    output = output_of("custom_operator.py", capsys)
    assert "total heat: 100.0" in output
    assert "kernel 1" not in output
