"""Makes the stand-in for each value that a function gets from outside, and guards what it assumes.

Arguments, globals, closures and attributes are all reached through an expression in the host code.
Functions are copied so that they read theirs through here.
"""

import argparse
import builtins
import collections
import dataclasses
import enum
import functools
import inspect
import operator
import types
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tenfuse._core import Error
from tenfuse.tracing.array import Array
from tenfuse.tracing.libraries import is_library
from tenfuse.tracing.number import Number, is_scalar
from tenfuse.tracing.spec import InputSpec
from tenfuse.tracing.stand_ins import stand_in
from tenfuse.tracing.trace import Trace

_SEQUENCES = (list, tuple)
_MAPPINGS = (dict, collections.OrderedDict)
_NAMESPACES = (types.SimpleNamespace, argparse.Namespace)


class Role(enum.Enum):
    ARGUMENT = enum.auto()  # Its numbers and sizes may differ from call to call.
    CAPTURED = enum.auto()  # Only the elements of its arrays may.


@dataclasses.dataclass
class Input:
    array: Array
    first_variable: object
    source: str


class Inlined:
    """A callable that a trace replaces by the function inside it."""

    __wrapped__: Callable[..., Any]


@dataclasses.dataclass
class Scope:
    """Globals, a closure's cell or an object's attributes. Stores wait for the trace to succeed."""

    sources: "Sources"
    place: Callable[[str], str]  # A name's expression in the host code.
    write: Callable[[str, Any], None]
    role: Role
    read_so_far: dict[str, Any] = dataclasses.field(default_factory=dict)
    stored: Callable[[], Mapping[str, Any]] = dict

    def read(self, name: str) -> Any:
        if name not in self.read_so_far:
            self.read_so_far[name] = self.sources.adapt(self.place(name), name, self.role)
        return self.read_so_far[name]

    def changes(self) -> dict[str, Any]:
        seen = self.read_so_far
        return {k: v for k, v in self.stored().items() if k not in seen or seen[k] is not v}


class _Globals(dict[str, Any]):
    """Holds only what the function stores. Python asks `__missing__` for the rest."""

    def __init__(self, original: dict[str, Any], scope: Scope) -> None:
        super().__init__((key, original[key]) for key in original if key.startswith("__"))
        self._original, self._scope = original, scope
        scope.stored = lambda: {k: v for k, v in self.items() if not k.startswith("__")}

    def __missing__(self, name: str) -> Any:
        if name in self._original:
            return self._scope.read(name)
        return stand_in(vars(builtins)[name])


class Sources:
    def __init__(self, trace: Trace, spec: InputSpec, own_package: str) -> None:
        self.inputs: list[Input] = []
        self.scopes: list[Scope] = []
        self.originals: dict[int, str] = {}  # For each stand-in's id, its value in the host code.
        self._trace, self._host, self._spec = trace, trace.host, spec
        self._own_package = own_package
        self._seen: dict[int, tuple[str, Any]] = {}
        self._copied: dict[int, Any] = {}
        self._containers: list[tuple[str, str, Any, list[Any]]] = []

    def adapt(self, expression: str, label: str, role: Role) -> Any:
        host = self._host
        name, value = host.assign(expression)
        kind = type(value)
        if is_scalar(value) and kind is not bool and role is Role.ARGUMENT:
            host.guard_type(name)
            return Number(self._trace, name)
        if hasattr(kind, "__dlpack__") and role is Role.ARGUMENT:
            return self._array(name, value, label, role)
        if id(value) in self._seen:
            first, adapted = self._seen[id(value)]
            host.guard(f"{name} is {first}")
            return adapted
        if hasattr(kind, "__dlpack__"):
            adapted = self._array(name, value, label, role)
        elif kind in _SEQUENCES + _MAPPINGS or (isinstance(value, tuple) and hasattr(kind, "_make")):
            adapted = self._container(name, value, label, role)
        elif isinstance(value, types.MethodType):
            host.guard_type(name)
            return types.MethodType(
                self.adapt(f"{name}.__func__", label, role),
                self.adapt(f"{name}.__self__", label, Role.CAPTURED),
            )
        elif kind is functools.partial:
            host.guard_type(name)
            function, args, keywords = (
                self.adapt(f"{name}.{part}", label, role) for part in ("func", "args", "keywords")
            )
            return functools.partial(function, *args, **keywords)
        elif self._is_plain_object(value):
            host.guard_type(name)
            adapted = self._object(name, value, role)
        else:
            host.guard_value(name)
            return self._fixed(name, value)
        self._seen[id(value)] = name, adapted
        return adapted

    def _fixed(self, name: str, value: Any) -> Any:
        if isinstance(value, Inlined):
            return self.function(value.__wrapped__)
        if isinstance(value, types.FunctionType) and stand_in(value) is value:
            return self.function(value)
        if isinstance(value, types.ModuleType) and not self._is_library(value.__name__):
            return self._copied.setdefault(id(value), self._object(name, value, Role.CAPTURED))
        if isinstance(value, type) and not self._is_library(value.__module__):
            for key, each in vars(value).items():
                if type(each) is np.ndarray:
                    self._frozen(*self._host.assign(f"{name}.{key}"))
                elif is_scalar(each):
                    self._host.guard_value(self._host.assign(f"{name}.{key}")[0])
        elif isinstance(value, set | collections.deque):
            self._host.guard(f"{name} == {self._host.constant(value.copy())}")
            self._containers.append((name, "a collection", value, _items(value)))
        return stand_in(value)

    def _is_library(self, module: str | None) -> bool:
        return is_library(module, self._own_package)

    def _array(self, name: str, value: Any, label: str, role: Role) -> Any:
        host, trace = self._host, self._trace
        if isinstance(value, np.ndarray) and type(value) not in (np.ndarray, np.memmap):
            raise Error(f"'{label}' is a {type(value).__name__}, which jit does not support")
        host.guard_type(name)
        if not (hasattr(value, "dtype") and hasattr(value, "shape")):
            name, value = host.assign(host.call(np.from_dlpack, name))
        shape: list[int | str | None] = list(value.shape)
        if role is Role.ARGUMENT:
            shape = self._spec.shape_of(label, len(shape))
            rank = f"{name}.ndim" if hasattr(value, "ndim") else host.call(len, f"{name}.shape")
            host.guard(f"{rank} == {len(shape)}")
        elif trace.eager and isinstance(value, np.ndarray):
            return self._frozen(name, value)
        else:
            trace.could_be_eager = True
            host.guard(f"{name}.shape == {tuple(shape)}")
        host.guard(f"{name}.dtype == {host.constant(value.dtype)}")
        dtype = getattr(value.dtype, "name", str(value.dtype)).removeprefix("torch.")
        array = Array(trace.input(name, label, dtype, shape))
        array.body = None
        trace.array_sources.append(name)
        self.inputs.append(Input(array, array.variable, name))
        self.originals[id(array)] = name
        return array

    def _frozen(self, name: str, value: Any) -> Any:
        """NumPy may compute anything from it while tracing, so each call compares its contents."""
        copy = value.copy()
        copy.flags.writeable = False
        self._host.guard(self._host.call(_same_contents, name, self._host.constant(copy)))
        return copy

    def _container(self, name: str, value: Any, label: str, role: Role) -> Any:
        host = self._host
        self._seen[id(value)] = name, value  # It may hold itself.
        host.guard_type(name)
        if isinstance(value, dict):
            keys = tuple(value)
            host.guard(f"{host.call(tuple, name)} == {host.constant(keys)}")
        else:
            keys = tuple(range(len(value)))
            host.guard(f"{host.call(len, name)} == {len(value)}")
        items = [self.adapt(f"{name}[{host.constant(k)}]", f"{label}_{k}", role) for k in keys]
        adapted = value
        if any(each is not value[key] for key, each in zip(keys, items, strict=True)):
            make = getattr(type(value), "_make", type(value))
            adapted = make(zip(keys, items, strict=True) if isinstance(value, dict) else items)
        self._containers.append((name, label, adapted, _items(adapted)))
        return adapted

    def function(self, original: Any) -> Any:
        if isinstance(original, Inlined):
            return self.function(original.__wrapped__)
        if not isinstance(original, types.FunctionType):
            return self.adapt(self._host.constant(original), "function", Role.CAPTURED)
        if self._is_library(original.__globals__.get("__name__")):
            return original
        if id(original) in self._copied:
            return self._copied[id(original)]
        cells = original.__closure__ or ()
        new = [cell for cell in cells if id(cell) not in self._copied]
        closure = tuple(self._copied.setdefault(id(cell), types.CellType()) for cell in cells)
        scope = self._globals(original.__globals__)
        copy = types.FunctionType(original.__code__, scope, original.__name__, None, closure)
        vars(copy).update(vars(original))
        self._copied[id(original)] = copy
        name = self._host.constant(original)
        self.originals[id(copy)] = name
        for defaults in ("__defaults__", "__kwdefaults__"):
            if getattr(original, defaults):
                setattr(copy, defaults, self.adapt(f"{name}.{defaults}", "default", Role.CAPTURED))
        for label, cell in zip(original.__code__.co_freevars, cells, strict=True):
            if any(cell is each for each in new):
                self._fill(cell, label)
        return copy

    def _scope(self, place: Callable[[str], str], write: Any, role: Role) -> Scope:
        self.scopes.append(Scope(self, place, write, role))
        return self.scopes[-1]

    def _globals(self, original: dict[str, Any]) -> Any:
        if id(original) not in self._copied:
            name = self._host.constant(original)
            scope = self._scope(lambda key: f"{name}[{key!r}]", original.__setitem__, Role.CAPTURED)
            self._copied[id(original)] = _Globals(original, scope)
        return self._copied[id(original)]

    def _fill(self, cell: types.CellType, label: str) -> None:
        copy = self._copied[id(cell)]
        place = f"{self._host.constant(cell)}.cell_contents"
        scope = self._scope(
            lambda _: place, lambda _, value: setattr(cell, "cell_contents", value), Role.CAPTURED
        )
        scope.stored = lambda: {label: copy.cell_contents} if copy != types.CellType() else {}
        if cell != types.CellType():
            copy.cell_contents = scope.read(label)

    def _is_plain_object(self, value: object) -> bool:
        classes = type(value).__mro__[:-1]
        if type(value) in _NAMESPACES:
            return True
        if not classes or isinstance(value, type) or self._is_library(classes[0].__module__):
            return False
        return type(value).__new__ is object.__new__

    def _object(self, name: str, original: Any, role: Role) -> Any:
        """An instance of a subclass, which reads each attribute from the original."""
        kind = type(original)
        scope = self._scope(lambda key: f"{name}.{key}", functools.partial(setattr, original), role)
        stored: dict[str, Any] = {}
        scope.stored = lambda: stored

        def read(instance: Any, key: str) -> Any:
            if key in stored:
                return stored[key]
            member = inspect.getattr_static(kind, key, None)
            if isinstance(member, property):
                return self.function(member.fget)(instance)
            is_own = key in getattr(original, "__dict__", ())
            if isinstance(member, types.FunctionType | Inlined) and not is_own:
                return types.MethodType(self.function(member), instance)
            if key == "__dict__":
                return {each: read(instance, each) for each in vars(original)}
            if key.startswith("__"):
                return getattr(original, key)
            if not hasattr(original, key):
                self._host.guard(f"not {self._host.call(hasattr, name, repr(key))}")
                raise AttributeError(f"{kind.__name__!r} object has no attribute {key!r}")
            return scope.read(key)

        def forward(key: str) -> Callable[..., Any]:
            return lambda instance, *args, **kwargs: read(instance, key)(*args, **kwargs)

        members = {key: forward(key) for key in ("__call__", "__getitem__") if hasattr(kind, key)}
        members["__getattribute__"] = read
        members["__setattr__"] = lambda _, key, value: stored.__setitem__(key, value)
        members["__del__"] = lambda _: None
        subclass: Any = type(kind)(kind.__name__, (kind,), members)
        instance = kind.__new__(subclass)
        self.originals[id(instance)] = name
        return instance

    def check_containers(self) -> None:
        """One that tracing has changed is taken for a log, and later calls leave it alone."""
        for name, label, container, before in self._containers:
            after = _items(container)
            if len(after) == len(before) and all(map(operator.is_, after, before)):
                continue
            is_copy = container is not self._host.assign(name)[1]
            if is_copy or any(isinstance(each, Array) for each in after):
                raise Error(
                    f"the function changes '{label}', a {type(container).__name__} from outside it "
                    "that holds traced values; return the new values instead"
                )
            self._host.ignore(name)


def _items(container: Any) -> list[Any]:
    return [*container, *container.values()] if isinstance(container, dict) else list(container)


def _same_contents(a: Any, b: Any) -> bool:
    same_type = isinstance(a, np.ndarray) and (a.dtype, a.shape) == (b.dtype, b.shape)
    return same_type and a.tobytes() == b.tobytes()
