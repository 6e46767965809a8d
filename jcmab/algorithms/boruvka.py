"""The best spanning forest by Borůvka's algorithm, in at most log2(nodes) passes over the edges."""

from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jcmab.algorithms import bitsets
from jcmab.algorithms.segments import Segments, size_order
from jcmab.algorithms.threshold import as_ordered_integers
from jcmab.lanes import KeyWords, fold, row_numbers, runs_last, settle, take, take_shared
from jcmab.random.threefry import word

_LOWEST = np.int32(-(2**31))


class Incidence(eqx.Module):
    """The edges at each node of an undirected graph, without loops and isolated nodes."""

    ends: Int[Array, "2 edges"]
    by_node: Segments
    """The edges of each node, with that node."""
    num_nodes: int = eqx.field(static=True)

    def __init__(self, edges: Int[np.ndarray, "edges 2"]):
        arms = np.flatnonzero(edges[:, 0] != edges[:, 1])
        used, nodes = np.unique(edges[arms].T.ravel(), return_inverse=True)
        rows = np.argsort(size_order(nodes, len(used)))[nodes]
        ends = np.zeros((2, len(edges)), np.int32)
        ends[:, arms] = rows.reshape(2, -1)
        self.ends, self.num_nodes = ends, len(used)  # type: ignore[assignment]
        self.by_node = Segments(rows, len(used), (np.tile(arms, 2), rows))


class _Forest(NamedTuple):
    tree_of: Int[Array, "nodes lanes"]
    """The root of each node's tree."""
    joined_by: Int[Array, "nodes lanes"]
    """The edge through which a node ceased to be a root; -1 for a root."""


@runs_last
def best_forest(
    graph: Incidence, key: KeyWords, gains: Float[Array, "edges lanes"], *, size: int
) -> Bool[Array, "edges lanes"]:
    """The spanning forest, of `size` edges, with the greatest gain. Equal edges rank at random."""
    edges, lanes = gains.shape
    nodes = jnp.broadcast_to(row_numbers(graph.num_nodes), (graph.num_nodes, lanes))
    values = as_ordered_integers(gains)

    # A lot is random bits above the edge's number, so no two are equal and the winner names itself.
    # The number is scrambled, so that it favours no edge where the random bits agree.
    number_bits = 2 ** edges.bit_length() - 1
    scramble = settle(word(key, 0, 1).astype(jnp.int32))
    luck = word(key, row_numbers(edges)).astype(jnp.int32)
    lots = settle(luck & ~number_bits | (row_numbers(edges) ^ scramble) & number_bits)

    def grow(forest: _Forest, first: bool = False) -> _Forest:
        """Join each tree to another by its best edge. In the `first` pass each node is a tree."""

        def best_of_tree(term):  # type: ignore[no-untyped-def]
            of_nodes = graph.by_node.reduce(jnp.maximum, _LOWEST, lambda at: term(*at))
            return settle(of_nodes) if first else _max_by(forest.tree_of, of_nodes)

        between = take_shared(forest.tree_of, graph.ends[0]) ^ take_shared(
            forest.tree_of, graph.ends[1]
        )
        between = settle(between)
        leaving = settle(jnp.where(between != 0, values, _LOWEST))
        best = best_of_tree(lambda edge, _: take_shared(leaving, edge))
        wanted = best if first else settle(take(best, forest.tree_of))
        lot = best_of_tree(
            lambda edge, node: jnp.where(
                take_shared(leaving, edge) == take_shared(wanted, node),
                take_shared(lots, edge),
                _LOWEST,
            )
        )
        edge = (lot ^ scramble) & number_bits
        partner = settle(jnp.where(best > _LOWEST, take(between, edge) ^ nodes, nodes))
        # Of two trees that chose each other, one stays a root.
        stays = (take(partner, partner) == nodes) & (nodes <= partner)
        parent = settle(jnp.where(stays, nodes, partner))
        roots = _roots(parent)
        return _Forest(
            roots if first else take(roots, forest.tree_of),
            jnp.where(parent != nodes, edge, forest.joined_by),
        )

    def unfinished(forest: _Forest) -> Bool[Array, ""]:
        return fold(jnp.add, (forest.joined_by >= 0).astype(jnp.int32)).min() < size

    forest = grow(_Forest(nodes, jnp.full_like(nodes, -1)), first=True)
    chosen = lax.while_loop(unfinished, grow, forest).joined_by
    return bitsets.unpack(bitsets.from_list(jnp.maximum(chosen, 0), chosen >= 0, edges), edges)


def _max_by(groups: Int[Array, "items lanes"], values: Int[Array, "items lanes"]) -> Array:
    """The greatest value in each group."""
    return (
        jnp.full_like(values, _LOWEST)
        .at[groups, jnp.arange(values.shape[-1])]
        .max(values, mode="promise_in_bounds", wrap_negative_indices=False)
    )


def _roots(parent: Int[Array, "nodes lanes"]) -> Int[Array, "nodes lanes"]:
    """Where following `parent` ends, by doubling the steps."""

    def jump(state: tuple[Array, Array]) -> tuple[Array, Array]:
        above = take(state[0], state[0])
        return above, fold(jnp.bitwise_or, above ^ state[0]).max() > 0

    return lax.while_loop(lambda state: state[1], jump, (parent, jnp.bool_(True)))[0]
