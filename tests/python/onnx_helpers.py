"""Small models from ONNX's text form, checked against ONNX Runtime."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime
from helpers import random

import tenfuse

onnxruntime.set_default_logger_severity(3)


def model(text, opset=21, **initializers):
    """`text` is a graph without its name, and then any functions of the domain `local`."""
    header = f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]>'
    parsed = onnx.parser.parse_model(f"{header} test {text}")
    for name, value in initializers.items():
        parsed.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    return parsed


def random_inputs(proto, **sizes):
    return [
        random(
            [sizes.get(dim.dim_param, dim.dim_value) for dim in given.type.tensor_type.shape.dim],
            onnx.helper.tensor_dtype_to_np_dtype(given.type.tensor_type.elem_type).name,
            seed,
        )
        for seed, given in enumerate(proto.graph.input)
    ]


def assert_close(ours, expected):
    if isinstance(expected, list):
        for part, expected_part in zip(ours, expected, strict=True):
            assert_close(part, expected_part)
        return
    assert (ours.dtype, ours.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind == "f":
        magnitude = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        np.testing.assert_allclose(ours, expected, rtol=0, atol=2e-5 * magnitude)
    else:
        np.testing.assert_array_equal(ours, expected)


def check(proto, *calls, target="cpu"):
    """One compilation serves all calls. Each is a list of inputs, or the sizes of random ones."""
    program = tenfuse.from_onnx(proto)
    executable = tenfuse.compile(program, target)
    session = onnxruntime.InferenceSession(proto.SerializeToString())
    for call in calls or [{}]:
        inputs = random_inputs(proto, **call) if isinstance(call, dict) else call
        expected = session.run(None, dict(zip(program.input_names, inputs, strict=True)))
        assert_close(executable(*inputs), expected)
    return executable
