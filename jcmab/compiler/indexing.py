"""Reads and writes at indices. Each is clamped or dropped as in XLA, so none leaves its table."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import lax

from jcmab.compiler import arrays
from jcmab.compiler.arrays import Value, as_table, elementwise, entries
from jcmab.compiler.graph import Graph, Node, Unsupported
from jcmab.compiler.operations import BOOL, INDEX

# Up to these sizes, comparing with every index is quicker than going through memory.
_LARGEST_READ_BY_CHOICE = 8
_LARGEST_WRITE_BY_CHOICE = 64
_Mode = lax.GatherScatterMode


def choose_among(index: Node, options: Sequence[Node]) -> Node:
    """`options[index]`, by one bit of the index at a time."""
    if index.dtype == BOOL:
        return index.choose(options[-1], options[0])
    bit = 1
    while len(options) > 1:
        is_odd, pairs = (index & bit).differs(0), range(0, len(options), 2)
        options = [is_odd.choose(options[min(n + 1, len(options) - 1)], options[n]) for n in pairs]
        bit *= 2
    return options[0]


def read(graph: Graph, operand: Value, addresses: Value) -> Value:
    """The entries at `addresses`, which count in row-major order and lie within `operand`."""
    if operand.size <= _LARGEST_READ_BY_CHOICE or arrays.is_constant(addresses):
        options = list(entries(operand).flat)

        def pick(at: Node) -> Node:
            return options[at.detail] if at.op == "constant" else choose_among(at, options)

        return elementwise(graph, pick, addresses)
    return elementwise(graph, as_table(graph, operand).at, addresses)


def write(graph: Graph, operand: Value, addresses: Value, values: Value, op: str | None) -> Value:
    """`operand` with `values` put, or combined by `op`, in turn at `addresses`.

    An address equal to the operand's size drops its value.
    """
    if operand.size * values.size > _LARGEST_WRITE_BY_CHOICE and not arrays.is_constant(addresses):
        tables = tuple(as_table(graph, x) for x in (operand, addresses, values))
        updated = graph.node("update", tables[0].dtype, tables, op, operand.size)
        return arrays.of_table(updated, operand.shape)
    result = list(entries(operand).flat)
    for at, value in zip(entries(addresses).flat, entries(values).flat, strict=True):
        rows = range(len(result))
        for row in rows[at.detail : at.detail + 1] if at.op == "constant" else rows:
            new = result[row].apply(op, value) if op else value
            result[row] = at.equals(row).choose(new, result[row])
    return arrays.of_nodes(result, operand.shape)


class _Windows(NamedTuple):
    """Windows of `sizes` in an array of `shape`, which begin at `starts` along `axes`."""

    shape: Sequence[int]
    sizes: Sequence[int]
    axes: Sequence[int]
    starts: Sequence[Value]

    def _clamped(self, starts: Sequence[Node]) -> list[Node]:
        rooms = [self.shape[axis] - self.sizes[axis] for axis in self.axes]
        return [
            start.max(0).min(min(room, np.iinfo(start.dtype).max)) if room else start.like(0)
            for start, room in zip(starts, rooms, strict=True)
        ]

    def stride(self, axis: int) -> int:
        return math.prod(self.shape[axis + 1 :])

    def corners(self, graph: Graph) -> Value:
        """The address at which each window begins, once it is moved within the array."""

        def corner(*starts: Node) -> Node:
            pairs = zip(self._clamped(starts), self.axes, strict=True)
            steps = (start.cast(INDEX) * self.stride(axis) for start, axis in pairs)
            return sum(steps, graph.constant(0, INDEX))

        return elementwise(graph, corner, *self.starts)

    def fit(self, graph: Graph) -> Value:
        """Whether each window lies within the array as it is."""

        def fits(*starts: Node) -> Node:
            result = graph.constant(True, BOOL)
            for start, clamped in zip(starts, self._clamped(starts), strict=True):
                result &= start.equals(clamped)
            return result

        return elementwise(graph, fits, *self.starts)


def _addresses(
    graph: Graph, operand: Value, indices: Value, shape: Sequence[int], numbers: Any, sizes: Any
) -> tuple[Value, Value]:
    """For each entry of what is gathered or scattered: its address, and whether its window fits.

    `numbers` are a gather's or a scatter's dimension numbers, whose fields are in the same order.
    """
    window_axes, collapsed, start_axes, operand_batch, index_batch = numbers
    batch = indices.shape[:-1]
    kept = [n for n in range(len(operand.shape)) if n not in (*collapsed, *operand_batch)]
    if sizes is None:
        extents = {axis: shape[own] for axis, own in zip(kept, window_axes, strict=True)}
        sizes = [extents.get(axis, 1) for axis in range(len(operand.shape))]
    starts = [indices.reshape(batch)] if len(start_axes) == 1 else []
    starts = starts or [entries(indices)[..., n] for n in range(len(start_axes))]
    windows = _Windows(operand.shape, sizes, start_axes, starts)

    graph.spend(math.prod(shape))
    grid = np.indices(shape)
    places = [grid[axis] for axis in range(len(shape)) if axis not in window_axes]
    offsets, window = np.zeros(shape, int), np.zeros(shape, int)
    for axis, own in zip(kept, window_axes, strict=True):
        offsets += grid[own] * windows.stride(axis)
    for axis, own in zip(operand_batch, index_batch, strict=True):
        offsets += places[own] * windows.stride(axis)
    for place, length in zip(places, batch, strict=True):
        window = window * length + place

    def spread(value: Value) -> Value:
        if np.array_equal(np.ravel(window), np.arange(value.size)):
            return value.reshape(shape)
        return np.broadcast_to(entries(value), batch).ravel()[np.ravel(window)].reshape(shape)

    corners = spread(windows.corners(graph))
    addresses = elementwise(graph, Node.__add__, corners, arrays.of_numbers(graph, offsets))
    return addresses, spread(windows.fit(graph))


def gather(graph: Graph, eqn: Any, operand: Value, indices: Value) -> Value:
    """The rule of `lax.gather`."""
    params, shape = eqn.params, eqn.outvars[0].aval.shape
    numbers, sizes = params["dimension_numbers"], params["slice_sizes"]
    addresses, fit = _addresses(graph, operand, indices, shape, numbers, sizes)
    found = read(graph, operand, addresses)
    if params["mode"] != _Mode.FILL_OR_DROP:
        return found
    is_key = jax.dtypes.issubdtype(eqn.outvars[0].aval.dtype, jax.dtypes.prng_key)
    fill = int(params["fill_value"]) * (2**32 + 1) if is_key else params["fill_value"]
    return elementwise(graph, lambda fits, x: fits.choose(x, fill), fit, found)


def scatter(
    op: str | None, graph: Graph, eqn: Any, operand: Value, indices: Value, values: Value
) -> Value:
    """The rule of the scatters. Values for one entry arrive in their order."""
    if op is None and eqn.params["update_jaxpr"] is not None:
        raise Unsupported("A kernel cannot scatter with a function, as `.at[].apply` does.")
    if not values.size:
        return operand
    numbers = eqn.params["dimension_numbers"]
    addresses, fit = _addresses(graph, operand, indices, values.shape, numbers, None)
    if eqn.params["mode"] != _Mode.CLIP:
        addresses = elementwise(
            graph, lambda fits, at: fits.choose(at, operand.size), fit, addresses
        )
    is_boolean_sum = op == "add" and eqn.outvars[0].aval.dtype == BOOL
    return write(graph, operand, addresses, values, "or" if is_boolean_sum else op)


def _window(graph: Graph, operand: Value, sizes: Sequence[int], starts: Sequence[Value]) -> Value:
    windows = _Windows(operand.shape, sizes, range(len(sizes)), starts)
    offsets = np.arange(operand.size).reshape(operand.shape)[tuple(map(slice, sizes))]
    corner = windows.corners(graph)
    return elementwise(graph, Node.__add__, corner, arrays.of_numbers(graph, offsets))


def dynamic_slice(graph: Graph, eqn: Any, operand: Value, *starts: Value) -> Value:
    """The rule of `lax.dynamic_slice`."""
    return read(graph, operand, _window(graph, operand, eqn.params["slice_sizes"], starts))


def dynamic_update_slice(
    graph: Graph, eqn: Any, operand: Value, values: Value, *starts: Value
) -> Value:
    """The rule of `lax.dynamic_update_slice`."""
    return write(graph, operand, _window(graph, operand, values.shape, starts), values, None)
