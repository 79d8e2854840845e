"""A quick run of random_programs/, and tests of its own parts."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import build, f32
from random_programs.case import Case, Line
from random_programs.comparison import Mismatch, check
from random_programs.generator import generate
from random_programs.networks import Networks
from random_programs.rounding import Unfit
from random_programs.shrinking import shrink

import tenfuse

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def python(*arguments, **variables):
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=Path(__file__).parent,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize("first", range(0, 600, 100))
def test_each_target_agrees_with_the_interpreter_and_that_with_numpy(first):
    done = python("-m", "random_programs", first, 100, "--cuda-every", 4)
    assert done.returncode == 0, done.stdout + done.stderr


def test_numpy_has_every_operator():
    operators = {name for name in dir(tenfuse.NetBuilder) if not name.startswith("_")}
    assert operators - set(dir(Networks)) == {"build", "constant", "create_input"}


def case_of(x, *texts):
    first = Line(("v0",), f"b.create_input('float32', {list(x.shape)})", x)
    rest = [Line((f"v{i + 1}",), text) for i, text in enumerate(texts)]
    return Case([first, *rest], [f"v{len(texts)}"])


@pytest.mark.parametrize("text", ["b.floor(v1)", "b.subtract(v1, 2.7182817)"])
def test_a_program_whose_result_rounding_decides_is_not_made(text):
    with pytest.raises(Unfit):
        case_of(f32(1), "b.exp(v0)", text)


@pytest.mark.parametrize("wrong", [-0.0, 1e-45, np.nan])
def test_the_smallest_difference_in_an_exact_result_counts(wrong):
    case = case_of(f32(-0.0, 1), "b.abs(v0)")
    check(case, ["cpu"], 0)
    case.expected["v1"].rounded = [f32(wrong, 1)] * 4
    with pytest.raises(Mismatch, match=r"the interpreter: v1\[0\] is 0.0"):
        check(case, ["cpu"], 0)


def test_a_failure_shrinks_to_its_cause():
    def fails(case):
        return any("b.transpose" in line.text for line in case.lines)

    cases = (case for case in map(generate, range(1000)) if len(case.lines) > 10 and fails(case))
    assert len(shrink(next(cases), fails).lines) == 2


@pytest.mark.parametrize(("side", "offset"), [("start", -1), ("end", 64)])
def test_a_guard_page_stops_a_stray_access(side, offset, tmp_path):
    build(lambda b, x: [-x], np.ones(16, "f")).save(tmp_path / "program")
    script = f"""
import ctypes, numpy as np, tenfuse
(y,) = tenfuse.compile(tenfuse.load({str(tmp_path / "program")!r}))(np.ones(16, "f"))
print(y.sum(), flush=True)
ctypes.string_at(y.ctypes.data + {offset}, 1)[0]
"""
    done = python("-c", script, TENFUSE_GUARD_PAGES=side)
    assert (done.stdout, done.returncode) == ("-16.0\n", -11)
