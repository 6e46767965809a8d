"""The largest matchings of a bipartite graph."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jcmab.algorithms.gaps import matchings
from jcmab.algorithms.matching.assignment import Tables, cheapest_matching
from jcmab.algorithms.matching.bipartite import Assignment, as_assignment
from jcmab.algorithms.matching.listing import list_matchings
from jcmab.algorithms.matching.on_host import cheapest_matchings
from jcmab.algorithms.selection.distinct import are_distinct
from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.core.parts import Derived, Static
from jcmab.core.subclasses import is_unchanged
from jcmab.graphs import as_graph
from jcmab.lanes import take_shared
from jcmab.structures.edge_names import edges_named, name_edges
from jcmab.structures.gap_search import GapSearch
from jcmab.structures.linear import Linear, listed_arms
from jcmab.structures.on_graph import OnGraph, as_field

if TYPE_CHECKING:
    from jcmab.oracles import Oracle

MAX_SIZE = 100_000
"""The most edges in one matching. The time of a round grows with its square."""
_MOST_CELLS_ON_HOST = 2**22


class Matching(Linear, OnGraph):
    """Play a largest matching of a bipartite graph, and earn the sum of its edges' outcomes.

    Every action has `max_size` edges, even where fewer would earn more. The graph may be
    rectangular or sparse, may have parallel edges, and need not let either side be matched in
    full. Edges that lie in no largest matching keep their numbers and are listed in `idle_arms`.

    An action is the list of its arms. The oracle is exact, and breaks ties at random.

    Args:
        edges: Pairs (left node, right node), each side counted from 0, or a bipartite graph.
        minimize: Whether outcomes are costs.
    """

    minimize: bool = eqx.field(static=True)
    assignment: Static[Assignment] = eqx.field(static=True)
    tables: Tables

    def __init__(self, edges: Any, *, minimize: bool = False):
        graph = as_graph(edges, directed=None, bipartite=True)
        self.minimize = checks.flag("minimize", minimize)
        self.source_graph = as_field(graph)
        assignment = as_assignment(graph.edges)
        if len(assignment.example) > MAX_SIZE:
            raise InputError(
                f"The largest matchings of this graph have {len(assignment.example):,} edges, and "
                f"the limit is {MAX_SIZE:,}. Use a part of the graph."
            )
        self.assignment = Static(assignment)
        self.tables = Tables(assignment, graph.num_edges)

    @property  # type: ignore[misc]
    def max_size(self) -> int:  # type: ignore[override]
        return self.tables.rows

    @property
    def playable_arms(self) -> Int[np.ndarray, " playable"]:
        return self.assignment.value.arms

    def maximise(self, key: PRNGKeyArray, gains: Float[Array, " arms"]) -> Int[Array, " size"]:
        return self._from_scratch(key, gains, padded=True)

    def _maximise_random(self, key: PRNGKeyArray, gains: Float[Array, " arms"]) -> Array:
        if not is_unchanged(self, Matching, "maximise"):
            return self.maximise(key, gains)
        return self._from_scratch(key, gains, padded=False)

    def _from_scratch(self, key: PRNGKeyArray, gains: Array, *, padded: bool) -> Array:
        no_hint = jnp.zeros(self.tables.columns, jnp.float32)
        return cheapest_matching(self.tables, key, -1.0 * gains, no_hint, padded=padded)[1]

    def maximise_on_host(
        self, gains: Float[np.ndarray, "rows arms"]
    ) -> Int[np.ndarray, "rows size"] | None:
        sizes = np.abs(gains[:, self.playable_arms])
        # Only the compiled method takes out padding, of which float64 too can have too much.
        is_padded = ((sizes > 0) & (sizes < 2.0**-32 * sizes.max(axis=1, keepdims=True))).any()
        if is_padded or self.tables.rows * self.tables.columns > _MOST_CELLS_ON_HOST:
            return None
        return cheapest_matchings(self.assignment.value, -gains)

    def default_oracle(self) -> "Oracle":
        from jcmab.oracles import Hungarian

        return (
            Hungarian()
            if self.maximise_is_exact and self.has_reward_of(Matching)
            else super().default_oracle()
        )

    @Derived
    def equal_totals(self) -> bool:
        return self.has_reward_of(Matching) and self.has_actions_of(Matching)

    def allows(self, action: Int[Array, " size"]) -> Bool[Array, ""]:
        if not self.has_actions_of(Matching):
            return super().allows(action)
        arms, kept, are_arms = listed_arms(self, action)
        nodes, ends = np.unique(self.graph.without_sides().edges, return_inverse=True)
        met = take_shared(jnp.asarray(ends.reshape(-1, 2), jnp.int32), arms)
        are_apart = are_distinct(met.ravel(), jnp.repeat(kept, 2), items=len(nodes))
        return are_arms & are_apart & (kept.sum() == self.max_size)

    def clip(self, weights: Float[Array, " arms"]) -> Float[Array, " arms"]:
        """Finite weights, on a scale that idle arms have no part in."""
        if len(self.playable_arms) < self.num_arms:
            weights = jnp.where(np.isin(np.arange(self.num_arms), self.playable_arms), weights, 0)
        return super().clip(weights)

    def gap_search(self) -> GapSearch:
        if not self.is_plain(Matching):
            return super().gap_search()
        edges = self.graph.without_sides().edges[self.playable_arms]
        if len(np.unique(edges)) > matchings.MAX_NODES:
            return GapSearch(obstacle=f"With over {matchings.MAX_NODES:,} nodes")
        return GapSearch(partial(matchings.exchanges, edges, self.max_size))

    def list_actions(self, limit: int) -> Int[np.ndarray, "actions size"] | None:
        return list_matchings(self.assignment.value, limit)

    def describe(self, action: Int[Array, " size"]) -> list[Any]:
        """The pairs (left label, right label), followed by the arm where edges are parallel."""
        return name_edges(self.graph, np.sort(action).tolist())

    def action_from(self, items: Sequence[Any]) -> Int[np.ndarray, " size"]:
        """The action with these edges, each given as `describe` does, or as an arm's number."""
        arms = edges_named(self.graph, items)
        for side, labels in enumerate((self.graph.left_labels, self.graph.right_labels)):
            nodes, uses = np.unique(self.graph.edges[arms, side], return_counts=True)
            if (uses > 1).any():
                repeated = labels[nodes[uses > 1]].tolist()[0]
                raise InputError(
                    f"The {('left', 'right')[side]} node {repeated!r} is in more than one of these "
                    "edges. A matching holds each node at most once."
                )
        if len(arms) != self.max_size:
            raise InputError(
                f"An action is a largest matching, which has {self.max_size} edges here, not "
                f"{len(arms)}."
            )
        rows = self.assignment.value.rows[np.searchsorted(self.playable_arms, arms)]
        return arms[np.argsort(rows)]
