"""A whole traced run as a graph: what of it is needed, and what differs from run to run."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from jcmab.compiler import primitives
from jcmab.compiler.arrays import Value, as_table, elementwise, of_table
from jcmab.compiler.control import Block
from jcmab.compiler.graph import Graph, Node, Unsupported, in_order, row_steps
from jcmab.compiler.operations import BOOL

_MOST_NODES = 50_000
"""Bounds LLVM's time, and the registers that it spills to the stack. Tables are on the heap."""
_MOST_ENTRIES = 2**21
_BYTE = np.dtype(np.uint8)


class Program:
    """The graph of a jaxpr whose first `num_shared` arguments are the same for all runs.

    The arguments and results are plain arrays, not keys.
    """

    def __init__(self, jaxpr: Any, num_shared: int):
        primitives.check(jaxpr)
        graph, self.num_shared = Graph(), num_shared
        self.inputs: list[Node] = []
        with np.errstate(all="ignore"):
            operands = [self._input(graph, aval) for aval in jaxpr.in_avals]
            results = primitives.evaluate(graph, jaxpr, *operands)
            self.outputs = [
                as_table(graph, _cast(graph, value, _BYTE) if aval.dtype == BOOL else value)
                for value, aval in zip(results, jaxpr.out_avals, strict=True)
            ]
        self.users: dict[Node, list[Node]] = defaultdict(list)
        self.live = set(nodes := in_order(self.outputs, _sources))
        for node in nodes:
            for source in _sources(node):
                self.users[source].append(node)
        self.varying = set(in_order(self.inputs[num_shared:], self.users.__getitem__))
        self._outside: dict[Node, list[Node]] = {}
        self.size = sum(map(_instructions, nodes))
        if self.size > _MOST_NODES or sum(node.size for node in nodes) > _MOST_ENTRIES:
            raise Unsupported("The program is too large for one kernel.")

    def _input(self, graph: Graph, aval: Any) -> Value:
        dtype = _BYTE if aval.dtype == BOOL else aval.dtype
        self.inputs.append(graph.node("input", dtype, (), len(self.inputs), aval.size))
        return _cast(graph, of_table(self.inputs[-1], aval.shape), aval.dtype)

    def writes(self, block: Block) -> dict[Node, Node]:
        """The writes of `block` that matter."""
        pairs = block.writes.items()
        return {cell: table for cell, table in pairs if cell in self.live and table is not cell}

    def needs(self, node: Node) -> Sequence[Node]:
        """What is computed before `node`: for a loop, all that it reads from outside."""
        if node.op == "map":
            return [arg for step in row_steps(node.args[0]) for arg in step.args if not arg.per_row]
        if node.op not in ("loop", "branches"):
            return node.args
        if node not in self._outside:
            depth = node.region.depth
            roots = [x for block in node.detail for x in (block[0], *self.writes(block).values())]
            reached = in_order(roots, lambda x: self.needs(x) if x.region.depth > depth else ())
            self._outside[node] = [x for x in reached if x.region.depth <= depth]
        return self._outside[node]


def _cast(graph: Graph, value: Value, dtype: np.dtype) -> Value:
    return elementwise(graph, lambda x: x.cast(dtype), value)


def _instructions(node: Node) -> int:
    if node.op == "table":
        return 0 if all(arg.op == "constant" for arg in node.args) else node.size
    return node.op != "constant"


def _sources(node: Node) -> Sequence[Node]:
    """The nodes that have a say in the value of `node`."""
    if node.op in ("loop", "branches"):
        return [block.condition for block in node.detail]
    if node.op == "cell":
        blocks = node.detail.detail
        return [node.detail, *(block.writes[node] for block in blocks if node in block.writes)]
    return (node.detail,) if node.op == "result" else node.args
