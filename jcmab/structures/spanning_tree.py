"""The spanning trees of a graph."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jcmab.algorithms.forests.boruvka import Incidence, best_forest
from jcmab.algorithms.forests.listing import all_forests, forest_size
from jcmab.algorithms.forests.on_host import best_forests
from jcmab.algorithms.gaps import matroids
from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.core.parts import Derived
from jcmab.graphs import as_graph
from jcmab.structures.edge_names import edges_named, name_edges
from jcmab.structures.gap_search import GapSearch
from jcmab.structures.linear import Linear, listed_arms
from jcmab.structures.on_graph import OnGraph, as_field


class SpanningTree(OnGraph, Linear):
    """Play a spanning tree of each component of a graph, and earn the sum of its edges' outcomes.

    The oracle is Borůvka's algorithm, with equal edges in a uniformly random order. An action is a
    mask over the edges.

    Args:
        edges: The graph; edge i is arm i. Direction is ignored, so two opposite edges are parallel
            arms. A loop lies in no tree.
        minimize: Whether outcomes are costs.
    """

    minimize: bool = eqx.field(static=True)
    max_size: int = eqx.field(static=True)
    incidence: Incidence

    only_ranks = True

    def __init__(self, edges: Any, minimize: bool = False):
        graph = as_graph(edges, directed=False)
        self.source_graph = as_field(graph)
        self.minimize = checks.flag("minimize", minimize)
        self.max_size = forest_size(graph.edges)
        if not self.max_size:
            raise InputError("Every edge is a loop, so a tree has no arms. Join two nodes.")
        self.incidence = Incidence(graph.edges)

    def maximise(self, key: PRNGKeyArray, gains: Float[Array, " arms"]) -> Bool[Array, " arms"]:
        return best_forest(self.incidence, key, gains, size=self.max_size)

    def maximise_on_host(
        self, gains: Float[np.ndarray, "rows arms"]
    ) -> Bool[np.ndarray, "rows arms"]:
        return best_forests(self.graph.edges, gains)

    @Derived
    def equal_totals(self) -> bool:
        return self.has_reward_of(SpanningTree) and self.has_actions_of(SpanningTree)

    def allows(self, action: Bool[Array, " arms"]) -> Bool[Array, ""]:
        if not self.has_actions_of(SpanningTree):
            return super().allows(action)
        is_set = True if action.dtype == bool else listed_arms(self, action)[2]
        mask = Linear.arm_mask(self, action)
        # A spanning forest, and no other set, is the best forest when only its own edges gain.
        key, gains = jax.random.key(0, impl="threefry2x32"), mask.astype(np.float32)
        return is_set & (best_forest(self.incidence, key, gains, size=self.max_size) == mask).all()

    @property
    def playable_arms(self) -> Int[np.ndarray, " playable"]:
        return np.flatnonzero(np.not_equal(*self.graph.edges.T)).astype(np.int32)

    def gap_search(self) -> GapSearch:
        if not self.is_plain(SpanningTree):
            return super().gap_search()
        edges = self.graph.without_sides().edges[self.playable_arms]
        return GapSearch(partial(matroids.exchanges, matroids.Graphic(edges)))

    def list_actions(self, limit: int) -> Bool[np.ndarray, "actions arms"] | None:
        return all_forests(self.graph.edges, limit)

    def action_from(self, items: Sequence[Any]) -> Bool[np.ndarray, " arms"]:
        arms = edges_named(self.graph, items)
        if len(arms) != self.max_size:
            raise InputError(f"A spanning forest has {self.max_size} edges here, not {len(arms)}.")
        if forest_size(self.graph.edges[arms]) < len(arms):
            raise InputError("These edges repeat or hold a cycle, so they are no spanning forest.")
        return np.isin(np.arange(self.num_arms), arms)

    def describe(self, action: Bool[Array, " arms"]) -> list[Any]:
        """The edges as pairs of labels; one with parallel edges has its arm as a third entry."""
        return name_edges(self.graph, np.flatnonzero(action))
