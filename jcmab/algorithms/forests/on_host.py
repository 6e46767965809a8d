"""The best spanning forests for many lists of gains, in float64 on the host."""

import numpy as np
from jaxtyping import Bool, Float, Int

from jcmab.algorithms.digraph import adjacency


def best_forests(
    edges: Int[np.ndarray, "edges 2"], gains: Float[np.ndarray, "rows edges"]
) -> Bool[np.ndarray, "rows edges"]:
    """For each row, a spanning forest with the greatest gain."""
    from scipy.sparse.csgraph import minimum_spanning_tree

    used, ends = np.unique(edges, return_inverse=True)
    low, high = np.sort(ends.reshape(-1, 2), axis=1).T
    # Each row gets its own copy of the graph, so that one call of SciPy serves them all.
    order, nodes = np.argsort(-gains, axis=1, kind="stable"), len(gains) * len(used)
    first_node = np.arange(0, nodes, len(used))[:, None]
    tails, heads = (low[order] + first_node).ravel(), (high[order] + first_node).ravel()
    # Only the best of parallel edges is kept. Its rank is its weight, which also names it.
    ranks = np.unique(tails * nodes + heads, return_index=True)[1]
    forest = minimum_spanning_tree(adjacency(tails[ranks], heads[ranks], nodes, ranks + 1.0))
    rows, places = np.divmod(forest.data.astype(np.int64) - 1, len(edges))
    chosen = np.zeros(gains.shape, bool)
    chosen[rows, order[rows, places]] = True
    return chosen
