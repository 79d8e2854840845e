"""Names from users and files stay text wherever they are written."""

import json
import pickle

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


def named(name):
    b = tenfuse.NetBuilder(name)
    x = b.create_input("float32", [name], name)
    scale = b.constant(f32(1, 2, 3), name)
    schedule = tenfuse.Schedule(name).split(name, 4, f"{name}o", f"{name}i")
    return b.build([b.compute(x.shape, lambda i: x[i] * scale[i], name, schedule)])


@pytest.mark.parametrize("name", NAMES)
def test_a_name_changes_no_code_and_comes_back_whole(name, target, tmp_path):
    executable = pickle.loads(pickle.dumps(tenfuse.compile(named(name), target)))
    assert executable.source() == tenfuse.compile(named("plain"), target).source()
    assert executable.program.inputs == [(name, "float32", (name,))]
    assert_matches(executable(**{name: f32(1, 1, 2)}), [f32(1, 2, 6)])
    with pytest.raises(tenfuse.Error) as refusal:
        executable(np.ones(4, np.float32))
    assert f"in '{name}', index 3 is out of range" in str(refusal.value)
    executable.profile(f32(1)).save_trace(tmp_path / "trace é.json")
    assert json.loads((tmp_path / "trace é.json").read_text())["traceEvents"]
