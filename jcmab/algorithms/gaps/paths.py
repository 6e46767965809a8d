"""Gaps of paths, from the best ways to and from each arc."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float, Int

from jcmab.algorithms.digraph import Digraph
from jcmab.algorithms.gaps.ledger import Exchanges, Extreme, Ledger
from jcmab.algorithms.gaps.matroids import Graphic, worst_bases
from jcmab.algorithms.network import Network

Costs = Float[np.ndarray, " arcs"]

WITH_CYCLES = (
    "Gaps of simple paths are NP-hard in a graph with cycles. The least are bounded from below "
    "by walks and the greatest from above by spanning trees, so upper bounds hold but are looser."
)


def exchanges(routes: Digraph, gains: np.ndarray, slack_at: Callable[[float], float]) -> Exchanges:
    """The best bad path and the worst path through each arm.

    With cycles both are NP-hard. The best bad walk then stands in for the first, and the
    costliest spanning tree, which is at least as costly as any path, for the second.
    """
    ledger = Ledger()
    least, excess = _excess(routes, -gains[routes.arms])
    slack = slack_at(least)
    nearest, best_arms = _least_through(routes, excess, slack, ledger)
    if routes.heights is None:
        edges = np.zeros((len(gains), 2), int)
        edges[routes.arms] = np.stack([routes.tails, routes.heads], axis=1)
        farthest = worst_bases(Graphic(edges), gains, -least, ledger)
    else:
        lowest, surplus = _excess(routes, gains[routes.arms])
        above_worst = _least_through(routes, surplus, -1, ledger)[0]
        farthest = above_worst._replace(gaps=-least - lowest - above_worst.gaps)
    return Exchanges(ledger, best_arms, nearest, farthest)


def _excess(routes: Digraph, costs: Costs) -> tuple[float, Costs]:
    """The least cost of a path, and arc costs of 0 or more that add up to a path's excess."""
    if routes.heights is None:
        distances = Network(routes.num_nodes, routes.tails, routes.heads, costs).trees(
            routes.source
        )[0]
    else:
        best = [np.inf] * routes.num_nodes
        best[routes.source] = 0.0
        order = np.argsort(-routes.heights[routes.tails])
        columns = (column[order].tolist() for column in (routes.tails, routes.heads, costs))
        for tail, head, cost in zip(*columns, strict=True):
            best[head] = min(best[head], best[tail] + cost)
        distances = np.array(best)
    excess = distances[routes.tails] + costs - distances[routes.heads]
    return distances[routes.target], np.maximum(excess, 0)


def _least_through(
    routes: Digraph, excess: Costs, slack: float, ledger: Ledger
) -> tuple[Extreme, Int[np.ndarray, " length"]]:
    """For each arm, the walk through it of least excess above `slack`; and the best path."""
    nodes = routes.num_nodes

    def ways(tails: np.ndarray, heads: np.ndarray, start: int) -> tuple[np.ndarray, ...]:
        """Row 0 has the best way to each node, and row 1 the best with an arc that loses."""
        # The second copy of the graph is entered only by such an arc.
        losing = np.flatnonzero(excess > slack)
        arcs = np.concatenate([np.arange(len(excess))] * 2 + [losing])
        copy = np.repeat([0, 1, 2], [len(excess), len(excess), len(losing)])
        network = Network(
            2 * nodes,
            tails[arcs] + nodes * (copy == 1),
            heads[arcs] + nodes * (copy > 0),
            excess[arcs],
        )
        distances, into = network.trees(start)
        parents = np.where(into < 0, 0, ledger.size + network.tails[into])
        entries = ledger.add(routes.arms[arcs[into]], into >= 0, parents)
        return distances.reshape(2, nodes), entries.reshape(2, nodes), into[:nodes]

    to, to_entries, into = ways(routes.tails, routes.heads, routes.source)
    on, on_entries, _ = ways(routes.heads, routes.tails, routes.target)
    before, after = np.array([0, 1, 0]), np.array([0, 0, 1])
    totals = to[before][:, routes.tails] + excess + on[after][:, routes.heads]
    totals[totals <= slack] = np.inf
    case, gaps = totals.argmin(axis=0), totals.min(axis=0)
    first = ledger.add(routes.arms, 1, to_entries[before[case], routes.tails])
    second = on_entries[after[case], routes.heads]

    by_gap = np.argsort(gaps, kind="stable")
    chosen = by_gap[np.unique(routes.arms[by_gap], return_index=True)[1]]
    path, node = [], routes.target
    while node != routes.source:
        path.append(routes.arms[into[node]])
        node = routes.tails[into[node]]
    return Extreme.of(gaps[chosen], first[chosen], second[chosen]), np.array(path)
