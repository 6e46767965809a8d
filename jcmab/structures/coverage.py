"""Probabilistic maximum coverage (Chen, Wang and Yuan 2013, section 4.1)."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jcmab.core.compensated import chance_of_either
from jcmab.core.errors import InputError
from jcmab.core.subclasses import is_unchanged
from jcmab.feedback.observations import Draw, Feedback
from jcmab.graphs import Graph, as_graph
from jcmab.lanes import bitsets, fold, runs_last, settle, store, take_shared
from jcmab.lanes.segments import Segments, grouped, size_order
from jcmab.structures.choose import ChoiceOfClusters, checked_k, choice_from
from jcmab.structures.on_graph import OnGraph, as_field
from jcmab.structures.smoothness import Power

if TYPE_CHECKING:
    from jcmab.oracles import Oracle

_ARMS_A_SLOT = 4
"""Drawing one listed arm takes as long as drawing this many in a pass over all."""


class Coverage(OnGraph, ChoiceOfClusters):
    """Choose `k` left nodes of a bipartite graph, and earn the number of right nodes covered.

    Arms are edges, and each edge of a chosen node covers its right node independently:
    r(X) = sum over v of 1 - prod over u in X of (1 - mean[u, v]). All edges of the chosen nodes are
    revealed, and those of one left node form a cluster. A left node with no edge cannot be chosen.

    An action lists places in `candidates`.
    """

    k: int = eqx.field(static=True)
    candidates: Int[Array, " candidates"]
    """The left nodes that have edges, from the lowest degree up."""
    owner: Int[Array, " arms"]
    """The candidate that each arm belongs to."""
    by_candidate: Segments
    """Each candidate's arms, with the rows of their right nodes in `by_target`."""
    by_target: Segments
    """Each right node's arms, with their candidates."""
    arms_of: Int[Array, "candidates degree"] | None
    """Each candidate's arms, padded with `num_arms`, if an action holds few of all arms."""

    needs_independent_arms = True

    def __init__(self, edges: Any, k: int):
        graph = as_graph(edges, directed=None, bipartite=True)
        _refuse_parallel_edges(graph)
        self.source_graph = as_field(graph)
        nodes, left = np.unique(graph.edges[:, 0], return_inverse=True)
        targets, right = np.unique(graph.edges[:, 1], return_inverse=True)
        self.k = checked_k(k, len(nodes), "left nodes that have edges")
        order, arms = size_order(left, len(nodes)), np.arange(graph.num_edges)
        owner = np.argsort(order)[left].astype(np.int32)
        target_row = np.argsort(size_order(right, len(targets)))[right]
        self.candidates, self.owner = nodes[order], owner  # type: ignore[assignment]
        self.by_candidate = Segments(owner, len(nodes), (arms, target_row))
        self.by_target = Segments(right, len(targets), (arms, owner))
        is_sparse = _ARMS_A_SLOT * self.k * np.bincount(owner).max() <= graph.num_edges
        self.arms_of = _padded_clusters(owner) if is_sparse else None

    def expected_reward(
        self, action: Int[Array, " k"], means: Float[Array, " arms"]
    ) -> Float[Array, ""]:
        return _expected_cover(self, action, means)

    def missed(
        self, chosen: Float[Array, "candidates lanes"], weights: Float[Array, "arms lanes"]
    ) -> Float[Array, "targets lanes"]:
        """The chance that the candidates that are 1 in `chosen` miss each right node."""
        return self.by_target.reduce(
            jnp.multiply,
            1,
            lambda edge: 1 - take_shared(chosen, edge[1]) * take_shared(weights, edge[0]),
        )

    def arm_mask(self, action: Int[Array, " k"]) -> Bool[Array, " arms"]:
        return _edges_of(self, action)

    def feedback(self, action: Int[Array, " k"], draw: Draw) -> Feedback:
        if self.arms_of is None or not is_unchanged(self, Coverage, "arm_mask"):
            return super().feedback(action, draw)
        return Feedback.of_padded(_listed_arms(self.arms_of, action), draw, self.num_arms)

    def default_oracle(self) -> "Oracle":
        from jcmab.oracles import Greedy

        return Greedy() if self._is_greedy else super().default_oracle()

    def best_known_oracle(self) -> "Oracle | None":
        from jcmab.oracles import Greedy

        return Greedy(sweeps=8) if self._is_greedy else None

    @property
    def _is_greedy(self) -> bool:
        return (
            self.has_reward_of(Coverage) and self.has_actions_of(Coverage) and not self.has_maximise
        )

    def action_with(self, key: PRNGKeyArray, arm: Int[Array, ""]) -> Int[Array, " k"]:
        return self.action_with_cluster(key, jnp.asarray(self.owner)[arm])

    def clusters(self) -> list[Int[np.ndarray, " arms"]]:
        return grouped(np.asarray(self.owner), self.num_clusters)

    @property
    def num_clusters(self) -> int:
        return len(self.candidates)

    @property
    def smoothness(self) -> Power | None:
        """f(x) = gamma x, where gamma is the sum of the k largest left degrees."""
        if not self.has_reward_of(Coverage):
            return None
        return Power(np.sort(np.bincount(self.graph.edges[:, 0]))[-self.k :].sum())

    def action_from(self, items: Sequence[Any]) -> Int[np.ndarray, " k"]:
        labels = self.graph.left_labels[np.asarray(self.candidates)].tolist()
        return choice_from(items, labels, self.k, "left nodes")

    def describe(self, action: Int[Array, " k"]) -> list[Any]:
        nodes = np.asarray(self.candidates)[np.asarray(action)]
        return self.graph.left_labels[np.sort(nodes)].tolist()


def _refuse_parallel_edges(graph: Graph) -> None:
    """The greedy oracle adds up a node's edges, which would count such a right node twice."""
    first = np.unique(graph.edges, axis=0, return_index=True)[1]
    if len(first) < graph.num_edges:
        arm = np.setdiff1d(np.arange(graph.num_edges), first)[0]
        left, right = graph.edge_labels[arm]
        raise InputError(
            f"Edge {arm} joins {left} and {right} a second time, but Coverage takes each pair "
            "once. Merge parallel edges: means p and q become 1 - (1 - p)(1 - q)."
        )


def _padded_clusters(owner: Int[np.ndarray, " arms"]) -> Any:
    degrees = np.bincount(owner)
    table = np.full((len(degrees), degrees.max()), len(owner), np.int32)
    table[np.arange(degrees.max()) < degrees[:, None]] = np.argsort(owner, kind="stable")
    return table


@runs_last
def _listed_arms(arms_of: Array, action: Int[Array, "k lanes"]) -> Int[Array, "slots lanes"]:
    return store(take_shared(arms_of, action).swapaxes(1, 2).reshape(-1, action.shape[-1]))


def _chosen(coverage: Coverage, action: Int[Array, "k lanes"], dtype: Any) -> Array:
    """1 for each chosen candidate, else 0. XLA reads arrays of booleans one entry at a time."""
    words = bitsets.from_list(action, jnp.ones(action.shape, bool), coverage.num_clusters)
    return settle(bitsets.unpack(words, coverage.num_clusters).astype(dtype))


@runs_last
def _expected_cover(coverage: Coverage, action: Array, means: Array) -> Float[Array, " lanes"]:
    chosen = _chosen(coverage, action, means.dtype)
    covered = coverage.by_target.reduce(
        chance_of_either,
        0,
        lambda edge: take_shared(chosen, edge[1]) * take_shared(means, edge[0]),
    )
    return settle(fold(jnp.add, store(covered)))


@runs_last
def _edges_of(coverage: Coverage, action: Int[Array, "k lanes"]) -> Bool[Array, "arms lanes"]:
    return take_shared(_chosen(coverage, action, jnp.float32), coverage.owner) > 0
