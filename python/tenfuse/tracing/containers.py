"""Notices what tracing does to the lists, dicts and sets that a function gets from outside."""

import dataclasses
import operator
from collections.abc import Iterator, Mapping
from typing import Any

from tenfuse._core import Error
from tenfuse.tracing.array import Array
from tenfuse.tracing.host import HostCode


def items_of(container: Any) -> list[Any]:
    return [*container, *container.values()] if hasattr(container, "keys") else list(container)


def holds_exactly(container: Any, items: list[Any]) -> bool:
    now = items_of(container)
    return len(now) == len(items) and all(map(operator.is_, now, items))


@dataclasses.dataclass
class Slot:
    """One name of a namespace, as a container."""

    namespace: Mapping[str, Any]
    key: str

    def __iter__(self) -> Iterator[Any]:
        yield self.namespace.get(self.key)


@dataclasses.dataclass
class Watched:
    container: Any
    name: str  # In the host code.
    label: str
    is_copy: bool = False  # It holds stand-ins, and the user's own is untouched.

    def __post_init__(self) -> None:
        self._before = items_of(self.container)

    def settle(self, host: HostCode) -> None:
        """One that has changed is taken for a log, which later calls neither read nor add to."""
        if holds_exactly(self.container, self._before):
            return
        if self.is_copy or any(isinstance(each, Array) for each in items_of(self.container)):
            raise Error(
                f"the function changes '{self.label}', a {type(self.container).__name__} from "
                "outside it that holds traced values; return the new values instead"
            )
        host.ignore(self.name)

    def undo(self) -> None:
        """An abandoned trace must leave no stand-in behind."""
        if not any(isinstance(each, Array) for each in items_of(self.container)):
            return
        if isinstance(self.container, list):
            self.container[:] = self._before
        elif isinstance(self.container, dict):
            count = len(self._before) // 2
            self.container.clear()
            for key, value in zip(self._before[:count], self._before[count:], strict=True):
                self.container[key] = value
