"""Loops and branches. What they carry or give back lives in cells of memory."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from jax.extend.core import jaxprs_in_params

from jcmab.compiler import arrays, indexing
from jcmab.compiler.arrays import Value, as_table, elementwise, entries, of_table
from jcmab.compiler.graph import Graph, Node
from jcmab.compiler.operations import BOOL, INDEX

_MOST_UNROLLED_TRIPS = 32
_MOST_UNROLLED_STEPS = 20_000

Evaluate = Callable[..., list[Value]]
"""Takes a graph, a jaxpr and its operands."""


class Block(NamedTuple):
    """Where `condition` holds, each cell gets the entries of its table.

    The detail of a "loop" is two blocks: the start, and the one to repeat. That of "branches" is
    a block for each. The detail of a "cell" is the node that writes it.
    """

    condition: Node
    writes: dict[Node, Node]


def _cell(graph: Graph, dtype: np.dtype, size: int) -> Node:
    return Node("cell", dtype, (), graph.region, size=size)


def _results(graph: Graph, op: str, blocks: list[Block]) -> list[Node]:
    """The cells that `blocks` write, afterwards. A loop never moves, as it may then not end."""
    control, cells = Node(op, BOOL, (), graph.region, blocks), list(blocks[-1].writes)
    for cell in cells:
        cell.detail = control
    return [graph.node("result", cell.dtype, (control,), cell, cell.size) for cell in cells]


def _repeat(
    graph: Graph,
    first: Sequence[Value],
    step: Callable[[list[Value], Callable[[Value, Node, int], None]], tuple[Node, list[Value]]],
) -> tuple[list[Value], list[Node]]:
    """A loop. `step(carry, keep)` gives whether to go on, and the next carry.

    `keep(value, trip, trips)` stacks a value of each trip. Returns the last carry and the stacks.
    """
    tables, stacks = [as_table(graph, value) for value in first], {}

    def keep(value: Value, trip: Node, trips: int) -> None:
        table = as_table(graph, value)
        cell = _cell(graph, table.dtype, trips * table.size)
        places = as_table(graph, _places(graph, trip, value.shape))
        stacks[cell] = graph.node("update", cell.dtype, (cell, places, table), size=cell.size)

    with graph.inside(is_branch=False):
        cells = [_cell(graph, table.dtype, table.size) for table in tables]
        carry = [of_table(cell, value.shape) for cell, value in zip(cells, first, strict=True)]
        goes_on, carry = step(carry, keep)
        writes = {cell: as_table(graph, value) for cell, value in zip(cells, carry, strict=True)}
        for cell, table in writes.items():
            if table in writes and table is not cell:  # It may be overwritten before it is read.
                writes[cell] = arrays.copied(table)
    start = Block(graph.constant(True, BOOL), dict(zip(cells, tables, strict=True)))
    results = _results(graph, "loop", [start, Block(goes_on, writes | stacks)])
    last = [of_table(table, value.shape) for table, value in zip(results, first, strict=False)]
    return last, results[len(first) :]


def _places(graph: Graph, trip: Node, shape: Sequence[int]) -> Value:
    """Where an array of `shape` lies in a stack of them."""
    offsets = arrays.of_numbers(graph, np.arange(math.prod(shape)).reshape(shape))
    return elementwise(graph, lambda offset: trip * offsets.size + offset, offsets)


def while_loop(evaluate: Evaluate, graph: Graph, eqn: Any, *operands: Value) -> list[Value]:
    """The rule of `lax.while_loop`."""
    middle = eqn.params["cond_nconsts"]
    end = middle + eqn.params["body_nconsts"]

    def step(carry: list[Value], _: Any) -> tuple[Node, list[Value]]:
        [goes_on] = evaluate(graph, eqn.params["cond_jaxpr"], *operands[:middle], *carry)
        following = evaluate(graph, eqn.params["body_jaxpr"], *operands[middle:end], *carry)
        if not goes_on.shape:
            return entries(goes_on).item(), following
        # Under `vmap` each row has its own test, and keeps its values once that fails.
        anyone = reduce(operator.or_, entries(goes_on).flat, graph.constant(False, BOOL))
        for place, (new, old) in enumerate(zip(following, carry, strict=True)):
            rows = goes_on.reshape((*goes_on.shape, *[1] * (len(new.shape) - len(goes_on.shape))))
            following[place] = elementwise(graph, Node.choose, rows, new, old)
        return anyone, following

    return _repeat(graph, operands[end:], step)[0]


def _has_loop(jaxpr: Any) -> bool:
    return any(
        eqn.primitive.name in ("while", "scan") or any(map(_has_loop, jaxprs_in_params(eqn.params)))
        for eqn in jaxpr.eqns
    )


def scan(evaluate: Evaluate, graph: Graph, eqn: Any, *operands: Value) -> list[Value]:
    """The rule of `lax.scan`, which is written out if that is short, whatever its `unroll`."""
    params, trips = eqn.params, eqn.params["length"]
    if "ft_in" in params:  # From jax 0.11.
        fixed, carried, _ = map(len, params["ft_in"].unpack())
    else:
        fixed, carried = params["num_consts"], params["num_carry"]
    first, stacked = operands[fixed : fixed + carried], operands[fixed + carried :]
    shapes = [var.aval.shape for var in eqn.outvars[carried:]]
    if not trips:
        return [*first, *(np.empty(shape, object) for shape in shapes)]

    def visit(count: Node, carry: Sequence[Value]) -> tuple[Node, list[Value]]:
        trip = trips - 1 - count if params["reverse"] else count
        slices = [indexing.read(graph, x, _places(graph, trip, x.shape[1:])) for x in stacked]
        return trip, evaluate(graph, params["jaxpr"], *operands[:fixed], *carry, *slices)

    if trips <= _MOST_UNROLLED_TRIPS and not _has_loop(params["jaxpr"]):
        carry, kept, before = list(first), [], graph.steps
        for count in range(trips):
            results = visit(graph.constant(count, INDEX), carry)[1]
            if (graph.steps - before) * trips > _MOST_UNROLLED_STEPS * (count + 1):
                break
            carry = results[:carried]
            kept.append(map(entries, results[carried:]))
        else:
            ordered = kept[::-1] if params["reverse"] else kept
            return [*carry, *map(np.stack, zip(*ordered, strict=True))]

    def step(carry: list[Value], keep: Any) -> tuple[Node, list[Value]]:
        count = entries(carry[0]).item()
        trip, results = visit(count, carry[1:])
        for result in results[carried:]:
            keep(result, trip, trips)
        return count < trips, [arrays.filled(count + 1), *results[:carried]]

    last, stacks = _repeat(graph, [arrays.filled(graph.constant(0, INDEX)), *first], step)
    return [*last[1:], *map(of_table, stacks, shapes)]


def cond(evaluate: Evaluate, graph: Graph, eqn: Any, index: Value, *operands: Value) -> list[Value]:
    """The rule of `lax.cond` and `lax.switch`."""
    branches, blocks = eqn.params["branches"], []
    chosen = entries(index).item().max(0).min(len(branches) - 1)
    if chosen.op == "constant":
        return evaluate(graph, branches[chosen.detail], *operands)
    cells: list[Node] = []
    for number, branch in enumerate(branches):
        with graph.inside(is_branch=True):
            tables = [as_table(graph, value) for value in evaluate(graph, branch, *operands)]
            cells = cells or [_cell(graph, table.dtype, table.size) for table in tables]
        blocks.append(Block(chosen.equals(number), dict(zip(cells, tables, strict=True))))
    shapes = [var.aval.shape for var in eqn.outvars]
    return list(map(of_table, _results(graph, "branches", blocks), shapes))
