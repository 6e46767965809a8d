"""Influence maximization under independent cascades (Chen, Wang and Yuan 2013, section 4.2)."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jcmab import random
from jcmab.algorithms.reach.packed import Reach
from jcmab.algorithms.selection.best import argmax
from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.core.parts import Static
from jcmab.feedback.observations import Draw, Feedback
from jcmab.graphs import Graph, as_graph
from jcmab.lanes import KeyWords, fold, row_numbers, runs_last, take_shared
from jcmab.random.packed_bernoulli import flip_words
from jcmab.structures.choose import ChoiceOfClusters, checked_k, choice_from
from jcmab.structures.gap_search import GapSearch
from jcmab.structures.influence_exact import MAX_EXACT_EDGES, AllWorlds
from jcmab.structures.influence_theory import Clusters, reachable_edges, smoothness_constant
from jcmab.structures.on_graph import OnGraph, as_field
from jcmab.structures.smoothness import Power

if TYPE_CHECKING:
    from jcmab.oracles import Oracle

FEEDBACKS = ("cascade", "reachable")

BATCH_WORDS = 32
"""How many words of 32 worlds are sampled at a time, at most."""

# Edges times batches for a close estimate, and actions times worlds for an exhaustive search.
_CLOSE_ESTIMATE_WORK, _LISTING_WORK = 2**17, 2**30


class Influence(OnGraph, ChoiceOfClusters):
    """Choose `k` seed nodes of a directed graph, and earn the number of nodes that they activate.

    Arms are edges. Each is live independently with its mean, and a node is activated if it is a
    seed or a path of live edges leads to it from one. The expected spread is exact up to 16 edges.
    On larger graphs each round is scored on 32 fresh worlds, which gives an unbiased estimate.

    An action lists places among the candidates. Its super arm is every edge whose tail can be
    reached from a seed in the full graph, and those of one candidate form a cluster.

    Args:
        edges: The graph. An undirected one gets an arm for each direction of an edge.
        k: The number of seeds.
        candidates: The labels of the nodes that may be seeds; by default all.
        feedback: "cascade" reveals the out-edges of the activated nodes. "reachable" reveals the
            whole super arm, as the bounds of Chen, Wang and Yuan assume.
    """

    k: int = eqx.field(static=True)
    reveals: str = eqx.field(static=True)
    """The `feedback` argument."""
    candidate_nodes: Static[np.ndarray] = eqx.field(static=True)
    forward: Reach
    backward: Reach
    all_worlds: AllWorlds | None

    needs_binary_outcomes = True
    needs_independent_arms = True

    def __init__(
        self, edges: Any, k: int, candidates: Sequence[Any] | None = None, feedback: str = "cascade"
    ):
        graph = as_graph(edges, directed=True).without_sides()
        nodes = _find_candidates(graph, candidates)
        self.k = checked_k(k, len(nodes), "nodes" if candidates is None else "candidates")
        self.reveals = checks.choice("feedback", feedback, FEEDBACKS)
        self.source_graph, self.candidate_nodes = as_field(graph), Static(nodes)
        tails, heads = graph.edges.T
        if not np.isin(tails, nodes).any():
            raise InputError("No candidate has an out-edge, so nothing can spread. Name others.")
        self.forward = Reach(tails, heads, graph.num_nodes)
        self.backward = Reach(heads, tails, graph.num_nodes)
        self.all_worlds = AllWorlds(graph.edges) if graph.num_edges <= MAX_EXACT_EDGES else None

    @property
    def candidates(self) -> list[Any]:
        """The labels of the nodes that may be seeds, in the order that actions and clusters use."""
        return self.graph.labels[self.candidate_nodes.value].tolist()

    def arguments(self) -> dict[str, Any]:
        everyone = np.array_equal(self.candidate_nodes.value, np.arange(self.graph.num_nodes))
        candidates = None if everyone else self.candidates
        return {
            "edges": self.graph,
            "k": self.k,
            "candidates": candidates,
            "feedback": self.reveals,
        }

    @property
    def reward_is_estimate(self) -> bool:  # type: ignore[override]
        return self.all_worlds is None

    @property
    def reveals_played_arms(self) -> bool:  # type: ignore[override]
        return self.reveals == "reachable"

    @property
    def can_target_arms(self) -> bool:  # type: ignore[override]
        """Whether each playable arm is sure to be revealed by some seed."""
        tails = self.graph.edges[self.playable_arms, 0]
        return self.reveals_played_arms or bool(np.isin(tails, self.candidate_nodes.value).all())

    def expected_reward(
        self, action: Int[Array, " k"], means: Float[Array, " arms"]
    ) -> Float[Array, ""]:
        if self.all_worlds is None:
            raise InputError(
                f"The expected spread is exact only up to {MAX_EXACT_EDGES} edges, and this graph "
                f"has {self.num_arms:,}. Estimate it with Problem.score or estimate_reward."
            )
        seeds = take_shared(jnp.asarray(self.candidate_nodes.value), action)
        return self.all_worlds.expected_spread(seeds, jnp.asarray(means))

    def estimate_reward(
        self, key: PRNGKeyArray, action: Int[Array, " k"], means: Float[Array, " arms"]
    ) -> Float[Array, ""]:
        if not self.reward_is_estimate:
            return self.expected_reward(action, means)
        return _mean_spread(self, key, action, means, batches=1, words=1)

    def estimate_closely(
        self, key: PRNGKeyArray, action: Int[Array, " k"], means: Float[Array, " arms"]
    ) -> Float[Array, ""]:
        """The mean spread over at least 16,384 worlds, and far more on a small graph."""
        if not self.has_reward_of(Influence):
            return super().estimate_closely(key, action, means)
        batches = int(np.clip(_CLOSE_ESTIMATE_WORK // self.num_arms, 16, 1024))
        return self.mean_spread(key, action, means, batches)

    def mean_spread(
        self, key: PRNGKeyArray, action: Int[Array, " k"], means: Float[Array, " m"], batches: int
    ) -> Float[Array, ""]:
        """The spread of `action`, averaged over `batches` times 1,024 sampled worlds."""
        return _mean_spread(self, key, action, means, batches=batches, words=BATCH_WORDS)

    def arm_mask(self, action: Int[Array, " k"]) -> Bool[Array, " arms"]:
        return _edges_reached(self, action, None)

    def feedback(self, action: Int[Array, " k"], draw: Draw) -> Feedback:
        if self.reveals_played_arms:
            return super().feedback(action, draw)
        live = draw(None)
        return Feedback.of_mask(_edges_reached(self, action, live), live)

    def default_oracle(self) -> "Oracle":
        from jcmab.oracles import ReverseReachable

        return ReverseReachable() if self._is_greedy else super().default_oracle()

    def best_known_oracle(self) -> "Oracle | None":
        from jcmab.oracles import SeedSearch

        return SeedSearch.suited_to(self) if self._is_greedy else None

    @property
    def _is_greedy(self) -> bool:
        return (
            self.has_reward_of(Influence)
            and self.has_actions_of(Influence)
            and not self.has_maximise
        )

    def action_with(self, key: PRNGKeyArray, arm: Int[Array, ""]) -> Int[Array, " k"]:
        seed_key, others_key = random.split(key)
        return self.action_with_cluster(others_key, _seed_for(self, seed_key, arm))

    @property
    def playable_arms(self) -> Int[np.ndarray, " playable"]:
        if self.num_clusters == self.graph.num_nodes:
            return super().playable_arms
        return reachable_edges(self.graph, self.candidate_nodes.value)

    def clusters(self) -> Sequence[Int[np.ndarray, " arms"]]:  # type: ignore[override]
        return Clusters(self.graph, self.candidate_nodes.value)

    @property
    def num_clusters(self) -> int:
        return len(self.candidate_nodes.value)

    @property
    def smoothness(self) -> Power | None:
        """f(x) = gamma x, with gamma = max over X of the sum of |R(v) - X| over X's arms (u, v).

        R(v) is the set of nodes reachable from v. On a large graph gamma is an upper bound of that.
        """
        if not self.has_reward_of(Influence):
            return None
        return Power(max(1, smoothness_constant(self.graph, self.candidate_nodes.value, self.k)))

    def gap_search(self) -> GapSearch:
        if not self.has_reward_of(Influence):
            return super().gap_search()
        return GapSearch(
            reward_range=(self.k, self.graph.num_nodes),
            caveat="Δ_max is bounded by alpha times the number of nodes, less the k seeds.",
        )

    def list_actions(self, limit: int) -> Int[np.ndarray, "actions k"] | None:
        if not self.reward_is_estimate:
            limit = min(limit, _LISTING_WORK >> self.num_arms)
        return super().list_actions(limit)

    def rewards_of(
        self, actions: Int[Array, "actions k"], means: Float[Array, " arms"]
    ) -> Float[Array, " actions"]:
        batch = min(256, 2**14 >> self.num_arms) or None
        return lax.map(lambda seeds: self.expected_reward(seeds, means), actions, batch_size=batch)

    def action_from(self, items: Sequence[Any]) -> Int[np.ndarray, " k"]:
        return choice_from(items, self.candidates, self.k, "candidate seeds")

    def describe(self, action: Int[Array, " k"]) -> list[Any]:
        return self.graph.labels[np.sort(self.candidate_nodes.value[np.asarray(action)])].tolist()

    def arm_labels(self) -> list[str]:
        return [f"{tail} -> {head}" for tail, head in self.graph.edge_labels]

    def candidate_rows(self, reach: Reach) -> Int[Array, " candidates"]:
        """Where `forward` or `backward` keeps the marks of each candidate."""
        return take_shared(reach.row, jnp.asarray(self.candidate_nodes.value))


def _find_candidates(graph: Graph, candidates: Sequence[Any] | None) -> Int[np.ndarray, " nodes"]:
    if candidates is None:
        return np.arange(graph.num_nodes, dtype=np.int32)
    if isinstance(candidates, str) or not np.iterable(candidates):
        raise InputError(f"candidates must be a list of node labels, not {candidates!r}.")
    labels = list(candidates)
    if not labels or len(set(map(str, labels))) < len(labels):
        raise InputError(f"candidates must list some nodes, each once, unlike {labels!r:.80}.")
    return choice_from(labels, graph.labels.tolist(), len(labels), "nodes of the graph")


def _seed_marks(influence: Influence, action: Int[Array, "k lanes"]) -> Bool[Array, "rows lanes"]:
    rows = take_shared(influence.candidate_rows(influence.forward), action)
    unmarked = jnp.zeros((influence.forward.num_rows, action.shape[-1]), bool)
    return unmarked.at[rows, jnp.arange(action.shape[-1])].set(True)


@runs_last
def _edges_reached(
    influence: Influence, action: Int[Array, "k lanes"], live: Bool[Array, "arms lanes"] | None
) -> Bool[Array, "arms lanes"]:
    forward, tails = influence.forward, jnp.asarray(influence.graph.edges[:, 0], jnp.int32)
    live = None if live is None else forward.by_slot(live)
    active = forward.spread(_seed_marks(influence, action), live)
    return take_shared(active, take_shared(forward.row, tails))


@runs_last
def _mean_spread(
    influence: Influence, key: KeyWords, action: Array, means: Array, *, batches: int, words: int
) -> Float[Array, " lanes"]:
    seeds = -_seed_marks(influence, action).astype(jnp.uint32)
    start = jnp.broadcast_to(seeds[:, None], (len(seeds), words, seeds.shape[-1]))
    chances = influence.forward.by_slot(means)

    def batch_mean(batch: Int[Array, ""]) -> Float[Array, " lanes"]:
        live = flip_words(key, chances, batch * words + jnp.arange(words, dtype=jnp.int32))
        active = take_shared(influence.forward.spread(start, live), influence.forward.row)
        totals = lax.population_count(active).sum(axis=0, dtype=jnp.uint32).astype(jnp.float32)
        return fold(jnp.add, totals / 32) / words

    batch_means = lax.map(batch_mean, jnp.arange(batches, dtype=jnp.int32))
    # Averaging differences keeps the result exact when all worlds are alike.
    return batch_means[0] + fold(jnp.add, batch_means - batch_means[0]) / batches


@runs_last
def _seed_for(influence: Influence, key: KeyWords, arm: Int[Array, " lanes"]) -> Array:
    """A random candidate among those that reveal `arm`."""
    backward, tails = influence.backward, jnp.asarray(influence.graph.edges[:, 0], jnp.int32)
    marks = row_numbers(backward.num_rows) == take_shared(backward.row, take_shared(tails, arm))
    if influence.reveals_played_arms or not influence.can_target_arms:
        marks = backward.spread(marks, None)
    suitable = take_shared(marks, influence.candidate_rows(backward))
    return argmax.kernel(key, suitable.astype(jnp.float32))
