"""Which arcs lie between a source and a target, and the paths that they form, on the host."""

import numpy as np
from jaxtyping import Bool, Int

from jcmab.algorithms.digraph import Digraph, adjacency
from jcmab.lanes.segments import grouped

_MOST_ENTRIES = 2**28
_MOST_SEARCH_STEPS = 2 * 10**6


def arcs_between(
    arcs: Int[np.ndarray, "arcs 2"], source: int, target: int
) -> Bool[np.ndarray, " arcs"]:
    """The arcs on walks from source to target that meet both only once, without loops."""
    from scipy.sparse.csgraph import breadth_first_order

    tails, heads = arcs.T
    useful = (tails != heads) & (heads != source) & (tails != target)
    nodes = max(int(arcs.max()), source, target) + 1
    graph = adjacency(tails[useful], heads[useful], nodes)
    after = breadth_first_order(graph, source, return_predecessors=False)
    before = breadth_first_order(graph.T.tocsr(), target, return_predecessors=False)
    return useful & np.isin(tails, after) & np.isin(heads, before)


def nodes_between(edges: Int[np.ndarray, "edges 2"], source: int, target: int) -> list[int]:
    """The nodes on simple paths of an undirected graph: those on a cycle with source - target."""
    import networkx as nx

    graph = nx.Graph([(source, target), *edges[edges[:, 0] != edges[:, 1]].tolist()])
    return next(list(b) for b in nx.biconnected_components(graph) if source in b and target in b)


def heights_above(
    tails: Int[np.ndarray, " arcs"], heads: Int[np.ndarray, " arcs"], target: int
) -> Int[np.ndarray, " nodes"] | None:
    """The most arcs on a path from each node to the target; None if there is a cycle."""
    waiting = np.bincount(tails, minlength=target + 1).tolist()
    entering, heights, ready = grouped(heads, len(waiting)), [0] * len(waiting), [target]
    for node in ready:
        for tail in tails[entering[node]].tolist():
            heights[tail] = max(heights[tail], heights[node] + 1)
            waiting[tail] -= 1
            if not waiting[tail]:
                ready.append(tail)
    return np.array(heights) if len(ready) == len(waiting) else None


def all_paths(graph: Digraph, limit: int) -> Int[np.ndarray, "paths steps"] | None:
    """The padded arms of every simple path; None if there are over `limit`, or they are huge."""
    arcs = (_simple_paths if graph.heights is None else _acyclic_paths)(graph, limit)
    return None if arcs is None else np.append(graph.arms, graph.num_arms).astype(np.int32)[arcs]


def _acyclic_paths(graph: Digraph, limit: int) -> Int[np.ndarray, "paths steps"] | None:
    """The arcs of every path, padded with -1."""
    tails, heads, heights = graph.tails, graph.heads, np.asarray(graph.heights)
    limit = min(limit, _MOST_ENTRIES // heights.max())
    leaving, counts = grouped(tails, len(heights)), np.ones(len(heights), np.int64)
    for node in np.argsort(heights)[1:]:
        counts[node] = counts[heads[leaving[node]]].sum()
        if counts[node] > limit:
            return None
    # Each arc owns a stretch of numbers, one for each path that starts with it; -1 is the target's.
    order = np.append(np.concatenate(leaving), -1)
    starts = np.r_[0, np.cumsum(counts[heads[order[:-1]]])]
    first = starts[np.searchsorted(tails[order[:-1]], np.arange(len(heights)))]
    first[heights.argmin()] = starts[-1]
    shift = np.append(first[heads[order[:-1]]] - starts[:-1], 0)
    numbers = first[heights.argmax()] + np.arange(counts.max())
    paths = np.empty((len(numbers), heights.max()), np.int32)
    for step in range(heights.max()):
        place = np.searchsorted(starts, numbers, side="right") - 1
        paths[:, step], numbers = order[place], numbers + shift[place]
    return paths


def _simple_paths(graph: Digraph, limit: int) -> Int[np.ndarray, "paths steps"] | None:
    """The same for any graph. Counting is hard there, so a long search gives None."""
    nodes, source, target = graph.num_nodes, graph.source, graph.target
    leaving, head_of = [arcs.tolist() for arcs in grouped(graph.tails, nodes)], graph.heads.tolist()
    limit = min(limit, _MOST_ENTRIES // 16 // nodes)
    found: list[list[int]] = []
    path: list[int] = []
    untried, visited = [iter(leaving[source])], {source}
    for _ in range(_MOST_SEARCH_STEPS):
        arc = next(untried[-1], None)
        if arc is None and not path:
            paths = np.full((len(found), nodes - 1), -1, np.int32)
            for row, arcs in zip(paths, found, strict=True):
                row[: len(arcs)] = arcs
            return paths
        if arc is None:
            untried.pop()
            visited.remove(head_of[path.pop()])
        elif head_of[arc] == target:
            found.append([*path, arc])
            if len(found) > limit:
                break
        elif head_of[arc] not in visited:
            path.append(arc)
            visited.add(head_of[arc])
            untried.append(iter(leaving[head_of[arc]]))
    return None
