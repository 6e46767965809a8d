"""Operations along axes: sums, products and sorts. Each has a fixed order."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import accumulate
from typing import Any

import numpy as np

from jcmab.compiler import arrays, scalars
from jcmab.compiler.arrays import Value, entries
from jcmab.compiler.graph import Graph, Node
from jcmab.compiler.operations import INDEX

Combine = Callable[[Any, Any], Any]


def lines(value: Value, axes: Sequence[int]) -> list[list[Node]]:
    """The entries along `axes`, for each place along the other axes."""
    others = [axis for axis in range(len(value.shape)) if axis not in axes]
    moved = entries(value).transpose(*others, *axes)
    return moved.reshape(int(np.prod(moved.shape[: len(others)])), -1).tolist()


def _from_lines(nodes: Sequence[Sequence[Node]], shape: Sequence[int], axis: int) -> Value:
    moved = [*np.delete(shape, axis), shape[axis]]
    return np.moveaxis(arrays.of_nodes([x for line in nodes for x in line], moved), -1, axis)


def pairwise(combine: Combine, line: Sequence[Any]) -> Any:
    """Combine by halves, which keeps chains short and sums accurate."""
    if len(line) <= 4:
        return reduce(combine, line)
    half = len(line) // 2
    return combine(pairwise(combine, line[:half]), pairwise(combine, line[half:]))


def reduction(combine: Combine, graph: Graph, eqn: Any, operand: Value) -> Value:
    """The rule of `jnp.sum` and its like."""
    aval = eqn.outvars[0].aval
    if not operand.size:
        is_product = eqn.primitive.name in ("reduce_prod", "reduce_and")
        return arrays.filled(graph.constant(is_product, aval.dtype), aval.shape)
    totals = [pairwise(combine, line) for line in lines(operand, eqn.params["axes"])]
    return arrays.of_nodes(totals, aval.shape)


def general_reduction(evaluate: Any, graph: Graph, eqn: Any, *operands: Value) -> list[Value]:
    """The rule of `lax.reduce`."""
    count, axes = len(operands) // 2, eqn.params["dimensions"]
    results = []
    for columns in zip(*(lines(operand, axes) for operand in operands[:count]), strict=True):
        terms = [operands[count:], *zip(*(map(arrays.filled, x) for x in columns), strict=True)]
        totals = pairwise(lambda a, b: evaluate(graph, eqn.params["jaxpr"], *a, *b), terms)
        results.append([entries(total).item() for total in totals])
    shape = eqn.outvars[0].aval.shape
    return [arrays.of_nodes(nodes, shape) for nodes in zip(*results, strict=True)]


def cumulative(combine: Combine, graph: Graph, eqn: Any, operand: Value) -> Value:
    """The rule of `jnp.cumsum` and its like."""
    axis, step = eqn.params["axis"], -1 if eqn.params["reverse"] else 1
    totals = [list(accumulate(line[::step], combine))[::step] for line in lines(operand, [axis])]
    return _from_lines(totals, operand.shape, axis)


def best_place(beats: Combine, graph: Graph, eqn: Any, operand: Value) -> Value:
    """The rule of `argmax` and `argmin`: the first NaN, or else the first of the best."""
    aval = eqn.outvars[0].aval

    def better(a: tuple[Node, Node], b: tuple[Node, Node]) -> tuple[Node, Node]:
        stays = beats(a[0], b[0]) | a[0].differs(a[0])
        return stays.choose(a[0], b[0]), stays.choose(a[1], b[1])

    places = [
        pairwise(better, [(x, graph.constant(n, aval.dtype)) for n, x in enumerate(line)])[1]
        for line in lines(operand, eqn.params["axes"])
    ]
    return arrays.of_nodes(places, aval.shape)


def dot_general(graph: Graph, eqn: Any, *operands: Value) -> Value:
    """The rule of matrix products."""
    aval, factors = eqn.outvars[0].aval, []
    for operand, summed, batch in zip(operands, *eqn.params["dimension_numbers"], strict=True):
        front = np.moveaxis(entries(operand), batch, range(len(batch)))
        others = [axis for axis in range(front.ndim) if axis not in batch]
        rows = lines(front, [len(batch) + others.index(axis) for axis in summed])
        size = len(rows) // int(np.prod(front.shape[: len(batch)]))
        rows = [[scalars.convert(x, aval.dtype) for x in row] for row in rows]
        factors.append([rows[start : start + size] for start in range(0, len(rows), size)])
    graph.spend(aval.size * len(factors[0][0][0]))
    zero = [graph.constant(0, aval.dtype)]
    totals = [
        pairwise(scalars.add, list(map(Node.__mul__, left, right)) or zero)
        for lefts, rights in zip(*factors, strict=True)
        for left in lefts
        for right in rights
    ]
    return arrays.of_nodes(totals, aval.shape)


def _comparators(size: int) -> Iterator[tuple[int, int]]:
    """The pairs of places in Batcher's merge exchange (Knuth, section 5.2.2, Algorithm M)."""
    top = (1 << (size - 1).bit_length()) // 2
    p = top
    while p:
        q, side, distance = top, 0, p
        while distance:
            yield from ((i, i + distance) for i in range(size - distance) if i & p == side)
            q, side, distance = q // 2, p, q - p
        p //= 2


def _sorted(graph: Graph, keys: list[list[Node]], others: list[list[Node]]) -> list[list[Node]]:
    """The places in the stable order of the columns `keys`, and `others` in that order."""
    places = [graph.constant(place, INDEX) for place in range(len(keys[0]))]
    columns = [list(column) for column in (*keys, places, *others)]
    for i, j in _comparators(len(places)):
        swap = columns[len(keys)][j] < columns[len(keys)][i]
        for key in reversed(columns[: len(keys)]):
            swap = (key[j] < key[i]) | (key[j].equals(key[i]) & swap)
        for x in columns:
            x[i], x[j] = swap.choose(x[j], x[i]), swap.choose(x[i], x[j])
    return columns[len(keys) :]


def sort(graph: Graph, eqn: Any, *operands: Value) -> list[Value]:
    """The rule of `lax.sort`, which is always stable here."""
    axis, results = eqn.params["dimension"], []
    for columns in zip(*(lines(operand, [axis]) for operand in operands), strict=True):
        keys = [list(map(scalars.sort_order, key)) for key in columns[: eqn.params["num_keys"]]]
        results.append(_sorted(graph, keys, list(columns))[1:])
    return [_from_lines(nodes, operands[0].shape, axis) for nodes in zip(*results, strict=True)]


def top_k(graph: Graph, eqn: Any, operand: Value) -> list[Value]:
    """The rule of `lax.top_k`."""
    axis, k, results = eqn.params["axis"], eqn.params["k"], []
    for line in lines(operand, [axis]):
        places, values = _sorted(graph, [[~scalars.total_order(x) for x in line]], [line])
        results.append((values[:k], places[:k]))
    shape = eqn.outvars[0].aval.shape
    return [_from_lines(nodes, shape, axis) for nodes in zip(*results, strict=True)]
