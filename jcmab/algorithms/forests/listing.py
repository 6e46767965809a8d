"""Counting and listing the spanning forests of an undirected graph, on the host."""

import math
from typing import Any

import numpy as np
from jaxtyping import Bool, Int

from jcmab.algorithms.digraph import adjacency
from jcmab.lanes.segments import grouped

_MOST_ENTRIES = 2**28


def forest_size(edges: Int[np.ndarray, "edges 2"]) -> int:
    """The number of edges in a spanning forest."""
    trees = _components(edges)
    return len(trees) - int(trees.max()) - 1


def all_forests(
    edges: Int[np.ndarray, "edges 2"], limit: int
) -> Bool[np.ndarray, "n edges"] | None:
    """Every spanning forest as a mask; None if there are over `limit`, or they are huge."""
    import networkx as nx

    limit = min(limit, _MOST_ENTRIES // len(edges))
    arms = np.flatnonzero(edges[:, 0] != edges[:, 1])
    if limit < 1 or _too_many(_in_search_order(edges[arms]), limit):
        return None
    bridges = {frozenset(pair) for pair in nx.bridges(nx.MultiGraph(edges[arms].tolist()))}
    is_bridge = np.array([frozenset(pair) in bridges for pair in edges[arms].tolist()])
    always, arms = arms[is_bridge], arms[~is_bridge]
    steps = _parent_choices(_in_search_order(edges[arms])) if len(arms) else []
    forests = np.zeros((len(steps[-1][0]) if steps else 1, len(edges)), bool)
    forests[:, always] = True
    rows = earlier = np.arange(len(forests))
    for extended, edge in reversed(steps):
        forests[rows, arms[edge[earlier]]] = True
        earlier = extended[earlier]
    return forests if len(forests) <= limit else None


def _both_ways(edges: Int[np.ndarray, "edges 2"]) -> Any:
    one_way = adjacency(edges[:, 0], edges[:, 1], int(edges.max()) + 1)
    return one_way + one_way.T


def _components(edges: Int[np.ndarray, "edges 2"]) -> Int[np.ndarray, " nodes"]:
    from scipy.sparse.csgraph import connected_components

    return connected_components(_both_ways(edges), directed=False)[1]


def _in_search_order(edges: Int[np.ndarray, "edges 2"]) -> Int[np.ndarray, "edges 2"]:
    """The edges with one root of each component as node 0, and each other node after a neighbour.

    Merging the roots turns spanning forests into the spanning trees of one connected graph.
    """
    from scipy.sparse.csgraph import breadth_first_order

    roots = np.unique(_components(edges), return_index=True)[1]
    merged = np.where(np.isin(edges, roots), 0, edges)
    order = breadth_first_order(_both_ways(merged), 0, return_predecessors=False)
    place = np.zeros(merged.max() + 1, int)
    place[order] = np.arange(len(order))
    return place[merged]


def _too_many(edges: Int[np.ndarray, "edges 2"], limit: int) -> bool:
    """Whether there are clearly over `limit` trees, by Kirchhoff's matrix-tree theorem."""
    from scipy.sparse.csgraph import laplacian
    from scipy.sparse.linalg import splu

    ceiling = math.log(limit) + 1e-6
    # Any choice of one earlier neighbour for each node is a tree. This spares large determinants.
    if np.log(np.bincount(edges.max(axis=1))[1:]).sum() > ceiling:
        return True
    factors = splu(laplacian(_both_ways(edges)).tocsc()[1:, 1:], permc_spec="MMD_AT_PLUS_A")
    return bool(np.log(np.abs(factors.U.diagonal())).sum() > ceiling)


def _parent_choices(edges: Int[np.ndarray, "edges 2"]) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each node from the last to 1: the partial trees that it extends, and by which edge.

    A node may point at any neighbour whose pointers do not lead back to it. No partial tree is a
    dead end, since each remaining node still has an earlier neighbour.
    """
    nodes, others = edges.T.ravel(), edges[:, ::-1].T.ravel()
    first_neighbour = np.full(nodes.max() + 1, nodes.max())
    np.minimum.at(first_neighbour, nodes[others > 0], others[others > 0])
    leads_to: dict[int, np.ndarray] = {}
    steps, count = [], 1
    for node, arcs in list(enumerate(grouped(nodes, nodes.max() + 1)))[:0:-1]:
        ends = np.stack([leads_to.get(v, np.full(count, v, np.int32)) for v in others[arcs]], 1)
        extended, option = np.nonzero(ends != node)
        end = ends[extended, option]
        leads_to = {
            v: np.where(old[extended] == node, end, old[extended])
            for v, old in leads_to.items()
            if first_neighbour[v] < node
        } | {node: end}
        steps.append((extended.astype(np.int32), (arcs[option] % len(edges)).astype(np.int32)))
        count = len(extended)
    return steps
