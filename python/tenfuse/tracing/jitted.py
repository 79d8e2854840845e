"""The decorator, which keeps a function's traces and runs the first whose guards hold."""

import dataclasses
import functools
import inspect
import linecache
import threading
import traceback
import types
import warnings
from collections.abc import Callable, Collection
from typing import Any, overload

from tenfuse._core import Error, Executable, compile
from tenfuse.tracing.host import MISS, HostCode
from tenfuse.tracing.libraries import is_library, package_of
from tenfuse.tracing.results import Results
from tenfuse.tracing.sources import Inlined, Role, Sources
from tenfuse.tracing.spec import InputSpec, Spec
from tenfuse.tracing.trace import Declaration, InputInsideBody, Trace, active

MAX_TRACES = 64


@dataclasses.dataclass(frozen=True, slots=True)
class _Entry:
    run: Callable[..., Any]
    executable: Executable | None


_NO_ENTRY = _Entry(lambda *args, **kwargs: MISS, None)


class Jitted(Inlined):
    """A function under `jit`."""

    def __init__(
        self,
        function: Callable[..., Any],
        input_spec: Spec | None,
        static: Collection[str],
        target: str,
        threads: int | None,
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self._name = getattr(function, "__name__", type(function).__name__)
        self._package = package_of(getattr(function, "__module__", None))
        # The defaults that a ufunc or a builtin claims are not always valid arguments.
        is_python = isinstance(function, types.FunctionType | types.MethodType)
        described = function if is_python else _NO_ENTRY.run
        self._signature = inspect.signature(described, follow_wrapped=False)
        self._spec = input_spec
        self._static = {static} if isinstance(static, str) else set(static)
        if unknown := self._static - self._signature.parameters.keys():
            raise Error(f"jit: static names {sorted(unknown)}, which {self._name} does not take")
        self._compile = functools.partial(compile, target=target, threads=threads)
        self._lock = threading.RLock()
        self._entries: tuple[_Entry, ...] = ()
        self._last = _NO_ENTRY
        self.compile_count = 0

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        last = self._last
        result = last.run(*args, **kwargs)
        return self._call_another(last, args, kwargs) if result is MISS else result

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> str:
        return str(vars(self).get("__qualname__", self._name))

    @property
    def executable(self) -> Executable:
        """That of the latest call."""
        if self._last is _NO_ENTRY:
            raise Error(f"{self._name} has not been compiled yet; call it first")
        if self._last.executable is None:
            raise Error(f"{self._name} computes no array, and so has no executable")
        return self._last.executable

    @property
    def kernel_count(self) -> int:
        """Of the latest call."""
        return self.executable.kernel_count if self._computes() else 0

    def explain(self, verbose: bool = False) -> str:
        """The kernels of the latest call, as `Executable.explain` describes them."""
        return self.executable.explain(verbose) if self._computes() else "no kernels\n"

    def _computes(self) -> bool:
        return self._last is _NO_ENTRY or self._last.executable is not None

    def _call_another(self, tried: _Entry, args: Any, kwargs: Any) -> Any:
        if active.get() is not None:
            return self.__wrapped__(*args, **kwargs)
        while True:
            entries = self._entries
            for entry in entries:
                if entry is not tried and (result := entry.run(*args, **kwargs)) is not MISS:
                    self._last = entry
                    return result
            with self._lock:
                if entries is self._entries:  # Or else another thread may have traced this call.
                    entry = self._add_entry(args, kwargs)
                    break
        result = entry.run(*args, **kwargs)
        if result is MISS:
            raise Error(f"{self._name} reads a value that changes while it is being traced")
        return result

    def _add_entry(self, args: Any, kwargs: Any) -> _Entry:
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        failure: Exception | None = None
        # Captured arrays are inputs if the function allows it, and otherwise constants.
        for eager in (False, True):
            early_inputs: list[Declaration] = []
            while True:
                trace = Trace(self._name, HostCode(bound.arguments), eager=eager)
                try:
                    results = self._trace(trace, bound, early_inputs)
                except InputInsideBody as needed:
                    early_inputs.append(needed.declaration)
                except Exception as error:
                    failure = failure or error
                    break
                else:
                    return self._keep(trace, results)
            if not trace.could_be_eager:
                break
        assert failure is not None
        raise self._located(failure)

    def _trace(
        self, trace: Trace, bound: inspect.BoundArguments, early_inputs: list[Declaration]
    ) -> Results:
        spec = InputSpec(self._spec)
        sources = Sources(trace, spec, self._package)
        token = active.set(trace)
        try:
            arguments = {
                name: sources.adapt(
                    name, name, Role.CAPTURED if name in self._static else Role.ARGUMENT
                )
                for name in bound.arguments
            }
            spec.require_used()
            for declaration in early_inputs:
                trace.declare(declaration)
            call = inspect.BoundArguments(self._signature, arguments)
            returned = sources.function(self.__wrapped__)(*call.args, **call.kwargs)
            return Results(trace, sources, returned)
        except BaseException:
            for watched in sources.watched:
                watched.undo()
            raise
        finally:
            active.reset(token)

    def _keep(self, trace: Trace, results: Results) -> _Entry:
        executable, ending = results.compiled(self._compile)
        run = trace.host.function(self._signature, ending)
        run.__qualname__ = self._name  # For Python's own message about wrong arguments.
        self._last = _Entry(run, executable)
        self._entries = (self._last, *self._entries[: MAX_TRACES - 1])
        self.compile_count += 1
        if self.compile_count == MAX_TRACES:
            warnings.warn(
                f"{self._name} has been compiled {MAX_TRACES} times; it may need the value of a "
                "size or number that keeps changing, as range() does",
                RuntimeWarning,
                stacklevel=5,
            )
        return self._last

    def _located(self, failure: Exception) -> Exception:
        """A refusal, with the user's line. NumPy wraps some in errors of its own."""
        refusal = failure.__cause__ if isinstance(failure.__cause__, Error) else failure
        if not isinstance(refusal, Error):
            return failure
        text = f"{self._name}: {refusal}"
        for frame, line in traceback.walk_tb(failure.__traceback__):
            if not is_library(frame.f_globals.get("__name__"), self._package):
                path = frame.f_code.co_filename
                text = f"{path}:{line}: {refusal}\n    {linecache.getline(path, line).strip()}"
        return Error(text.rstrip()).with_traceback(failure.__traceback__)


@overload
def jit(
    function: Callable[..., Any],
    /,
    input_spec: Spec | None = None,
    *,
    static: Collection[str] = (),
    target: str = "cpu",
    threads: int | None = None,
) -> Jitted: ...
@overload
def jit(
    input_spec: Spec | None = None,
    *,
    static: Collection[str] = (),
    target: str = "cpu",
    threads: int | None = None,
) -> Callable[[Callable[..., Any]], Jitted]: ...
def jit(  # type: ignore[misc]
    function: Any = None,
    /,
    input_spec: Spec | None = None,
    *,
    static: Collection[str] = (),
    target: str = "cpu",
    threads: int | None = None,
) -> Any:
    """Compiles a NumPy function on its first call for each dtype and rank of its arguments.

    `input_spec` declares sizes, such as `[None, 32]`: one shape for the first array, a list of
    shapes for the arrays in order, or a dict by name. The arguments that `static` names are
    constants, with an executable for each value. `target` and `threads` are those of `compile`.
    """
    if function is not None and not callable(function):
        function, input_spec = None, function
    InputSpec(input_spec)  # A malformed one is refused here, not at the first call.

    def decorate(function: Callable[..., Any]) -> Jitted:
        return Jitted(function, input_spec, static, target, threads)

    return decorate if function is None else decorate(function)
