"""The cheapest simple path of any graph, for costs from 0 up, by Bellman and Ford's sweeps."""

from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jcmab.algorithms.digraph import Digraph
from jcmab.algorithms.paths.routes import Arcs
from jcmab.lanes import KeyWords, bitsets, fold, row_numbers, runs_last, settle, take_shared
from jcmab.random.threefry import child


class _Search(NamedTuple):
    sweeps: Int[Array, ""]
    distance: Float[Array, "nodes lanes"]
    found: Int[Array, "nodes lanes"]
    """The sweep that last lowered each distance."""


@runs_last
def cheapest_path(
    arcs: Arcs, key: KeyWords, costs: Float[Array, "arms lanes"]
) -> Int[Array, "steps lanes"]:
    """The arms of a cheapest path, in order and padded. An infinite cost closes an arm."""
    costs, nodes = settle(costs), row_numbers(arcs.num_nodes)

    def sweep(search: _Search) -> _Search:
        sweeps, distance, found = search
        offer = arcs.by_tail.reduce(
            jnp.minimum,
            jnp.inf,
            lambda arc: take_shared(costs, arc[0] >> 1) + take_shared(distance, arc[2]),
        )
        # A node that is further from the target than the source is cannot help.
        offer = settle(jnp.where(offer < distance[arcs.source], offer, jnp.inf))
        lowered = jnp.where(offer < distance, sweeps + 1, 0)
        return _Search(sweeps + 1, jnp.minimum(offer, distance), jnp.maximum(found, lowered))

    def improving(search: _Search) -> Bool[Array, ""]:
        return fold(jnp.maximum, search.found).max() == search.sweeps

    found = jnp.zeros((arcs.num_nodes, costs.shape[-1]), jnp.int32)
    distance = jnp.where(nodes == arcs.target, jnp.zeros_like(found, costs.dtype), jnp.inf)
    _, distance, found = lax.while_loop(improving, sweep, _Search(jnp.int32(0), distance, found))

    def score(arm: Array, tail: Array, head: Array) -> Array:
        here, there = take_shared(distance, tail), take_shared(distance, head)
        # Among equal distances only earlier finds count as nearer, so free cycles trap no path.
        earlier = take_shared(found, head) < take_shared(found, tail)
        nearer = (there < here) | ((there == here) & earlier)
        return jnp.where(nearer, -(take_shared(costs, arm) + there), -jnp.inf)

    steps = arcs.num_nodes - 1
    return arcs.follow(arcs.choose(score, key, steps), steps)


class Detours(eqx.Module):
    """The flow network that finds a simple path through a given edge of an undirected graph.

    Such a path is two routes with no node in common, from the ends of the edge to the source and
    the target. Each node is split into an entry and an exit, joined by an arc of capacity 1.
    """

    network: Arcs
    """Arm i is a forward arc, and arm i + `forward` undoes it."""
    ends: Int[Array, "arms 2"]
    forward: int = eqx.field(static=True)

    def __init__(self, graph: Digraph):
        ends, playable = np.zeros((graph.num_arms, 2), np.int32), np.unique(graph.arms)
        ends[graph.arms] = np.sort([graph.tails, graph.heads], axis=0).T
        nodes = np.arange(ends.max() + 1)
        exits, start, finish = nodes + len(nodes), 2 * len(nodes), 2 * len(nodes) + 1
        left, right = ends.T
        # In turn: the edges, their reverses, start to entries, entries to exits, and to the finish.
        outlets = exits[[graph.source, graph.target]]
        tails = np.r_[exits[left], exits[right], np.full_like(nodes, start), nodes, outlets]
        heads = np.r_[right, left, nodes, exits, finish, finish]
        self.ends, self.forward = ends, len(tails)  # type: ignore[assignment]
        arms = np.r_[playable, playable + len(ends), 2 * len(ends) : len(tails)]
        arms = np.r_[arms, arms + len(tails)]
        tails, heads = np.r_[tails, heads][arms], np.r_[heads, tails][arms]
        kept = tails != finish
        self.network = Arcs(
            Digraph(tails[kept], heads[kept], arms[kept], 2 * self.forward, start, finish)
        )


@runs_last
def edges_around(
    detours: Detours, key: KeyWords, arm: Int[Array, " lanes"]
) -> Bool[Array, "arms lanes"]:
    """A random simple path through `arm`, perhaps with cycles that do not touch it."""
    edges, forward = len(detours.ends), detours.forward
    arcs = row_numbers(forward)
    entered = arcs - 2 * edges
    left, right = take_shared(detours.ends, arm).T
    from_start = (entered >= 0) & (entered < detours.network.num_nodes // 2 - 1)
    exists = ~from_start | (entered == left) | (entered == right)

    def augment(route: Int[Array, ""], flow: Array) -> Array:
        is_open = jnp.concatenate([exists & ~flow, flow])
        costs = jnp.where(is_open, jnp.float32(1), jnp.inf)
        path = cheapest_path.kernel(detours.network, child(key, route), costs)
        used = bitsets.unpack(bitsets.from_list(path, path < 2 * forward, 2 * forward), 2 * forward)
        return flow ^ used[:forward] ^ used[forward:]

    flow = lax.fori_loop(0, 2, augment, jnp.zeros_like(exists))
    return flow[:edges] | flow[edges : 2 * edges] | (row_numbers(edges) == arm)
