"""Names from users and files stay text wherever they are written."""

import json
import pickle
import re

import numpy as np
import pytest
from helpers import assert_matches, f32

import tenfuse

NAMES = [
    '*/ }\n#error "injected"\n/*',
    'a\\"; declare void @abort() ; \\',
    "{} {0} %s %n $x `y`",
    "../../é 名 🙂\r\t\x1b[2J",
    "threadIdx",
]


def tokens(source):
    """Outside comments, and apart from the names of values, which end in a number."""
    code = re.sub(r"// .*[^\\\n]\n", "", source)
    return {token for token in re.findall(r"\w+|\S", code) if not token[-1].isdigit()}


def named(name):
    b = tenfuse.NetBuilder(name)
    x = b.create_input("float32", [name], name)
    scale = b.constant(f32(1, 2, 3), name)
    schedule = tenfuse.Schedule("é").split("é", 4, "if", "0.5")
    return b.build([b.compute(x.shape, lambda i: x[i] * scale[i], name, schedule)])


@pytest.mark.parametrize("name", NAMES)
def test_a_name_adds_no_code_and_comes_back_whole(name, target, tmp_path):
    executable = pickle.loads(pickle.dumps(tenfuse.compile(named(name), target)))
    plain = tenfuse.compile(named("plain"), target)
    assert tokens(executable.source()) == tokens(plain.source())
    assert executable.program.inputs == [(name, "float32", (name,))]
    assert_matches(executable(**{name: f32(1, 1, 2)}), [f32(1, 2, 6)])
    with pytest.raises(tenfuse.Error) as refusal:
        executable(np.ones(4, np.float32))
    assert f"in '{name}', index 3 is out of range" in str(refusal.value)
    executable.profile(f32(1)).save_trace(tmp_path / "trace é.json")
    assert json.loads((tmp_path / "trace é.json").read_text())["traceEvents"]
