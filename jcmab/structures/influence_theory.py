"""What the paper's model needs to know about an influence graph, worked out on request."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Int

from jcmab.algorithms.digraph import adjacency
from jcmab.graphs import Graph
from jcmab.structures.choose import all_choices

_EXACT_NODES = 1024
_EXACT_WORK = 2 * 10**7


def reachable_edges(graph: Graph, seeds: Int[np.ndarray, " seeds"]) -> Int[np.ndarray, " edges"]:
    """The edges whose tail can be reached from `seeds`."""
    from scipy.sparse.csgraph import dijkstra

    steps = dijkstra(_adjacency(graph), indices=seeds, unweighted=True, min_only=True)
    return np.flatnonzero(np.isfinite(steps)[graph.edges[:, 0]]).astype(np.int32)


class Clusters(Sequence[np.ndarray]):
    """Each candidate's reachable edges, found when read: all at once would take nodes x edges."""

    def __init__(self, graph: Graph, candidates: Int[np.ndarray, " candidates"]):
        self._graph, self._candidates = graph, candidates

    def __len__(self) -> int:
        return len(self._candidates)

    def __getitem__(self, place: Any) -> Any:
        if isinstance(place, slice):
            return Clusters(self._graph, self._candidates[place])
        return reachable_edges(self._graph, self._candidates[[place]])


def smoothness_constant(graph: Graph, candidates: Int[np.ndarray, " candidates"], k: int) -> int:
    """The most that the nodes behind each edge reachable from a seed set add up to.

    Seeds are not counted. Where there are too many seed sets to try, it gives an upper bound.
    """
    from scipy.sparse.csgraph import connected_components, dijkstra

    tails, heads = graph.edges[reachable_edges(graph, candidates)].T
    if graph.num_nodes > _EXACT_NODES:
        component = connected_components(_adjacency(graph), connection="weak")[1]
        return int(np.bincount(component)[component[heads]].sum())
    reaches = np.isfinite(dijkstra(_adjacency(graph), unweighted=True))
    behind = reaches.sum(axis=1)[heads]
    choices = all_choices(len(candidates), k, _EXACT_WORK // (k * graph.num_edges))
    if choices is None:
        return int(behind.sum())
    played = reaches[candidates][:, tails][choices].any(axis=1)
    seeds_behind = reaches[:, candidates].T[:, heads][choices].sum(axis=1, dtype=np.int32)
    return int((behind.astype(np.int32) - seeds_behind).sum(axis=1, where=played).max())


def _adjacency(graph: Graph) -> Any:
    return adjacency(graph.edges[:, 0], graph.edges[:, 1], graph.num_nodes)
