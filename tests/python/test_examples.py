import re
import runpy
from pathlib import Path

ROOT = Path(__file__).parents[2]


def output_of(name, capsys):
    runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
    return capsys.readouterr().out


def test_minilm_embeddings_match_transformers_in_one_kernel(capsys):
    output = output_of("minilm_embeddings.py", capsys)
    differences = [float(text) for text in re.findall(r"from transformers (\S+)", output)]
    assert len(differences) == 4
    assert max(differences) < 1e-5
    assert re.findall(r"^kernel \d+", output, re.MULTILINE) == ["kernel 0"]


def test_custom_operator_conserves_heat(capsys):
    output = output_of("custom_operator.py", capsys)
    assert "total heat: 100.0" in output
    assert "kernel 1" not in output


def test_the_readme_example_runs():
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    names = {}
    exec(code, names)
    assert names["y"].shape == (32, 768)
