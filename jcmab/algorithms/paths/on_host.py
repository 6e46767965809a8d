"""The cheapest paths for many lists of costs, in float64 on the host."""

import numpy as np
from jaxtyping import Float, Int

from jcmab.algorithms.digraph import Digraph
from jcmab.algorithms.network import Network
from jcmab.lanes.segments import grouped

Costs = Float[np.ndarray, "rows arcs"]
FirstArcs = Int[np.ndarray, "rows nodes"]
"""The first arc of a cheapest path from each node to the target, which itself has -1."""


def cheapest_paths(
    graph: Digraph, costs: Float[np.ndarray, "rows arms"], steps: int
) -> Int[np.ndarray, "rows steps"]:
    """For each row, a cheapest path's arms, padded. With cycles, no cost may be negative."""
    search = _by_dijkstra if graph.heights is None else _by_heights
    first_arcs, rows = search(graph, costs[:, graph.arms]), np.arange(len(costs))
    arms, heads = np.append(graph.arms, graph.num_arms), np.append(graph.heads, graph.target)
    paths = np.full((len(costs), steps), graph.num_arms, np.int32)
    nodes = np.full(len(costs), graph.source)
    for step in range(steps):
        arcs = first_arcs[rows, nodes]
        paths[:, step], nodes = arms[arcs], heads[arcs]
        if (nodes == graph.target).all():
            break
    return paths


def _by_dijkstra(graph: Digraph, costs: Costs) -> FirstArcs:
    # Each row gets its own copy of the graph, so that one call of SciPy serves them all.
    first_node = np.arange(len(costs)) * graph.num_nodes
    tails, heads = ((ends + first_node[:, None]).ravel() for ends in (graph.tails, graph.heads))
    backward = Network(len(costs) * graph.num_nodes, heads, tails, costs.ravel())
    arcs = backward.trees(first_node + graph.target, together=True)[1].reshape(len(costs), -1)
    return np.where(arcs < 0, -1, arcs % len(graph.arms))


def _by_heights(graph: Digraph, costs: Costs) -> FirstArcs:
    heights, by_tail = np.asarray(graph.heights), np.argsort(graph.tails, kind="stable")
    # The wider type, where there is one, keeps the digits of a long path's sum.
    distances = np.zeros((len(costs), graph.num_nodes), np.longdouble)
    first_arcs = np.full(distances.shape, -1)
    for level in grouped(heights[graph.tails[by_tail]], heights.max() + 1)[1:]:
        arcs = by_tail[level]
        nodes, starts = np.unique(graph.tails[arcs], return_index=True)
        offers = costs[:, arcs] + distances[:, graph.heads[arcs]]
        distances[:, nodes] = np.minimum.reduceat(offers, starts, axis=1)
        cheapest = np.where(offers == distances[:, graph.tails[arcs]], arcs, -1)
        first_arcs[:, nodes] = np.maximum.reduceat(cheapest, starts, axis=1)
    return first_arcs
