"""Ends a trace: compiles it, and writes the host code that delivers its results and its changes."""

import contextlib
import dataclasses
import enum
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from tenfuse._core import Error, Executable, Program
from tenfuse.tracing.array import Array
from tenfuse.tracing.libraries import package_of
from tenfuse.tracing.likely_sizes import likely_sizes
from tenfuse.tracing.number import Number
from tenfuse.tracing.sources import Sources
from tenfuse.tracing.trace import Trace

_IMMUTABLE = (type(None), int, float, complex, str, bytes, np.generic, np.dtype, type, enum.Enum)


class Results:
    def __init__(self, trace: Trace, sources: Sources, returned: Any) -> None:
        self._trace, self._host, self._sources = trace, trace.host, sources
        self._names = dict(sources.originals)
        self._lines: list[str] = []
        for watched in sources.watched:
            watched.settle(trace.host)
        self._changed = [
            each for each in sources.inputs if each.array.unfinished is not each.first_variable
        ]
        for each in self._changed:
            kind = type(trace.host.assign(each.source)[1])
            if package_of(kind.__module__) not in ("numpy", "torch", "cupy"):
                raise Error(f"the function changes an input, which is a read-only {kind.__name__}")
        self._outputs = [each.array.variable for each in self._changed]
        result = self._expression(returned)
        self._add_stores(result)
        self._lines.append(f"return {result}")

    def _add_stores(self, result: str) -> None:
        stores, counts = {}, {}
        for scope in self._sources.scopes:
            for key, value in scope.changes().items():
                place, before = scope.place(key), scope.read_so_far.get(key)
                stores[place] = self._expression(value)
                is_int = isinstance(before, Number) and type(before.value) is int
                if is_int and isinstance(value, Number) and not scope.is_argument:
                    counts[place] = self._host.assign(place)[0]
        for place, text in stores.items():
            others = [stores[other] for other in stores if other != place]
            uses = [result, *self._trace.sources.values(), *others]
            if place in counts and not self._host.matters(counts[place], uses):
                # No result depends on this count, so like a log it records the traces.
                self._host.run_now(f"{place} = {text}")
            else:
                self._lines.append(f"{place} = {text}")

    def _expression(self, value: Any) -> str:
        host = self._host
        if isinstance(value, Array) and id(value) not in self._names:
            self._names[id(value)] = self._output(value)
        if id(value) in self._names:
            return self._names[id(value)]
        if isinstance(value, Number):
            value.trace.require_active()
            return value.name
        if isinstance(value, np.ndarray):
            return f"{host.constant(value.copy())}.copy()"
        if isinstance(value, _IMMUTABLE):
            return host.constant(value)
        if isinstance(value, list | tuple):
            items = "".join(f"{self._expression(each)}, " for each in value)
            if type(value) in (list, tuple):
                return f"[{items}]" if isinstance(value, list) else f"({items})"
            return host.call(getattr(type(value), "_make", type(value)), f"({items})")
        if isinstance(value, dict):
            items = ", ".join(f"{self._expression(k)}: {self._expression(value[k])}" for k in value)
            return f"{{{items}}}" if type(value) is dict else host.call(type(value), f"{{{items}}}")
        if dataclasses.is_dataclass(value):
            fields = {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
            return host.call(_instance, host.constant(value.__class__), self._expression(fields))
        raise Error(
            f"jit cannot return or store a {type(value).__name__}; it takes arrays, numbers, "
            "tuples, lists, dicts and dataclasses"
        )

    def _output(self, array: Array) -> str:
        name = f"_r{len(self._outputs)}"
        self._outputs.append(array.variable)
        if array.is_scalar:
            to_scalar = _python_scalar if array.is_weak else _numpy_scalar
            self._lines.append(f"{name} = {self._host.call(to_scalar, name)}")
        return name

    def compiled(
        self, compile_program: Callable[[Program], Executable]
    ) -> tuple[Executable | None, list[str]]:
        """The executable, unless no array is computed, and the last lines of the host code."""
        if not self._outputs:
            return None, self._lines
        trace, host = self._trace, self._host
        program = trace.builder.build(self._outputs)
        executable = compile_program(program)
        callee = host.constant(executable)
        sizes, condition = likely_sizes(trace)
        with contextlib.suppress(Error):  # If they do not fit together, the call will say so.
            if sizes:
                faster = compile_program(program.with_sizes(sizes))
                callee = f"({host.constant(faster)} if {condition} else {callee})"
        inputs = ", ".join(trace.sources[name] for name in trace.inputs)
        written = [each.source for each in self._changed]
        lines = [
            host.call(_require_apart, a, b)
            for a, b in itertools.combinations(trace.array_sources, 2)
            if a in written or b in written
        ]
        if len(written) == len(self._outputs):
            lines.append(f"{callee}({inputs}, out=[{', '.join(written)}])")
        else:
            names = "".join(f"_r{i}, " for i in range(len(self._outputs)))
            lines.append(f"{names}= {callee}({inputs})")
            lines += [f"{source}[...] = _r{i}" for i, source in enumerate(written)]
        return executable, lines + self._lines


def _numpy_scalar(array: Any) -> Any:
    return array[()] if type(array) is np.ndarray else array


def _python_scalar(array: Any) -> Any:
    return array.item() if hasattr(array, "item") else array


def _instance(kind: type, fields: dict[str, Any]) -> object:
    """The constructor has run on the traced values, and must not run again on their results."""
    instance: object = object.__new__(kind)
    for name, value in fields.items():
        object.__setattr__(instance, name, value)
    return instance


def _span(array: Any) -> tuple[int, int]:
    """The addresses of an array's memory, as far as its library tells."""
    if isinstance(array, np.ndarray):
        return np.lib.array_utils.byte_bounds(array)
    if not hasattr(array, "data_ptr"):
        return id(array), id(array) + 1
    last = sum((size - 1) * step for size, step in zip(array.shape, array.stride(), strict=True))
    return array.data_ptr(), array.data_ptr() + (last + 1 if array.numel() else 0) * array.itemsize


def _require_apart(a: Any, b: Any) -> None:
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        shared = (a is b or a.base is not None or b.base is not None) and np.shares_memory(a, b)
    else:
        starts, ends = zip(_span(a), _span(b), strict=True)
        shared = max(starts) < min(ends)
    if shared:
        raise Error("the function changes an array that shares memory with another of its inputs")
