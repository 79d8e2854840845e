"""The places where a function reads and stores names: globals, closures' cells and attributes."""

import builtins
import dataclasses
import dis
import sys
import types
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tenfuse.tracing.stand_ins import called_stand_in, stand_in


@dataclasses.dataclass
class Scope:
    """Stores do not reach the original while tracing. The host code makes them."""

    place: Callable[[str], str]  # A name's expression in the host code.
    adapt: Callable[[str, str], Any]  # The stand-in for an expression and its name.
    is_argument: bool = False
    stored: Callable[[], Mapping[str, Any]] = dict
    read_so_far: dict[str, Any] = dataclasses.field(default_factory=dict)

    def read(self, name: str) -> Any:
        if name not in self.read_so_far:
            self.read_so_far[name] = self.adapt(self.place(name), name)
        return self.read_so_far[name]

    def changes(self) -> dict[str, Any]:
        seen = self.read_so_far
        return {k: v for k, v in self.stored().items() if k not in seen or seen[k] is not v}


class Globals(dict[str, Any]):
    """Holds only what the function stores. Python asks `__missing__` for the rest."""

    def __init__(self, original: dict[str, Any], scope: Scope) -> None:
        super().__init__((key, original[key]) for key in list(original) if key.startswith("__"))
        self._original, self._scope = original, scope
        scope.stored = lambda: {k: v for k, v in self.items() if not k.startswith("__")}

    def __missing__(self, name: str) -> Any:
        if name in self._original:
            return self._scope.read(name)
        # Since Python 3.11, the low bit of LOAD_GLOBAL's argument says that a call follows.
        frame = sys._getframe(1)
        is_called = sys.version_info >= (3, 11) and frame.f_code.co_code[frame.f_lasti + 1] & 1
        return (called_stand_in if is_called else stand_in)(vars(builtins)[name])


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    for each in dis.get_instructions(code):
        yield each
        if isinstance(each.argval, types.CodeType):
            yield from _instructions(each.argval)


def stored_names(code: types.CodeType) -> list[str]:
    stores = ("STORE_GLOBAL", "STORE_ATTR", "STORE_DEREF")
    return [each.argval for each in _instructions(code) if each.opname in stores]


def loaded_globals(code: types.CodeType) -> list[str]:
    return [each.argval for each in _instructions(code) if each.opname == "LOAD_GLOBAL"]
