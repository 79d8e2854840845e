"""Models that Paddle itself saves, in both formats, against its eager results."""

import fcntl
import json
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_matches, f32, targets

import tenfuse
from tenfuse import command

FORMATS = ["json", "pdmodel"]
ONE_KERNEL = ["isinf", "isnan", "isfinite", "tril"]
SUBGRAPHS = ["kthvalue", "zero_dimensional", "clip_by_norm", "algebra", "internal", "windows"]
FLOW = ["array_loop", "list_loop", "nested_loops", "counted_loop", "data_sizes", "branches"]
FAMILIES = ["unary", "activations", "binary", "reductions", "layout", "sources", "indexing"]
NETWORKS = ["layers", "resnet18", "mobilenet_v2", "transformer"]


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """The folder of each format's models, which parallel workers share."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root
    with (root / "paddle.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for form in FORMATS:
            if (root / form).exists():
                continue
            flags = {"FLAGS_enable_pir_api": str(int(form == "json")), "OMP_NUM_THREADS": "1"}
            script = Path(__file__).with_name("paddle_models.py")
            environment = os.environ | flags | {"HOME": str(root)}
            subprocess.run([sys.executable, script, root / "new"], env=environment, check=True)
            (root / "new").rename(root / form)
    return {form: root / form for form in FORMATS}


@pytest.fixture(params=FORMATS)
def form(request):
    return request.param


@pytest.fixture
def folder(saved, form):
    return saved[form]


def assert_matches_paddle(run, prefix):
    for inputs, expected in pickle.loads(prefix.with_suffix(".cases").read_bytes()):
        for actual, wanted in zip(run(*inputs), expected, strict=True):
            assert_matches(actual, wanted)


def copy_model(prefix, to):
    for path in prefix.parent.glob(f"{prefix.name}.*"):
        shutil.copy(path, to.with_suffix(path.suffix))
    return to


def edited(prefix, folder, edit):
    """A copy of a JSON model, after `edit` has changed its list of operations."""
    path = copy_model(prefix, folder / "edited").with_suffix(".json")
    document = json.loads(path.read_text())
    edit(document["program"]["regions"][0]["blocks"][0]["ops"])
    path.write_text(json.dumps(document))
    return path.with_suffix("")


def with_attribute(prefix, folder, op, name, kind, value):
    def edit(operations):
        attributes = next(each for each in operations if each["#"] == f"1.{op}")["A"]
        attributes[:] = [each for each in attributes if each["N"] != name]
        attributes.append({"N": name, "AT": {"#": f"0.a_{kind}", "D": value}})

    return edited(prefix, folder, edit)


@pytest.mark.parametrize("name", ONE_KERNEL + SUBGRAPHS + FLOW + FAMILIES + NETWORKS)
def test_models_match_paddle(folder, form, name):
    assert (folder / f"{name}.{form}").exists()
    executable = tenfuse.compile(tenfuse.from_paddle(folder / name), targets()[0])
    assert_matches_paddle(executable, folder / name)
    if name in ONE_KERNEL:
        assert executable.kernel_count == 1, executable.explain()


def test_inputs_keep_their_names_and_fixed_sizes(folder):
    executable = tenfuse.compile(tenfuse.from_paddle(str(folder / "isnan")))
    assert executable(x0=np.zeros((0, 32), "f"))[0].shape == (0, 32)
    with pytest.raises(tenfuse.Error, match="x0"):
        executable(np.zeros((2, 31), "f"))


def test_a_negative_size_from_data_fails_the_call(folder):
    executable = tenfuse.compile(tenfuse.from_paddle(folder / "data_sizes"))
    with pytest.raises(tenfuse.Error):
        executable(np.zeros((3, 2), "f"), np.array(-1))


def test_random_operators_keep_their_ranges(folder):
    normal, uniform, whole = tenfuse.interpret(
        tenfuse.from_paddle(folder / "random"), np.zeros(4000, "f")
    )
    assert normal.shape == uniform.shape == whole.shape == (4000,)
    assert (normal.mean(), normal.std()) == pytest.approx((10, 2), abs=0.3)
    assert (uniform.min(), uniform.max()) == pytest.approx((3, 5), abs=0.05)
    assert set(whole) == {-1, 0, 1}


@pytest.mark.parametrize("kind", ["i32", "i64"])
def test_an_integer_attribute_has_either_width(saved, tmp_path, kind):
    prefix = with_attribute(saved["json"] / "kthvalue", tmp_path, "kthvalue", "k", kind, 2)
    value, index = tenfuse.interpret(tenfuse.from_paddle(prefix), f32([5, 1, 3]))
    assert (value.tolist(), index.tolist()) == ([3], [2])


def test_a_wide_attribute_is_not_cut_to_32_bits(saved, tmp_path):
    prefix = with_attribute(saved["json"] / "kthvalue", tmp_path, "kthvalue", "k", "i64", 2**32 + 2)
    with pytest.raises(tenfuse.Error, match="4294967298"):
        tenfuse.interpret(tenfuse.from_paddle(prefix), f32([5, 1, 3]))


def test_one_error_lists_the_missing_operators(folder):
    with pytest.raises(
        tenfuse.Error, match=r"supported: digamma \(.*\), lgamma \(.* and 1 more\)$"
    ):
        tenfuse.from_paddle(folder / "unsupported")


@pytest.mark.parametrize(
    ("model", "op", "name", "kind", "value", "message"),
    [
        ("kthvalue", "kthvalue", "largest", "bool", True, "attribute 'largest' is not supported"),
        ("kthvalue", "kthvalue", "k", "f32", 1.5, "'k' must hold integers"),
        ("kthvalue", "kthvalue", "axis", "i32", 2, r"\(kthvalue\).*axis"),
        ("windows", "conv2d", "data_format", "str", "CHWN", "data_format 'CHWN'"),
        ("windows", "pool2d", "pooling_type", "str", "median", "median"),
        ("windows", "bilinear_interp", "align_corners", "bool", True, "align_corners"),
        ("activations", "dropout", "is_test", "bool", False, "training mode"),
    ],
)
def test_attributes_that_we_cannot_follow_are_refused(
    saved, tmp_path, model, op, name, kind, value, message
):
    with pytest.raises(tenfuse.Error, match=message):
        tenfuse.from_paddle(with_attribute(saved["json"] / model, tmp_path, op, name, kind, value))


def test_paths_may_have_spaces_accents_dots_and_links(folder, tmp_path):
    for path in folder.glob("layers.*"):
        (tmp_path / f"mon modèle v1.2{path.suffix}").symlink_to(path)
    program = tenfuse.from_paddle(tmp_path / "mon modèle v1.2")
    assert_matches_paddle(tenfuse.compile(program), folder / "layers")


def test_a_wrong_path_is_explained(folder, form, tmp_path):
    (tmp_path / "weights.pdparams").touch()
    for path, message in [
        (folder / f"layers.{form}", "without its extension.*layers'"),
        (folder / "layers.pdiparams", "without its extension"),
        (folder, "is a folder"),
        (folder / "absent", "missing: there is no .*absent.json"),
        (tmp_path / "weights", "holds only weights"),
    ]:
        with pytest.raises(tenfuse.Error, match=message):
            tenfuse.from_paddle(path)


LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"


def test_bad_programs_are_explained(folder, form, tmp_path):
    whole = (folder / f"kthvalue.{form}").read_bytes()
    for contents, message in [
        (b"", "is empty"),
        (whole[: len(whole) // 2], "is truncated"),
        (LFS_POINTER, "Git LFS pointer"),
        (b'{"hidden_size": 768}', "not a Paddle program"),
        (b"\x80\x04\x95 a pickle", "not a Paddle program|not valid JSON"),
        (b"[" * 100_000 + b"]" * 100_000, "not a Paddle program"),
    ]:
        (tmp_path / f"bad.{form}").write_bytes(contents)
        with pytest.raises(tenfuse.Error, match=message):
            tenfuse.from_paddle(tmp_path / "bad")


def test_bad_parameters_are_explained(folder, tmp_path):
    path = copy_model(folder / "layers", tmp_path / "bad").with_suffix(".pdiparams")
    whole = path.read_bytes()
    for contents, message in [
        (whole[:-1], "is truncated"),
        (whole + whole, "does not match the program: .* bytes follow"),
        ((folder / "transformer.pdiparams").read_bytes(), r"holds float32\[32\] in place of"),
        (LFS_POINTER, "Git LFS pointer"),
        (pickle.dumps({"weight": f32(1)}), "not written by paddle.jit.save"),
    ]:
        path.write_bytes(contents)
        with pytest.raises(tenfuse.Error, match=message):
            tenfuse.from_paddle(tmp_path / "bad")
    path.unlink()
    with pytest.raises(tenfuse.Error, match=r"bad.pdiparams' is missing"):
        tenfuse.from_paddle(tmp_path / "bad")


@pytest.mark.parametrize("name", ["layers", "branches", "list_loop", "indexing"])
def test_damaged_files_load_or_are_refused(folder, form, tmp_path, name):
    generator = np.random.default_rng(0)
    path = copy_model(folder / name, tmp_path / "bad").with_suffix(f".{form}")
    whole = np.fromfile(path, np.uint8)
    # In JSON only another digit leaves the text readable.
    choices = np.frombuffer(b"0123456789", np.uint8) if form == "json" else np.arange(32)
    places = np.flatnonzero(np.isin(whole, choices))
    refused = 0
    for _ in range(100):
        damaged = whole.copy()
        damaged[generator.choice(places, 2)] = generator.choice(choices, 2)
        damaged.tofile(path)
        try:
            tenfuse.from_paddle(tmp_path / "bad")
        except tenfuse.Error:
            refused += 1
    assert refused > 0


@pytest.mark.parametrize("suffix", ["", ".pdiparams"])
def test_the_command_takes_a_prefix_or_one_of_its_files(folder, suffix, capsys):
    assert command.main(["explain", f"{folder}/tril{suffix}"]) == 0
    assert "kernel 0: tril" in capsys.readouterr().out
