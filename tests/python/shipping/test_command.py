import fcntl
import json
import os
import pty
import struct
import subprocess
import sys
import termios
from pathlib import Path

import numpy as np
import onnx
import pytest
from helpers import BFLOAT16, assert_matches, f32, inf, nan, random
from onnx_helpers import model
from samples import Exported, inputs_of_every_kind, of_every_kind, softmax

import tenfuse
from tenfuse.command import main

X = random([3, 8])


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    softmax().save("model.tenfuse")
    onnx.save(model("(float[n] a, float[n] b) => (float[n] c) { c = Div(a, b) }"), "divide.onnx")
    for name, array in {"x": X, "a": f32(1, 0, 3), "b": f32(2, 0, 0)}.items():
        np.save(name, array)


@pytest.fixture
def command(capsys):
    def run(*words, status=0):
        try:
            given = main(words)
        except SystemExit as exit:
            given = exit.code
        printed = capsys.readouterr()
        assert given == status, printed
        assert (printed.err == "") == (status == 0)
        return json.loads(printed.out) if "--json" in words else printed.out + printed.err

    return run


def test_run_takes_inputs_in_order_or_by_name(command):
    for inputs in (["a.npy", "b.npy"], ["b=b.npy", "a=a.npy"], ["b.npy", "--threads=1", "a=a.npy"]):
        assert (
            command("run", "divide.onnx", *inputs, "-o", "out") == "c: float32 [3] -> out/c.npy\n"
        )
        assert_matches(np.load("out/c.npy"), f32(0.5, nan, inf))
    assert command("run", "divide.onnx", "a.npy", "b.npy") == "c: float32 [3]\n[0.5 nan inf]\n"
    assert command("run", "divide.onnx", "a.npy", "b.npy", "--json") == {
        "outputs": [{"name": "c", "dtype": "float32", "shape": [3], "values": [0.5, "nan", "inf"]}]
    }


@pytest.mark.parametrize("saved", [X, np.asfortranarray(X), X.astype(">f4"), X[:0]])
def test_arrays_may_be_saved_in_any_way(command, saved):
    np.save("é = x.npy", saved)
    command("run", "model.tenfuse", "é = x.npy", "-o", "y.npy")
    assert_matches(np.load("y.npy"), tenfuse.interpret(softmax(), saved)[0])


def test_bfloat16_scalars_and_groups_of_results(command):
    b = tenfuse.NetBuilder()
    b.build([b.create_input("bfloat16", []) * 2]).save("double")
    np.save("half", np.array(1.5, BFLOAT16))
    assert command("run", "double", "half.npy", "--json")["outputs"][0]["values"] == 3
    command("run", "double", "half.npy", "-o", "y.npy")
    assert np.load("y.npy").view(BFLOAT16) == 3
    of_every_kind().save("every")
    for name, array in zip("xp", inputs_of_every_kind(), strict=True):
        np.save(name, array)
    assert "output7.1: float64 [3, 40] -> out/output7.1.npy" in command(
        "run", "every", "x.npy", "p.npy", "-o", "out"
    )


def test_a_models_names_cannot_leave_the_folder_or_reach_the_terminal(command):
    proto = model("(float[n] a) => (float[n] b, float[n] c) { b = Neg(a) c = Abs(a) }")
    for node, output, name in zip(
        proto.graph.node, proto.graph.output, ["../\x1b", "/./\n"], strict=True
    ):
        node.output[0] = output.name = name
    onnx.save(proto, "names.onnx")
    assert "\x1b" not in command("run", "names.onnx", "a.npy", "-o", "out")
    assert sorted(os.listdir("out")) == ["_.__.npy", "_.___1.npy"]


def test_bench_makes_up_inputs_and_profiles(command):
    words = ["bench", "model.tenfuse", "--size", "batch=5", "--seconds", "0.01", "--profile"]
    facts = command(*words, "--trace", "trace.json", "--json")
    assert facts["inputs"] == [{"name": "x", "dtype": "float32", "shape": [5, 8]}]
    assert 0 < facts["least_seconds"] <= facts["median_seconds"]
    assert facts["kernels"][0]["bytes"] == 2 * 5 * 8 * 4
    assert len(json.loads(Path("trace.json").read_text())["traceEvents"]) == 2
    assert "GFLOP/s" in command(*words)
    assert "b: float32 [3]" in command("bench", "divide.onnx", "a.npy", "--seconds", "0")


def test_explain_and_export(command):
    text = command("explain", "model.tenfuse", "--draw", "graph.png")
    assert text.startswith("input x: float32 [batch, 8]\nkernel 0: multiply, softmax\n")
    assert Path("graph.png").read_bytes().startswith(b"\x89PNG")
    assert command("explain", "model.tenfuse", "--json")["kernel_count"] == 1
    facts = command(
        "export", "model.tenfuse", "-o", "model.tfx", "--target", "cpu:sse4.2", "--json"
    )
    assert Path(facts["runtime"], "tenfuse/runtime.h").exists()
    assert_matches(Exported(Path(facts["path"]))(X), tenfuse.interpret(softmax(), X))


@pytest.mark.parametrize(
    ("words", "why"),
    [
        ("run nothing.onnx", "'nothing.onnx' is missing"),
        ("run x.npy", "'x.npy' is not a saved program"),
        ("run model.tenfuse", "need a .npy file:\n  x: float32 [batch, 8]"),
        ("run model.tenfuse y.npy", "No such file or directory: 'y.npy'"),
        ("run model.tenfuse y=x.npy", "names no file and no input; the inputs are x"),
        ("run model.tenfuse x=x.npy x=x.npy", "given twice"),
        ("run model.tenfuse x.npy x.npy", "takes 1 inputs (x), got 2"),
        ("run model.tenfuse a.npy", "input 'x' must have rank 2"),
        ("run model.tenfuse divide.onnx", "'divide.onnx' is not a whole .npy file"),
        ("run model.tenfuse cut.npy", "'cut.npy' is not a whole .npy file"),
        ("run model.tenfuse objects.npy", "'objects.npy' is not a whole .npy file"),
        ("run model.tenfuse x.npy -o x.npy", "would be overwritten"),
        ("export model.tenfuse -o ./model.tenfuse", "would be overwritten"),
        ("bench model.tenfuse --size rows=2", "no size 'rows'; the symbolic sizes are batch"),
        ("explain model.tenfuse --target arm", "unknown target 'arm'"),
    ],
)
def test_a_refusal_exits_with_1(command, words, why):
    Path("cut.npy").write_bytes(Path("x.npy").read_bytes()[:-1])
    np.save("objects", np.array([{}]))
    assert why in command(*words.split(), status=1)
    assert why in command(*words.split(), "--json", status=1)["error"]
    assert_matches(np.load("x.npy"), X)


def test_wrong_usage_exits_with_2_and_help_has_examples(command):
    for words in ["", "train", "run", "export model.tenfuse", "bench model.tenfuse --size 3"]:
        assert "usage: tenfuse" in command(*words.split(), status=2)
    for name in ("run", "bench", "explain", "export"):
        assert f"\n  tenfuse {name} model" in command("--help")
        assert f"examples:\n  tenfuse {name} model" in command(name, "--help")


def test_only_a_terminal_shows_progress():
    code = "import tenfuse.command; tenfuse.progress.PATIENCE = 0; tenfuse.command.main()"
    words = [sys.executable, "-c", code, "explain", "model.tenfuse"]
    assert subprocess.run(words, capture_output=True, check=True).stderr == b""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    subprocess.run(words, stdout=subprocess.DEVNULL, stderr=theirs, check=True)
    os.close(theirs)
    assert b"compiling   0%|" in os.read(ours, 4096)
