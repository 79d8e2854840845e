"""The state of one run of a function on stand-ins."""

import contextlib
import contextvars
import re
from collections.abc import Iterator, Sequence

from tenfuse._core import Error, NetBuilder, Size, Variable
from tenfuse.tracing.chains import Chains
from tenfuse.tracing.host import HostCode

Declaration = tuple[str, str, tuple[int | str, ...]]  # An input's name, dtype and shape.

active: contextvars.ContextVar["Trace | None"] = contextvars.ContextVar("trace", default=None)

_SIZE_FUNCTIONS = {
    "min": min,
    "max": max,
    "step": lambda size: int(size != 1),
    "broadcast": lambda a, b: b if a == 1 else a,
}


class InputInsideBody(BaseException):
    """A body cannot create an input, so the trace starts again with this one made beforehand."""

    def __init__(self, declaration: Declaration) -> None:
        self.declaration = declaration


class Trace:
    def __init__(self, name: str, host: HostCode, *, eager: bool) -> None:
        self.builder = NetBuilder(name)
        self.chains = Chains(self.builder, self._is_one_now)
        self.host = host
        # If eager, arrays that depend on no argument are left to NumPy.
        self.eager = eager
        self.could_be_eager = False
        self.body: object = None  # Stands for the innermost body of a cond or while_loop.
        self.inputs: dict[str, Variable] = {}
        self.sources: dict[str, str] = {}  # For each input, its value in the host code.
        self.array_sources: list[str] = []
        self.has_reordered_axes = False
        self._symbols: dict[str, str] = {}

    def declare(self, declaration: Declaration) -> None:
        name, dtype, shape = declaration
        self.inputs[name] = self.builder.create_input(dtype, shape, name)

    def input(
        self, source: str, label: str, dtype: str, shape: Sequence[int | str | None]
    ) -> Variable:
        """The input that the host code gives as `source`. A size of None is a new symbol."""
        for name, known in self.sources.items():
            if known == source:
                return self.inputs[name]
        name = re.sub(r"\W+", "_", label).strip("_") or "input"
        while name in self.sources:
            name += "_"
        sizes = tuple(f"{name}_dim{i}" if size is None else size for i, size in enumerate(shape))
        if name not in self.inputs:
            if self.body is not None:
                raise InputInsideBody((name, dtype, sizes))
            self.declare((name, dtype, sizes))
        self.sources[name] = source
        for axis, size in enumerate(sizes):
            if isinstance(size, str):
                self._symbols.setdefault(size, f"{source}.shape[{axis}]")
        return self.inputs[name]

    def size_on_host(self, size: Size) -> str | None:
        """A size prints as a Python expression of its symbols. None if it depends on data."""
        if "?" in repr(size):
            return None

        def translate(word: re.Match[str]) -> str:
            if word[2]:
                return self.host.constant(_SIZE_FUNCTIONS[word[1]]) + "("
            return self._symbols[word[1]]

        return re.sub(r"([^\W\d]\w*)(\(?)", translate, repr(size))

    def _is_one_now(self, size: Size) -> bool:
        expression = self.size_on_host(size)
        return expression is not None and self.host.assign(expression)[1] == 1

    @contextlib.contextmanager
    def inside_body(self) -> Iterator[None]:
        outer, self.body = self.body, object()
        try:
            yield
        finally:
            self.body = outer

    def require_active(self) -> None:
        if active.get() is not self:
            raise Error("a traced value is used outside the call, or the thread, that traced it")


def current() -> Trace:
    trace = active.get()
    if trace is None:
        raise Error("a traced value is used outside the call, or the thread, that traced it")
    return trace


def builder() -> NetBuilder:
    return current().builder
