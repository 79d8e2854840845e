"""Branches and loops on traced values. On any others they are Python's own `if` and `while`."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from tenfuse._core import Error, Variable
from tenfuse.tracing.array import Array
from tenfuse.tracing.operands import (
    as_array,
    holds_traced,
    operand,
    result_type,
    variable,
    weak_type,
)
from tenfuse.tracing.trace import active, current

# How a value crosses the edge of a body: its dtype, and whether it is a scalar, and a weak one.
Kind = tuple[np.dtype[Any], bool, bool]


class _Widened(BaseException):
    """A Python number met a NumPy dtype, so the bodies are traced again with that dtype."""


def _map(function: Callable[[Any], Any], tree: Any) -> Any:
    if isinstance(tree, dict):
        return {key: _map(function, tree[key]) for key in sorted(tree, key=repr)}
    if isinstance(tree, list | tuple):
        return getattr(type(tree), "_make", type(tree))(_map(function, each) for each in tree)
    return None if tree is None else function(tree)


class _Crossing:
    """The values that leave the bodies of one cond or while_loop, on which those must agree."""

    def __init__(self, user: str) -> None:
        self._user = user
        self._structure: Any = None
        self._kinds: list[Kind] | None = None

    def variables(self, tree: Any) -> list[Variable]:
        leaves: list[Any] = []
        structure = _map(lambda leaf: leaves.append(operand(leaf)) or "value", tree)  # type: ignore[func-returns-value]
        kinds = [
            (result_type(leaf), as_array(leaf).is_scalar, bool(weak_type(leaf))) for leaf in leaves
        ]
        if self._kinds is None:
            self._structure, self._kinds = structure, kinds
        if structure != self._structure:
            raise Error(f"{self._user}: the values are {self._structure}, and then {structure}")
        earlier, self._kinds = self._kinds, list(map(self._joined, self._kinds, kinds))
        if [kind[::2] for kind in earlier] != [kind[::2] for kind in self._kinds]:
            raise _Widened
        return [variable(leaf, kind[0]) for leaf, kind in zip(leaves, self._kinds, strict=True)]

    def _joined(self, a: Kind, b: Kind) -> Kind:
        dtype = np.result_type(*[kind.type(0).item() if weak else kind for kind, _, weak in (a, b)])
        if any(kind != dtype and not weak for kind, _, weak in (a, b)):
            raise Error(f"{self._user}: a value is {a[0]}, and then {b[0]}; use astype")
        return dtype, a[1] and b[1], a[2] and b[2]

    def values(self, variables: Sequence[Variable]) -> Any:
        arrays: Iterator[Array] = (
            Array(each, scalar=scalar, weak=weak)
            for each, (_, scalar, weak) in zip(variables, self._kinds or [], strict=True)
        )
        return _map(lambda _: next(arrays), self._structure)


def _until_settled(build: Callable[[], Sequence[Variable]]) -> Sequence[Variable]:
    while True:
        try:
            return build()
        except _Widened:
            continue


def cond(
    predicate: Any, if_true: Callable[..., Any], if_false: Callable[..., Any], *operands: Any
) -> Any:
    """`if_true(*operands) if predicate else if_false(*operands)`. Only the chosen one runs."""
    if not holds_traced(predicate):
        return (if_true if predicate else if_false)(*operands)
    trace = current()
    truth = variable(predicate, np.dtype(bool))
    results = _Crossing("cond")

    def branch(function: Callable[..., Any]) -> list[Variable]:
        with trace.inside_body():
            return results.variables(function(*operands))

    return results.values(
        _until_settled(
            lambda: trace.builder.cond(truth, lambda: branch(if_true), lambda: branch(if_false))
        )
    )


def while_loop(
    condition: Callable[..., Any], body: Callable[..., Any], values: Sequence[Any]
) -> tuple[Any, ...]:
    """`values = body(*values)` while `condition(*values)`. Returns the last values."""
    if not isinstance(values, list | tuple):
        raise Error("while_loop: values must be a list or tuple")

    def step(*given: Any) -> tuple[Any, ...]:
        results = body(*given)
        return tuple(results) if isinstance(results, list | tuple) else (results,)

    state = tuple(values)
    trace = active.get()
    if trace is None:
        while condition(*state):
            state = step(*state)
        return state
    carried = _Crossing("while_loop")

    def goes_on(*variables: Variable) -> Variable:
        with trace.inside_body():
            given = carried.values(variables)
        with trace.inside_body():
            return variable(condition(*given), np.dtype(bool))

    def trip(*variables: Variable) -> list[Variable]:
        with trace.inside_body():
            return carried.variables(step(*carried.values(variables)))

    return tuple(
        carried.values(
            _until_settled(
                lambda: trace.builder.while_loop(goes_on, trip, carried.variables(state))
            )
        )
    )
