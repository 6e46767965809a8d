"""Whether a set of edges is a simple path between two nodes."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Int

from jcmab.lanes import addresses, fold, per_run, row_numbers, take


@per_run
def is_path(
    tails: Int[Array, "slots lanes"],
    heads: Int[Array, "slots lanes"],
    kept: Bool[Array, "slots lanes"],
    *,
    nodes: int,
    ends: tuple[int, int],
    directed: bool,
    acyclic: bool,
) -> Bool[Array, " lanes"]:
    """Whether the distinct `kept` edges, in any order, are a simple path between `ends`."""
    (source, target), counted = ends, kept.astype(jnp.int32)
    nothing, node = jnp.zeros((nodes, kept.shape[-1]), jnp.int32), row_numbers(nodes)

    def by_node(at_tails: Array, at_heads: Array) -> Int[Array, "nodes lanes"]:
        from_tails = addresses.add_to_rows(nothing, tails, counted * at_tails)
        return addresses.add_to_rows(from_tails, heads, counted * at_heads)

    one, fits = jnp.int32(1), jnp.ones(nothing.shape, bool)
    if directed:
        fits = by_node(one, -one) == (node == source).astype(jnp.int32) - (node == target)
    if acyclic:
        return fits.all(axis=0)
    degrees = by_node(one, one)
    is_end = (node == source) | (node == target)
    fits &= jnp.where(is_end, degrees == 1, (degrees == 0) | (degrees == 2))
    # Such degrees leave room for cycles beside the path, so walk it and count its edges.
    neighbours, edges = by_node(heads, tails), fold(jnp.add, counted)

    def step(walk: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        left, before, here = walk
        moves = under_way(walk)
        after = take(neighbours, here) - before
        return left - moves, jnp.where(moves, here, before), jnp.where(moves, after, here)

    def under_way(walk: tuple[Array, Array, Array]) -> Bool[Array, " lanes"]:
        return (walk[0] > 0) & (walk[2] != target)

    start = edges, jnp.zeros_like(edges), jnp.full_like(edges, source)
    left, _, _ = lax.while_loop(lambda walk: under_way(walk).any(), step, start)
    return fits.all(axis=0) & (left == 0)
