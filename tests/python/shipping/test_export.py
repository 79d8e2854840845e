import ctypes
import re
import subprocess

import numpy as np
import onnx_models
import onnxruntime
import pytest
from helpers import assert_matches, instruction_sets, random
from onnx_helpers import model
from samples import FIXTURES, ROOT, RUNTIME, Exported, inputs_of_every_kind, of_every_kind, softmax

import tenfuse

TOKENS = [101, 7592, 1010, 2088, 999, 102]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.tfx"


@pytest.fixture(scope="module")
def embed(tmp_path_factory):
    """The C example, in a folder that holds only it and the runtime."""
    folder = tmp_path_factory.mktemp("application")
    subprocess.run(
        ["strip", RUNTIME / "libtenfuse_runtime.so", "-o", folder / "libtenfuse_runtime.so"],
        check=True,
    )
    flags = (
        f"-std=c99 -Wall -Wpedantic -Werror -I{RUNTIME} -L. -Wl,-rpath,$ORIGIN -ltenfuse_runtime"
    )
    subprocess.run(
        ["cc", ROOT / "examples/embed.c", "-o", "embed", *flags.split()], cwd=folder, check=True
    )
    return folder / "embed"


def run(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd="/")


def test_a_c_program_runs_minilm_with_only_the_runtime(embed, path):
    source = onnx_models.minilm()
    tenfuse.compile(tenfuse.from_onnx(source)).export(path)
    tokens = np.array([TOKENS])
    feed = {"input_ids": tokens, "attention_mask": tokens * 0 + 1, "token_type_ids": tokens * 0}
    (states,) = onnxruntime.InferenceSession(source).run(None, feed)
    embedding = np.array(run(embed, path, *TOKENS).stdout.split(), np.float32)
    assert_matches(embedding, states[0].mean(0))
    assert "index 99999 is out of range" in run(embed, path, 99999).stderr

    assert (RUNTIME / "libtenfuse_runtime.so").stat().st_size < 2_000_000
    libraries = set(re.findall(r"lib([\w+]+)\.so\S* =>", run("ldd", embed).stdout))
    assert libraries == {"tenfuse_runtime", "gcc_s", "m", "c"}


@pytest.mark.parametrize(("processor", "has"), [("Nehalem", "sse4.2"), ("qemu64", "sse2")])
def test_an_older_processor_gets_an_error(embed, path, processor, has):
    best = instruction_sets()[0]
    if best.endswith(has):
        pytest.skip("this processor is as old")
    tenfuse.compile(of_every_kind()).export(path)
    done = run("qemu-x86_64", "-cpu", processor, embed, path, 1)
    assert done.returncode == 1
    assert f"compiled for {best[4:]}, but this processor has only {has}" in done.stderr


def test_an_export_gives_the_executables_results(path, target):
    executable = tenfuse.compile(of_every_kind(), target)
    executable.export(path)
    inputs = inputs_of_every_kind()
    for threads in (1, 3):
        assert_matches(Exported(path, threads)(*inputs), executable(*inputs), exact=True)


@pytest.mark.parametrize(
    "fixture", sorted(FIXTURES.glob("export-*.tfx")), ids=lambda path: path.name
)
def test_each_released_version_runs(fixture):
    inputs = inputs_of_every_kind()
    assert_matches(Exported(fixture)(*inputs), tenfuse.interpret(of_every_kind(), *inputs))


def test_a_model_describes_itself(path):
    proto = model("(float[n, 3] a, int64 k) => (float[n, 3] b) { b = Relu(a) }")
    tenfuse.compile(tenfuse.from_onnx(proto)).export(path)
    exported = Exported(path)
    c, places = exported.c, [ctypes.c_size_t(i) for i in range(3)]
    assert c.tenfuse_input_count(exported.model) == 2
    assert [c.tenfuse_input_name(exported.model, i) for i in places] == [b"a", b"k", None]
    assert [c.tenfuse_output_name(exported.model, i) for i in places] == [b"b", None, None]
    first = c.tenfuse_input(exported.model, places[0]).contents
    assert (first.dtype, first.shape[: first.rank]) == (b"float32", [-1, 3])


def test_refusals_name_their_cause(path):
    with pytest.raises(RuntimeError, match="is missing"):
        Exported(path)
    softmax().save(path)
    with pytest.raises(RuntimeError, match="is a saved program, not an exported executable"):
        Exported(path)
    tenfuse.compile(softmax()).export(path)
    with pytest.raises(RuntimeError, match="threads must be in"):
        Exported(path, -1)
    with pytest.raises(RuntimeError, match=r"input 'x' must have shape \[batch, 8\], got \[2, 7\]"):
        Exported(path)(random([2, 7]))
    with pytest.raises(RuntimeError, match="takes 1 inputs"):
        Exported(path)()
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(RuntimeError, match="is damaged"):
        Exported(path)
