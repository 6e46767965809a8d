"""A traced array is a NumPy array of nodes, or one formula for all of its entries.

With nodes, a slice, a transpose or a gather at known indices costs nothing at run time. With a
formula, a long chain of elementwise steps, such as a hash, becomes one short loop.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from jcmab.compiler.graph import Graph, Node, row_steps
from jcmab.compiler.operations import INDEX

_FEWEST_ROWS = 6
_LONGEST_UNROLLED_FORMULA = 6


@dataclass(frozen=True)
class Rows:
    """The array whose entries, in row-major order, are `formula` at row 0, 1, ..."""

    formula: Node
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        """How many entries there are."""
        return math.prod(self.shape)

    def reshape(self, shape: Sequence[int]) -> "Rows":
        """The same entries in another shape."""
        return Rows(self.formula, tuple(shape))


Value = np.ndarray | Rows


def of_nodes(nodes: Sequence[Node], shape: Sequence[int]) -> np.ndarray:
    """The array with these entries."""
    return np.fromiter(nodes, object, len(nodes)).reshape(shape)


def filled(node: Node, shape: Sequence[int] = ()) -> np.ndarray:
    """The array that has `node` everywhere."""
    return np.broadcast_to(of_nodes([node], ()), shape)


def of_numbers(graph: Graph, numbers: Any, dtype: np.dtype = INDEX) -> np.ndarray:
    """The array of these constants."""
    numbers = np.asarray(numbers, dtype)
    graph.spend(numbers.size)
    return of_nodes([graph.constant(number, dtype) for number in numbers.flat], numbers.shape)


def of_table(table: Node, shape: Sequence[int]) -> Value:
    """The array that `table` holds."""
    rows = Rows(table.at(table.graph.row(table.size)), tuple(shape))
    return rows if rows.size >= _FEWEST_ROWS else entries(rows)


def is_constant(value: Value) -> bool:
    """Whether every entry is known."""
    return isinstance(value, np.ndarray) and all(node.op == "constant" for node in value.flat)


def entries(value: Value) -> np.ndarray:
    """A node for each entry. A short formula is written out, and a long one becomes a loop."""
    if isinstance(value, np.ndarray):
        return value
    graph, steps = value.formula.graph, row_steps(value.formula)
    if sum(map(_cost, steps)) > _LONGEST_UNROLLED_FORMULA:
        steps = row_steps(as_table(graph, value).at(graph.row(value.size)))
    graph.spend(value.size)
    columns: dict[Node, Sequence[Node]] = {}
    for step in steps:
        if step.op == "row":
            columns[step] = [graph.constant(row, INDEX) for row in range(value.size)]
        else:
            operands = [columns[arg] if arg.per_row else [arg] * value.size for arg in step.args]
            rows = zip(*operands, strict=True)
            columns[step] = [graph.scalar(step.op, step.dtype, args) for args in rows]
    return of_nodes(columns[steps[-1]], value.shape)


def as_table(graph: Graph, value: Value) -> Node:
    """The entries in memory, where they may be already."""
    if isinstance(value, Rows):
        formula = value.formula
        if formula.op == "load" and formula.args[1].op == "row":
            return formula.args[0]
        return graph.node("map", formula.dtype, (formula,), size=value.size)
    nodes = tuple(value.flat)
    table, rows = _source(nodes)
    if table and rows == list(range(table.size)):
        return table
    return graph.node("table", nodes[0].dtype if nodes else INDEX, nodes, size=len(nodes))


def copied(table: Node) -> Node:
    """The same entries in memory of their own."""
    graph = table.graph
    return graph.node("map", table.dtype, (table.at(graph.row(table.size)),), size=table.size)


def elementwise(graph: Graph, function: Callable[..., Node], *operands: Value) -> Value:
    """`function` of the operands' entries, with broadcasting."""
    shape = np.broadcast_shapes(*(operand.shape for operand in operands))
    size = math.prod(shape)
    spread = [x if x.shape == shape else np.broadcast_to(entries(x), shape) for x in operands]
    if size < _FEWEST_ROWS or all(map(is_constant, operands)):
        graph.spend(size)
        rows = zip(*(entries(x).flat for x in spread), strict=True) if operands else [()]
        return of_nodes([function(*row) for row in rows], shape)
    formulas = [_formula(graph, x) for x in spread]
    depth = max(formula.region.depth for formula in formulas)
    for place, formula in enumerate(formulas):
        # What a loop does not change is computed before it.
        if formula.per_row and graph.branch.depth <= formula.region.depth < depth:
            formulas[place] = as_table(graph, Rows(formula, shape)).at(graph.row(size))
    result = function(*formulas)
    return Rows(result, shape) if result.per_row else filled(result, shape)


def _formula(graph: Graph, value: Value) -> Node:
    if isinstance(value, Rows):
        return value.formula
    nodes, row = value.ravel().tolist(), graph.row(value.size)
    if nodes.count(nodes[0]) == len(nodes):
        return nodes[0]
    table, rows = _source(nodes)
    if table and rows != list(range(table.size)):
        return table.at(as_table(graph, of_numbers(graph, rows)).at(row))
    return as_table(graph, value).at(row)


def _source(nodes: Sequence[Node]) -> tuple[Node | None, list[int]]:
    """The one table that all of `nodes` are read from at known rows, if any, and those rows."""
    for node in nodes:
        if node.op != "load" or node.args[0] is not nodes[0].args[0]:
            return None, []
        if node.args[1].op != "constant":
            return None, []
    return nodes[0].args[0] if nodes else None, [int(node.args[1].detail) for node in nodes]


def _cost(step: Node) -> int:
    """About how many instructions a step of a formula leaves in each row when written out."""
    if step.op != "load":
        return step.op not in ("row", "bitcast")
    index = step.args[1]
    is_known = index.op == "row" or (index.op == "load" and index.args[0].op == "table")
    return 0 if is_known else _LONGEST_UNROLLED_FORMULA
