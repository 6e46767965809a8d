"""Means for the edges of a graph."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from jaxtyping import Float

from jcmab.core.errors import InputError, unknown_name
from jcmab.graphs.convert import as_graph

_OPTIONS = {"weights": {"scale"}, "uniform": {"low", "high", "seed"}, "indegree": set()}


def edge_means(
    graph: Any,
    rule: str | float,
    *,
    low: float | None = None,
    high: float | None = None,
    seed: int | None = None,
    scale: float | None = None,
) -> Float[np.ndarray, " arms"]:
    """One mean for each edge, in float64.

    Args:
        graph: A `Graph`, a NetworkX graph or an array of directed edges.
        rule: One of
            a number, which every edge gets;
            "weights", the graph's weights times `scale`;
            "uniform", independent draws between `low` and `high`;
            "indegree", 1 / (the number of edges into the edge's head). On an undirected graph
            this gives a mean for each edge of `graph.to_directed()`, and in a bipartite one the
            heads are the right nodes.
        low: The lower end of the uniform draw; 0 by default.
        high: Its upper end; 1 by default.
        seed: Its seed; 0 by default.
        scale: The factor on the weights; 1 by default.
    """
    graph = as_graph(graph, directed=None)
    if not _is_finite(rule) and not (isinstance(rule, str) and rule in _OPTIONS):
        raise unknown_name("rule for edge means", rule, [*_OPTIONS, "a finite number"])
    for name, value in {"low": low, "high": high, "seed": seed, "scale": scale}.items():
        if value is not None and name not in _OPTIONS.get(str(rule), ()):
            raise InputError(f"`{name}` has no effect on edge means by {rule!r}. Leave it out.")
        if value is not None and not _is_finite(value):
            raise InputError(f"`{name}` must be a finite number, not {value!r}.")

    if rule == "weights":
        if graph.weights is None:
            raise InputError(
                "The graph has no weights. Name their column with read_graph(..., weights=...), "
                "or give every NetworkX edge a numeric `weight` attribute."
            )
        return graph.weights * (1.0 if scale is None else scale)
    if rule == "uniform":
        low, high, seed = low or 0.0, 1.0 if high is None else high, seed or 0
        if low > high:
            raise InputError(f"`low` ({low}) must not be above `high` ({high}).")
        if not isinstance(seed, Integral) or seed < 0:
            raise InputError(f"`seed` must be an integer from 0, not {seed!r}.")
        return np.random.default_rng(seed).uniform(low, high, graph.num_edges)
    if rule == "indegree":
        heads = (graph if graph.bipartite else graph.to_directed()).edges[:, 1]
        return 1.0 / np.bincount(heads)[heads]
    return np.full(graph.num_edges, float(rule))


def _is_finite(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and np.isfinite(float(value))
