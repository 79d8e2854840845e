import re
import runpy
from pathlib import Path

import numpy as np

import tenfuse

ROOT = Path(__file__).parents[2]


def test_the_operator_reference_is_current(capsys):
    runpy.run_path(str(ROOT / "scripts/write_reference.py"), run_name="__main__")
    assert capsys.readouterr().out == (ROOT / "docs/reference.md").read_text()


def test_the_decoding_loop_runs():
    code = re.findall(r"```python\n(.*?)```", (ROOT / "docs/operators.md").read_text(), re.DOTALL)
    names = {"b": tenfuse.NetBuilder()}
    exec(code[-1], names)
    executable = tenfuse.compile(names["b"].build([names["tokens"]]))
    assert executable(np.roll(np.eye(4, dtype="f"), -1, 1))[0].tolist() == [2, 1, 0]
