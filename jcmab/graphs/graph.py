"""The graph that structures are built on."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float, Int, Shaped

from jcmab.core.errors import InputError


def node_limit(num_edges: int) -> int:
    """The most nodes accepted where the largest id sets the size of every per-node array."""
    return max(10**6, 20 * num_edges)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Graph:
    """A list of edges in NumPy arrays, as `read_graph` and `as_graph` return it.

    Attributes:
        edges: Pairs of node numbers; row i is arm i. In a bipartite graph the first column holds
            left nodes and the second right nodes, and each column counts from 0.
        labels: The user's name for each node number; left nodes, then right nodes, if bipartite.
        directed: Whether an edge leads only from its first node to its second.
        weights: One number per edge, or None.
        num_left: The number of left nodes, or None unless the graph is bipartite.
    """

    edges: Int[np.ndarray, "arms 2"]
    labels: Shaped[np.ndarray, " nodes"]
    directed: bool
    weights: Float[np.ndarray, " arms"] | None = None
    num_left: int | None = None

    @property
    def num_nodes(self) -> int:
        """The number of nodes, of both sides if bipartite."""
        return len(self.labels)

    @property
    def num_edges(self) -> int:
        """The number of edges, which is the number of arms."""
        return len(self.edges)

    @property
    def bipartite(self) -> bool:
        """Whether the two columns of `edges` number separate sets of nodes."""
        return self.num_left is not None

    @property
    def num_right(self) -> int | None:
        """The number of right nodes, or None unless the graph is bipartite."""
        return None if self.num_left is None else self.num_nodes - self.num_left

    @property
    def left_labels(self) -> Shaped[np.ndarray, " left"]:
        """The labels that the first column of `edges` indexes (all, unless bipartite)."""
        return self.labels[: self.num_left]

    @property
    def right_labels(self) -> Shaped[np.ndarray, " right"]:
        """The labels that the second column of `edges` indexes (all, unless bipartite)."""
        return self.labels[self.num_left :]

    @property
    def edge_labels(self) -> list[tuple[object, object]]:
        """The labels of the two ends of each edge."""
        tails, heads = self.left_labels[self.edges[:, 0]], self.right_labels[self.edges[:, 1]]
        return list(zip(tails.tolist(), heads.tolist(), strict=True))

    def to_directed(self) -> "Graph":
        """Both directions of each edge: rows 0..m-1 as they are, then their reverses.

        Weights are repeated. A directed graph is returned unchanged.
        """
        if self.directed:
            return self
        graph = self.without_sides()
        return replace(
            graph,
            edges=np.concatenate([graph.edges, graph.edges[:, ::-1]]),
            weights=None if graph.weights is None else np.tile(graph.weights, 2),
            directed=True,
        )

    def without_sides(self) -> "Graph":
        """The same edges in one numbering, in which right nodes follow the left ones."""
        if self.num_left is None:
            return self
        return replace(self, edges=self.edges + np.array([0, self.num_left]), num_left=None)

    def __post_init__(self) -> None:
        sizes = (len(self.left_labels), len(self.right_labels))
        if not len(self.edges):
            raise InputError("The graph has no edges, so there are no arms. Give at least one.")
        if self.edges.shape[1:] != (2,) or ((self.edges < 0) | (self.edges >= sizes)).any():
            raise InputError("`edges` must be pairs of positions in `labels`; use as_graph.")
        if self.weights is not None and self.weights.shape != (self.num_edges,):
            raise InputError(
                f"The graph has {self.num_edges} edges but weights of shape {self.weights.shape}. "
                "Give one weight per edge."
            )

    def __repr__(self) -> str:
        kind = "bipartite" if self.bipartite else "directed" if self.directed else "undirected"
        nodes = f"{self.num_left} + {self.num_right}" if self.bipartite else self.num_nodes
        weighted = "" if self.weights is None else ", weighted"
        return f"Graph({kind}, {nodes} nodes, {self.num_edges} edges{weighted})"
