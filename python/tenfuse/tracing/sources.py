"""Makes the stand-in for each value that a function gets from outside, and guards what it assumes.

Arguments, globals, closures and attributes are all reached through an expression in the host code.
Functions are copied so that they read theirs through here.
"""

import argparse
import array
import collections
import copy
import dataclasses
import enum
import functools
import inspect
import operator
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from tenfuse._core import Error
from tenfuse.tracing.array import Array
from tenfuse.tracing.containers import Slot, Watched, holds_exactly, items_of
from tenfuse.tracing.libraries import is_library
from tenfuse.tracing.number import Number, is_scalar
from tenfuse.tracing.scopes import Globals, Scope, loaded_globals, stored_names
from tenfuse.tracing.spec import InputSpec
from tenfuse.tracing.stand_ins import stand_in
from tenfuse.tracing.trace import Trace

_FEW_ITEMS = 16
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


class Sources:
    def __init__(self, trace: Trace, spec: InputSpec, own_package: str) -> None:
        self.inputs: list[Input] = []
        self.scopes: list[Scope] = []
        self.watched: list[Watched] = []
        self.originals: dict[int, str] = {}  # For each stand-in's id, its value in the host code.
        self._trace, self._host, self._spec = trace, trace.host, spec
        self._own_package = own_package
        self._seen: dict[int, tuple[str, Any]] = {}
        self._copied: dict[int, Any] = {}
        self._pinned: set[int] = set()
        self._stored_names: set[str] = set()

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
        elif isinstance(value, list | dict) or kind is tuple or hasattr(kind, "_fields"):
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
            return self._fixed(name, value, label)
        self._seen[id(value)] = name, adapted
        return adapted

    def _fixed(self, name: str, value: Any, label: str) -> Any:
        if isinstance(value, Inlined):
            return self.function(value.__wrapped__)
        if isinstance(value, types.FunctionType) and stand_in(value) is value:
            return self.function(value)
        if isinstance(value, types.ModuleType) and not self._is_library(value.__name__):
            return self._copied.setdefault(id(value), self._object(name, value, Role.CAPTURED))
        if isinstance(value, type) and not self._is_library(value.__module__):
            self._pin(name, value, label)
        elif isinstance(value, set | collections.deque):
            self._host.guard(f"{name} == {self._host.constant(value.copy())}")
            self.watched.append(Watched(value, name, label))
        elif _is_foreign_array(value):
            raise Error(f"'{label}' is a {type(value).__name__}; convert it with np.asarray first")
        return stand_in(value)

    def _pin(self, name: str, value: Any, label: str) -> None:
        """A class cannot be replaced, so whatever it and its methods might read is a constant."""
        host = self._host
        if type(value) is np.ndarray:
            self._frozen(name, value)
            return
        if is_scalar(value) or isinstance(value, str | type | types.FunctionType):
            host.guard_value(name)
        value = value.__func__ if isinstance(value, staticmethod | classmethod) else value
        is_code = isinstance(value, type | types.FunctionType)
        if not is_code or self._is_library(value.__module__) or id(value) in self._pinned:
            return
        self._pinned.add(id(value))
        if isinstance(value, type):
            namespaces: list[Any] = [vars(each) for each in value.__mro__[:-1]]
            places = [(each, key) for each in namespaces for key in each if _is_member(key)]
        else:
            read = loaded_globals(value.__code__)
            places = [(value.__globals__, key) for key in read if key in value.__globals__]
        for namespace, key in places:
            member, each = host.assign(f"{host.constant(namespace)}[{key!r}]")
            self.watched.append(Watched(Slot(namespace, key), member, label))
            self._pin(member, each, key)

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
        traced = Array(trace.input(name, label, dtype, shape))
        traced.body = None
        trace.array_sources.append(name)
        self.inputs.append(Input(traced, traced.unfinished, name))
        self.originals[id(traced)] = name
        return traced

    def _frozen(self, name: str, value: Any) -> Any:
        """NumPy may compute anything from it while tracing, so each call compares its contents."""
        frozen = value.copy("K")
        frozen.flags.writeable = False
        self._host.guard(self._host.call(_same_contents, name, self._host.constant(frozen)))
        return frozen

    def _container(self, name: str, value: Any, label: str, role: Role) -> Any:
        host = self._host
        self._seen[id(value)] = name, value  # It may hold itself.
        host.guard_type(name)
        if isinstance(value, dict):
            keys, items = tuple(value), list(value.values())
        else:
            keys, items = tuple(range(len(value))), list(value)
        adapted = value
        if role is Role.CAPTURED and len(items) > _FEW_ITEMS and all(map(is_scalar, items)):
            host.guard(host.call(holds_exactly, name, host.constant(items_of(value))))
        else:
            if isinstance(value, dict):
                host.guard(f"{host.call(tuple, name)} == {host.constant(keys)}")
            else:
                host.guard(f"{host.call(len, name)} == {len(value)}")
            new = [self.adapt(f"{name}[{host.constant(k)}]", f"{label}_{k}", role) for k in keys]
            if any(map(operator.is_not, new, items)):
                adapted = _refilled(value, dict(zip(keys, new, strict=True)))
        self.watched.append(Watched(adapted, name, label, is_copy=adapted is not value))
        return adapted

    def function(self, original: Any) -> Any:
        if isinstance(original, Inlined):
            return self.function(original.__wrapped__)
        if not isinstance(original, types.FunctionType):
            return self.adapt(self._host.constant(original), "function", Role.CAPTURED)
        # A library's decorator gives its wrapper the module of the user's function.
        if all(map(self._is_library, (original.__module__, original.__globals__.get("__name__")))):
            return original
        if id(original) in self._copied:
            return self._copied[id(original)]
        self._stored_names.update(stored_names(original.__code__))
        cells = original.__closure__ or ()
        new = [cell for cell in cells if id(cell) not in self._copied]
        closure = tuple(self._copied.setdefault(id(cell), types.CellType()) for cell in cells)
        scope = self._globals(original.__globals__)
        twin = types.FunctionType(original.__code__, scope, original.__name__, None, closure)
        twin.__dict__ = vars(original)
        self._copied[id(original)] = twin
        name = self._host.constant(original)
        self.originals[id(twin)] = name
        for defaults in ("__defaults__", "__kwdefaults__"):
            if getattr(original, defaults):
                setattr(twin, defaults, self.adapt(f"{name}.{defaults}", "default", Role.CAPTURED))
        for label, cell in zip(original.__code__.co_freevars, cells, strict=True):
            if any(cell is each for each in new):
                self._fill(cell, label)
        return twin

    def _scope(self, place: Callable[[str], str], role: Role) -> Scope:
        def adapt(expression: str, name: str) -> Any:
            # A number that the function also stores, such as a step count, is no constant.
            varies = name in self._stored_names and is_scalar(self._host.assign(expression)[1])
            return self.adapt(expression, name, Role.ARGUMENT if varies else role)

        self.scopes.append(Scope(place, adapt, is_argument=role is Role.ARGUMENT))
        return self.scopes[-1]

    def _globals(self, original: dict[str, Any]) -> Any:
        if id(original) not in self._copied:
            name = self._host.constant(original)
            scope = self._scope(lambda key: f"{name}[{key!r}]", Role.CAPTURED)
            self._copied[id(original)] = Globals(original, scope)
        return self._copied[id(original)]

    def _fill(self, cell: types.CellType, label: str) -> None:
        own, empty = self._copied[id(cell)], types.CellType()
        scope = self._scope(lambda _: f"{self._host.constant(cell)}.cell_contents", Role.CAPTURED)
        scope.stored = lambda: {label: own.cell_contents} if own != empty else {}
        if cell != empty:
            own.cell_contents = scope.read(label)

    def _is_plain_object(self, value: object) -> bool:
        classes = type(value).__mro__[:-1]
        if type(value) in _NAMESPACES:
            return True
        if not classes or isinstance(value, type) or self._is_library(classes[0].__module__):
            return False
        return type(value).__new__ is object.__new__

    def _object(self, name: str, original: Any, role: Role) -> Any:
        """An instance of a subclass, which reads each attribute from the original."""
        kind: Any = type(original)
        scope = self._scope(lambda key: f"{name}.{key}", role)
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
        subclass = type(kind)(kind.__name__, (kind,), members)
        instance = kind.__new__(subclass)
        self.originals[id(instance)] = name
        return instance


def _is_member(key: str) -> bool:
    return not key.startswith("__") or key in ("__init__", "__call__", "__getitem__")


def _refilled(container: Any, items: dict[Any, Any]) -> Any:
    if isinstance(container, tuple):
        return getattr(type(container), "_make", tuple)(items.values())
    refilled = copy.copy(container)
    for key, item in items.items():
        refilled[key] = item
    return refilled


def _is_foreign_array(value: object) -> bool:
    """NumPy would read it while tracing, and no guard could tell when its elements change."""
    if isinstance(value, array.array | bytearray | memoryview):
        return True
    return hasattr(type(value), "__array__") and not isinstance(value, np.generic)


def _same_contents(a: Any, b: Any) -> bool:
    same_type = isinstance(a, np.ndarray) and (a.dtype, a.shape) == (b.dtype, b.shape)
    return same_type and a.tobytes() == b.tobytes()
