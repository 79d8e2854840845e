"""Runs each page's code blocks in order, in an empty folder."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
RUN_ELSEWHERE = ("scripts/test ", "pip install . ")  # This very run, and test_packages.py.

# What a page takes its reader to have, and what must hold after it.
GIVEN = {
    "onnx.md": """
import onnx_models
Path("model.onnx").symlink_to(onnx_models.minilm())
ids = mask = types = np.ones((2, 5), np.int64)
""",
    "command.md": """
import onnx, onnx_helpers
onnx.save(onnx_helpers.model("(float[batch] x) => (float[batch] y) { y = Relu(x) }"), "model.onnx")
np.save("x.npy", np.ones(3, "f"))
""",
    "paddle.md": """
import os; os.environ["HOME"] = os.getcwd()
import paddle
from paddle.static import InputSpec
model, images = paddle.nn.Conv2D(3, 2, 1), np.ones((1, 3, 224, 224), "f")
""",
    "pytorch.md": "import torch; model = torch.nn.GELU()",
    "cuda.md": """
import types
b = tenfuse.NetBuilder()
program = b.build([-b.create_input("float32", ["n", 768])])
torch = types.SimpleNamespace(randn=lambda *shape, device: tenfuse.to_device(np.ones(shape, "f")))
""",
}
THEN = {
    "README.md": "y.shape == (32, 768)",
    "onnx.md": "states.shape == (2, 5, 384)",
    "paddle.md": "scores.shape == (1, 2, 224, 224)",
    "pytorch.md": "fast(torch.ones(3)).allclose(model(torch.ones(3)))",
    "jit.md": "np.allclose(newton_sqrt(np.array([9.0])), 3)",
    "operators.md": "tenfuse.compile(b.build([tokens]))(np.roll(np.eye(4, dtype='f'), -1, 1))[0]"
    ".tolist() == [2, 1, 0]",
}


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def shell(script):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-ec", script], env=os.environ | {"PATH": path}, text=True, capture_output=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def assert_quoted_from_the_source(code):
    for name, quoted in re.findall(r"^// (\S+)\n((?:.+\n)+)", code, re.MULTILINE):
        source = " ".join((ROOT / name).read_text().split())
        assert all(line.strip() in source for line in quoted.splitlines())


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    shell(f"cmake --install '{ROOT}/build' --prefix '{folder}'")
    return folder


@pytest.mark.parametrize("page", filter(blocks, PAGES), ids=lambda page: page.name)
def test_each_code_block_runs(page, prefix, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CMAKE_PREFIX_PATH", str(prefix))
    for folder in ("scripts", "bench"):
        Path(folder).symlink_to(ROOT / folder)
    script = ["import numpy as np, tenfuse", "from pathlib import Path", GIVEN.get(page.name, "")]
    script += [code for language, code in blocks(page) if language == "python"]
    Path("page.py").write_text("\n".join([*script, f"assert {THEN.get(page.name, True)}"]))
    shell(f"PYTHONPATH='{ROOT}/tests/python:{ROOT}/examples' python page.py")

    for language, code in blocks(page):
        named = re.match(r"(?://|#) (\S+\.\w+)\n", code)
        if language == "sh":
            shell(
                "\n".join(line for line in code.splitlines() if not line.startswith(RUN_ELSEWHERE))
            )
        elif named and "/" in named[1]:
            assert_quoted_from_the_source(code)
        elif named:
            Path(named[1]).write_text(code)
        elif language == "cpp":
            Path("main.cc").write_text(code)
            flags = f"-I{prefix}/include -L{prefix}/lib -Wl,-rpath,{prefix}/lib -ltenfuse"
            shell(f"c++ -std=c++20 main.cc {flags}; ./a.out")
        else:
            assert language in ("python", "text")


def test_the_operator_reference_is_current(capsys):
    runpy.run_path(str(ROOT / "scripts/write_reference.py"), run_name="__main__")
    assert capsys.readouterr().out == (ROOT / "docs/reference.md").read_text()
