"""Keeps a chain of pointwise operators in one kernel, though each input has its own symbols.

Any symbol may be 1, so to the compiler `exp(x)` is smaller than `exp(x) * y`, and worth storing.
Here a chain is built again from its inputs, each broadcast to the shape that the chain ends with.
The values are the same, and the compiler drops the first version.
"""

from collections.abc import Callable, Sequence

from tenfuse._core import NetBuilder, Size, Variable

Shape = tuple[int | Size, ...]
Loop = Callable[..., Variable]


def broadcast(b: NetBuilder, x: Variable, shape: Sequence[int | Size]) -> Variable:
    if x.shape == tuple(shape):
        return x
    return b.broadcast_to(x, shape, range(len(shape) - len(x.shape), len(shape)))


class Chains:
    def __init__(self, builder: NetBuilder, is_one_now: Callable[[Size], bool]) -> None:
        """What is 1 in the traced call will likely be so again, and is better computed once."""
        self._builder, self._is_one_now = builder, is_one_now
        # By id, since `==` on variables builds an operator. Each entry keeps its key alive.
        self._steps: dict[int, tuple[Variable, Loop, Sequence[Variable]]] = {}
        self._rebuilt: dict[tuple[int, Shape, object], Variable] = {}
        # The sizes that have been broadcast together get one expression, whatever their order.
        self._parts: dict[int | Size, frozenset[int | Size]] = {}
        self._joined: dict[frozenset[int | Size], int | Size] = {}
        self._mixed: set[int] = set()

    def apply(self, loop: Loop, operands: Sequence[Variable]) -> Variable:
        result = loop(self._builder, *operands)
        shapes, shape = [each.shape for each in operands], list(result.shape)
        mixes = any(id(each) in self._mixed for each in operands)
        for axis in range(-len(shape), 0):
            met = {each[axis] for each in shapes if len(each) >= -axis} - {1}
            if len(met) > 1:
                parts = frozenset().union(*[self._parts.get(size, [size]) for size in met])
                shape[axis] = self._joined.setdefault(parts, shape[axis])
                self._parts.setdefault(shape[axis], parts)
                mixes = True
        result = broadcast(self._builder, result, shape)
        self._steps[id(result)] = result, loop, operands
        if mixes:
            self._mixed.add(id(result))
        return result

    def finished(self, end: Variable, body: object) -> Variable:
        """For a use that is not pointwise. What one body has built is of no use to another."""
        if id(end) not in self._mixed:
            return end
        rebuilt = self._rebuilt
        pending = [(end, end.shape)]  # A chain can be longer than Python's stack.
        while pending:
            x, shape = pending[-1]
            if (id(x), shape, body) in rebuilt:
                pending.pop()
            elif id(x) in self._steps and (x.shape != shape or id(x) in self._mixed):
                _, loop, operands = self._steps[id(x)]
                wanted = [(each, self._widened(each.shape, shape)) for each in operands]
                if missing := [
                    pair for pair in wanted if (id(pair[0]), pair[1], body) not in rebuilt
                ]:
                    pending += missing
                    continue
                result = loop(
                    self._builder, *[rebuilt[id(each), own, body] for each, own in wanted]
                )
                rebuilt[id(x), shape, body] = broadcast(self._builder, result, shape)
            else:
                rebuilt[id(x), shape, body] = broadcast(self._builder, x, shape)
        return rebuilt[id(end), end.shape, body]

    def _widened(self, own: Shape, shape: Shape) -> Shape:
        def stays(size: int | Size, whole: int | Size) -> bool:
            if isinstance(size, int):
                return size == 1
            return self._is_one_now(size) and not (
                isinstance(whole, Size) and self._is_one_now(whole)
            )

        pairs = zip(own, shape[len(shape) - len(own) :], strict=True)
        return tuple(
            size if size == whole or stays(size, whole) else whole for size, whole in pairs
        )
