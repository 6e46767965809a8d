"""Arrays and NetworkX graphs as a `Graph` of the kind that a structure needs."""

from dataclasses import replace
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np

from jcmab.core.errors import InputError
from jcmab.graphs.graph import Graph, node_limit


def as_graph(edges: Any, *, directed: bool | None, bipartite: bool = False) -> Graph:
    """Check `edges` and return them as a `Graph`.

    Args:
        edges: Integer pairs of shape (arms, 2), a NetworkX graph or a `Graph`. An array keeps its
            rows and numbering, parallel edges and loops included. A NetworkX graph's arms are in
            the order of `G.edges` and its nodes in that of `G.nodes`; if every edge has a `weight`
            attribute, these are the weights.
        directed: True gives both directions of an undirected graph (see `Graph.to_directed`), and
            reads an array's rows as tail, head. False keeps the rows and forgets their direction.
            None keeps a graph's own kind, and takes an array as directed.
        bipartite: Number left and right nodes separately; `directed` is then ignored. The sides
            are an array's columns, NetworkX's `bipartite` node attribute (0 is left), or else the
            tails and heads of a directed graph.
    """
    if isinstance(edges, Graph):
        graph = edges
    elif hasattr(edges, "is_directed"):
        graph = _from_networkx(edges, bipartite)
    else:
        graph = _from_pairs(edges, directed is not False, bipartite)
    if bipartite:
        return graph if graph.bipartite else _split_tails_from_heads(graph)
    if directed is None:
        return graph
    return graph.to_directed() if directed else replace(graph.without_sides(), directed=False)


def _from_pairs(pairs: Any, directed: bool, bipartite: bool) -> Graph:
    if isinstance(pairs, str | PathLike):
        raise InputError(f"`edges` is a file name. Pass read_graph({str(pairs)!r}, ...) instead.")
    expected = "`edges` must be integer pairs of shape (arms, 2), a NetworkX graph or a Graph"
    try:
        edges = np.array(pairs)
    except ValueError:
        raise InputError(f"{expected}, but its rows differ in length.") from None
    if edges.size == 0:
        raise InputError("`edges` is empty, so there are no arms. Give at least one edge.")
    if edges.ndim != 2 or edges.shape[1] != 2:
        raise InputError(f"{expected}, but it has shape {edges.shape}.")
    if edges.dtype.kind not in "iuf":
        raise InputError(f"{expected}, not {edges.dtype}. For named nodes, use a NetworkX graph.")
    limit = node_limit(len(edges))
    for wrong, rule in [
        (edges != np.floor(edges), "node numbers must be integers"),
        (edges < 0, "node numbers count from 0"),
        (
            edges >= limit,
            f"node numbers are positions and must be below {limit:,} here. For sparse ids, "
            "use read_graph or a NetworkX graph, which number the nodes and keep the ids as labels",
        ),
    ]:
        if wrong.any():
            row = wrong.any(axis=1).argmax()
            raise InputError(f"Row {row} of `edges` is {edges[row].tolist()}, but {rule}.")
    edges = edges.astype(np.int64)
    if not bipartite:
        return Graph(edges=edges, labels=np.arange(edges.max() + 1), directed=directed)
    left, right = (np.arange(column.max() + 1) for column in edges.T)
    return Graph(
        edges=edges, labels=np.concatenate([left, right]), directed=False, num_left=len(left)
    )


def _from_networkx(source: Any, bipartite: bool) -> Graph:
    labels = np.fromiter(source.nodes, dtype=object, count=len(source))
    number = {label: position for position, label in enumerate(labels)}
    rows = list(source.edges(data="weight"))
    graph = Graph(
        edges=np.array([(number[tail], number[head]) for tail, head, _ in rows], dtype=np.int64),
        labels=labels,
        directed=source.is_directed(),
        weights=_networkx_weights([weight for _, _, weight in rows]),
    )
    if not bipartite:
        return graph
    sides = [side for _, side in source.nodes(data="bipartite")]
    if graph.directed and all(side is None for side in sides):
        return graph
    for label, side in zip(labels, sides, strict=True):
        if side not in (0, 1):
            raise InputError(
                f"The side of node {label!r} is unknown. Give every node the attribute "
                "`bipartite`, 0 for left and 1 for right, or pass a DiGraph whose edges lead "
                "from left to right."
            )
    return _split_by_side(graph, np.array(sides, dtype=bool))


def _networkx_weights(weights: list[Any]) -> np.ndarray | None:
    """Structures need no weights, so incomplete ones are left out and not refused."""
    if all(isinstance(weight, Real) for weight in weights):
        return np.array(weights, dtype=np.float64)
    return None


def _split_by_side(graph: Graph, is_right: np.ndarray) -> Graph:
    ends = is_right[graph.edges]
    if (within := ends[:, 0] == ends[:, 1]).any():
        raise InputError(
            f"The edge {graph.edge_labels[within.argmax()]} joins two nodes of one side. Remove "
            "it, or correct the `bipartite` attribute of its nodes."
        )
    number = np.where(is_right, np.cumsum(is_right), np.cumsum(~is_right)) - 1
    return Graph(
        edges=number[np.where(ends[:, :1], graph.edges[:, ::-1], graph.edges)],
        labels=np.concatenate([graph.labels[~is_right], graph.labels[is_right]]),
        directed=False,
        weights=graph.weights,
        num_left=int((~is_right).sum()),
    )


def _split_tails_from_heads(graph: Graph) -> Graph:
    if not graph.directed:
        raise InputError(
            "A bipartite graph is needed, and this undirected one does not say which nodes are "
            "left and which right. Use read_graph(..., bipartite=True) if the file's columns are "
            "the sides, or graph.to_directed() to put every node on both sides."
        )
    (left, tails), (right, heads) = (np.unique(end, return_inverse=True) for end in graph.edges.T)
    return Graph(
        edges=np.stack([tails, heads], axis=1),
        labels=graph.labels[np.concatenate([left, right])],
        directed=False,
        weights=graph.weights,
        num_left=len(left),
    )
