"""The simple paths between two nodes of a graph."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jcmab import random
from jcmab.algorithms.digraph import Digraph
from jcmab.algorithms.gaps import paths as path_gaps
from jcmab.algorithms.paths import listing as path_listing
from jcmab.algorithms.paths.bridges import find_bridges, without_huge_bridges
from jcmab.algorithms.paths.cheapest_path import Detours, cheapest_path, edges_around
from jcmab.algorithms.paths.feasibility import is_path
from jcmab.algorithms.paths.longest_path import Dag, longest_path
from jcmab.algorithms.paths.on_host import cheapest_paths
from jcmab.algorithms.paths.routes import Arcs
from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.core.parts import Derived, Static
from jcmab.graphs import Graph, as_graph
from jcmab.lanes import take_shared
from jcmab.structures.edge_names import as_text, edges_named, name_edges, node_named
from jcmab.structures.gap_search import GapSearch
from jcmab.structures.linear import Linear, listed_arms
from jcmab.structures.on_graph import OnGraph, as_field


class Path(OnGraph, Linear):
    """Play a simple path from `source` to `target`, and earn the sum of its edges' outcomes.

    Where the edges between the two are directed and acyclic, the oracle finds the longest or the
    cheapest path for any weights. Otherwise it finds the cheapest, for costs from 0 up. An action
    lists the arms in order from the source, padded with `num_arms`.

    Args:
        edges: The graph; edge i is arm i. The rows of an array are directed. An undirected edge is
            one arm, which a path may cross either way.
        source: The label of the first node.
        target: The label of the last node.
        minimize: Whether outcomes are costs.
    """

    source: Any = eqx.field(static=True)
    target: Any = eqx.field(static=True)
    minimize: bool = eqx.field(static=True)
    max_size: int = eqx.field(static=True)
    """The most edges in a path; with cycles, the bound of one less than the nodes."""
    between: Static[Digraph] = eqx.field(static=True)
    """The part of the graph between source and target, with its nodes numbered afresh."""
    end_nodes: tuple[int, int] = eqx.field(static=True)
    """The numbers of source and target in the whole graph."""
    tables: Dag | Arcs
    detours: Detours | None

    def __init__(self, edges: Any, source: Any, target: Any, minimize: bool = False):
        graph = as_graph(edges, directed=None).without_sides()
        self.source_graph = as_field(graph)
        self.minimize = checks.flag("minimize", minimize)
        self.end_nodes = node_named(graph, source, "source"), node_named(graph, target, "target")
        self.source, self.target = graph.labels[list(self.end_nodes)].tolist()
        part = _between(graph, *self.end_nodes)
        self.between = Static(part)
        if part.heights is not None:
            self.tables = Dag(part)
        elif self.minimize:
            self.tables = Arcs(part)
        else:
            cause = "has cycles" if graph.directed else "is undirected"
            raise InputError(
                f"The graph {cause} between {self.source!r} and {self.target!r}, and the longest "
                "path is NP-hard in such graphs. Pass minimize=True to treat outcomes as costs, or "
                "give directed edges that form no cycle."
            )
        self.max_size = part.num_nodes - 1 if part.heights is None else int(part.heights.max())
        self.detours = None if graph.directed else Detours(part)

    @property
    def is_acyclic(self) -> bool:
        """Whether the edges between source and target are directed and form no cycle."""
        return isinstance(self.tables, Dag)

    @property
    def weight_range(self) -> tuple[float, float]:  # type: ignore[override]
        low, high = super().weight_range
        return low if self.is_acyclic else 0.0, high

    @property
    def can_target_arms(self) -> bool:  # type: ignore[override]
        """False with directed cycles, where a simple path through a given edge is NP-hard."""
        return self.is_acyclic or self.detours is not None

    @property
    def playable_arms(self) -> Int[np.ndarray, " playable"]:
        """The edges on some path. With directed cycles, those on some walk, which may be more."""
        return np.unique(self.between.value.arms).astype(np.int32)

    def maximise(self, key: PRNGKeyArray, gains: Float[Array, " arms"]) -> Int[Array, " steps"]:
        bridges = find_bridges(self.between.value)
        if bridges.any():
            gains = without_huge_bridges(bridges, gains)
        if isinstance(self.tables, Dag):
            return longest_path(self.tables, key, gains)
        return cheapest_path(self.tables, key, jnp.maximum(-gains, 0))

    def maximise_on_host(
        self, gains: Float[np.ndarray, "rows arms"]
    ) -> Int[np.ndarray, "rows steps"]:
        gains = np.where(find_bridges(self.between.value), 0, gains)
        costs = -gains if self.is_acyclic else np.maximum(-gains, 0)
        return cheapest_paths(self.between.value, costs, self.max_size)

    @Derived
    def equal_totals(self) -> bool:
        return (
            self.has_reward_of(Path) and self.has_actions_of(Path) and self.between.value.is_layered
        )

    def allows(self, action: Int[Array, " steps"]) -> Bool[Array, ""]:
        if not self.has_actions_of(Path):
            return super().allows(action)
        arms, kept, are_arms = listed_arms(self, action)
        part = self.between.value
        # An edge outside the part is a loop at an extra node.
        ends = np.full((self.num_arms, 2), part.num_nodes, np.int32)
        ends[part.arms] = np.stack([part.tails, part.heads], axis=1)
        tails, heads = take_shared(jnp.asarray(ends), arms).T
        forms_path = is_path(
            tails,
            heads,
            kept,
            nodes=part.num_nodes + 1,
            ends=(part.source, part.target),
            directed=self.graph.directed,
            acyclic=self.is_acyclic,
        )
        return are_arms & forms_path & ~(kept & (tails == part.num_nodes)).any()

    def random_action(self, key: PRNGKeyArray) -> Int[Array, " steps"]:
        """The best path for uniformly random weights."""
        weight_key, tie_key = random.split(key)
        weights = random.uniform(weight_key, self.num_arms)
        return self.maximise(tie_key, -weights if self.minimize else weights)

    def action_with(self, key: PRNGKeyArray, arm: Int[Array, ""]) -> Int[Array, " steps"]:
        if self.is_acyclic:
            return self.maximise(key, (jnp.arange(self.num_arms) == arm).astype(jnp.float32))
        if self.detours is None:
            raise InputError(
                "With directed cycles, a simple path through a given edge is NP-hard to find. Use "
                "a policy that needs none, such as CUCB(), or an undirected graph."
            )
        allowed = edges_around(self.detours, key, arm)
        return self.maximise(key, jnp.where(allowed, jnp.float32(0), -jnp.inf))

    def gap_search(self) -> GapSearch:
        if not self.is_plain(Path):
            return super().gap_search()
        part, playable = self.between.value, self.playable_arms
        routes = part._replace(arms=np.searchsorted(playable, part.arms), num_arms=len(playable))
        caveat = None if self.is_acyclic else path_gaps.WITH_CYCLES
        return GapSearch(partial(path_gaps.exchanges, routes), caveat=caveat)

    def list_actions(self, limit: int) -> Int[np.ndarray, "actions steps"] | None:
        return path_listing.all_paths(self.between.value, limit)

    def action_from(self, items: Sequence[Any]) -> Int[np.ndarray, " steps"]:
        """The path with these nodes, or these edges, in order from source to target."""
        labels = set(map(as_text, self.graph.labels.tolist()))
        are_nodes = any(np.isscalar(item) or as_text(item) in labels for item in items)
        arms = edges_named(self.graph, list(pairwise(items)) if are_nodes else items)
        nodes = self._nodes_along(arms)
        if len(set(nodes)) != len(arms) + 1 or nodes[-1] != self.end_nodes[1]:
            raise InputError(
                f"A path leads from {self.source!r} to {self.target!r} and meets no node twice, "
                f"unlike {list(items)!r:.80}."
            )
        return np.pad(arms, (0, self.max_size - len(arms)), constant_values=self.num_arms)

    def describe(self, action: Int[Array, " steps"]) -> list[Any]:
        """The labels of the path's nodes; its edges, if parallel ones would leave that unclear."""
        arms = np.asarray(action)[np.asarray(action) < self.num_arms]
        edges = name_edges(self.graph, arms)
        if any(len(edge) > 2 for edge in edges):
            return edges
        return self.graph.labels[self._nodes_along(arms)].tolist()

    def _nodes_along(self, arms: Int[np.ndarray, " steps"]) -> list[int]:
        """The nodes from the source on, for as long as each edge continues the last."""
        nodes = [self.end_nodes[0]]
        for tail, head in self.graph.edges[arms].tolist():
            if nodes[-1] != tail and (self.graph.directed or nodes[-1] != head):
                break
            nodes.append(head if nodes[-1] == tail else tail)
        return nodes


def _between(graph: Graph, source: int, target: int) -> Digraph:
    first, last = graph.labels[[source, target]].tolist()
    if source == target:
        raise InputError(f"source and target are both {first!r}. Choose two different nodes.")
    arcs = graph.to_directed().edges
    kept = path_listing.arcs_between(arcs, source, target)
    if not kept.any():
        hint = " Edges lead from their first node to their second." if graph.directed else ""
        raise InputError(f"No path leads from {first!r} to {last!r}.{hint} Choose connected nodes.")
    if not graph.directed:
        kept &= np.isin(arcs, path_listing.nodes_between(arcs[kept], source, target)).all(axis=1)
    nodes = np.unique(arcs[kept])
    tails, heads = np.searchsorted(nodes, arcs[kept].T)
    source, target = np.searchsorted(nodes, [source, target]).tolist()
    heights = path_listing.heights_above(tails, heads, target) if graph.directed else None
    arms = np.flatnonzero(kept) % graph.num_edges
    return Digraph(tails, heads, arms, graph.num_edges, source, target, heights)
