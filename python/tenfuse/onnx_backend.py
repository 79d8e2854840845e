"""tenfuse as an `onnx.backend` module. It needs the onnx package.

Unlike `from_onnx`, it takes models whose shapes, axes or pads are inputs. It compiles those when
they run, once for each set of values of such inputs.
"""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

import tenfuse

_TARGETS = {"CPU": "cpu", "CUDA": "cuda"}
_KEPT_COMPILATIONS = 32

# An input's name, rank, and for one that is fixed, its dtype, shape and bytes.
_Signature = tuple[tuple[str, int, tuple[np.dtype[Any], tuple[int, ...], bytes] | None], ...]


class PreparedModel(base.BackendRep):
    def __init__(self, model: onnx.ModelProto, target: str, threads: int | None) -> None:
        initialized = {tensor.name for tensor in model.graph.initializer}
        inputs = [given for given in model.graph.input if given.name not in initialized]
        self.fixed_inputs: set[str] = set()
        """The inputs on whose values compilations have specialised so far."""
        self._names = [given.name for given in inputs]
        self._shapeless = {
            given.name for given in inputs if not given.type.tensor_type.HasField("shape")
        }
        self._outputs = base.namedtupledict("Outputs", [out.name for out in model.graph.output])
        self._model = model
        self._compile = functools.partial(tenfuse.compile, target=target, threads=threads)
        self._executable = functools.lru_cache(_KEPT_COMPILATIONS)(self._specialise)
        if not self._shapeless:
            self._try(())

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a list of arrays in the model's order, or a dictionary of them by name."""
        arrays = self._by_name(inputs)
        executable = None
        while executable is None:
            executable = self._try(self._signature(arrays))
        taken = {name: array for name, array in arrays.items() if name not in self.fixed_inputs}
        return self._outputs(*executable(*taken.values()))

    def _by_name(self, inputs: Any) -> dict[str, Any]:
        if not isinstance(inputs, Mapping):
            listed = inputs if isinstance(inputs, Sequence) else [inputs]
            if len(listed) != len(self._names):
                raise tenfuse.Error(f"the model takes the inputs {self._names}, got {len(listed)}")
            inputs = dict(zip(self._names, listed, strict=True))
        if set(inputs) != set(self._names):
            raise tenfuse.Error(f"the model takes the inputs {self._names}, got {list(inputs)}")
        return {name: np.asarray(inputs[name]) for name in self._names}

    def _signature(self, arrays: dict[str, Any]) -> _Signature:
        return tuple(
            (name, x.ndim, (x.dtype, x.shape, x.tobytes()) if name in self.fixed_inputs else None)
            for name, x in arrays.items()
            if name in self.fixed_inputs or name in self._shapeless
        )

    def _try(self, signature: _Signature) -> tenfuse.Executable | None:
        try:
            return self._executable(signature)
        except tenfuse.ConstantNeeded as error:
            self.fixed_inputs.add(error.input)  # type: ignore[attr-defined]
            return None

    def _specialise(self, signature: _Signature) -> tenfuse.Executable:
        shapes = {name: [None] * rank for name, rank, value in signature if value is None}
        constants = {
            name: np.frombuffer(value[2], value[0]).reshape(value[1])
            for name, _, value in signature
            if value is not None
        }
        return self._compile(tenfuse.from_onnx(self._model, shapes=shapes, constants=constants))


def supports_device(device: str) -> bool:
    if device not in _TARGETS:
        return False
    b = tenfuse.NetBuilder()
    try:
        tenfuse.compile(b.build([b.create_input("float32", [])]), _TARGETS[device])
    except tenfuse.Error:
        return False
    return True


def prepare(
    model: onnx.ModelProto, device: str = "CPU", threads: int | None = None, **kwargs: Any
) -> PreparedModel:
    if device not in _TARGETS:
        raise tenfuse.Error(f"the device must be one of {list(_TARGETS)}, got '{device}'")
    return PreparedModel(model, _TARGETS[device], threads)


def run_model(
    model: onnx.ModelProto, inputs: Any, device: str = "CPU", **kwargs: Any
) -> tuple[Any, ...]:
    return prepare(model, device, **kwargs).run(inputs)


def run_node(
    node: onnx.NodeProto,
    inputs: Sequence[Any],
    device: str = "CPU",
    outputs_info: Any = None,
    opset_version: int | None = None,
    **kwargs: Any,
) -> tuple[Any, ...]:
    helper = onnx.helper
    arrays = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in arrays.items()
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
    opset = helper.make_opsetid("", opset_version or onnx.defs.onnx_opset_version())
    graph = helper.make_graph([node], node.op_type, declared, outputs)
    return run_model(helper.make_model(graph, opset_imports=[opset]), arrays, device, **kwargs)
