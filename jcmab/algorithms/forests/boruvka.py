"""The best spanning forest by Borůvka's algorithm, in at most log2(nodes) passes over the edges."""

from collections.abc import Iterable
from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jcmab.algorithms.selection.threshold import as_ordered_integers
from jcmab.lanes import (
    KeyWords,
    addresses,
    bitsets,
    fold,
    row_numbers,
    runs_last,
    settle,
    store,
    take_shared,
)
from jcmab.lanes.segments import Segments, size_order
from jcmab.random.threefry import word

_LOWEST = np.int32(-(2**31))


class Incidence(eqx.Module):
    """The edges at each node of an undirected graph, without loops and isolated nodes."""

    ends: Int[Array, "2 edges"]
    by_node: Segments
    """The edges of each node, with their other ends."""
    num_nodes: int = eqx.field(static=True)

    def __init__(self, edges: Int[np.ndarray, "edges 2"]):
        arms = np.flatnonzero(edges[:, 0] != edges[:, 1])
        used, nodes = np.unique(edges[arms].T.ravel(), return_inverse=True)
        rows = np.argsort(size_order(nodes, len(used)))[nodes]
        ends = np.zeros((2, len(edges)), np.int32)
        ends[:, arms] = rows.reshape(2, -1)
        self.ends, self.num_nodes = ends, len(used)  # type: ignore[assignment]
        self.by_node = Segments(rows, len(used), (np.tile(arms, 2), np.roll(rows, len(arms))))


class _Forest(NamedTuple):
    tree_of: Int[Array, "nodes lanes"]
    """The address of the root of each node's tree."""
    joined_by: Int[Array, "nodes lanes"]
    """The edge through which a node ceased to be a root; -1 for a root."""


class _Slots(NamedTuple):
    """The edges of a range of nodes that have similar degrees."""

    nodes: slice
    others: Int[Array, "depth nodes"]
    values: Int[Array, "depth nodes lanes"]
    lots: Int[Array, "depth nodes lanes"]


@runs_last
def best_forest(
    graph: Incidence, key: KeyWords, gains: Float[Array, "edges lanes"], *, size: int
) -> Bool[Array, "edges lanes"]:
    """The spanning forest, of `size` edges, with the greatest gain. Equal edges rank at random."""
    edges, lanes = gains.shape
    nodes = addresses.of(row_numbers(graph.num_nodes), lanes)

    # A lot is random bits above the edge's number, so no two are equal and the winner names itself.
    # The number is scrambled, so that it favours no edge where the random bits agree.
    number_bits = 2 ** edges.bit_length() - 1
    scramble = settle(word(key, 0, 1).astype(jnp.int32))
    luck = word(key, row_numbers(edges)).astype(jnp.int32)
    lots = luck & ~number_bits | (row_numbers(edges) ^ scramble) & number_bits
    groups = _slots(graph, store(as_ordered_integers(gains)), store(lots))

    def grow(forest: _Forest, first: bool = False) -> _Forest:
        """Join each tree to another by its best edge. In the `first` pass each node is a tree."""
        trees = forest.tree_of

        def best_of_tree(terms: Iterable[Array]) -> Int[Array, "nodes lanes"]:
            of_nodes = store(jnp.concatenate([fold(jnp.maximum, term) for term in terms]))
            lowest = jnp.full_like(of_nodes, _LOWEST)
            return of_nodes if first else addresses.maxima(lowest, trees, of_nodes)

        def leaving(slots: _Slots) -> Int[Array, "depth nodes lanes"]:
            inside = take_shared(trees, slots.others) == trees[slots.nodes]
            return jnp.where(inside, _LOWEST, slots.values)

        values = [slots.values if first else leaving(slots) for slots in groups]
        best = best_of_tree(values)
        wanted = best if first else addresses.read(best, trees)
        lot = best_of_tree(
            jnp.where(value == wanted[slots.nodes], slots.lots, _LOWEST)
            for value, slots in zip(values, groups, strict=True)
        )
        edge = jnp.where(best > _LOWEST, (lot ^ scramble) & number_bits, 0)
        # The exclusive or of two trees turns either into the other.
        crossing = store(take_shared(trees, graph.ends[0]) ^ take_shared(trees, graph.ends[1]))
        across = addresses.read(crossing, store(addresses.of(edge, lanes)))
        partner = settle(jnp.where(best > _LOWEST, nodes ^ across, nodes))
        # Of two trees that chose each other, one stays a root.
        stays = (addresses.read(partner, partner) == nodes) & (nodes <= partner)
        parent = settle(jnp.where(stays, nodes, partner))
        roots = _roots(parent)
        return _Forest(
            roots if first else addresses.read(roots, trees),
            jnp.where(parent != nodes, edge, forest.joined_by),
        )

    def unfinished(forest: _Forest) -> Bool[Array, ""]:
        return fold(jnp.add, (forest.joined_by >= 0).astype(jnp.int32)).min() < size

    forest = grow(_Forest(nodes, jnp.full_like(nodes, -1)), first=True)
    chosen = lax.while_loop(unfinished, grow, forest).joined_by
    return bitsets.unpack(bitsets.from_list(jnp.maximum(chosen, 0), chosen >= 0, edges), edges)


def _slots(graph: Incidence, values: Array, lots: Array) -> list[_Slots]:
    groups, start = [], 0
    for (edges, others), filled in zip(graph.by_node.tables, graph.by_node.filled, strict=True):
        found = take_shared(values, edges)
        found = found if filled is None else jnp.where(filled[..., None], found, _LOWEST)
        nodes = slice(start, start := start + edges.shape[1])
        groups.append(_Slots(nodes, others, found, take_shared(lots, edges)))
    return groups


def _roots(parent: Int[Array, "nodes lanes"]) -> Int[Array, "nodes lanes"]:
    """Where following `parent` ends, by doubling the steps."""

    def jump(state: tuple[Array, Array]) -> tuple[Array, Array]:
        above = addresses.read(state[0], state[0])
        higher = addresses.read(above, above)
        return higher, fold(jnp.bitwise_or, above ^ higher).max() > 0

    return lax.while_loop(lambda state: state[1], jump, (parent, jnp.bool_(True)))[0]
