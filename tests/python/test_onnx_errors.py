"""Unsupported models, bad files and external data."""

import contextlib
import os
import re

import numpy as np
import onnx
import pytest
from helpers import random
from onnx_helpers import assert_close, model

import tenfuse

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 90387606\n"
WEIGHTS = random(300)


def weighted():
    return model("(float[300] x) => (y) { y = Add (x, w) }", w=WEIGHTS)


def refusal(source, **options):
    with pytest.raises(tenfuse.Error) as caught:
        tenfuse.from_onnx(source, **options)
    return str(caught.value)


def test_one_error_lists_every_missing_operator():
    text = """(float[2, 2] x, bool c) => (y) { [first] a = Det (x) b = Det (a)
        d = Reshape (x, undefined) e = local.Outer (x) [fast] f = com.vendor.Fused (x)
        y = If (c) <then_branch = t () => (r) { [nested] r = Bernoulli (x) },
                    else_branch = e () => (r) { r = Neg (x) }> }
        <domain: "local", opset_import: ["": 21]> Outer (x) => (y) { y = Multinomial (x) }
        <domain: "local", opset_import: ["": 21]> Unused (x) => (y) { y = RoiAlign (x) }"""
    assert refusal(model(text)) == (
        "the model has operators that are not supported: Bernoulli (node 'nested'), "
        "Det (node 'first' and 1 more), Multinomial (node 'y'), com.vendor.Fused (node 'fast')"
    )


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = Relu <alpha=2.0> (x)", "node 'y' (Relu): attribute 'alpha' is not supported"),
        ("y = Relu (x, x)", "input 1 is not supported"),
        ("y, z = Relu (x)", "output 1 is not supported"),
        ("y = Add (x)", "input 1 is missing"),
        ("y = Neg (later) later = Neg (x)", "'later' is used before any input"),
        ('y = Gelu <approximate="fast"> (x)', "approximate='fast' is not supported"),
        ("y = Softmax <axis=1.0> (x)", "attribute 'axis' has the wrong type"),
        ("y = ArgMax <keepdims=2> (x)", "attribute 'keepdims' must be 0 or 1, got 2"),
        ("y = Cast <to=17> (x)", "element type 17 (a format of 8 bits or fewer) is not supported"),
        ("y = Squeeze (x)", "the rank would depend on whether n is 1"),
        ("s = Shape (x) y = ReduceSum (x, s)", "'s' must hold constants, not symbolic sizes"),
        ("y = MaxPool <kernel_shape=[2], strides=[0]> (x)", "strides must be 1 counts from 1 up"),
        ('t = Constant <value=bool {1}> () y = Dropout (x, "", t)', "training mode"),
    ],
)
def test_what_is_not_implemented_is_refused(nodes, message):
    assert message in refusal(model(f"(float[n, 2, 3] x) => (y) {{ {nodes} }}"))


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ("string[2] x", "input 'x': element type 8 (strings) is not supported"),
        ("seq(float[2]) x", "input 'x': only tensors are supported as inputs"),
        ("float[] x", "input 'x': the model declares no shape for it; give one in `shapes`"),
    ],
)
def test_inputs_must_be_tensors_of_known_rank(declared, message):
    assert refusal(model(f"({declared}) => (y) {{ y = Identity (x) }}")) == message


def test_a_shape_from_data_names_the_input_that_would_fix_it():
    proto = model("(float[6] x, int64[2] s) => (y) { t = Abs (s) y = Reshape (x, t) }")
    with pytest.raises(tenfuse.ConstantNeeded, match="values of input 's'") as caught:
        tenfuse.from_onnx(proto)
    assert caught.value.input == "s"
    assert "no input 'z'; the inputs are x, s" in refusal(proto, shapes={"z": [1]})
    assert "must have dtype int64, got float32" in refusal(proto, constants={"s": random(2)})


@pytest.mark.parametrize("opset", [6, 99])
def test_opsets_outside_the_range_are_refused(opset):
    text = "(float[2] x) => (y) { y = Neg (x) }"
    assert f"opset {opset} is not supported" in refusal(model(text, opset))


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "is empty"),
        (LFS_POINTER, "is a Git LFS pointer"),
        (b"<!DOCTYPE html><title>Not found</title>", "is not an ONNX model"),
        (b"PK\x03\x04archive/data.pkl", "is not an ONNX model but a zip archive"),
        (b"\x08\x0a\x3a\xff\xff\xff\xff\x07", "is truncated or damaged"),
    ],
)
def test_a_bad_file_is_named_as_such(contents, message, tmp_path):
    (tmp_path / "m.onnx").write_bytes(contents)
    assert f"m.onnx' {message}" in refusal(tmp_path / "m.onnx")
    assert f"the data {message}" in refusal(contents)


def test_a_path_must_lead_to_a_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert "none.onnx' is missing" in refusal(str(tmp_path / "none.onnx"))
    assert "cannot be read" in refusal(tmp_path)
    assert "cannot be read" in refusal(tmp_path / "pipe")
    assert "needs a path, bytes or an onnx.ModelProto, got int" in refusal(3)


def test_a_file_that_is_cut_anywhere_is_named_truncated():
    proto = weighted()
    del proto.opset_import[1:]
    contents = proto.SerializeToString()
    messages = {refusal(contents[:length]) for length in range(1, len(contents))}
    assert messages == {"the data is truncated or damaged"}


def test_damaged_bytes_give_a_program_or_a_refusal():
    text = """(float[n, 2, 5] x) => (y) { c = Conv <pads=[1, 1], strides=[2]> (x, w)
        s = Shape (c) r = Reshape (c, s) p = MaxPool <kernel_shape=[2]> (r)
        y = Einsum <equation="abc,abd->cd"> (p, r) }"""
    contents = model(text, w=random((2, 2, 1))).SerializeToString()
    imported = 0
    for position in range(len(contents)):
        for byte in (0, 1, 0x7F, 0xFF):
            with contextlib.suppress(tenfuse.Error):
                tenfuse.from_onnx(contents[:position] + bytes([byte]) + contents[position + 1 :])
                imported += 1
    assert 0 < imported < 4 * len(contents)


def test_a_tensor_cannot_claim_more_than_its_bytes():
    proto = weighted()
    proto.graph.initializer[0].dims[:] = [2**20, 2**20]
    assert "tensor 'w': float32[1048576, 1048576] needs 4398046511104 bytes" in refusal(proto)


def test_a_small_file_cannot_expand_without_bound():
    header = '<domain: "local", opset_import: ["": 21, "local": 1]>'
    start = "(float[n] x) => (y) { y = local.F0 (x) }"
    assert "nest over 64 deep" in refusal(
        model(f"{start} {header} F0 (x) => (y) {{ y = local.F0 (x) }}")
    )
    doubling = " ".join(
        f"{header} F{i} (x) => (y) {{ t = local.F{i + 1} (x) y = local.F{i + 1} (t) }}"
        for i in range(40)
    )
    last = f"{header} F40 (x) => (y) {{ y = Identity (x) }}"
    assert re.search(r"expands to over \d+", refusal(model(f"{start} {doubling} {last}")))
    squaring = " ".join(f"s{i} = Shape (x{i}) x{i + 1} = Tile (x{i}, s{i})" for i in range(40))
    assert "a size can have at most" in refusal(model(f"(float[n] x0) => (x40) {{ {squaring} }}"))


def save_apart(folder, location="w.bin", **entries):
    """Writes the model, and leaves its external data to the caller."""
    proto = weighted()
    tensor = proto.graph.initializer[0]
    tensor.ClearField("raw_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    folder.mkdir(exist_ok=True)
    (folder / "m.onnx").write_bytes(proto.SerializeToString())
    return folder / "m.onnx"


def assert_has_the_weights(path):
    assert_close(tenfuse.interpret(tenfuse.from_onnx(path), np.zeros_like(WEIGHTS)), [WEIGHTS])


def test_external_data_is_read_from_its_offset(tmp_path, monkeypatch):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/w.bin").write_bytes(b"abc" + WEIGHTS.tobytes() + b"d")
    save_apart(tmp_path, "parts/w.bin", offset=3, length=1200)
    monkeypatch.chdir(tmp_path)
    assert_has_the_weights("m.onnx")


def test_a_model_behind_links_finds_its_data(tmp_path):
    blob = save_apart(tmp_path / "blobs")
    (tmp_path / "blobs/4d7a").write_bytes(WEIGHTS.tobytes())
    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot/model.onnx").symlink_to("../blobs/m.onnx")
    (tmp_path / "snapshot/w.bin").symlink_to("../blobs/4d7a")
    assert_has_the_weights(tmp_path / "snapshot/model.onnx")
    (tmp_path / "link.onnx").symlink_to(blob)
    (tmp_path / "blobs/4d7a").rename(tmp_path / "blobs/w.bin")
    assert_has_the_weights(tmp_path / "link.onnx")


@pytest.mark.parametrize("location", ["../w.bin", "a/../../w.bin", "{}/w.bin", "link", "up/w.bin"])
def test_external_data_outside_the_folder_is_refused(location, tmp_path):
    (tmp_path / "w.bin").write_bytes(WEIGHTS.tobytes())
    path = save_apart(tmp_path / "model", location.format(tmp_path))
    (tmp_path / "model/link").symlink_to("../w.bin")
    (tmp_path / "model/up").symlink_to("..")
    assert "is outside the model's folder" in refusal(path)


@pytest.mark.parametrize(
    ("contents", "entries", "message"),
    [
        (None, {}, "w.bin' is missing"),
        (LFS_POINTER, {}, "w.bin' is a Git LFS pointer"),
        (bytes(1199), {}, "w.bin' is truncated"),
        (bytes(1200), {"offset": 2**63 - 1}, "w.bin' is truncated"),
        (bytes(1200), {"offset": -4}, "must be a count, got '-4'"),
        (bytes(1200), {"length": 8}, "needs 1200 bytes, got 8"),
    ],
    ids=["missing", "pointer", "short", "far", "negative", "length"],
)
def test_bad_external_data_is_named_as_such(contents, entries, message, tmp_path):
    if contents:
        (tmp_path / "w.bin").write_bytes(contents)
    assert message in refusal(save_apart(tmp_path, **entries))


def test_external_data_needs_the_path(tmp_path):
    assert "pass the model's path" in refusal(save_apart(tmp_path).read_bytes())
