"""Directed graphs on the host, as the algorithms' tables are built from them."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int


class Digraph(NamedTuple):
    """The arcs between a source and a target. Nodes are numbered from 0 without gaps."""

    tails: Int[np.ndarray, " arcs"]
    heads: Int[np.ndarray, " arcs"]
    arms: Int[np.ndarray, " arcs"]
    """The arm of each arc; two opposite arcs may share one."""
    num_arms: int
    source: int
    target: int
    heights: Int[np.ndarray, " nodes"] | None = None
    """The most arcs on a path from each node to the target; None if there may be cycles."""

    @property
    def num_nodes(self) -> int:
        """How many nodes there are. Every one but the target has an arc that leaves it."""
        return max(int(self.tails.max()), self.target) + 1

    @property
    def is_layered(self) -> bool:
        """Whether there is no cycle, and all paths have the same number of arcs."""
        heights = self.heights
        return heights is not None and bool((heights[self.tails] == heights[self.heads] + 1).all())


def adjacency(
    tails: Int[np.ndarray, " arcs"],
    heads: Int[np.ndarray, " arcs"],
    nodes: int,
    weights: np.ndarray | None = None,
) -> Any:
    """The arcs as a SciPy matrix, in which the `weights`, or 1s, of parallel ones add up."""
    from scipy.sparse import csr_array

    weights = np.ones(len(tails)) if weights is None else weights
    return csr_array((weights, (tails.astype(np.int32), heads.astype(np.int32))), (nodes, nodes))
