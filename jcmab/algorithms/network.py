"""Shortest paths that name the arcs they use."""

from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jcmab.algorithms.digraph import adjacency

Numbers = Int[np.ndarray, " arcs"]


class Network:
    """Arcs with costs of 0 or more, which may be parallel."""

    def __init__(self, nodes: int, tails: Numbers, heads: Numbers, costs: np.ndarray):
        order = np.argsort(costs, kind="stable")
        self._pairs, first = np.unique(
            (tails.astype(np.int64) * nodes + heads)[order], return_index=True
        )
        self.nodes, self.tails, self._arcs = nodes, tails, order[first]
        self.matrix = adjacency(tails[self._arcs], heads[self._arcs], nodes, costs[self._arcs])

    def trees(
        self, sources: Any, *, together: bool = False
    ) -> tuple[Float[np.ndarray, "*sources nodes"], Int[np.ndarray, "*sources nodes"]]:
        """Each node's distance from each source, and the arc into it on the way, or -1.

        With `together`, there is one row, for the nearest of the sources.
        """
        from scipy.sparse.csgraph import dijkstra

        distances, before, *_ = dijkstra(
            self.matrix, indices=sources, return_predecessors=True, min_only=together
        )
        pairs = before.astype(np.int64) * self.nodes + np.arange(self.nodes)
        places = np.where(before < 0, -1, np.searchsorted(self._pairs, pairs))
        return distances, np.append(self._arcs, -1)[places]
