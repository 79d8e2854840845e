import itertools
import json
import os
import pickle
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import random
from samples import inputs_of_every_kind, of_every_kind, python, softmax

import tenfuse


def drawn(executable):
    """Each box's operators, and the edges, as Graphviz itself reads them."""
    done = subprocess.run(["dot", "-Tjson0"], input=executable.dot().encode(), capture_output=True)
    assert done.stderr == b""
    graph = json.loads(done.stdout)
    labels = [each["label"] for each in graph["objects"]]
    boxes = {e["label"]: [labels[i] for i in e["nodes"]] for e in graph["objects"] if "nodes" in e}
    return boxes, {(labels[e["tail"]].split("\\")[0], labels[e["head"]]) for e in graph["edges"]}


def test_the_drawing_has_a_box_for_each_kernel():
    b = tenfuse.NetBuilder()
    x = b.create_input("float32", ["n", 8], "x")
    boxes, edges = drawn(tenfuse.compile(b.build([b.sort(b.exp(x) + x) * 2])))
    assert boxes == {"kernel 0": ["exp", "add"], "kernel 1": ["sort"], "kernel 2": ["multiply"]}
    chain = ["x", "exp", "add", "sort", "multiply", "output 0"]
    assert edges == {("x", "add"), *itertools.pairwise(chain)}


@pytest.mark.parametrize("name", ['a"]; b -> c ["', "\\N \\", "<b>&amp; é {|}", "</pre><script>"])
def test_names_stay_text_in_a_drawing(name, tmp_path):
    b = tenfuse.NetBuilder(name)
    explanation = tenfuse.compile(b.build([-b.create_input("float32", [name], name)])).explain()
    explanation.draw(tmp_path / "graph.svg")
    texts = [each.text for each in ElementTree.parse(tmp_path / "graph.svg").findall(".//{*}text")]
    assert sorted(texts) == sorted([name, f"float32 [{name}]", "kernel 0", "negative", "output 0"])
    assert "<svg" in explanation._repr_html_()
    assert "<script" not in explanation._repr_html_()


def test_an_explanation_is_text_even_without_graphviz(monkeypatch, tmp_path):
    explanation = tenfuse.compile(softmax()).explain()
    assert pickle.loads(pickle.dumps(explanation)) == explanation
    with pytest.raises(tenfuse.Error, match='Graphviz failed: Format: "docx" not recognized'):
        explanation.draw(tmp_path / "graph.docx")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "<pre>kernel 0" in explanation._repr_html_()
    with pytest.raises(tenfuse.Error, match="needs Graphviz"):
        explanation.draw(tmp_path / "graph.png")
    explanation.draw(tmp_path / "graph.dot")
    assert [path.name for path in tmp_path.iterdir()] == ["graph.dot"]


def test_a_profile_counts_bytes_and_arithmetic(target):
    b = tenfuse.NetBuilder()
    x, w = b.create_input("float32", ["n", 64]), b.create_input("float32", [64, 32])
    table, picks = b.create_input("int16", [1000, 10]), b.create_input("int64", [3])
    executable = tenfuse.compile(b.build([b.relu(x @ w), b.gather(table, picks)]), target)
    profile = executable.profile(
        random([20, 64]), random([64, 32]), random([1000, 10], "int16"), np.arange(3)
    )
    assert {k.operators: (k.runs, k.bytes, k.flops) for k in profile.kernels} == {
        "matmul, relu": (1, 4 * (20 * 64 + 64 * 32 + 20 * 32), 20 * 32 * (2 * 64 + 1)),
        "gather": (1, 3 * 8 + 2 * 60, 0),
    }
    assert 0 < sum(kernel.seconds for kernel in profile.kernels) <= profile.seconds
    assert re.search(r"GB/s +GFLOP/s.*\n(.*\d  (matmul, relu|gather)\n){2}", str(profile))


def test_a_trace_has_each_run_of_each_kernel(tmp_path):
    executable = tenfuse.compile(of_every_kind())
    profile = executable.profile(*inputs_of_every_kind())
    profile.save_trace(tmp_path / "trace.json")
    call, *events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert {e["name"] for e in events} == set(re.findall("^kernel.*", executable.explain(), re.M))
    assert len(events) == sum(kernel.runs for kernel in profile.kernels) > executable.kernel_count
    ends = [time for event in events for time in (event["ts"], event["ts"] + event["dur"])]
    assert np.diff([0, *ends, call["dur"]]).min() > -0.002


CALL = "import samples; exe = tenfuse.compile(samples.softmax()); exe(np.ones((2, 8), 'f'))"


def test_gdb_stops_in_a_kernel_by_its_name():
    commands = ["set breakpoint pending on", "break tenfuse_kernel0_multiply_softmax_0", "run"]
    gdb = ["gdb", "-q", "-batch", "-nx", "-readnever", *(f"-ex={c}" for c in commands), "--args"]
    done = python(CALL, before=gdb)
    assert re.search(r"Breakpoint 1, .* in tenfuse_kernel0_multiply_softmax_0", done.stdout), done


@pytest.mark.parametrize("variable", ["TENFUSE_PERF_MAP", "PERF_BUILDID_DIR", "NEITHER"])
def test_perf_gets_a_map_only_when_it_is_wanted(variable):
    # An earlier process with the same id may have left its map.
    start = "import os, pathlib; path = pathlib.Path(f'/tmp/perf-{os.getpid()}.map'); print(path)"
    done = python(
        f"{start}; path.unlink(missing_ok=True); {CALL}", env=os.environ | {variable: "1"}
    )
    path = Path(done.stdout.strip())
    assert path.exists() == (variable != "NEITHER")
    if path.exists():
        lines = path.read_text()
        path.unlink()
        assert re.fullmatch(r"([0-9a-f]+ [0-9a-f]+ tenfuse_kernel0_multiply_softmax_\d\n)+", lines)


def test_one_switch_dumps_each_pass_with_its_time(monkeypatch, capfd):
    tenfuse.compile(softmax())
    monkeypatch.setenv("TENFUSE_DUMP", "1")
    tenfuse.compile(softmax()).explain()
    passes = re.findall(r"^==== (.*): \d+\.\d+ ms\n(.+)", capfd.readouterr().err, re.MULTILINE)
    names = [name for name, _ in passes]
    assert names[:3] == ["decompose", "share common subexpressions", "fold constants"]
    assert names[-4:] == ["fuse", "schedule", "prepare functions", "generate code"]
    assert names.count("fuse") == 1
