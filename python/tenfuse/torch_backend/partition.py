"""Cuts a graph of ATen operators into our subgraphs, with what we lack between them."""

import collections
import logging
import operator
from typing import Any

import sympy
import torch
from torch.fx import Node

import tenfuse
from tenfuse.torch_backend.call import Call, Table, Unsupported, require
from tenfuse.torch_backend.decompositions import names_of
from tenfuse.torch_backend.layout import VIEWS
from tenfuse.torch_backend.subgraph import Subgraph

_log = logging.getLogger(__package__)


def _tensors(value: Any) -> list[Any]:
    values = value if isinstance(value, list | tuple) else [value]
    return [each for each in values if isinstance(each, torch.Tensor)]


def _is_view(node: Node) -> bool:
    if node.target is operator.getitem:
        return _is_view(node.all_input_nodes[0])
    return node.op == "call_function" and any(name in VIEWS for name in names_of(node.target))


def _is_size_arithmetic(node: Node) -> bool:
    is_number = isinstance(node.meta.get("val"), torch.SymInt | torch.SymBool | torch.SymFloat)
    reads_data = node.target is torch.ops.aten._local_scalar_dense.default
    return node.op == "call_function" and is_number and not reads_data and bool(node.users)


class Partition:
    """Operators keep their order. Views and sizes are made when, and on whichever side, needed."""

    def __init__(self, module: torch.fx.GraphModule, translators: Table) -> None:
        self.left: collections.Counter[str] = collections.Counter()
        self._module, self._translators = module, translators
        self._graph = torch.fx.Graph()
        self._outside: dict[Node, Node] = {}
        self._owners: dict[Node, Subgraph] = {}
        self._sources: dict[sympy.Symbol, tuple[Node, int | None]] = {}
        self._closed: list[Subgraph] = []
        self._open: Subgraph | None = None
        for node in module.graph.nodes:
            if node.op in ("placeholder", "get_attr"):
                self._copy(node)
            elif not (_is_view(node) or _is_size_arithmetic(node) or self._took(node)):
                self._close()
                self._copy(node)

    def finish(self) -> Any:
        for subgraph in self._closed:
            subgraph.compile()
        return torch.fx.GraphModule(self._module, self._graph).forward

    def _took(self, node: Node) -> bool:
        if node.op == "output":
            return False
        if node.target is operator.getitem:
            source, place = node.args
            if source not in self._owners:
                return False
            owner = self._owners[node] = self._owners[source]
            owner.values[node] = owner.values[source][place]
            return True
        try:
            self._take(node)
        except (Unsupported, tenfuse.Error) as reason:
            # Checks and other operators with no tensor for a result are not counted.
            if _tensors(node.meta.get("val")):
                self.left[str(node.target)] += 1
                _log.info("%s runs in PyTorch: %s", node.target, reason)
            return False
        return True

    def _take(self, node: Node) -> None:
        results = _tensors(node.meta.get("val"))
        require(self._translator(node) and results, "we lack it")
        device = results[0].device
        require(device.type in ("cpu", "cuda"), f"it is on {device}")
        if self._open and self._open.device != device:
            self._close()
        self._open = self._open or Subgraph(self._graph, device, self._outer, self._symbol)
        self._open.values[node] = self._translate(node, self._open)
        self._owners[node] = self._open

    def _translator(self, node: Node) -> Any:
        table = self._translators
        return next((table[name] for name in names_of(node.target) if name in table), None)

    def _translate(self, node: Node, subgraph: Subgraph) -> Any:
        args, kwargs = torch.fx.map_arg(
            (node.args, node.kwargs), lambda x: self._inner(x, subgraph)
        )
        if node.target is operator.getitem:
            return args[0][args[1]]
        g, translator = Call(subgraph.b, node, subgraph.size_of), self._translator(node)
        try:
            made = translator(g, *args, **kwargs)
        except TypeError as error:  # An overload or a kind of argument that we lack.
            raise Unsupported(str(error).splitlines()[0]) from error
        example = node.meta["val"]
        if isinstance(example, torch.Tensor):
            require(example.layout == torch.strided, "it is sparse")
            return subgraph.conform(g, made, example)
        used = {user.args[1] for user in node.users}
        require(all(made[place] is not None for place in used), "we lack one of its results")
        return {place: subgraph.conform(g, made[place], example[place]) for place in used}

    def _inner(self, node: Node, subgraph: Subgraph) -> Any:
        example = node.meta.get("val")
        if isinstance(example, int | torch.SymInt):
            return subgraph.size_of(example)
        if node not in subgraph.values:
            if _is_view(node):
                subgraph.values[node] = self._translate(node, subgraph)
            else:
                is_dense = isinstance(example, torch.Tensor) and example.layout == torch.strided
                require(is_dense, f"it takes {example}")
                subgraph.values[node] = subgraph.add_input(node)
        return subgraph.values[node]

    def _outer(self, node: Node) -> Node:
        if node not in self._outside:
            if node in self._owners:
                self._outside[node] = self._owners[node].add_output(node)
            else:
                self._outside[node] = self._graph.node_copy(node, self._outer)
        return self._outside[node]

    def _copy(self, node: Node) -> None:
        self._outer(node)
        example = node.meta.get("val")
        sizes = enumerate(example.shape) if isinstance(example, torch.Tensor) else [(None, example)]
        for axis, size in sizes:
            if isinstance(size, torch.SymInt) and size.node.expr.is_Symbol:
                self._sources.setdefault(size.node.expr, (self._outside[node], axis))

    def _symbol(self, symbol: sympy.Symbol) -> Node:
        require(symbol in self._sources, f"nothing gives the size {symbol}")
        node, axis = self._sources[symbol]
        return node if axis is None else self._graph.call_method("size", (node, axis))

    def _close(self) -> None:
        if self._open:
            self._open.close()
            self._closed.append(self._open)
            self._open = None
