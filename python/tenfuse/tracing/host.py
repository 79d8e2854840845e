"""The Python code around an executable. It is generated, so that a call runs no loops."""

import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any

# What the code returns when the arguments, or something captured, differ from those traced.
MISS = object()

_TEMPORARY = re.compile(r"\b_t\d+\b")


class _Name(str):
    def __repr__(self) -> str:
        return str(self)


class HostCode:
    """Assignments and guards in the order of the trace, evaluated on its arguments as they come."""

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        self._constants: dict[str, Any] = {}
        self._constant_names: dict[int, str] = {}
        self._values = dict(arguments)
        self._names: dict[str, str] = {}
        self._lines: dict[tuple[str | None, str], None] = {}
        self._ignored: set[str] = set()

    def constant(self, value: object) -> str:
        name = self._constant_names.setdefault(id(value), f"_k{len(self._constants)}")
        self._constants[name] = value
        return name

    def call(self, function: object, *arguments: str) -> str:
        return f"{self.constant(function)}({', '.join(arguments)})"

    def assign(self, expression: str) -> tuple[str, Any]:
        """The expression's name, and its value in the call that is being traced."""
        if expression not in self._names:
            name = f"_t{len(self._names)}"
            self._values[name] = eval(expression, self._constants, self._values)
            self._names[expression] = name
            self._lines[name, expression] = None
        return self._names[expression], self._values[self._names[expression]]

    def guard(self, condition: str) -> None:
        self._lines[None, condition] = None

    def guard_type(self, name: str) -> None:
        self.guard(self._is_type(name))

    def _is_type(self, name: str) -> str:
        return f"{self.call(type, name)} is {self.constant(type(self._values[name]))}"

    def guard_value(self, name: str) -> None:
        expected = self.constant(self._values[name])
        self.guard(f"{name} is {expected} or {self.call(_same, name, expected)}")

    def ignore(self, name: str) -> None:
        """Drops the guards on a value that tracing itself changes, such as a log."""
        self._ignored.add(name)

    def matters(self, name: str, uses: list[str]) -> bool:
        """Whether its value reaches one of those expressions, or a guard."""
        guards = [
            text for target, text in self._lines if not target and text != self._is_type(name)
        ]
        return not self._with_dependents({name}).isdisjoint(
            _TEMPORARY.findall(" ".join(uses + guards))
        )

    def run_now(self, statement: str) -> None:
        exec(statement, self._constants, self._values)

    def function(self, signature: inspect.Signature, ending: list[str]) -> Callable[..., Any]:
        """It has the traced function's own parameters, so Python does the binding."""
        parameters = [
            each.replace(
                annotation=each.empty,
                default=each.empty
                if each.default is each.empty
                else _Name(self.constant(each.default)),
            )
            for each in signature.parameters.values()
        ]
        body = "\n    ".join(self._needed_lines(ending) + ending)
        exec(f"def run{inspect.Signature(parameters)}:\n    {body}", self._constants)
        function: Callable[..., Any] = self._constants["run"]
        return function

    def _with_dependents(self, names: set[str]) -> set[str]:
        found = set(names)
        for name, text in self._lines:
            if name and found.intersection(_TEMPORARY.findall(text)):
                found.add(name)
        return found

    def _needed_lines(self, ending: list[str]) -> list[str]:
        ignored = self._with_dependents(self._ignored)
        needed = set(_TEMPORARY.findall(" ".join(ending)))
        miss = self.constant(MISS)
        lines = []
        for name, text in reversed(self._lines):
            reads = _TEMPORARY.findall(text)
            if name in needed or not (name or ignored.intersection(reads)):
                needed.update(reads)
                lines.append(f"{name} = {text}" if name else f"if not ({text}): return {miss}")
        return lines[::-1]


def _same(a: Any, b: Any) -> bool:
    if type(a) is not type(b):
        return False
    if type(a) in (int, str, bytes, range):
        return bool(a == b)
    # The text tells the two zeros apart, and makes NaN equal to itself.
    is_scalar = isinstance(a, float | complex | slice) or getattr(a, "shape", None) == ()
    return is_scalar and repr(a) == repr(b)
